"""Removing tests from a file, down to single `parametrize` cases."""

import ast
import textwrap
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from scate.supervisor.python.edit.cases import CaseCutter
from scate.supervisor.python.edit.cut import cut_statements
from scate.supervisor.python.edit.outline import (
    PytestOutline,
    function_name,
    list_qualified,
    members,
    name_of,
)
from scate.supervisor.python.edit.prune import prune_orphans
from scate.supervisor.python.source import Edit, Function, Source, indent_of, parse


@dataclass(frozen=True)
class Removal:
    text: str
    removed: frozenset[str]
    """By their names before the edit. pytest renumbers ids such as `[value2]` in what stays."""


def remove_tests(
    text: str,
    doomed: Collection[str],
    collected: Sequence[str],
    original: str = "",
    *,
    hide_inherited: bool = True,
) -> Removal:
    """Remove those of the doomed tests that can go without taking others with them.

    `collected` is every test of the file in pytest's order, and nothing in `original` is touched.
    A test that a class inherits, and that others still need, is hidden by `test_a = None` in that
    class; without `hide_inherited` it stays.
    """
    going = set(doomed).intersection(collected)
    if not going or not (source := parse(text)) or not (users := parse(original)):
        return Removal(text, frozenset())
    plan = _RemovalPlan(source, {name for name, _ in list_qualified(users.tree)}, collected, going)
    plan.remove_classes()
    plan.remove_functions()
    plan.remove_cases()
    if hide_inherited:
        plan.hide_inherited()
    if not plan.removed:
        return Removal(text, frozenset())
    edited = source.edited(plan.edits + cut_statements(source, plan.statements, original))
    result = parse(prune_orphans(source, edited, original))
    if result is None:
        return Removal(text, frozenset())
    nothing_new = bool(original) and ast.dump(result.tree) == ast.dump(users.tree)
    return Removal(original if nothing_new else result.text, frozenset(plan.removed))


def has_tests(text: str) -> bool:
    """Whether the file defines a test, or a test class that may inherit some from another file."""
    source = parse(text)
    if source is None:
        return False
    outline = PytestOutline(source.tree)
    return bool(outline.tests()) or any(
        node.name.startswith("Test") and set(outline.foreign_bases(node)) - {"unittest.TestCase"}
        for node in outline.classes
    )


def extract_test(text: str, name: str) -> str:
    """Extract a test's function with its decorators, dedented; "" if it is not defined here."""
    source = parse(text)
    if source is None or not (definitions := PytestOutline(source.tree).definitions(name)):
        return ""
    return textwrap.dedent(source.block(source.rows(definitions[-1])))


class _RemovalPlan:
    """Gathers the edits that remove the doomed tests, from whole classes down to cases."""

    def __init__(
        self, source: Source, protected: set[str], collected: Sequence[str], doomed: set[str]
    ) -> None:
        self.source = source
        self.outline = PytestOutline(source.tree)
        self.doomed = doomed
        self.cutter = CaseCutter(source, self.outline, protected)
        self.protected = {node for name, node in self.outline.named if name in protected}
        self.cases: dict[str, list[str]] = defaultdict(list)
        for test in collected:
            self.cases[function_name(test)].append(test)
        self.scopes = {function: self.outline.scopes(function) for function in self.cases}
        self.users: dict[tuple[ast.stmt, ...], list[str]] = defaultdict(list)
        for function in self.cases:
            if definitions := self.outline.definitions(function):
                self.users[tuple(definitions)].append(function)
        self.statements: set[ast.AST] = set()
        self.edits: list[Edit] = []
        self.removed: set[str] = set()

    def remove_classes(self) -> None:
        # Last first, so that a base class can follow its heirs.
        for node in reversed(self.outline.classes):
            inside = [function for function, scopes in self.scopes.items() if node in scopes]
            if inside and self._all_doomed(inside) and self._is_free(node):
                self.statements.add(node)
                self._count(inside)

    def remove_functions(self) -> None:
        # One removal can free another: a test that it called, or one that overrides it.
        while removable := [d for d in self.users if self._is_removable(d)]:
            for definitions in removable:
                self.statements.update(definitions)
                self._count(self.users.pop(definitions))

    def _is_removable(self, definitions: tuple[ast.stmt, ...]) -> bool:
        functions = self.users[definitions]
        return (
            self._all_doomed(functions)
            and self._is_free(definitions[-1])
            and not any(self._overrides(f) for f in functions if not self._is_gone(f))
        )

    def remove_cases(self) -> None:
        for (*_, last), functions in self.users.items():
            runs = [self.cases[function] for function in functions if not self._is_gone(function)]
            touched = any(self.doomed.intersection(cases) for cases in runs)
            if touched and isinstance(last, Function) and last not in self.protected:
                edits, removed = self.cutter.cut(last, runs, self.doomed)
                self.edits += edits
                self.removed |= removed

    def hide_inherited(self) -> None:
        for function, scopes in self.scopes.items():
            if len(scopes) < 2 or self._is_gone(function) or not self._all_doomed([function]):
                continue
            if (edit := self._hide(function)) is not None:
                self.edits.append(edit)
                self._count([function])

    def _hide(self, function: str) -> Edit | None:
        owner, name = self.scopes[function][-1], function.rpartition("::")[2]
        heirs = [
            other
            for other, scopes in self.scopes.items()
            if other.endswith(f"::{name}") and scopes and owner in self.outline.lineage(scopes[-1])
        ]
        if owner in self.protected or not self._all_doomed(heirs):
            return None
        own = members(owner, name)
        anchor = own[-1] if own else owner.body[-1]
        if not self.source.stands_alone(anchor) or (own and not self._is_free(anchor)):
            return None
        rows, newline = self.source.rows(anchor), self.source.newline
        line = f"{indent_of(self.source.lines[rows.start])}{name} = None{newline}"
        if own:
            return Edit(self.source.starts[rows.start], self.source.starts[rows.stop], line)
        return self._insert(owner.body, line)

    def _insert(self, body: list[ast.stmt], line: str) -> Edit:
        """Put a line after a class's docstring, or else right under its header."""
        first = body[0]
        if isinstance(first, ast.Expr):
            row = self.source.rows(first).stop
        else:
            row = self.source.rows(first).start
            while self.source.lines[row - 1].strip()[:1] in ("", "#"):
                row -= 1
        if not self.source.lines[row - 1].endswith(("\r", "\n")):
            line = self.source.newline + line
        return Edit(self.source.starts[row], self.source.starts[row], line)

    def _overrides(self, function: str) -> bool:
        """Whether removing this method would bring back the one that it replaces."""
        name = function.rpartition("::")[2]
        owners = self.outline.lineage(self.scopes[function][-1])
        return sum(not self.statements.issuperset(members(owner, name)) for owner in owners) > 1

    def _is_free(self, node: ast.stmt) -> bool:
        """Whether it is new, and nothing that stays refers to it."""
        name = name_of(node)
        if node in self.protected:
            return False
        if self.source.text.count(name) == 1:
            return True
        pending: list[ast.AST] = [self.source.tree]
        while pending:
            part = pending.pop()
            if part is node or part in self.statements:
                continue
            match part:
                case ast.Attribute(attr=word) | ast.Name(id=word, ctx=ast.Load()) if word == name:
                    return False
            pending += ast.iter_child_nodes(part)
        return True

    def _all_doomed(self, functions: list[str]) -> bool:
        return all(self.doomed.issuperset(self.cases[function]) for function in functions)

    def _is_gone(self, function: str) -> bool:
        return self.removed.issuperset(self.cases[function])

    def _count(self, functions: list[str]) -> None:
        self.removed.update(case for function in functions for case in self.cases[function])
