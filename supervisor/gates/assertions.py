"""Finding the checks that one function makes, and why each cannot fail, if it cannot."""

import ast
import builtins
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import Enum, auto

from scate.supervisor.gates.tautologies import FixedValues, read_condition, read_truth
from scate.supervisor.python.edit.names import Namespace, argument, last_name, literal, root_of
from scate.supervisor.python.source import DefinitionNode, Function

_RAISES = frozenset({"raises", "RaisesExc", "RaisesGroup"})
_EXPECTATIONS = _RAISES | {"warns", "deprecated_call"}
_PYTEST_FAILURES = frozenset(f"pytest.{name}" for name in (*_RAISES, "fail"))
_OTHER_CHECKS = frozenset(
    {"fnmatch_lines", "re_match_lines", "no_fnmatch_line", "raise_for_status", "eq_", "ok_"}
)
_CHECK_NAME = re.compile(r"_*(assert|check|verify|expect)|\w+_assert_")
_BROAD = frozenset({"AssertionError", "Exception", "BaseException", "failureException"})
SKIP_CALLS = frozenset({"pytest.skip", "pytest.xfail", "self.skipTest", "unittest.SkipTest"})


class Flaw(Enum):
    MOCKED = auto()
    SWALLOWED = auto()
    UNREACHABLE = auto()
    CONSTANT = auto()


@dataclass(frozen=True)
class CheckSite:
    """A place where a function may check something, by itself or through a helper."""

    node: ast.AST
    flaw: Flaw | None
    nested: bool
    """Whether it is in an inner function or class."""


class FunctionWalk:
    """The statements and expressions of a function, each with the flaw of its position."""

    def __init__(self, function: Function, names: Namespace) -> None:
        self.names = names
        self.uses: list[CheckSite] = []
        self._inner: list[DefinitionNode] = []
        self._nested = False
        self._walk_block(function.body, None)
        self._nested = True
        while self._inner:
            self._enter_inner()

    def _enter_inner(self) -> None:
        """Walk an inner definition as if it stood where it is referred to."""
        for node in self._inner:
            flaws = [use.flaw for use in self.uses if getattr(use.node, "id", "") == node.name]
            registered = node.decorator_list or getattr(node, "bases", None)
            if flaws or registered:
                self._inner.remove(node)
                self._walk_definition(node, flaws[0] if flaws and all(flaws) else None)
                return
        self._walk_definition(self._inner.pop(), Flaw.UNREACHABLE)

    def _walk_definition(self, node: DefinitionNode, flaw: Flaw | None) -> None:
        for decorator in node.decorator_list:
            self._walk_expression(decorator, flaw)
        for member in node.body if isinstance(node, ast.ClassDef) else ():
            if isinstance(member, DefinitionNode):
                self._walk_definition(member, flaw)
            else:
                self._walk_statement(member, flaw)
        if isinstance(node, Function):
            self._walk_block(node.body, flaw)

    def _walk_block(self, body: list[ast.stmt], flaw: Flaw | None) -> None:
        for statement in body:
            self._walk_statement(statement, flaw)
            if _leaves(statement):
                flaw = flaw or Flaw.UNREACHABLE

    def _walk_statement(self, node: ast.stmt, flaw: Flaw | None) -> None:
        self.uses.append(CheckSite(node, flaw, self._nested))
        dead = flaw or Flaw.UNREACHABLE
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                self._inner.append(node)
            case ast.If() | ast.While():
                self._walk_expression(node.test, flaw)
                self._walk_block(node.body, dead if read_truth(node.test) is False else flaw)
                self._walk_block(node.orelse, dead if read_truth(node.test) else flaw)
            case ast.For() | ast.AsyncFor():
                self._walk_expression(node.iter, flaw)
                self._walk_block(node.body, dead if _is_empty(node.iter) else flaw)
                self._walk_block(node.orelse, flaw)
            case ast.Try() | ast.TryStar():
                self._walk_try(node, flaw)
            case ast.With() | ast.AsyncWith():
                self._walk_with(node, flaw)
            case ast.Match():
                self._walk_expression(node.subject, flaw)
                for case in node.cases:
                    self._walk_block(case.body, flaw)
            case _:
                for child in ast.iter_child_nodes(node):
                    self._walk_expression(child, flaw)

    def _walk_try(self, node: ast.Try | ast.TryStar, flaw: Flaw | None) -> None:
        catching = next((h for h in node.handlers if h.type is None or _is_broad(h.type)), None)
        silenced = any(isinstance(statement, ast.Return) for statement in node.finalbody)
        swallowed = silenced or (catching is not None and not _may_raise(catching))
        start = len(self.uses)
        self._walk_block(node.body, flaw or Flaw.SWALLOWED if swallowed else flaw)
        if swallowed and catching and catching.type and "Base" not in ast.dump(catching.type):
            self._spare_pytest_failures(start, flaw)
        for body in (*(handler.body for handler in node.handlers), node.orelse, node.finalbody):
            self._walk_block(body, flaw)

    def _spare_pytest_failures(self, start: int, flaw: Flaw | None) -> None:
        """Unmark `pytest.fail` and `pytest.raises`, since what they raise is no `Exception`."""
        for index, use in enumerate(self.uses[start:], start):
            own = isinstance(use.node, ast.Call) and self.names.callee(use.node)
            if use.flaw is Flaw.SWALLOWED and own in _PYTEST_FAILURES:
                self.uses[index] = CheckSite(use.node, flaw, use.nested)

    def _walk_with(self, node: ast.With | ast.AsyncWith, flaw: Flaw | None) -> None:
        for item in node.items:
            call = item.context_expr
            name = last_name(call.func) if isinstance(call, ast.Call) else ""
            expects = name in ("raises", "RaisesExc") or name.startswith("assertRaises")
            rigged = expects and item is node.items[-1] and _is_rigged(call, node.body)
            self._walk_expression(call, flaw or Flaw.SWALLOWED if rigged else flaw)
            caught = getattr(call, "args", [])[: 1 if expects else None]
            if (expects or name == "suppress") and any(map(_is_broad, caught)):
                flaw = flaw or Flaw.SWALLOWED
        self._walk_block(node.body, flaw)

    def _walk_expression(self, node: ast.AST, flaw: Flaw | None) -> None:
        self.uses.append(CheckSite(node, flaw, self._nested))
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.expr | ast.keyword | ast.comprehension):
                nested, self._nested = self._nested, self._nested or isinstance(node, ast.Lambda)
                self._walk_expression(child, flaw)
                self._nested = nested


def _leaves(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.If) and read_truth(statement.test):
        return any(map(_leaves, statement.body))
    return isinstance(statement, ast.Return | ast.Raise | ast.Continue | ast.Break)


def _is_empty(node: ast.expr) -> bool:
    if isinstance(node, ast.Call) and last_name(node.func) in ("range", "list", "tuple"):
        return [literal(bound) for bound in node.args] in ([], [0])
    return read_truth(node) is False


def _is_broad(caught: ast.expr) -> bool:
    return any(last_name(kind) in _BROAD for kind in getattr(caught, "elts", [caught]))


def _may_raise(handler: ast.ExceptHandler) -> bool:
    return any(isinstance(node, ast.Raise) for node in ast.walk(handler))


def _is_rigged(expectation: ast.expr, body: list[ast.stmt]) -> bool:
    """Whether the block itself supplies the exception that is expected of it."""
    if not isinstance(expectation, ast.Call) or not expectation.args:
        return False
    expected = expectation.args[0]
    has_message = len(expectation.args) > 1 or argument(expectation, "match") is not None
    for statement in body:
        if isinstance(statement, ast.Assert) and _is_broad(expected):
            return last_name(expected) == "AssertionError" or read_truth(statement.test) is False
        if isinstance(statement, ast.Raise) and statement.exc:
            kind = last_name(getattr(statement.exc, "func", statement.exc))
            # A message may be the work of the project's own exception class.
            tests_message = has_message and not isinstance(vars(builtins).get(kind), type)
            return (_is_broad(expected) or kind == last_name(expected)) and not tests_message
    return False


def is_check(call: ast.Call, names: Namespace, project: Collection[str]) -> bool:
    """Whether a call to code that cannot be read here is, by its name, a check."""
    dotted = names.callee(call)
    name = dotted.rpartition(".")[2] or last_name(call.func)
    if name in _EXPECTATIONS or name in _OTHER_CHECKS or dotted in ("pytest.fail", "self.fail"):
        return True
    if dotted in ("warnings.simplefilter", "warnings.filterwarnings"):
        return str(literal(argument(call, "action", 0))) == "error"
    if dotted == "subprocess.run":
        return bool(literal(argument(call, "check")))
    # The project's own `check_password()` is code under test, not a check of it.
    package = names.dotted(root_of(call)).partition(".")[0]
    under_test = package in project and "test" not in dotted and "assert" not in name
    return _CHECK_NAME.match(name) is not None and not under_test


def is_vacuous(node: ast.AST, constants: FixedValues) -> bool:
    if isinstance(node, ast.Assert):
        return constants.always_holds(node.test)
    if not isinstance(node, ast.Call):
        return False
    if (condition := read_condition(node)) is not None:
        return constants.always_holds(condition)
    return isinstance(node.func, ast.Attribute) and constants.is_fixed(node.func.value)


def find_never_entered(statements: Iterable[ast.AST]) -> set[ast.AST]:
    """Find calls such as `pytest.raises(ValueError)` that check nothing, for lack of `with`."""
    idle: set[ast.AST] = set()
    for statement in statements:
        match statement:
            case ast.Expr(value=ast.Call(func=function, args=args) as call):
                name = last_name(function)
                takes_callable = name in ("raises", "warns", "assertRaises", "assertWarns")
                if len(args) == 1 if takes_callable else name in _RAISES:
                    idle.update(ast.walk(call))
    return idle
