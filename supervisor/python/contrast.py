"""Reading the input, the old result and the new one off a test that passed before a change."""

import ast
import re

from scate.supervisor.model.quoting import clip
from scate.supervisor.model.results import Difference, Failure
from scate.supervisor.python.edit.names import Import, last_name, literal
from scate.supervisor.python.edit.outline import PytestOutline
from scate.supervisor.python.excerpt import excerpt_test
from scate.supervisor.python.source import Function, flatten, last_line, parse, unparse

LONGEST_INPUT = 2000
LONGEST_RESULT = 300


def contrast(text: str, test: str, failure: Failure) -> Difference:
    """Say what a test of this file gave the code, what it got before, and what it gets now."""
    path, _, name = test.partition("::")
    outline = PytestOutline(source.tree if (source := parse(text)) else ast.Module([], []))
    function = outline.find_function(name)
    if not function:
        return Difference(name, "the test passes", _read_new(failure))
    file, _, line = failure.place.rpartition(":")
    check = _find_check(function, int(line) if file == path else 0)
    given, old, new = _read_check(check, failure)
    excerpt = excerpt_test(text, name) or ast.Module([], [])
    needed: list[ast.AST] = [each for each in excerpt.body if not isinstance(each, Import)]
    is_plain = len(needed) == 1 and not any(map(outline.list_parametrized, function.decorator_list))
    if is_plain and check in function.body:
        before = function.body[ast.get_docstring(function) is not None : function.body.index(check)]
        needed = [*(each for each in before if not isinstance(each, ast.Assert)), *given]
    shown = clip("\n".join(map(unparse, needed)), LONGEST_INPUT)
    return Difference(shown, clip(old, LONGEST_RESULT), clip(new, LONGEST_RESULT))


def _find_check(function: Function, line: int) -> ast.stmt:
    """Find the check that fails at this line, or else the last, which was never reached."""
    checks = [each for each in flatten(function.body) if _is_check(each)] or function.body
    failing = [each for each in checks if each.lineno <= line <= last_line(each)]
    return (failing or checks)[-1]


def _is_check(statement: ast.stmt) -> bool:
    match statement:
        case ast.With(items=[ast.withitem(context_expr=ast.Call(func=called)), *_]):
            return last_name(called).lower().removeprefix("assert").startswith(("raises", "warns"))
        case ast.Expr(value=ast.Call(func=called)):
            return last_name(called).startswith("assert")
    return isinstance(statement, ast.Assert)


def _read_check(check: ast.stmt, failure: Failure) -> tuple[list[ast.AST], str, str]:
    """Split a check into the code that it tries, the old result and the new."""
    new = _read_new(failure)
    match check:
        case ast.With(items=[ast.withitem(context_expr=ast.Call(called, [error, *_])), *_]) if (
            _is_check(check)
        ):
            verb = "warns" if "warns" in last_name(called).lower() else "raises"
            is_silent = re.search("DID NOT|not raised|not triggered", failure.message)
            return (
                [*check.body],
                f"{verb} {unparse(error)}",
                f"{verb} nothing" if is_silent else new,
            )
        case ast.Assert(test=ast.Compare(left, [ast.Eq() | ast.Is()], [right])):
            is_turned = _is_expectation(left) and not _is_expectation(right)
            tried, expected = (right, left) if is_turned else (left, right)
            values = re.split(" == | is ", new.removeprefix("assert "))
            if not new.startswith("assert ") or len(values) != 2:
                return [tried], unparse(expected), new
            now, old = reversed(values) if is_turned else values
            # pytest shortens a long value, and the test may spell it out.
            return [tried], unparse(expected) if _is_literal(expected) else old, now
        case ast.Assert(test=tried):
            return [tried], "true", f"false: {new}" if new.startswith("assert ") else new
        case ast.Expr(value=ast.Call(ast.Attribute(attr="assertEqual"), [tried, expected, *_])):
            now, is_split, _ = new.partition(" != ")
            if _is_literal(expected) and new.count(" != ") <= 1:
                return (
                    [tried],
                    unparse(expected),
                    now.rpartition("differ: ")[2] if is_split else new,
                )
    return [check], "the check holds" if _is_check(check) else "no error", new


def _read_new(failure: Failure) -> str:
    first = failure.message.partition("\n")[0]
    if failure.kind in ("AssertionError", "Failed", "Crash"):
        return first.removeprefix(f"{failure.kind}: ")
    return f"raises {first}"


def _is_expectation(node: ast.expr) -> bool:
    return _is_literal(node) or last_name(node).lower().startswith(("expect", "want"))


def _is_literal(node: ast.expr) -> bool:
    return literal(node, default=node) is not node
