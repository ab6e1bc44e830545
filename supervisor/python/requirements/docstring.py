"""The statements of a docstring, in the plain, Google, NumPy or reST style."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from scate.supervisor.python.requirements.prose import (
    Line,
    Statement,
    fenced_at,
    numbered,
    statements_in,
    under,
)
from scate.supervisor.python.requirements.relevance import is_claim, is_rule

_PARAMETER, _PROSE, _SKIPPED = "Parameter", "prose", "skipped"
_TITLES = {
    _PARAMETER: "args arguments parameters params param parameter arg argument key keyword kwarg "
    "kwargs keyword_args keyword_arguments other_parameters options",
    "Attribute": "attributes attribute ivar var cvar",
    "Returns": "returns return",
    "Yields": "yields yield",
    "Raises": "raises raise except exception exceptions throws",
    "Warns": "warns",
    _PROSE: "note notes warning warnings caution attention important",
    _SKIPPED: "example examples usage example_usage see see_also references todo methods type "
    "rtype ytype vartype meta author authors copyright license since version",
}
_KINDS = {
    title.replace("_", " "): kind for kind, titles in _TITLES.items() for title in titles.split()
}

_FIELD = re.compile(r"[:@](?P<title>[a-zA-Z]+)(?P<name> [^:`]*(:\w+:`[^`]*`)?)?:(?!`)\s*")
_TITLE = re.compile(r"\**(?P<title>[A-Z][A-Za-z ]{1,20}?)(\**:{1,2}\**|:\*\*)(\s+|$)")
_UNDERLINE = re.compile(r"([-=~])\1{2,}")
_NAME = r"[\\*`]{0,4}[\w.]+`{0,2}"
_NAMES = rf"(?P<name>{_NAME}(, {_NAME})*)"
_ENTRY = re.compile(rf"([-*] )?{_NAMES}\s*(\(.{{0,200}}?\))?\s*(:|--| - )(\s+|$)")
_TYPE = re.compile(r"[\w.]+(\[[^:]*\])?( \| [^:]+| or [\w.]+(\[[^:]*\])?)?:(\s+|$)")

Section = tuple[int, list[Statement]] | None
"""How many lines it takes, and what it says."""


def statements(docstring: str) -> list[Statement]:
    """Lines count from 1 at the opening quotes."""
    first, *rest = numbered(docstring)
    margin = min((line.indent for line in rest if line.text), default=0)
    lines = [Line(1, first.text), *(replace(line, raw=line.raw[margin:]) for line in rest)]
    return [each for each in _of_sections(lines) if is_claim(each.text)]


def _of_sections(lines: Sequence[Line]) -> Iterator[Statement]:
    start = index = 0
    while index < len(lines):
        size, found = (
            _field(lines, index) or _numpy(lines, index) or _google(lines, index) or (0, [])
        )
        if size:
            yield from (*statements_in(lines[start:index]), *found)
            start = index + size
        index += size or fenced_at(lines, index) or 1
    yield from statements_in(lines[start:])


def _field(lines: Sequence[Line], index: int) -> Section:
    if not (field := _FIELD.match(lines[index].text)):
        return None
    rest = under(lines, index) or _unindented(lines, index)
    kind, name = _KINDS.get(field["title"].lower(), _SKIPPED), (field["name"] or "").strip()
    body = [lines[index].after(field.end()), *rest]
    # A parameter's type may come before its name.
    return len(body), _entry(kind, name.split()[-1] if name and kind == _PARAMETER else name, body)


def _numpy(lines: Sequence[Line], index: int) -> Section:
    if not _is_underlined(lines, index):
        return None
    later = range(index + 2, len(lines))
    end = next((n for n in later if _is_underlined(lines, n)), len(lines))
    kind, body = _KINDS.get(lines[index].text.lower().rstrip(":"), _PROSE), lines[index + 2 : end]
    if kind in (_PROSE, _SKIPPED):
        return end - index, _entry(kind, "", body)
    found = []
    for head, rest in _entries(body):
        name, _, kind_of_value = head.text.partition(":")
        is_prose = not rest and not kind_of_value and len(name.split()) > 3
        is_named = kind_of_value or kind not in ("Returns", "Yields")
        found += _entry(kind, name * bool(is_named and not is_prose), [head] if is_prose else rest)
        if default := re.search(r"\bdefault[\s:=]+(.+?)\)?$", kind_of_value):
            found += _entry(kind, name, [replace(head, raw=f"Defaults to {default[1]}.")])
    return end - index, sorted(found, key=lambda each: each.line)


def _google(lines: Sequence[Line], index: int) -> Section:
    title = _TITLE.match(lines[index].text)
    if not title or not (kind := _KINDS.get(title["title"].lower())):
        return None
    rest = under(lines, index)
    if not any(line.text for line in rest):
        rest = _unindented(lines, index)
    inline = lines[index].after(title.end())
    body = [line for line in [inline] if line.text] + rest
    if kind in ("Returns", "Yields"):
        body = _without_type(body)
    if kind in (_PROSE, _SKIPPED, "Returns", "Yields") or inline.text:
        return 1 + len(rest), _entry(kind, "", body)
    found = []
    for head, more in _entries(body):
        entry = _ENTRY.match(head.text)
        name, skipped = (entry["name"], entry.end()) if entry else ("", 0)
        found += _entry(kind, name, [head.after(skipped), *more])
    return 1 + len(rest), found


def _entry(kind: str, name: str, body: Sequence[Line]) -> list[Statement]:
    found = [] if kind == _SKIPPED else [e for e in statements_in(body) if is_claim(e.text, 1)]
    if kind == _PROSE:
        return found
    if kind in (_PARAMETER, "Attribute"):  # `name: The name.` asks for nothing
        found = [each for each in found if is_rule(each.text)]
    name = re.sub(r":\w+:|[\\`~]", "", name).strip()
    return [each.led_by(f"{kind} {name}".strip() + ":") for each in found]


def _entries(body: Sequence[Line]) -> Iterator[tuple[Line, list[Line]]]:
    index = 0
    while index < len(body):
        rest = under(body, index) if body[index].text else []
        if body[index].text and not body[index].text.startswith(".. "):
            yield body[index], rest if any(line.text for line in rest) else []
        index += 1 + len(rest)


def _without_type(body: Sequence[Line]) -> list[Line]:
    if body and (kind := _TYPE.match(body[0].text)):
        return [body[0].after(kind.end()), *body[1:]]
    return list(body)


def _unindented(lines: Sequence[Line], index: int) -> list[Line]:
    """The lines that follow, up to a gap or the next section."""
    end = index + 1
    while end < len(lines) and (text := lines[end].text) and not _FIELD.match(text):
        if (title := _TITLE.match(text)) and title["title"].lower() in _KINDS:
            break
        end += 1
    return list(lines[index + 1 : end])


def _is_underlined(lines: Sequence[Line], index: int) -> bool:
    below = lines[index + 1].text if index + 1 < len(lines) else ""
    return bool(lines[index].text[:1].isalpha() and _UNDERLINE.fullmatch(below))
