"""Whether a statement that is added to a user's file could change what their tests do."""

import ast
import unittest

from scate.supervisor.python.edit.effects import EXITS, at_import, changed_by, is_main_guard
from scate.supervisor.python.edit.names import (
    Import,
    alias_name,
    alias_origin,
    assignment,
    bound_names,
    last_name,
    root_of,
)
from scate.supervisor.python.edit.outline import PytestOutline, is_implicit
from scate.supervisor.python.source import Definition, flattened

_SKIPS = frozenset({"pytest.skip", "pytest.importorskip", "pytest.xfail", "pytest.fail"})
# The gate on hooks looks into these two.
_SET_UP_HOOKS = frozenset({"pytest_configure", "pytest_addoption"})
_OWN_FILE = "Put it in a new test file."


class Judge:
    """Each method gives the reason to undo an addition, or "" if it may stay."""

    def __init__(self, original: PytestOutline, edited: PytestOutline) -> None:
        self.original = original
        self.edited = edited
        self.taken = bound_names(original.tree.body) | original.uses(original.tree)
        self.taken |= {original.fixture_name(node) for _, node in original.named} - {""}
        nodes = list(ast.walk(original.tree))
        self.attributes = {
            node.attr
            for node in nodes
            if isinstance(node, ast.Attribute)
            and last_name(node.value) in {"self", "cls", *original.names.definitions}
        }
        self.annotated = any(getattr(n, "annotation", getattr(n, "returns", None)) for n in nodes)
        self.imported = {
            (alias_name(alias), alias_origin(node, alias))
            for node in flattened(original.tree.body)
            if isinstance(node, Import)
            for alias in node.names
        }
        new = _given_own_object(edited.tree) | edited.names.definitions.keys()
        self.own = new - self.taken

    def of_import(self, statement: Import, alias: ast.alias) -> str:
        name, origin = alias_name(alias), alias_origin(statement, alias)
        if (name, origin) in self.imported:
            return ""
        if name == "*":
            return "A `*` import can replace names that existing tests use. Import them by name."
        if origin.startswith("__future__.") and self.annotated:
            return f"A `__future__` import changes the existing code. {_OWN_FILE}"
        return self._of_names({name})

    def of_statement(self, statement: ast.stmt) -> str:
        inside = list(flattened([statement]))
        if is_main_guard(statement) and not getattr(statement, "orelse", None):
            return ""
        imports = [(node, a) for node in inside if isinstance(node, Import) for a in node.names]
        names = bound_names([statement]) - {
            alias_name(alias) for node, alias in imports if not self.of_import(node, alias)
        }
        return (
            next(filter(None, (self.of_import(node, alias) for node, alias in imports)), "")
            or self._of_fixtures(inside)
            or self._of_names(names)
            or self._of_effects(statement)
        )

    def of_member(self, statement: ast.stmt, owner: ast.ClassDef) -> str:
        """For a new statement in one of the original's classes."""
        if isinstance(statement, ast.Pass):
            return ""
        if not self.original.holds_tests(owner):
            return f"Existing tests may rely on `{owner.name}` as it is. Subclass it."
        inherits = set(self.original.foreign_bases(owner)) - {"unittest.TestCase"}
        for name in sorted(bound_names([statement])):
            if (
                is_implicit(name)
                or hasattr(unittest.TestCase, name)
                or name in self.attributes
                or self._is_inherited_or_read(owner, name)
                or (inherits and not isinstance(statement, Definition))
            ):
                return f"`{name}` could change this class's existing tests. Use a new class."
        return self._of_fixtures(list(flattened([statement]))) or self._of_effects(statement)

    def _is_inherited_or_read(self, owner: ast.ClassDef, name: str) -> bool:
        lineages = [self.original.lineage(node) for node in self.original.classes]
        family = {scope for lineage in lineages if owner in lineage for scope in lineage}
        heirs = {lineage[0] for lineage in lineages if owner in lineage[1:]}
        shadows = any(name in bound_names(scope.body) for scope in family - heirs)
        # Decorators and attributes look names up in the class before the module.
        direct = (part for member in owner.body for part in at_import(member, self.original.names))
        return shadows or any(isinstance(p, ast.Name) and p.id == name for p in direct)

    def _of_names(self, names: set[str]) -> str:
        for name in sorted(names):
            if name in self.taken:
                return f"The existing code already defines or uses `{name}`. Choose another name."
            if is_implicit(name) and name not in _SET_UP_HOOKS:
                return f"`{name}` would reach the existing tests. {_OWN_FILE}"
        return ""

    def _of_fixtures(self, statements: list[ast.stmt]) -> str:
        if any(map(self.edited.is_autouse, statements)):
            return "An autouse fixture would reach the existing tests. Request it by name."
        return self._of_names({self.edited.fixture_name(node) for node in statements} - {""})

    def _of_effects(self, statement: ast.stmt) -> str:
        for node in at_import(statement, self.edited.names):
            if self._has_effect(node):
                return (
                    "It changes or skips things when the file is imported, which reaches the "
                    "existing tests. Do that in a fixture that only the new tests request."
                )
        return ""

    def _has_effect(self, node: ast.AST) -> bool:
        names = self.edited.names
        if changed := changed_by(node, names):
            return changed != "sys.path" and changed.partition(".")[0] not in self.own
        match node:
            case ast.Global():
                return bool(self.taken.intersection(node.names))
            case ast.Raise(exc=ast.expr() as error):
                return names.callee(error).endswith(("SkipTest", "SystemExit", "skip.Exception"))
            case ast.Call():
                callee = names.callee(node)
                return callee in _SKIPS | EXITS | {"exec"} or last_name(node.func) == "register"
            case ast.Expr(value=ast.Call() as call):
                # A call whose result is dropped is made for its effect.
                return last_name(root_of(call)) not in self.own
            case ast.FunctionDef(decorator_list=marks) | ast.ClassDef(decorator_list=marks):
                # `@app.route(...)` adds to an object that the existing tests use.
                owners = {names.callee(mark).rpartition(".")[0] for mark in marks}
                return not owners.isdisjoint(self.original.names.values)
        return False


def _given_own_object(tree: ast.Module) -> set[str]:
    """The names that are assigned something other than what another name holds."""
    pairs = filter(None, map(assignment, ast.walk(tree)))
    aliases = ast.Name | ast.Attribute | ast.Subscript
    return {name for name, value in pairs if not isinstance(value, aliases)}
