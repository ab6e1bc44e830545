"""Finding, in an agent's last message, the mutants that it calls equivalent."""

import re
from collections.abc import Collection

from scate.supervisor.model.quoting import clip, printable

_CLAIM = re.compile(r"(?:[\s>#*_`|+•\[-]|\d+[.)])*EQUIVALENT(?![^\W_])(?P<rest>.*)", re.IGNORECASE)
_REASON = re.compile(r"[*_`>\]\s]*(?:[,(]\s*line \d+\)?[*_`\s]*)?[:|\u2013\u2014-]+(?P<why>.*)")
_DECORATION = " \t*_`|:,&<>[]\"'\u2013\u2014-"


def read_equivalence_claims(reply: str, listed: Collection[str]) -> dict[str, str]:
    """The listed mutants that the reply calls equivalent, each with its reason."""
    claims: dict[str, str] = {}
    lines = [line[:1000] for line in reply.splitlines()]
    for previous, line, following in zip(["", *lines], lines, [*lines[1:], ""], strict=False):
        # The first line of a diff may be quoted source that looks like a claim in a list.
        if previous.startswith("@@") or not (claim := _CLAIM.match(line)):
            continue
        ids, rest = _split_leading_ids(claim["rest"], listed)
        if ids and (reason := _read_reason(rest, following)):
            claims |= dict.fromkeys(ids, clip(printable(reason), 300))
    return claims


def _read_reason(rest: str, following: str) -> str:
    """What follows the colon, or else the indented line below."""
    if not (found := _REASON.match(rest)):
        return ""
    below = following if following[:1].isspace() and not _CLAIM.match(following) else ""
    reason = found["why"].strip(" \t*|") or below.strip()
    reason = reason.removesuffix("`") if reason.count("`") % 2 else reason
    # An echo of the instruction has its placeholder where the reason belongs.
    return "" if reason.strip(_DECORATION + ".").lower() in ("", "why") else reason


def _split_leading_ids(text: str, listed: Collection[str]) -> tuple[list[str], str]:
    """The ids with which the text starts, and what follows the last of them."""
    names = "|".join(map(re.escape, sorted(listed, key=len, reverse=True)))
    pattern = re.compile(rf"(?:[{re.escape(_DECORATION)}]|and )*({names})(?![^\W_])")
    ids = []
    while listed and (found := pattern.match(text)):
        ids.append(found[1])
        text = text[found.end() :]
    return ids, text
