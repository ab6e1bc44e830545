"""The conditions of a path, in words that a model can act on."""

import ast
from collections.abc import Iterator, Sequence

from scate.supervisor.model.quoting import code, source
from scate.supervisor.python.analysis.definitions import Outline, heading
from scate.supervisor.python.analysis.paths import Condition, Jump, Try, can_leave, tested
from scate.supervisor.python.source import last_line

_OPPOSITES: dict[type, type[ast.cmpop]] = {
    ast.Eq: ast.NotEq,
    ast.Is: ast.IsNot,
    ast.In: ast.NotIn,
    ast.NotEq: ast.Eq,
    ast.IsNot: ast.Is,
    ast.NotIn: ast.In,
}
_MOST_PHRASES = 7
_MOST_WEIGHED = 40


def describe(outline: Outline, conditions: Sequence[Condition], size: int = 320) -> str:
    """The conditions in order. Of too many, the guards go first, and then the furthest."""
    stated = [c for c in conditions if not isinstance(c.clause, Jump)]
    near = _without_implied(stated[-_MOST_WEIGHED:])
    guards = {phrase: c.guard for c in near for phrase in phrases(outline, c)}
    kept: set[str] = set()
    nearest_first = list(reversed(guards))
    for phrase in sorted(nearest_first, key=guards.__getitem__)[:_MOST_PHRASES]:
        if (size := size - len(phrase)) >= 0 or not kept:
            kept.add(phrase)
    parts = ["…"] if len(kept) < len(guards) or len(stated) > _MOST_WEIGHED else []
    parts += [phrase for phrase in guards if phrase in kept]
    # Ordinary input gets past a `raise`, so those are named only for want of anything else.
    jumps = [c.clause for c in conditions if isinstance(c.clause, Jump)]
    if lines := [str(j.lineno) for j in jumps if not (parts and isinstance(j, ast.Raise))]:
        parts.append(f"no early exit at line {' or '.join(lines[-3:])}")
    return "; ".join(parts)


def phrases(outline: Outline, condition: Condition) -> list[str]:
    clause, holds = condition.clause, condition.holds
    match clause:
        case ast.If(test) | ast.Assert(test):
            return list(_truths(test, holds))
        case ast.While(test):
            return [f"{code('while ' + source(test), 140)} {_looping(clause, holds)}"]
        case ast.For(iter=items) | ast.AsyncFor(iter=items):
            return [f"the loop over {code(source(items))} {_looping(clause, holds)}"]
        case ast.match_case(pattern, guard):
            subject = code(source(tested(outline.places[clause].parent)[0]))
            shape = source(pattern) + (f" if {source(guard)}" if guard else "")
            return [f"{subject} {'matches' if holds else 'does not match'} {code(shape)}"]
        case ast.ExceptHandler(kind):
            error = code(source(kind)) if kind else "an exception"
            return [f"{_attempt(outline.places[clause].parent)} raises {error}"]
        case ast.With(items) | ast.AsyncWith(items):
            return [f"inside {code('with ' + ', '.join(source(i.context_expr) for i in items))}"]
    return [f"{_attempt(clause)} raises nothing"]


def _truths(whole: ast.expr, verdict: bool) -> Iterator[str]:
    """One phrase for each part that must hold, without double negatives."""
    pending = [(whole, verdict)]
    while pending:
        test, holds = pending.pop()
        match test:
            case ast.UnaryOp(ast.Not(), operand):
                pending.append((operand, not holds))
            case ast.BoolOp(kind, operands) if isinstance(kind, ast.And) == holds:
                pending += [(operand, holds) for operand in reversed(operands)]
            case ast.Compare(left, [sign], right) if not holds and type(sign) in _OPPOSITES:
                yield code(source(ast.Compare(left, [_OPPOSITES[type(sign)]()], right)), 160)
            case ast.Compare() if holds:
                yield code(source(test), 160)
            case _:
                yield f"{code(source(test), 160)} is {'true' if holds else 'false'}"


def _without_implied(conditions: Sequence[Condition]) -> list[Condition]:
    """`kind == 3` says enough after `kind != 1` and `kind != 2`."""
    kept: list[Condition] = []
    for condition in conditions:
        if condition.holds and (subject := _compared(condition)):
            while kept and not kept[-1].holds and _compared(kept[-1]) == subject:
                kept.pop()
        kept.append(condition)
    return kept


def _compared(condition: Condition) -> str | None:
    """What a condition compares with one fixed value."""
    match condition.clause:
        case ast.If(ast.Compare(left, [ast.Eq() | ast.Is()], [ast.Constant()])):
            return source(left)
        case ast.If(ast.Compare(left, [ast.Eq() | ast.Is()], [ast.Attribute(ast.Name(kind))])):
            return source(left) if kind.lstrip("_")[:1].isupper() else None
        case ast.match_case(ast.MatchValue() | ast.MatchSingleton(), None):
            return "case"
    return None


def _looping(loop: ast.For | ast.AsyncFor | ast.While, entered: bool) -> str:
    if entered:
        return "is entered"
    return "is skipped, or ends with no early exit" if can_leave(loop) else "is skipped or ends"


def _attempt(statement: ast.AST) -> str:
    assert isinstance(statement, Try)
    first, last = statement.body[0], statement.body[-1]
    if first is last and not hasattr(first, "body"):
        return code(heading(first))
    return f"the `try` body (lines {first.lineno}-{last_line(last)})"
