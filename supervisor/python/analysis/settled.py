"""Conditions that come out the same way whenever the project's interpreter meets them."""

import ast
import operator
import posixpath
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from scate.supervisor.python.analysis.definitions import Outline, dotted_name, short_name
from scate.supervisor.python.source import DefinitionNode, read_source

COMPARISONS: dict[type, Callable[[Any, Any], bool]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda part, whole: part in whole,
    ast.NotIn: lambda part, whole: part not in whole,
}
_VERSION_PARTS = ("major", "minor", "micro")
_TEXT_METHODS = ("startswith", "endswith", "lower")
_UNKNOWN = (LookupError, TypeError, ValueError, RecursionError)
"""What evaluating raises where the value depends on more than the interpreter."""


def list_facts(version: tuple[int, ...], platform: Mapping[str, str]) -> dict[str, object]:
    """What code may ask of an interpreter, by dotted name. A call ends in `()`."""
    major, minor, micro = version
    return {
        **platform,
        "sys.version_info": (*version, "final", 0),
        **{f"sys.version_info.{part}": n for part, n in zip(_VERSION_PARTS, version, strict=True)},
        "sys.hexversion": major << 24 | minor << 16 | micro << 8 | 0xF0,
        "six.PY2": False,
        "six.PY3": True,
    }


class Modules:
    """The project's modules, each read when a condition first needs a flag of it."""

    def __init__(
        self, facts: Mapping[str, object], root: str, read: Callable[[str], bytes | None]
    ) -> None:
        """`root` is the folder from which the project's package is imported."""
        self.facts, self._root, self._read = facts, root, read
        self._found: dict[str, _Module | None] = {}

    def settle(self, outline: Outline, path: str) -> dict[int, bool]:
        """Map the line of each `if` and `while` that can go only one way to that way."""
        module, settled = _Module(self, outline, path), {}
        for clause in outline.places:
            if isinstance(clause, ast.If | ast.While):
                with suppress(*_UNKNOWN):
                    settled[clause.lineno] = bool(module.evaluate(clause.test))
        return settled

    def look_up(self, origin: str, importer: str) -> Any:
        """The value of a dotted name, which may be relative to the importer's path."""
        if origin in self.facts:
            return self.facts[origin]
        *parts, name = origin.lstrip(".").split(".")
        level = len(origin) - len(origin.lstrip("."))
        start = [importer, *[".."] * level] if level else [self._root]
        stem = posixpath.normpath(posixpath.join(*start, *parts))
        if not (module := self._open(f"{stem}/__init__.py") or self._open(f"{stem}.py")):
            raise LookupError(origin)
        return module.evaluate(ast.Name(name))

    def _open(self, path: str) -> "_Module | None":
        if path not in self._found:
            self._found[path] = None
            with suppress(SyntaxError):
                if content := self._read(posixpath.normpath(path)):
                    source = read_source(content)
                    self._found[path] = _Module(self, Outline(source.tree, source.text), path)
        return self._found[path]


class _Module:
    def __init__(self, modules: Modules, outline: Outline, path: str) -> None:
        self._modules, self._outline, self._path = modules, outline, path
        self._bound = Counter(filter(None, map(_read_bound_name, ast.walk(outline.tree))))
        self._assignments: dict[str, list[tuple[ast.AST, ast.expr]]] = defaultdict(list)
        self._under_way: set[str] = set()
        attributes = (each for each in ast.walk(outline.tree) if isinstance(each, ast.Attribute))
        self._patched = {dotted_name(e) for e in attributes if isinstance(e.ctx, ast.Store)}
        for clause in outline.places:
            match clause:
                case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(
                    ast.Name(name), _, ast.expr() as value
                ):
                    self._assignments[name].append((clause, value))

    def evaluate(self, node: ast.AST | None) -> Any:
        """The value of an expression. Raises one of `_UNKNOWN` if it can vary."""
        match node:
            case None | ast.Constant():
                return node and node.value
            case ast.Compare(ast.Name("__name__"), [sign], [ast.Constant("__main__")]):
                return COMPARISONS[type(sign)]("", "__main__")
            case ast.Compare(left, signs, others):
                values = list(map(self.evaluate, (left, *others)))
                steps = zip(signs, values, values[1:], strict=False)
                return all(COMPARISONS[type(sign)](one, other) for sign, one, other in steps)
            case ast.BoolOp(kind, operands):
                return self._combine(operands, decisive=isinstance(kind, ast.Or))
            case ast.UnaryOp(ast.Not(), operand):
                return not self.evaluate(operand)
            case ast.Tuple(items) | ast.List(items) | ast.Set(items):
                return tuple(map(self.evaluate, items))
        return self._look_up(node)

    def _look_up(self, node: ast.AST) -> Any:
        match node:
            case ast.Name() | ast.Attribute() if short_name(node) == "TYPE_CHECKING":
                return False
            case ast.Subscript(whole, ast.Slice(lower, upper, None)):
                return self.evaluate(whole)[self.evaluate(lower) : self.evaluate(upper)]
            case ast.Subscript(whole, index):
                return self.evaluate(whole)[self.evaluate(index)]
            case ast.Call(ast.Attribute(text, method), arguments, []) if method in _TEXT_METHODS:
                return getattr(str, method)(self.evaluate(text), *map(self.evaluate, arguments))
            case ast.Call(function, [], []):
                return self._modules.facts[f"{self._find_origin(function)}()"]
            case ast.Name() | ast.Attribute():
                return self._follow(node)
        raise LookupError(node)

    def _combine(self, operands: list[ast.expr], *, decisive: bool) -> bool:
        """Evaluate an `or` or an `and`, which one `decisive` operand is enough to settle."""
        known = []
        for operand in operands:
            with suppress(*_UNKNOWN):
                known.append(self.evaluate(operand))
        truths = [each for each in known if isinstance(each, bool)]
        if decisive not in truths and len(truths) < len(operands):
            raise LookupError(operands)
        return decisive if decisive in truths else not decisive

    def _follow(self, node: ast.expr) -> Any:
        if not (name := dotted_name(node)) or name in self._under_way or name in self._patched:
            raise LookupError(name)
        self._under_way.add(name)
        try:
            if name in self._assignments and name not in self._outline.imports:
                return self._read_flag(name)
            return self._modules.look_up(self._find_origin(node), self._path)
        finally:
            self._under_way.remove(name)

    def _find_origin(self, node: ast.expr) -> str:
        origin = self._outline.origin(node)
        if not origin or self._bound[(dotted_name(node) or "").partition(".")[0]]:
            raise LookupError(origin)
        return origin

    def _read_flag(self, name: str) -> Any:
        """Evaluate a flag that is made once, from the interpreter. A user may set a constant."""
        assignments = self._assignments[name]
        ((clause, value),) = (each for each in assignments if self._runs_at_import(each[0]))
        is_chosen = self._outline.places[clause].parent is not self._outline.tree
        is_derived = any(isinstance(each, ast.Name) for each in ast.walk(value))
        if isinstance(value, ast.List | ast.Set):  # it may be added to
            raise LookupError(name)
        found = self.evaluate(value)
        if self._bound[name] > len(assignments) or not (
            is_derived or (is_chosen and isinstance(found, bool))
        ):
            raise LookupError(name)
        return found

    def _runs_at_import(self, clause: ast.AST) -> bool:
        place = self._outline.places[clause]
        if place.parent is self._outline.tree:
            return True
        if not isinstance(place.parent, ast.If):
            raise LookupError(clause)
        is_body = place.part == "body"
        return (
            self._runs_at_import(place.parent) and bool(self.evaluate(place.parent.test)) == is_body
        )


def _read_bound_name(node: ast.AST) -> str | None:
    """The name to which a node gives a value, in any scope, unless by an import."""
    match node:
        case ast.Name(name, ast.Store() | ast.Del()) | ast.arg(name) | ast.MatchAs(name=name):
            return name
    return node.name if isinstance(node, DefinitionNode | ast.ExceptHandler) else None
