"""Removing tests from a file, down to single `parametrize` cases.

pytest collects the product of a test's parametrisations: fixtures vary slowest, then its marks
from the nearest outwards. So a case's position tells which value of each mark it uses.
"""

import ast
import math
import textwrap
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from scate.supervisor.python.edit.cut import cut_items, cut_statements
from scate.supervisor.python.edit.names import argument, bindings, last_name, literal
from scate.supervisor.python.edit.outline import (
    PytestOutline,
    Scope,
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
    edited = source.edit(plan.edits + cut_statements(source, plan.statements, original))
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


_MOST_SPELLED_OUT = 1000
_LINE_LENGTH = 88
_PLAIN_DECORATORS = ("pytest.mark.", "unittest.", "mock.", "hypothesis.", "staticmethod")


@dataclass(frozen=True)
class _Values:
    """A list of cases or of their ids."""

    written: ast.expr
    """What the mark says."""
    items: Sequence[ast.expr]
    display: ast.List | ast.Tuple | None
    """The list to edit, if nothing else depends on it. If not, the mark gets a list of its own."""


@dataclass(frozen=True)
class _Axis:
    """One mark's part in the product of cases."""

    size: int | None
    lists: Sequence[_Values] = ()
    """The cases, and their ids if listed. Empty if they cannot be cut."""
    labels: Sequence[str] = ()
    """For each case, text that its id is sure to contain."""


class CaseCutter:
    def __init__(self, source: Source, outline: PytestOutline, protected: Collection[str]) -> None:
        self.source = source
        self.outline = outline
        self.protected = protected

    def cut(
        self, function: Function, runs: Sequence[Sequence[str]], doomed: Collection[str]
    ) -> tuple[list[Edit], set[str]]:
        """Cut a function's doomed cases, and say which go. `runs` has those of each heir class."""
        own = [self._read_axis(mark) for mark in self.outline.marks(function)]
        placed = [self._place(own, cases) for cases in runs]
        edits: list[Edit] = []
        removed: set[str] = set()
        for index, axis in enumerate(own):
            if not axis.lists or not all(index in positions for positions in placed):
                continue
            used = {case: at for positions in placed for case, at in positions[index].items()}
            needed = {at for case, at in used.items() if case not in doomed}
            if needed and (spare := set(used.values()) - needed):
                edits += [self._edit(values, spare) for values in axis.lists]
                removed.update(case for case, at in used.items() if at in spare)
        return edits, removed

    def _place(self, own: list[_Axis], cases: Sequence[str]) -> dict[int, dict[str, int]]:
        """Find which value of each mark each case uses, where that is certain."""
        outer = [
            self._read_axis(mark)
            for scope in reversed(self.outline.scopes(cases[0]))
            for owner in self.outline.lineage(scope)
            for mark in self.outline.marks(owner)
        ]
        axes = own + outer
        known = math.prod(axis.size or 1 for axis in axes)
        if len(cases) % known:
            return {}
        placed, stride = {}, 1
        for index, axis in reversed(list(enumerate(axes))):
            if axis.size is None and known != len(cases):
                break
            size = axis.size or 1
            placed[index] = {case: at // stride % size for at, case in enumerate(cases)}
            stride *= size
            if axis.labels and any(axis.labels[at] not in c for c, at in placed[index].items()):
                return {}
        return placed

    def _read_axis(self, written: ast.expr) -> _Axis:
        mark = self.outline.expand_mark(written)
        callee = self.outline.names.callee(mark)
        if not (isinstance(mark, ast.Call) and callee.endswith("mark.parametrize")):
            return _Axis(1 if callee.startswith(_PLAIN_DECORATORS) else None)
        values = self._read_values(argument(mark, "argvalues", 1))
        if values is None:
            return _Axis(None)
        size = len(values.items)
        # A wider scope makes pytest reorder the cases.
        if mark is not written or argument(mark, "scope", 4):
            return _Axis(size)
        ids = argument(mark, "ids", 3)
        if ids is None:
            several = len(self.outline.list_parametrized(mark)) > 1
            return _Axis(size, [values], [_predict_label(item, several) for item in values.items])
        if (labels := self._read_values(ids)) and len(labels.items) == size:
            return _Axis(size, [values, labels])
        return _Axis(size, [values] if self._is_function(ids) else [])

    def _is_function(self, node: ast.expr) -> bool:
        if isinstance(node, ast.Name):
            return node.id in self.outline.names.definitions or node.id in ("str", "repr")
        return isinstance(node, ast.Lambda)

    def _read_values(self, written: ast.expr | None) -> _Values | None:
        if written is None:
            return None
        value, private = written, True
        if isinstance(written, ast.Name) and self._is_fixed(written.id):
            value = self.outline.names.values[written.id]
            private = written.id not in self.protected and len(self._find_readers(written.id)) == 1
        if isinstance(written, ast.BinOp) and isinstance(written.op, ast.Add):
            return self._join(written)
        if not isinstance(value, ast.List | ast.Tuple):
            computed = _compute(value)
            return _Values(written, computed, None) if computed else None
        if not value.elts or any(isinstance(item, ast.Starred) for item in value.elts):
            return None
        bracketed = self.source.start(value) < self.source.start(value.elts[0]) and (
            self.source.segment(value).endswith(("]", ")"))
        )
        return _Values(written, value.elts, value if private and bracketed else None)

    def _join(self, written: ast.BinOp) -> _Values | None:
        left, right = self._read_values(written.left), self._read_values(written.right)
        return _Values(written, [*left.items, *right.items], None) if left and right else None

    def _find_readers(self, name: str) -> list[ast.AST]:
        """Find the nodes that directly hold a reference to the name."""
        return [
            parent
            for parent in ast.walk(self.source.tree)
            for child in ast.iter_child_nodes(parent)
            if isinstance(child, ast.Name) and child.id == name and isinstance(child.ctx, ast.Load)
        ]

    def _is_fixed(self, name: str) -> bool:
        """Whether a top-level name is bound once and never changed."""
        scopes: list[Scope] = [self.source.tree, *self.outline.classes]
        bound = [n for scope in scopes for node in scope.body for n in bindings(node) if n == name]
        changed = any(
            isinstance(reader, ast.Attribute)
            or (isinstance(reader, ast.Subscript) and not isinstance(reader.ctx, ast.Load))
            for reader in self._find_readers(name)
        )
        return name in self.outline.names.values and len(bound) == 1 and not changed

    def _edit(self, values: _Values, spare: set[int]) -> Edit:
        if values.display:
            return cut_items(self.source, values.display, spare)
        start, end = self.source.start(values.written), self.source.end(values.written)
        kept = [self._spell(item) for at, item in enumerate(values.items) if at not in spare]
        text = f"[{', '.join(kept)}]"
        if values.written.col_offset + len(text) > _LINE_LENGTH:
            margin = self.source.newline + indent_of(self.source.lines[values.written.lineno - 1])
            text = "[" + "".join(f"{margin}    {item}," for item in kept) + margin + "]"
        return Edit(start, end, text)

    def _spell(self, item: ast.expr) -> str:
        return self.source.segment(item) if hasattr(item, "lineno") else ast.unparse(item)


def _compute(node: ast.expr) -> list[ast.expr]:
    """Compute the values of `range(3)`, `"a b".split()`, `"abc"` and `list()` of one of these."""
    values: Sequence[str | int] = ()
    match node:
        case ast.Call(func=ast.Name(id="list" | "tuple"), args=[inner]):
            return _compute(inner)
        case ast.Call(func=ast.Name(id="range"), args=[_, *_] as bounds) if len(bounds) <= 3:
            numbers = [literal(bound) for bound in bounds]
            if all(isinstance(number, int) for number in numbers) and numbers[2:] != [0]:
                values = range(*numbers)
        case ast.Call(func=ast.Attribute(ast.Constant(str(text)), "split"), args=[], keywords=[]):
            values = text.split()
        case ast.Constant(value=str(text)):
            values = text
    return [] if values[_MOST_SPELLED_OUT:] else [ast.Constant(value) for value in values]


def _predict_label(item: ast.expr, several_arguments: bool) -> str:
    shown: ast.expr | None = item
    if isinstance(item, ast.Call) and last_name(item.func) == "param":
        shown = argument(item, "id")
    elif several_arguments and isinstance(item, ast.Tuple | ast.List) and item.elts:
        shown = item.elts[0]
    value = literal(shown)
    text = str(value) if isinstance(value, str | int) else ""
    return text if text.isascii() and text.isalnum() else ""
