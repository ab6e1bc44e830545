"""The requirements in a module's docstrings, and the id of any requirement."""

import ast
import re
from collections.abc import Iterable, Iterator

from scate.supervisor.model.quoting import clip, printable
from scate.supervisor.model.requirements import Requirement
from scate.supervisor.model.target import Target
from scate.supervisor.python.analysis.definitions import (
    Definition,
    Outline,
    Scope,
    is_private,
    last_name,
)
from scate.supervisor.python.mutation.fingerprint import digest
from scate.supervisor.python.requirements.docstring import statements
from scate.supervisor.python.requirements.prose import Statement
from scate.supervisor.python.requirements.relevance import is_rule

LONGEST_REQUIREMENT = 500
LONGEST_DOCSTRING = 50_000

_ROLE = re.compile(r"(?::[\w-]+){1,2}:`~?([^`<]+?)(?:\s*<[^`]*>)?`")


def of_docstrings(target: Target) -> list[Requirement]:
    """Those of what a test can call: the target itself, and whatever in it is public."""
    outline = Outline(target.tree, target.text)
    subjects: list[Definition | None] = [] if target.name else [None]
    subjects += [each for each in outline.definitions if _is_subject(each, target)]
    found = []
    for subject in subjects:
        name = subject.name if subject else None
        for each in _of_docstring(subject.node if subject else target.tree, outline.lines):
            # A function's summary says what it does, but that of a class says only what it is.
            if (subject and not subject.is_class) or is_rule(each.text):
                found.append(requirement(each, target.path, (target.module, name), function=name))
    return distinct(found)


def requirement(
    statement: Statement, path: str, scope: object, function: str | None = None, heading: str = ""
) -> Requirement:
    """`scope` tells it from the same words elsewhere."""
    words = printable(statement.text)  # an escape in a docstring can make half a surrogate pair
    text = clip(_ROLE.sub(r"`\1`", words).replace("``", "`"), LONGEST_REQUIREMENT)
    return Requirement(f"r{digest(scope, text)[:7]}", text, path, statement.line, function, heading)


def distinct(requirements: Iterable[Requirement]) -> list[Requirement]:
    first: dict[str, Requirement] = {}
    for each in requirements:
        first.setdefault(each.id, each)
    return list(first.values())


def _is_subject(definition: Definition, target: Target) -> bool:
    owner = definition.parent.node if definition.parent else None
    is_interface = isinstance(owner, ast.ClassDef) and "Protocol" in map(last_name, owner.bases)
    if is_interface or definition.decorators & {"overload", "abstractmethod"}:
        return False
    if definition.node.lineno not in target.span:
        return False
    is_member = definition.name == f"{target.name}.{definition.node.name}" and definition.is_method
    is_named = definition.name == target.name or (
        is_member and not is_private(definition.node.name)
    )
    return definition.is_public or is_named


def _of_docstring(node: Scope | ast.Module, lines: list[str]) -> Iterator[Statement]:
    docstring = (ast.get_docstring(node, clean=False) or "")[:LONGEST_DOCSTRING]
    if not docstring:
        return
    first, last = node.body[0].lineno, node.body[0].end_lineno or 0
    rows, is_as_written = docstring.split("\n"), docstring.count("\n") == last - first
    for each in statements(docstring):
        line = min(first + each.line - 1, last)
        if not is_as_written:  # an escape has added a line, or a backslash has joined two
            words = rows[each.line - 1].strip()[:20]
            line = next((n for n in range(first, last + 1) if words in lines[n - 1]), line)
        yield Statement(each.text, line)
