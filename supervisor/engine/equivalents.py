"""Finding, in an agent's last message, what it calls equivalent or impossible."""

import re
from collections.abc import Collection, Iterator

from scate.supervisor.model.coverage import Item
from scate.supervisor.model.job import ImpossiblePath
from scate.supervisor.model.quoting import clip, printable
from scate.supervisor.model.turn import Offer

LONGEST_PATH = 30
"""In lines. A longer range is no path, but a way to be rid of the work."""
_CLAIM = re.compile(
    r"(?:[\s>#*_`|+•\[-]|\d+[.)])*(?:EQUIVALENT|IMPOSSIBLE)(?![^\W_])(?P<rest>.*)", re.IGNORECASE
)
_PLACE = re.compile(
    r"(?:[\s*_`|,&<>\[\]]|and )*(?P<past>past |the other way from )?(?:[\w./-]+\.py:|lines? |L)?"
    r"(?P<first>\d{1,7})(?:[-\u2013](?P<last>\d{1,7}))?(?![^\W_])(?: `[^`]*`| \([^()]*\))?",
    re.IGNORECASE,
)
_REASON = re.compile(r"[*_`>\]\s]*(?:[,(]\s*line \d+\)?[*_`\s]*)?[:|\u2013\u2014-]+(?P<why>.*)")
_DECORATION = " \t*_`|:,&<>[]\"'\u2013\u2014-"


def read_equivalence_claims(reply: str, listed: Collection[str]) -> dict[str, str]:
    """The listed mutants that the reply calls equivalent, each with its reason."""
    claims: dict[str, str] = {}
    for text, following in _list_claims(reply):
        ids, rest = _split_leading_ids(text, listed)
        if ids and (reason := _read_reason(rest, following)):
            claims |= dict.fromkeys(ids, reason)
    return claims


def read_impossible_paths(reply: str, offer: Offer) -> list[ImpossiblePath]:
    """The lines and branches of an offer that the reply calls impossible."""
    claims: dict[Item, str] = {}
    for text, following in _list_claims(reply):
        items, rest = list[Item](), text.lstrip(" *_`:")
        while place := _PLACE.match(rest):
            items += _find_items(place, offer)
            rest = rest[place.end() :]
        if reason := _read_reason(rest, following):
            claims |= dict.fromkeys(items, reason)
    return [ImpossiblePath(item, reason) for item, reason in claims.items()]


def _find_items(place: re.Match[str], offer: Offer) -> list[Item]:
    """A line that is missed stands for itself, and any other for its missed way out."""
    span = range(int(place["first"]), int(place["last"] or place["first"]) + 1)
    if len(span) > LONGEST_PATH:
        return []
    if not place["past"] and (lines := sorted(line for line in offer.lines if line in span)):
        return [*lines]
    branches = [each for each in offer.branches if each[0] == span.start]
    # Of two, the way past is the one that does not go to the nearest line below.
    return [*sorted(branches, key=lambda each: (each[1] <= each[0], each[1]))[-1:]]


def _list_claims(reply: str) -> Iterator[tuple[str, str]]:
    """What follows each claim's first word, and the line below it."""
    lines = [line[:1000] for line in reply.splitlines()]
    for previous, line, following in zip(["", *lines], lines, [*lines[1:], ""], strict=False):
        # The first line of a diff may be quoted source that looks like a claim in a list.
        if not previous.startswith("@@") and (claim := _CLAIM.match(line)):
            yield claim["rest"], following


def _read_reason(rest: str, following: str) -> str:
    """What follows the colon, or else the indented line below."""
    if not (found := _REASON.match(rest)):
        return ""
    below = following if following[:1].isspace() and not _CLAIM.match(following) else ""
    reason = found["why"].strip(" \t*|") or below.strip()
    reason = reason.removesuffix("`") if reason.count("`") % 2 else reason
    # An echo of the instruction has its placeholder where the reason belongs.
    is_echo = reason.strip(_DECORATION + ".").lower() in ("", "why")
    return "" if is_echo else clip(printable(reason), 300)


def _split_leading_ids(text: str, listed: Collection[str]) -> tuple[list[str], str]:
    """The ids with which the text starts, and what follows the last of them."""
    names = "|".join(map(re.escape, sorted(listed, key=len, reverse=True)))
    pattern = re.compile(rf"(?:[{re.escape(_DECORATION)}]|and )*({names})(?![^\W_])")
    ids = []
    while listed and (found := pattern.match(text)):
        ids.append(found[1])
        text = text[found.end() :]
    return ids, text
