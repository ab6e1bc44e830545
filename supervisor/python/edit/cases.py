"""Cutting single cases out of `parametrize` marks.

pytest collects the product of a test's parametrisations: fixtures vary slowest, then its marks
from the nearest outwards. So a case's position tells which value of each mark it uses.
"""

import ast
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from scate.supervisor.python.edit.cut import cut_items
from scate.supervisor.python.edit.names import argument, bindings, last_name, literal
from scate.supervisor.python.edit.outline import PytestOutline, Scope
from scate.supervisor.python.source import Edit, Function, Source, indent_of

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
            several = len(self.outline.parametrized(mark)) > 1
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
