"""Reading tests, to find the requirements that they name."""

import re

from scate.supervisor.python.analysis.definitions import Outline
from scate.supervisor.python.source import read_source

_ID = re.compile(r"(?<![^\W_])r[0-9a-f]{7}(?![^\W_])", re.IGNORECASE)


def ids_in(source: str) -> list[str]:
    return [found.lower() for found in _ID.findall(source)]


def sources_in(text: str) -> dict[str, str]:
    """Each function with the comments just above it, by its name as in a test's id."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    try:
        outline = Outline(read_source(text).tree, text)
    except SyntaxError:
        return {}
    sources = {}
    for each in outline.definitions:
        first = each.span.start - 1
        while first and outline.lines[first - 1].lstrip().startswith("#"):
            first -= 1
        sources[each.name.replace(".", "::")] = "\n".join(outline.lines[first : each.span.stop - 1])
    return sources
