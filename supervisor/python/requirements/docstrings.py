"""The requirements in a module's docstrings, in the plain, Google, NumPy or reST style."""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from scate.supervisor.model.quoting import clip, printable
from scate.supervisor.model.requirements import Requirement
from scate.supervisor.model.target import Target
from scate.supervisor.python.analysis.definitions import Definition, Outline, is_private, short_name
from scate.supervisor.python.mutation.fingerprint import digest
from scate.supervisor.python.requirements.promises import (
    count_news,
    describes_a_role,
    is_advice,
    is_claim,
    is_exact,
    is_rule,
    is_title,
    names_a_kind,
)
from scate.supervisor.python.requirements.prose import (
    ProseLine,
    Statement,
    count_fenced_lines,
    count_title_lines,
    lines_under,
    number_lines,
    split_prose,
)
from scate.supervisor.python.source import DefinitionNode

LONGEST_REQUIREMENT = 500
LONGEST_DOCSTRING = 50_000

_ROLE = re.compile(r"(?::[\w-]+){1,2}:`~?([^`<]+?)(?:\s*<[^`]*>)?`")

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
_NAME = r"[\\*`]{0,4}[\w.]+`{0,2}"
_NAMES = rf"(?P<name>{_NAME}(, {_NAME})*)"
_ENTRY = re.compile(rf"([-*] )?{_NAMES}\s*(\(.{{0,200}}?\))?\s*(:|--| - )(\s+|$)")
_TYPE = re.compile(r"[\w.]+(\[[^:]*\])?( \| [^:]+| or [\w.]+(\[[^:]*\])?)?:(\s+|$)")
ENTRY = re.compile(
    r"(?P<kind>Parameter|Attribute|Returns|Yields|Raises|Warns)\b ?(?P<name>[^:]*): (?P<text>.*)"
)
"""A requirement that comes from an entry of a section."""
_Section = tuple[int, list[Statement]] | None
"""How many lines it takes, and what it says."""


def read_docstrings(target: Target) -> list[Requirement]:
    """List the requirements on what a test can call: the target, and what is public in it."""
    outline = Outline(target.tree, target.text)
    subjects: list[Definition | None] = [] if target.name else [None]
    subjects += [each for each in outline.definitions if _is_subject(each, target)]
    found = []
    for subject in subjects:
        name = subject.name if subject else None
        statements = _place_statements(subject.node if subject else target.tree, outline.lines)
        found += [
            make_requirement(each, target.path, (target.module, name), function=name)
            for each in _keep_promises(statements, subject)
        ]
    return drop_repeats(found)


def _keep_promises(
    statements: Iterable[Statement], subject: Definition | None
) -> Iterator[Statement]:
    """Leave out titles, advice, and what only repeats a name or an earlier sentence."""
    said = name = subject.name if subject else ""
    for number, each in enumerate(statements):
        text = _ROLE.sub(r"`\1`", each.text[:LONGEST_REQUIREMENT])
        if entry := ENTRY.match(text):
            known = said if entry["kind"] in ("Returns", "Yields") else f"{name} {entry['name']}"
            is_promise = _is_promising_entry(entry["kind"], entry["text"], known)
        elif subject is None:
            # A module's first sentence is its title, even if a word such as "sorted" is in it.
            is_promise = is_rule(text) and not is_advice(text)
            is_promise &= bool(number or re.search(r"\b(is|are|must|never|always)\b", text))
        elif subject.is_class:
            is_promise = not (names_a_kind(text) or is_advice(text) or is_title(text))
        elif number:
            is_promise = not (is_advice(text) or is_title(text))
        else:
            is_promise = not (is_title(text) or _squash(text) == _squash(subject.node.name))
        if is_promise:
            said = f"{said} {text}"[: 4 * LONGEST_REQUIREMENT]
            yield each


def _squash(text: str) -> str:
    """Make "The late fee." and `late_fee` the same."""
    return re.sub(r"\b(an?|the)\b|[\W_]", "", text.lower())


def _is_promising_entry(kind: str, text: str, known: str) -> bool:
    """Whether an entry asks for anything, as `name: The name.` and `Returns: A string.` do not."""
    if kind in ("Raises", "Warns"):
        return True
    if is_advice(text):
        return False
    if is_rule(text) or is_exact(text):
        return True
    if kind in ("Returns", "Yields"):
        return count_news(text, known) > 0
    return describes_a_role(text, known)


def make_requirement(
    statement: Statement, path: str, scope: object, function: str | None = None, heading: str = ""
) -> Requirement:
    """Give a statement its id. `scope` tells it from the same words elsewhere."""
    words = printable(statement.text)  # an escape in a docstring can make half a surrogate pair
    text = clip(_ROLE.sub(r"`\1`", words).replace("``", "`"), LONGEST_REQUIREMENT)
    return Requirement(f"r{digest(scope, text)[:7]}", text, path, statement.line, function, heading)


def drop_repeats(requirements: Iterable[Requirement]) -> list[Requirement]:
    first: dict[str, Requirement] = {}
    for each in requirements:
        first.setdefault(each.id, each)
    return list(first.values())


def _is_subject(definition: Definition, target: Target) -> bool:
    owner = definition.parent.node if definition.parent else None
    is_interface = isinstance(owner, ast.ClassDef) and "Protocol" in map(short_name, owner.bases)
    if is_interface or definition.decorators & {"overload", "abstractmethod"}:
        return False
    if definition.node.lineno not in target.span:
        return False
    is_member = definition.name == f"{target.name}.{definition.node.name}" and definition.is_method
    is_named = definition.name == target.name or (
        is_member and not is_private(definition.node.name)
    )
    return definition.is_public or is_named


def _place_statements(node: DefinitionNode | ast.Module, lines: list[str]) -> Iterator[Statement]:
    docstring = (ast.get_docstring(node, clean=False) or "")[:LONGEST_DOCSTRING]
    if not docstring:
        return
    first, last = node.body[0].lineno, node.body[0].end_lineno or 0
    rows, is_as_written = docstring.split("\n"), docstring.count("\n") == last - first
    for each in split_docstring(docstring):
        line = min(first + each.line - 1, last)
        if not is_as_written:  # an escape has added a line, or a backslash has joined two
            words = rows[each.line - 1].strip()[:20]
            line = next((n for n in range(first, last + 1) if words in lines[n - 1]), line)
        yield Statement(each.text, line)


def split_docstring(docstring: str) -> list[Statement]:
    """Split a docstring into statements. Lines count from 1 at the opening quotes."""
    first, *rest = number_lines(docstring)
    margin = min((line.indent for line in rest if line.text), default=0)
    lines = [ProseLine(1, first.text), *(replace(line, raw=line.raw[margin:]) for line in rest)]
    return [each for each in _split_sections(lines) if is_claim(each.text)]


def _split_sections(lines: Sequence[ProseLine]) -> Iterator[Statement]:
    start = index = 0
    while index < len(lines):
        size, found = (
            _read_field(lines, index)
            or _read_numpy(lines, index)
            or _read_google(lines, index)
            or (0, [])
        )
        if size:
            yield from (*split_prose(lines[start:index]), *found)
            start = index + size
        index += size or count_title_lines(lines, index) or count_fenced_lines(lines, index) or 1
    yield from split_prose(lines[start:])


def _read_field(lines: Sequence[ProseLine], index: int) -> _Section:
    if not (field := _FIELD.match(lines[index].text)):
        return None
    rest = lines_under(lines, index) or _take_unindented(lines, index)
    kind, name = _KINDS.get(field["title"].lower(), _SKIPPED), (field["name"] or "").strip()
    body = [lines[index].after(field.end()), *rest]
    # A parameter's type may come before its name.
    name = name.split()[-1] if name and kind == _PARAMETER else name
    return len(body), _make_entry(kind, name, body)


def _read_numpy(lines: Sequence[ProseLine], index: int) -> _Section:
    kind = _KINDS.get(lines[index].text.lower().rstrip(":"))
    if not kind or count_title_lines(lines, index) != 2:
        return None
    end = index + 2
    while end < len(lines) and not count_title_lines(lines, end):
        end += count_fenced_lines(lines, end) or 1
    body = lines[index + 2 : end]
    if kind in (_PROSE, _SKIPPED) or _is_running_text(body):
        return end - index, _make_entry(kind, "", body)
    found = []
    for head, rest in _list_entries(body):
        name, _, kind_of_value = head.text.partition(":")
        default = re.search(r"\bdefault[\s:=]+(.+?)\)?$", kind_of_value)
        if not (rest or default) and kind_of_value.endswith("."):  # a description, and no type
            rest = [head.after(len(name) + 1)]
        is_prose = not rest and not kind_of_value and len(name.split()) > 3
        is_named = kind_of_value or kind not in ("Returns", "Yields")
        label = name if is_named and not is_prose else ""
        found += _make_entry(kind, label, [head] if is_prose else rest)
        if default:
            found += _make_entry(kind, name, [replace(head, raw=f"Defaults to {default[1]}.")])
    return end - index, sorted(found, key=lambda each: each.line)


def _read_google(lines: Sequence[ProseLine], index: int) -> _Section:
    title = _TITLE.match(lines[index].text)
    if not title or not (kind := _KINDS.get(title["title"].lower())):
        return None
    rest = lines_under(lines, index)
    if not any(line.text for line in rest):
        rest = _take_unindented(lines, index)
    inline = lines[index].after(title.end())
    body = [line for line in [inline] if line.text] + rest
    if kind in ("Returns", "Yields"):
        body = _without_type(body)
    if kind in (_PROSE, _SKIPPED, "Returns", "Yields") or inline.text:
        return 1 + len(rest), _make_entry(kind, "", body)
    found = []
    for head, more in _list_entries(body):
        entry = _ENTRY.match(head.text)
        name, skipped = (entry["name"], entry.end()) if entry else ("", 0)
        found += _make_entry(kind, name, [head.after(skipped), *more])
    return 1 + len(rest), found


def _make_entry(kind: str, name: str, body: Sequence[ProseLine]) -> list[Statement]:
    found = [] if kind == _SKIPPED else [e for e in split_prose(body) if is_claim(e.text, 1)]
    if kind == _PROSE:
        return found
    name = re.sub(r":\w+:|[\\`~]", "", name).strip()
    return [each.with_lead(f"{kind} {name}".strip() + ":") for each in found]


def _list_entries(body: Sequence[ProseLine]) -> Iterator[tuple[ProseLine, list[ProseLine]]]:
    index = 0
    while index < len(body):
        rest = lines_under(body, index) if body[index].text else []
        if body[index].text and not body[index].text.startswith(".. "):
            yield body[index], rest if any(line.text for line in rest) else []
        index += 1 + len(rest)


def _without_type(body: Sequence[ProseLine]) -> list[ProseLine]:
    if body and (kind := _TYPE.match(body[0].text)):
        return [body[0].after(kind.end()), *body[1:]]
    return list(body)


def _take_unindented(lines: Sequence[ProseLine], index: int) -> list[ProseLine]:
    """The lines that follow, up to a gap or the next section."""
    end = index + 1
    while end < len(lines) and (text := lines[end].text) and not _FIELD.match(text):
        if (title := _TITLE.match(text)) and title["title"].lower() in _KINDS:
            break
        end += 1
    return list(lines[index + 1 : end])


def _is_running_text(body: Sequence[ProseLine]) -> bool:
    """Whether a NumPy section holds sentences, where it should hold entries."""
    lines = [line for line in body if line.text]
    is_flush = len({line.indent for line in lines}) == 1
    return is_flush and ":" not in lines[0].text and len(lines[0].text.split()) > 3
