"""Keeping what an agent added to a user's file, and undoing everything else."""

import ast
import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from platform import python_version

from scate.supervisor.python.edit.harm import Judge
from scate.supervisor.python.edit.names import Import, alias_name, bound_names
from scate.supervisor.python.edit.outline import PytestOutline, name_of
from scate.supervisor.python.edit.salvage import salvage, with_dependents
from scate.supervisor.python.source import (
    BOM,
    Definition,
    Edit,
    Source,
    compiles,
    indent_of,
    parse,
    split_lines,
    syntax_error,
)

_CHANGED = "Existing code must stay as it is. Add a new test instead."
_DELETED = "Existing code may not be deleted."
_REFORMATTED = "Existing lines must keep their order, formatting and comments."
DEPENDENT = "It needs something that was rejected."


@dataclass(frozen=True)
class Merge:
    text: str
    undone: tuple[tuple[str, str], ...]
    """The name of each thing that was undone ("" if it has none), and why."""


def keep_additions(original: str, edited: str) -> Merge:
    """The original, line for line, with those of the additions that cannot affect it."""
    if edited == original:
        return Merge(edited, ())
    if (before := parse(original)) is None:
        return Merge(original, (("", "scate cannot parse this file. Write a new test file."),))
    after, undone = readable_part(edited, original)
    if after is None:
        return Merge(original, tuple(undone))
    merger = _Merger(before, after)
    undone += merger.undone
    if not merger.undone and merger.is_verbatim():
        return Merge(after.text, tuple(undone))
    text = merger.rebuilt()
    if not compiles(text):
        return Merge(original, (*undone, ("", _CHANGED)))
    return Merge(text, tuple(dict.fromkeys(undone)) or (("", _REFORMATTED),))


def readable_part(text: str, original: str) -> tuple[Source | None, list[tuple[str, str]]]:
    """What is left without syntax errors, and what went. Code that is unread must not run."""
    reason = f"Python {python_version()} cannot read it. {syntax_error(text)}".strip()
    text, went = salvage(text, original=original) or (text, ())
    source = parse(text)
    return source, [(name, reason) for name in (went if source else [""])]


def _pair_up(old: Sequence[ast.stmt], new: Sequence[ast.stmt]) -> dict[ast.stmt, ast.stmt]:
    """For each statement in `new` that is a version of one in `old`, that one."""
    pairs: dict[ast.stmt, ast.stmt] = {}
    for key in (ast.dump, _identity):
        waiting: dict[str, list[ast.stmt]] = {}
        taken = set(pairs.values())
        for statement in old:
            if statement not in taken:
                waiting.setdefault(key(statement), []).append(statement)
        for statement in new:
            if statement not in pairs and (candidates := waiting.get(key(statement))):
                pairs[statement] = candidates.pop(0)
    return pairs


def _identity(statement: ast.stmt) -> str:
    if isinstance(statement, ast.ImportFrom):
        return f"from {statement.level} {statement.module}"
    if isinstance(statement, ast.Import):
        return f"import {statement.names[0].name}"
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant):
        return "docstring"
    name = name_of(statement)
    return f"{isinstance(statement, ast.ClassDef)} {name}" if name else ast.dump(statement)


def _must_come_first(statement: ast.stmt) -> bool:
    return _identity(statement) in ("docstring", "from 0 __future__")


@dataclass(frozen=True)
class _Addition:
    statement: ast.stmt
    name: str
    siblings: list[ast.stmt]
    body: list[ast.stmt]
    """The original's statements among which it goes."""
    place: int
    """How many of them come before it."""


class _Merger:
    def __init__(self, before: Source, after: Source) -> None:
        self.before, self.after = before, after
        self.outline = PytestOutline(after.tree)
        self.judge = Judge(PytestOutline(before.tree), self.outline)
        self.undone: list[tuple[str, str]] = []
        self.additions: list[_Addition] = []
        self.refused: set[ast.AST] = set()
        self.grown: dict[ast.stmt, ast.stmt] = {}
        self.moved = False
        self._compare(before.tree.body, after.tree.body, None, "")
        if self.refused:
            self._refuse_dependents()

    def _compare(
        self, old: list[ast.stmt], new: list[ast.stmt], owner: ast.ClassDef | None, prefix: str
    ) -> None:
        pairs, place = _pair_up(old, new), 0
        preamble = len(list(takewhile(_must_come_first, old)))
        for statement in new:
            name = prefix + name_of(statement) if name_of(statement) else ""
            if (earlier := pairs.get(statement)) is None:
                self.moved |= place < preamble
                self._add(_Addition(statement, name, new, old, max(place, preamble)), owner)
                continue
            self.moved |= old.index(earlier) < place
            place = max(place, old.index(earlier) + 1)
            if ast.dump(earlier) == ast.dump(statement):
                self.moved |= self._text(self.before, earlier) != self._text(self.after, statement)
            elif isinstance(earlier, ast.ClassDef) and isinstance(statement, ast.ClassDef):
                if _header(earlier) != _header(statement):
                    self.undone.append((name, _CHANGED))
                self._compare(earlier.body, statement.body, earlier, f"{name}::")
            elif isinstance(earlier, Import) and isinstance(statement, Import) and not owner:
                self._grow(earlier, _Addition(statement, name, new, old, place))
            else:
                self.undone.append((name, _CHANGED))
        for earlier in (statement for statement in old if statement not in pairs.values()):
            self.undone.append((prefix + name_of(earlier) if name_of(earlier) else "", _DELETED))

    def _add(self, addition: _Addition, owner: ast.ClassDef | None) -> None:
        statement = addition.statement
        self.additions.append(addition)
        if isinstance(statement, Import) and not owner:
            for alias in statement.names:
                self._refuse(alias, alias_name(alias), self.judge.of_import(statement, alias))
        elif not owner:
            self._refuse(statement, addition.name, self.judge.of_statement(statement))
        elif self.before.stands_alone(owner.body[0]):
            self._refuse(statement, addition.name, self.judge.of_member(statement, owner))
        else:
            self._refuse(statement, addition.name, _CHANGED)

    def _grow(self, earlier: Import, addition: _Addition) -> None:
        """An import that only gained harmless names stays. If not, they get a line of their own."""
        statement = addition.statement
        assert isinstance(statement, Import)
        self._add(addition, None)
        had = set(map(ast.dump, earlier.names))
        has = set(map(ast.dump, statement.names))
        if not had <= has:
            self.undone.append(("", _CHANGED))
        alone = self.before.stands_alone(earlier) and self.after.stands_alone(statement)
        if had < has and alone and self.refused.isdisjoint(statement.names):
            self.grown[earlier] = self.additions.pop().statement
        else:
            self.moved = True
            self.refused.update(alias for alias in statement.names if ast.dump(alias) in had)

    def _refuse(self, node: ast.AST, name: str, reason: str) -> None:
        if reason:
            self.refused.add(node)
            self.undone.append((name, reason))

    def _refuse_dependents(self) -> None:
        lost = [node for node in self.refused if not bound_names([node]) & self.judge.taken]
        doomed = with_dependents(self.outline, lost)
        for addition in self.additions:
            statement = addition.statement
            if statement in doomed and statement not in self.refused:
                self._refuse(statement, addition.name, DEPENDENT)

    def is_verbatim(self) -> bool:
        """Whether the edited text has every line of the original, grown imports aside."""
        grown = {row for statement in self.grown for row in self.before.rows(statement)}
        remaining = iter(self.after.lines)
        same_start = self.before.text.startswith(BOM) == self.after.text.startswith(BOM)
        return (same_start and not self.moved) and all(
            any(line in (other, other.rstrip("\r\n")) for other in remaining)
            for row, line in enumerate(self.before.lines)
            if row not in grown
        )

    def rebuilt(self) -> str:
        source = self.before
        edits = [edit for addition in self.additions for edit in self._insertion(addition)]
        for earlier, statement in self.grown.items():
            text = "".join(self._relaid(split_lines(self.after.segment(statement))))
            edits.append(Edit(source.start(earlier), source.end(earlier), text.rstrip()))
        end = len(source.text)
        unfinished = source.lines and not source.lines[-1].endswith(("\r", "\n"))
        if unfinished and any(edit.start == end for edit in edits):
            edits.insert(0, Edit(end, end, source.newline))
        return source.edited(edits)

    def _insertion(self, addition: _Addition) -> Iterator[Edit]:
        statement, body = addition.statement, addition.body
        if statement in self.refused or not (code := self._code(addition)):
            return
        index = addition.siblings.index(statement)
        first = self.after.rows(statement).start
        above = self.after.rows(addition.siblings[index - 1]).stop if index else first
        known = {line.strip() for line in self.before.lines} - {""}
        lead = [line for line in self.after.lines[above:first] if line.strip() not in known]
        if addition.place:
            row = self.before.rows(body[addition.place - 1]).stop
        else:
            row = self.before.rows(body[0]).start if body else len(self.before.lines)
            last = addition.siblings[-1] is statement or not body
            code += ["\n"] * (isinstance(statement, Definition) and not last)
        offset = self.before.starts[row]
        yield Edit(offset, offset, "".join(self._relaid(lead + code)))

    def _code(self, addition: _Addition) -> list[str]:
        """An addition's lines, indented like the statements that it joins."""
        statement, body = addition.statement, addition.body
        indent = indent_of(self.before.lines[self.before.rows(body[0]).start]) if body else ""
        if isinstance(statement, Import) and not self.refused.isdisjoint(statement.names):
            rest = copy.copy(statement)
            rest.names = [alias for alias in statement.names if alias not in self.refused]
            return [ast.unparse(rest)] if rest.names else []
        if not self.after.stands_alone(statement):
            return split_lines(indent + self.after.segment(statement))
        rows = self.after.rows(statement)
        written = indent_of(self.after.lines[rows.start])
        in_strings = {
            row
            for node in ast.walk(statement)
            if isinstance(node, ast.Constant | ast.JoinedStr)
            for row in range(node.lineno, node.end_lineno or 0)
        }
        return [
            line
            if row in in_strings or not line.strip() or not line.startswith(written)
            else indent + line.removeprefix(written)
            for row, line in zip(rows, self.after.lines[rows.start : rows.stop], strict=True)
        ]

    def _relaid(self, lines: list[str]) -> list[str]:
        return [line.rstrip("\r\n") + self.before.newline for line in lines]

    @staticmethod
    def _text(source: Source, statement: ast.stmt) -> str:
        return source.block(source.rows(statement)).rstrip("\r\n")


def _header(node: ast.ClassDef) -> list[str]:
    return [ast.dump(part) for part in ast.iter_child_nodes(node) if not isinstance(part, ast.stmt)]
