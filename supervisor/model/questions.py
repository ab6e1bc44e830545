"""Putting questions to a model, and finding the JSON in what it says."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import json_repair

LONGEST = 40_000
"""Characters of a reply that are searched. The answer comes last, so its end is kept."""
_MOST_TRIED = 20
_OPENING = re.compile(r"""\{\s*(?:["'\u201c]|//|\w+\s*:)""")
_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*"|[{}]""", re.DOTALL)


def find_json_objects(text: str) -> Iterator[dict[str, Any]]:
    """Each object in fences or prose, in order, with quotes, commas and a lost end repaired."""
    text, position = text[-LONGEST:], 0
    for _ in range(_MOST_TRIED):
        if not (opening := _OPENING.search(text, position)):
            return
        position = _end_of(text, opening.start())
        try:
            found = json_repair.loads(text[opening.start() : position])
        except (ValueError, RecursionError):
            continue
        parts = found if isinstance(found, list) else [found]
        yield from (each for each in parts if each and isinstance(each, dict))


def _end_of(text: str, start: int) -> int:
    depth = 0
    for token in _TOKEN.finditer(text, start):
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if not depth:
            return token.end()
    return len(text)


Ask = Callable[[Sequence[str]], list[str]]
"""An answer to each question, and "" where there is none."""
AT_ONCE = 8
"""The most questions that are put at a time."""
