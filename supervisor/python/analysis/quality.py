"""How specific and how varied a test's assertions are."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from scate.supervisor.python.analysis.definitions import NAMEDTUPLE_API, is_private
from scate.supervisor.python.edit.names import argument, last_name
from scate.supervisor.python.edit.outline import PytestOutline
from scate.supervisor.python.source import Function, last_line, parse


@dataclass(frozen=True)
class Quality:
    score: float
    """From 0, for no assertion, to 1."""
    lines: int
    """Without decorators, so that a long list of cases does not count against each of them."""


class _Kind(Enum):
    EQUALITY = auto()
    ERROR_MESSAGE = auto()
    CALL_ARGUMENTS = auto()
    ERROR_TYPE = auto()
    RELATION = auto()
    SHAPE = auto()
    TRUTH = auto()


# Chosen by hand: roughly how few wrong results would get past such a check.
_SPECIFICITY = {
    _Kind.EQUALITY: 1.0,
    _Kind.ERROR_MESSAGE: 1.0,
    _Kind.CALL_ARGUMENTS: 0.8,
    _Kind.ERROR_TYPE: 0.7,
    _Kind.RELATION: 0.5,
    _Kind.SHAPE: 0.4,
    _Kind.TRUTH: 0.2,
}
_BEST_SHARE, _MEAN_SHARE, _VARIETY_SHARE = 0.6, 0.2, 0.2
_FULL_VARIETY = 3
_PRIVATE_FACTOR = 0.7

# The first ending that fits a name such as `assertNotEqual` or `assert_called_once_with` counts.
_BY_ENDING = (
    (("notequal", "notalmostequal", "isnot", "isnotnone", "true", "false"), _Kind.TRUTH),
    (("equal", "equals", "allclose", "is", "isnone"), _Kind.EQUALITY),
    (("with", "anycall", "hascalls"), _Kind.CALL_ARGUMENTS),
    (("instance", "called", "once", "awaited"), _Kind.SHAPE),
)


def rate_assertions(text: str) -> dict[str, Quality]:
    """Score each test, named as `test_a` or `TestX::test_a`. Helpers in the same file count."""
    source = parse(text)
    if source is None:
        return {}
    outline = PytestOutline(source.tree)
    tests = outline.tests()
    for name, node in outline.named:
        if isinstance(node, ast.ClassDef):
            inherited = (member for base in outline.lineage(node)[1:] for member in base.body)
            for test in inherited:
                if isinstance(test, Function) and outline.is_test(test):
                    tests.setdefault(f"{name}::{test.name}", test)
    helpers = {
        node.name: node
        for _, node in outline.named
        if isinstance(node, Function) and not outline.is_test(node)
    }
    return {name: _rate_test(test, helpers, outline) for name, test in tests.items()}


def _rate_test(test: Function, helpers: dict[str, Function], outline: PytestOutline) -> Quality:
    lines = last_line(test) - test.lineno + 1
    kinds = list(_list_kinds(test, helpers, {test}))
    if not kinds:
        return Quality(0.0, lines)
    scores = [_SPECIFICITY[kind] for kind in kinds]
    # A bare truth check adds nothing beside a better one.
    variety = max(0, min(len(set(kinds) - {_Kind.TRUTH}), _FULL_VARIETY) - 1) / (_FULL_VARIETY - 1)
    score = _BEST_SHARE * max(scores) + _MEAN_SHARE * sum(scores) / len(scores)
    score += _VARIETY_SHARE * variety
    if any(_is_private(node, outline) for node in ast.walk(test)):
        score *= _PRIVATE_FACTOR
    return Quality(round(score, 3), lines)


def _list_kinds(
    function: Function, helpers: dict[str, Function], seen: set[Function]
) -> Iterator[_Kind]:
    for node in ast.walk(function):
        if isinstance(node, ast.Assert):
            yield from _classify_condition(node.test)
        elif isinstance(node, ast.Call):
            helper = helpers.get(last_name(node.func))
            if helper is None:
                yield from _classify_call(node)
            elif helper not in seen:
                seen.add(helper)
                yield from _list_kinds(helper, helpers, seen)


def _classify_condition(test: ast.expr) -> list[_Kind]:
    match test:
        case ast.BoolOp(op=ast.And(), values=parts):
            return [kind for part in parts for kind in _classify_condition(part)]
        case ast.Call(func=ast.Name(id="all"), args=[ast.GeneratorExp(elt=each)]):
            return _classify_condition(each)
        case ast.Compare(left=ast.Call(func=ast.Name(id="len" | "type"))):
            return [_Kind.SHAPE]
        case ast.Compare(ops=[ast.Eq() | ast.Is(), *_]):
            return [_Kind.EQUALITY]
        case ast.Compare(ops=[ast.NotEq() | ast.IsNot()]):
            return [_Kind.TRUTH]
        case ast.Compare() | ast.Call(func=ast.Attribute(attr="startswith" | "endswith")):
            return [_Kind.RELATION]
        case ast.Call(func=ast.Name(id="isinstance" | "issubclass" | "hasattr")):
            return [_Kind.SHAPE]
    return [_Kind.TRUTH]


def _classify_call(call: ast.Call) -> list[_Kind]:
    name = last_name(call.func).replace("_", "").lower()
    if name.removeprefix("assert").startswith(("raises", "warns")):
        if argument(call, "match") or name.endswith(("regex", "message")):
            return [_Kind.ERROR_MESSAGE]
        any_error = any(last_name(kind) in ("Exception", "BaseException") for kind in call.args[:1])
        return [_Kind.TRUTH if any_error else _Kind.ERROR_TYPE]
    if not name.startswith("assert"):
        return [_Kind.TRUTH] if name == "fail" else []
    if name.endswith(("lessequal", "greaterequal")):
        return [_Kind.RELATION]
    return [next((kind for ends, kind in _BY_ENDING if name.endswith(ends)), _Kind.RELATION)]


def _is_private(node: ast.AST, outline: PytestOutline) -> bool:
    """Whether this is a private name of other code than the test file's own."""
    if isinstance(node, ast.Attribute) and last_name(node.value) not in ("self", "cls"):
        name = node.attr
    elif isinstance(node, ast.Name):
        name = outline.names.imports.get(node.id, "").rpartition(".")[2]
    else:
        return False
    return is_private(name) and name not in NAMEDTUPLE_API
