"""Applying a diff as a model writes one: with no true line numbers, and often at another margin."""

import re
from collections.abc import Sequence

_HEAD = re.compile(r"@@|--- |\+\+\+ |diff ")


def apply_hunk(diff: str, lines: Sequence[str], likely: range) -> str:
    """Return the changed text, or raise `ValueError` unless the hunk fits just one place.

    Of several places, one on the `likely` line numbers is taken. Blank lines count for nothing.
    """
    hunk = [row for row in diff.split("\n") if row.strip(" +-") and not _HEAD.match(row)]
    hunk = [row if row[0] in "+- " else f" {row}" for row in hunk]
    if not (places := _find_places(hunk, lines)):
        # The lines round a change are often quoted loosely, as without a docstring among them.
        changes = [at for at, row in enumerate(hunk) if row[0] != " "]
        hunk = hunk[changes[0] : changes[-1] + 1] if changes else []
        places = _find_places(hunk, lines)
    places = [each for each in places if each[0] + 1 in likely] or places
    if len(places) != 1:
        raise ValueError(f"the answer's diff fits {len(places) or 'no'} places in the code")
    [place] = places
    old = dict(zip(place, (row for row in hunk if row[0] != "+"), strict=True))
    anchor = next((at for at, row in old.items() if row[0] == "-"), place[0])
    shift = _indent(lines[anchor]) - _indent(old[anchor][1:])
    matched, new = iter(place), []
    for row in hunk:
        if row[0] == "+":
            new.append(" " * (_indent(row[1:]) + shift) + row[1:].lstrip())
        elif row[0] == " ":
            new.append(lines[next(matched)])
        else:
            next(matched)
    return "\n".join([*lines[: place[0]], *new, *lines[place[-1] + 1 :]])


def _find_places(hunk: Sequence[str], lines: Sequence[str]) -> list[list[int]]:
    """Each run of indexes whose lines are those that the hunk keeps or removes."""
    wanted = [row[1:].strip() for row in hunk if row[0] != "+"]
    filled = [at for at, line in enumerate(lines) if line.strip()]
    texts, size = [lines[at].strip() for at in filled], len(wanted)
    return [
        filled[at : at + size]
        for at in range(len(texts))
        if size and texts[at : at + size] == wanted
    ]


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
