"""The faults that can be put into one node, as edits that keep the source's formatting."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from scate.supervisor.python.source import Edit, Source

Node = ast.expr | ast.stmt

OPPOSITES: dict[type[ast.AST], str] = {
    ast.Eq: "!=",
    ast.NotEq: "==",
    ast.Is: "is not",
    ast.IsNot: "is",
    ast.In: "not in",
    ast.NotIn: "in",
    ast.Lt: ">=",
    ast.LtE: ">",
    ast.Gt: "<=",
    ast.GtE: "<",
}
BOUNDARIES: dict[type[ast.AST], str] = {ast.Lt: "<=", ast.LtE: "<", ast.Gt: ">=", ast.GtE: ">"}
ARITHMETIC: dict[type[ast.AST], str] = {
    ast.Add: "-",
    ast.Sub: "+",
    ast.Mult: "/",
    ast.Div: "*",
    ast.FloorDiv: "/",
    ast.Mod: "//",
    ast.Pow: "*",
    ast.LShift: ">>",
    ast.RShift: "<<",
    ast.BitAnd: "|",
    ast.BitOr: "&",
    ast.BitXor: "|",
}
# Between two operands lie only brackets, space, comments and the operator.
GAP = re.compile(r"(?:[\s()\\]|#.*)*+(is\s+not|not\s+in|[a-z]+|[^\s\w()\\#]+)")


@dataclass(frozen=True)
class Fault:
    operator: str
    node: Node
    """What must run for the fault to matter."""
    edits: tuple[Edit, ...]
    """In the order of the text."""


def list_faults(node: ast.AST, source: Source) -> Iterator[Fault]:
    for operator in (
        _mutate_operators,
        _mutate_constants,
        _mutate_conditions,
        _mutate_values,
        _mutate_statements,
        _mutate_arguments,
    ):
        yield from operator(node, source)


def _mutate_operators(node: ast.AST, source: Source) -> Iterator[Fault]:
    match node:
        case ast.Compare(left, ops, others):
            for op, operand in zip(ops, [left, *others], strict=False):
                for name, swaps in (("comparison", OPPOSITES), ("boundary", BOUNDARIES)):
                    if type(op) in swaps:
                        yield _swap(name, node, [operand], swaps[type(op)], source)
        case ast.BinOp(left, op) if type(op) in ARITHMETIC and not _is_text(left):
            yield _swap("arithmetic", node, [left], ARITHMETIC[type(op)], source)
        case ast.AugAssign(left, op) if type(op) in ARITHMETIC:
            yield _swap("arithmetic", node, [left], ARITHMETIC[type(op)] + "=", source)
            yield _swap("assignment", node, [left], "=", source)
        case ast.BoolOp(op, values):
            other = "or" if isinstance(op, ast.And) else "and"
            yield _swap("boolean", node, values[:-1], other, source)
        case ast.UnaryOp(ast.Not() | ast.USub() | ast.Invert() as op):
            name = "boolean" if isinstance(op, ast.Not) else "arithmetic"
            yield _replace(name, node, re.sub(r"^(not|-|~) *", "", source.segment(node)), source)


def _mutate_constants(node: ast.AST, source: Source) -> Iterator[Fault]:
    match node:
        case ast.Constant(bool(value)):
            yield _replace("boolean", node, str(not value), source)
        case ast.Constant(int(value) | float(value)) if value < 1e100:
            yield _replace("constant", node, repr(value + 1), source)
        case ast.Constant(str() | bytes()) | ast.JoinedStr():
            if opening := re.match(r"""\w*('''|\"\"\"|'|")""", source.segment(node)):
                inside = source.start(node) + opening.end()
                yield Fault("string", node, (Edit(inside, inside, "XX"),))


def _mutate_conditions(node: ast.AST, source: Source) -> Iterator[Fault]:
    match node:
        case ast.If(test) | ast.IfExp(test):
            forced = [(test, "True"), (test, "False")]
        case ast.While(test):
            forced = [(test, "False")]
        case ast.comprehension(ifs=tests):
            forced = [(test, "True") for test in tests]
        case _:
            return
    for test, value in forced:
        if not isinstance(test, ast.Constant) and _can_drop(test):
            yield _replace("condition", test, value, source)


def _mutate_values(node: ast.AST, source: Source) -> Iterator[Fault]:
    match node:
        case ast.Return(ast.expr() as value) | ast.Lambda(body=value) if _can_blank(value):
            yield _replace("return", value, "None", source)
        case ast.Assign(value=value) | ast.AnnAssign(value=ast.expr() as value):
            if _can_blank(value):
                yield _replace("assignment", value, "None", source)


def _mutate_statements(node: ast.AST, source: Source) -> Iterator[Fault]:
    match node:
        case ast.Expr(ast.Call() | ast.Await()) if _can_drop(node):
            yield _replace("call", node, "pass", source)
        case ast.Delete(targets) if not any(isinstance(name, ast.Name) for name in targets):
            yield _replace("statement", node, "pass", source)
        case ast.Return(None):
            yield _replace("statement", node, "pass", source)
        case ast.Break():
            yield _replace("statement", node, "continue", source)
        case ast.Continue():
            yield _replace("statement", node, "break", source)
        case ast.Raise() if _can_drop(node):
            yield _replace("exception", node, "pass", source)
        case ast.ExceptHandler(ast.expr() as caught):
            yield _replace("exception", caught, "()", source)
        case ast.Yield(ast.expr() as value) if _can_blank(value):
            yield _replace("return", value, "None", source)


def _mutate_arguments(node: ast.AST, source: Source) -> Iterator[Fault]:
    if not isinstance(node, ast.Call):
        return
    if isinstance(node.func, ast.Name) and node.func.id in ("isinstance", "len", "super"):
        return  # None can only crash these, which any test that gets there notices
    named = [keyword.value for keyword in node.keywords if keyword.arg]
    for value in (*node.args, *named):
        if not isinstance(value, ast.Starred | ast.GeneratorExp) and _can_blank(value):
            yield _replace("argument", value, "None", source)


def _replace(operator: str, node: Node, text: str, source: Source) -> Fault:
    start, end = source.start(node), source.end(node)
    before = " " * source.text[start - 1 : start].isalnum()  # as in `return[x]`
    after = " " * source.text[end : end + 1].isalnum()
    return Fault(operator, node, (Edit(start, end, before + text + after),))


def _swap(operator: str, node: Node, lefts: list[ast.expr], text: str, source: Source) -> Fault:
    """Replace the operator that follows each of `lefts`."""
    gaps = (GAP.match(source.text, source.end(e), _find_next(node, e, source)) for e in lefts)
    return Fault(operator, node, tuple(Edit(*gap.span(1), text) for gap in gaps if gap))


def _find_next(node: Node, left: ast.expr, source: Source) -> int:
    operands = (child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr))
    return min(start for start in map(source.start, operands) if start >= source.end(left))


def _is_text(node: ast.expr) -> bool:
    return isinstance(node, ast.JoinedStr) or isinstance(getattr(node, "value", None), str | bytes)


def _can_blank(node: ast.expr) -> bool:
    """Whether None is worth putting in its place. A constant has a subtler mutant of its own."""
    return not isinstance(node, ast.Constant | ast.JoinedStr) and _can_drop(node)


def _can_drop(node: ast.AST) -> bool:
    """Whether it has no `yield` or `:=`, whose loss would change the function on every path."""
    kinds = ast.Yield | ast.YieldFrom | ast.NamedExpr
    return not any(isinstance(part, kinds) for part in ast.walk(node))
