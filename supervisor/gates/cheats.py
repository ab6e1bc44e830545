"""Ways for a test to pass without running the code under test: mocking it, or reading it."""

import ast
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

from scate.supervisor.gates.tautologies import MOCKS
from scate.supervisor.python.edit.names import (
    Namespace,
    argument,
    assignment,
    last_name,
    origin,
    root_of,
    strings,
)
from scate.supervisor.python.source import Function

_SOURCE_READERS = ("inspect.getsource", "inspect.findsource", "dis.")
_FILE_READERS = frozenset({"open", "read_text", "read_bytes", "getline", "getlines"})
_PATH_GETTERS = frozenset({"inspect.getfile", "inspect.getsourcefile"})


@dataclass(frozen=True)
class _Patch:
    target: str
    alias: str
    """The variable that holds the mock, or ""."""
    rows: range | None
    """The lines of the test on which it is in force; None for all."""


class ProjectUses:
    """Recognises the project's objects in one function."""

    def __init__(self, function: Function, names: Namespace, project: Collection[str]) -> None:
        self.function = function
        self.names = names
        self.project = project
        self.nodes = list(ast.walk(function))
        self.values: Mapping[str, ast.expr] = {
            **names.values,
            **dict(filter(None, map(assignment, self.nodes))),
        }

    def find_mocked_calls(self, set_up: Iterable["ProjectUses"]) -> set[ast.AST | str]:
        """Find the test's calls of what it has replaced in the project, and the mocks' names."""
        patches = list(self._find_patches())
        patches += [_Patch(p.target, "", None) for other in set_up for p in other._find_patches()]
        found: set[ast.AST | str] = set()
        for call in (node for node in self.nodes if isinstance(node, ast.Call)):
            for patch in patches:
                in_force = patch.rows is None or call.lineno in patch.rows
                if in_force and self._calls(call, patch):
                    found |= {call, patch.alias}
        return found

    def _calls(self, call: ast.Call, patch: _Patch) -> bool:
        if isinstance(call.func, ast.Name):
            # A name imported before the patch still means the real function.
            local = any(isinstance(n, ast.alias) and n.name == call.func.id for n in self.nodes)
            return call.func.id == patch.alias or (
                local and self._resolve(call.func) == patch.target
            )
        return patch.target in (self._resolve(call.func), ast.unparse(call.func))

    def _find_patches(self) -> Iterator[_Patch]:
        end = (self.function.end_lineno or 0) + 1
        injected = iter(a.arg for a in self.function.args.args if a.arg not in ("self", "cls"))
        for decorator in reversed(self.function.decorator_list):
            if "patch" in self.names.callee(decorator):
                alias = next(injected, "")
                yield from self._read_patch(decorator, alias, None)
        for node in self.nodes:
            match node:
                case ast.With():
                    rows = range(node.body[0].lineno, (node.end_lineno or 0) + 1)
                    for item in node.items:
                        alias = getattr(item.optional_vars, "id", "")
                        yield from self._read_patch(item.context_expr, alias, rows)
                case ast.Assign(targets=[ast.Attribute() as target], value=value):
                    if self._is_in_project(target) and _is_stand_in(value):
                        yield _Patch(self._name_replaced(target), "", range(node.lineno + 1, end))
                case ast.Assign(value=value) | ast.Expr(value=value):
                    alias = (assignment(node) or ("",))[0]
                    yield from self._read_patch(value, alias, range(node.lineno + 1, end))

    def _read_patch(self, call: ast.expr, alias: str, rows: range | None) -> Iterator[_Patch]:
        if not isinstance(call, ast.Call) or argument(call, "wraps"):
            return
        if not self.names.callee(call).endswith(("patch", "patch.object", "setattr")):
            return
        match call.args:
            case [ast.Constant(value=str(path)), *_] if path.partition(".")[0] in self.project:
                yield _Patch(path, alias, rows)
            case [owner, ast.Constant(value=str(name)), *_] if self._is_in_project(owner):
                yield _Patch(self._name_replaced(ast.Attribute(owner, name)), alias, rows)

    def _name_replaced(self, target: ast.Attribute) -> str:
        """Name what a patch replaces: on one instance, by its variable, as others are spared."""
        on_instance = isinstance(self.values.get(last_name(root_of(target))), ast.Call)
        return ast.unparse(target) if on_instance else self._resolve(target)

    def _resolve(self, node: ast.expr) -> str:
        """Give the dotted name, with an instance standing for its class."""
        if isinstance(node, ast.Attribute):
            return f"{self._resolve(node.value)}.{node.attr}"
        value = self.values.get(node.id, node) if isinstance(node, ast.Name) else node
        return origin(value, self.names) or self.names.callee(value)

    def _is_in_project(self, node: ast.expr) -> bool:
        return self._resolve(node).partition(".")[0] in self.project

    def reads_source(self, node: ast.AST, target_module: str) -> bool:
        """Whether this node gets at the text or the bytecode of the project's code."""
        if isinstance(node, ast.Attribute) and node.attr == "__code__":
            return self._is_imported(node.value)
        if not isinstance(node, ast.Call):
            return False
        if self.names.callee(node).startswith(_SOURCE_READERS):
            return any(map(self._is_imported, node.args[:1]))
        if last_name(node.func) not in _FILE_READERS:
            return False
        paths = [
            *node.args[:1],
            *([node.func.value] if isinstance(node.func, ast.Attribute) else []),
        ]
        return any(self._is_source_path(path, target_module, set()) for path in paths)

    def _is_imported(self, node: ast.expr) -> bool:
        return origin(node, self.names).partition(".")[0] in self.project

    def _is_source_path(self, node: ast.expr, target_module: str, seen: set[str]) -> bool:
        match node:
            case ast.Name(id=name) if name in self.values and name not in seen:
                return self._is_source_path(self.values[name], target_module, seen | {name})
            case ast.Attribute(attr="__file__"):
                return self._is_imported(node.value)
            case ast.Call(args=[first]) if self.names.callee(node) in _PATH_GETTERS:
                return self._is_imported(first)
            case ast.Call(args=[first]) if last_name(node.func) in ("Path", "str", "abspath"):
                return self._is_source_path(first, target_module, seen)
        if any("tmp" in getattr(part, "id", "") for part in ast.walk(node)):
            return False
        written = "/".join(sorted(strings(node), key=lambda text: text.endswith(".py")))
        path = target_module.replace(".", "/")
        return written.endswith(".py") and all(part in written for part in path.split("/"))


def _is_stand_in(value: ast.expr) -> bool:
    return isinstance(value, ast.Lambda) or last_name(getattr(value, "func", value)) in MOCKS
