"""The tests, classes, marks and fixtures of a file, found as pytest would find them."""

import ast
import re
from collections.abc import Iterator

from scate.supervisor.python.edit.names import (
    Namespace,
    argument,
    assignment,
    free_names,
    last_name,
    literal,
    mentions,
    parameters,
    strings,
)
from scate.supervisor.python.source import DefinitionNode, Function, flatten

Scope = ast.Module | ast.ClassDef

# Names that pytest, unittest or Python look up by themselves.
_IMPLICIT = re.compile(
    r"(async)?(set_?up|tear_?down)_?(module|function|class|method|testdata)?"
    r"|pytest_\w+|pytestmark|collect_ignore(_glob)?|load_tests|__\w+__",
    re.IGNORECASE,
)
_LOOKUPS = {"usefixtures", "getfixturevalue", "lazy_fixture", "lf"}


def is_implicit(name: str) -> bool:
    return _IMPLICIT.fullmatch(name) is not None


def function_name(test: str) -> str:
    return test.partition("[")[0]


def name_of(statement: ast.stmt) -> str:
    """The one name that a `def`, a `class` or a plain assignment binds, or ""."""
    if isinstance(statement, DefinitionNode):
        return statement.name
    assigned = assignment(statement)
    return assigned[0] if assigned else ""


def members(scope: Scope, name: str) -> list[ast.stmt]:
    return [statement for statement in flatten(scope.body) if name_of(statement) == name]


def list_qualified(scope: Scope, prefix: str = "") -> Iterator[tuple[str, ast.stmt]]:
    """Everything that has a name, in the scope and its classes, as `TestX::test_a`."""
    for statement in flatten(scope.body):
        if name := name_of(statement):
            yield prefix + name, statement
        if isinstance(statement, ast.ClassDef):
            yield from list_qualified(statement, f"{prefix}{name}::")


class PytestOutline:
    def __init__(self, tree: ast.Module) -> None:
        self.tree = tree
        self.names = Namespace(tree)
        self.named = list(list_qualified(tree))
        self.classes = [node for _, node in self.named if isinstance(node, ast.ClassDef)]

    def lineage(self, scope: Scope) -> list[Scope]:
        """A scope and, for a class, its bases in this file, nearest first."""
        found: list[Scope] = []
        for base in getattr(scope, "bases", ()):
            parent = self._base(base, scope)
            inherited = self.lineage(parent) if parent else []
            found = [known for known in found if known not in inherited] + inherited
        return [scope, *found]

    def foreign_bases(self, scope: Scope) -> list[str]:
        """The dotted names of the bases that other files define."""
        return [
            self.names.resolve(base)
            for ancestor in self.lineage(scope)
            for base in getattr(ancestor, "bases", ())
            if not self._base(base, ancestor) and last_name(base) != "object"
        ]

    def _base(self, base: ast.expr, child: Scope) -> ast.ClassDef | None:
        earlier = [node for node in self.classes if node.lineno < getattr(child, "lineno", 0)]
        return next((c for c in reversed(earlier) if c.name == getattr(base, "id", "")), None)

    def lookup(self, scope: Scope, name: str) -> list[ast.stmt]:
        """The statements that give a scope its attribute, inherited or not."""
        return next(filter(None, (members(owner, name) for owner in self.lineage(scope))), [])

    def scopes(self, test: str) -> list[Scope]:
        """The module and the classes round a collected test; empty if one is not defined here."""
        found: list[Scope] = [self.tree]
        for name in function_name(test).split("::")[:-1]:
            inner = self.lookup(found[-1], name)
            if not inner or not isinstance(inner[-1], ast.ClassDef):
                return []
            found.append(inner[-1])
        return found

    def definitions(self, test: str) -> list[ast.stmt]:
        """The statements that define a collected test; the last is the one that counts."""
        scopes = self.scopes(test)
        return self.lookup(scopes[-1], function_name(test).split("::")[-1]) if scopes else []

    def find_function(self, test: str) -> Function | None:
        """Find the `def` of a collected test, if that is what defines it."""
        last = next(reversed(self.definitions(test)), None)
        return last if isinstance(last, Function) else None

    def tests(self) -> dict[str, Function]:
        """The test functions, each named by the class that defines it."""
        return {
            name: node
            for name, node in self.named
            if isinstance(node, Function)
            and self.is_test(node)
            and all(self.holds_tests(scope) for scope in self.scopes(name))
        }

    def is_test(self, node: ast.AST) -> bool:
        return isinstance(node, Function) and node.name[:4] == "test" and not self.fixture(node)

    def holds_tests(self, scope: Scope) -> bool:
        """Whether pytest may collect from this scope, or from a class that inherits from it."""
        if isinstance(scope, ast.Module):
            return True
        return any(
            "Test" in heir.name or any("test" in base.lower() for base in self.foreign_bases(heir))
            for heir in (scope, *self.classes)
            if scope in self.lineage(heir)
        )

    def fixture(self, node: ast.AST) -> ast.expr | None:
        """The decorator that makes this a fixture."""
        decorators: list[ast.expr] = node.decorator_list if isinstance(node, Function) else []
        return next((d for d in decorators if self.names.callee(d).endswith("fixture")), None)

    def fixture_name(self, node: ast.AST) -> str:
        if not (decorator := self.fixture(node)):
            return ""
        given = literal(argument(decorator, "name")) if isinstance(decorator, ast.Call) else None
        return str(given or getattr(node, "name", ""))

    def is_autouse(self, node: ast.AST) -> bool:
        decorator = self.fixture(node)
        if not isinstance(decorator, ast.Call):
            return False
        options = (k.value for k in decorator.keywords if k.arg in ("autouse", None))
        return any(literal(option, default=True) for option in options)

    def marks(self, scope: Scope | Function) -> list[ast.expr]:
        """Decorators and `pytestmark`, in the order in which pytest applies them."""
        found: list[ast.expr] = []
        if not isinstance(scope, Function):
            for _, value in filter(None, map(assignment, members(scope, "pytestmark"))):
                found += value.elts if isinstance(value, ast.List | ast.Tuple) else [value]
        return found + getattr(scope, "decorator_list", [])[::-1]

    def expand_mark(self, mark: ast.expr) -> ast.expr:
        """The mark behind `slow = pytest.mark.x(...)`, or behind a function that returns one."""
        if isinstance(mark, ast.Name):
            return self.names.values.get(mark.id, mark)
        match self.names.definitions.get(self.names.callee(mark)):
            case ast.FunctionDef(body=[*_, ast.Return(value=ast.Call() as returned)]):
                return returned
        return mark

    def is_xfail(self, mark: ast.expr) -> bool:
        """Whether this is an `xfail` mark, or a list of nothing else."""
        if isinstance(mark, ast.List | ast.Tuple):
            return bool(mark.elts) and all(map(self.is_xfail, mark.elts))
        return self.names.callee(self.expand_mark(mark)).endswith("mark.xfail")

    def list_parametrized(self, mark: ast.expr) -> list[str]:
        """The arguments that a `parametrize` mark supplies itself, without a fixture."""
        mark = self.expand_mark(mark)
        if not isinstance(mark, ast.Call) or not self.names.callee(mark).endswith("parametrize"):
            return []
        names = argument(mark, "argnames", 0)
        if names is None or argument(mark, "indirect", 2):
            return []
        return re.findall(r"\w+", " ".join(strings(names)))

    def uses(self, statement: ast.AST) -> set[str]:
        """The top-level names and the fixtures that a statement needs."""
        found = free_names(statement)
        for node in ast.walk(statement):
            if isinstance(node, Function) and (self.is_test(node) or self.fixture(node)):
                given = set().union(*map(self.list_parametrized, node.decorator_list))
                found |= set(parameters(node)) - given
            elif isinstance(node, ast.Call) and last_name(node.func) in _LOOKUPS:
                found.update(strings(node))
            elif isinstance(node, ast.arg | ast.AnnAssign) and node.annotation:
                found |= mentions(node.annotation)
        return found
