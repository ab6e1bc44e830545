"""The conditions on the path to a statement or a branch, and words for them."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from scate.supervisor.model.coverage import Branch
from scate.supervisor.model.quoting import code
from scate.supervisor.python.analysis.definitions import (
    Clause,
    Outline,
    Place,
    heading,
    short_name,
    walk_own,
)
from scate.supervisor.python.source import Function, first_line, last_line, unparse

Loop = ast.For | ast.AsyncFor | ast.While
Try = ast.Try | ast.TryStar
With = ast.With | ast.AsyncWith
Jump = ast.Return | ast.Raise | ast.Break | ast.Continue
Fork = ast.If | Loop | ast.match_case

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


@dataclass(frozen=True)
class PathCondition:
    clause: Clause
    holds: bool
    """Whether its body is entered. For a `try` or a jump, whether it raises or jumps."""
    guard: bool = False
    """It only has to be got past, and does not enclose the goal."""


def list_tested(node: ast.AST) -> list[ast.expr]:
    """The expressions by which a node chooses its way."""
    match node:
        case ast.If(test) | ast.While(test) | ast.IfExp(test) | ast.Assert(test):
            return [test]
        case ast.For(iter=value) | ast.AsyncFor(iter=value) | ast.Match(value):
            return [value]
        case ast.match_case(guard=ast.expr() as guard):
            return [guard]
    return []


def is_elif(outline: Outline, clause: ast.AST) -> bool:
    return isinstance(clause, ast.If) and outline.lines[clause.lineno - 1].lstrip()[:4] == "elif"


class Paths:
    """The paths of one module. Each starts at the top of a function, or of the module."""

    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        self._guards: dict[Clause, list[PathCondition]] = {}
        self.can_leave = cache(can_leave)
        self._dead_ends: set[ast.AST] = set()
        for clause in reversed(outline.places):  # children come before their parents
            if self._never_goes_on(clause):
                self._dead_ends.add(clause)

    def find_conditions(self, clause: Clause) -> list[PathCondition]:
        """What must hold for this statement to run, or this `except` or `case` to be tried."""
        conditions: list[PathCondition] = []
        for place in reversed(list(self._ancestry(clause))):
            conditions += _list_entry_conditions(place)
            for earlier in place.block[: place.index]:
                conditions += self._list_guards(earlier)
        if isinstance(clause, ast.ExceptHandler):
            conditions.append(PathCondition(clause, True))
        return conditions

    def outcome(self, branch: Branch) -> PathCondition | None:
        """Which way a branch goes. None if it does not start at a choice."""
        start, end = branch
        clause = self.outline.clause_at(start)
        if not isinstance(clause, Fork):
            return None
        first = clause.body[0]
        if self.outline.lines[first.lineno - 1].encode()[: first.col_offset].strip():
            # The body is on the header's line, so the branch ends wherever the body goes.
            return PathCondition(clause, max(end, 0) != self._line_after(clause))
        return PathCondition(clause, first_line(first) <= end <= last_line(clause.body[-1]))

    def walk_with(self, clause: Clause, enter: bool = True) -> Iterator[Clause]:
        """The clauses that run before it, itself, and those after it up to the next guard."""
        places = list(self._ancestry(clause))
        for place in places:
            first = place.index if place.part == "handlers" else 0
            yield from place.block[first : place.index + 1]
        pending: list[Clause] = [clause] if enter else []
        for place in places:
            if place.part not in ("handlers", "cases"):
                pending += place.block[place.index + 1 :]
            if isinstance(place.parent, Loop) and self.can_leave(place.parent):
                break
        pending.reverse()
        while pending:
            yield (following := pending.pop())
            if isinstance(following, With | Try | ast.ExceptHandler | ast.ClassDef):
                pending += [*following.body, *getattr(following, "finalbody", ())][::-1]
            elif isinstance(following, Jump) or self._list_guards(following):
                return

    def _ancestry(self, clause: ast.AST) -> Iterator[Place]:
        while place := self.outline.places.get(clause):
            yield place
            if isinstance(place.parent, Function):
                return
            clause = place.parent

    def _line_after(self, clause: Clause) -> int:
        """Where control goes when the clause's body is not entered; 0 is out of the function."""
        if orelse := getattr(clause, "orelse", None):
            return first_line(orelse[0])
        for place in self._ancestry(clause):
            rest = [] if place.part == "handlers" else place.block[place.index + 1 :]
            if place.part == "cases" and place.block[place.index] is not clause:
                continue
            if isinstance(place.parent, Try) and place.part != "finalbody":
                rest += place.parent.orelse if place.part == "body" else []
                rest += place.parent.finalbody
            if rest:
                return self.outline.line_of(rest[0])
            if isinstance(place.parent, Loop) and place.part == "body":
                return place.parent.lineno
        return 0

    def _ends(self, block: Sequence[ast.stmt]) -> bool:
        return any(statement in self._dead_ends for statement in block)

    def _never_goes_on(self, clause: ast.AST) -> bool:
        if isinstance(clause, ast.If):
            return self._ends(clause.body) and self._ends(clause.orelse)
        if isinstance(clause, Try):
            caught = all(self._ends(handler.body) for handler in clause.handlers)
            return caught and self._ends(clause.body + clause.orelse)
        if isinstance(clause, With):
            return self._ends(clause.body) and not _suppresses(clause)
        return isinstance(clause, Jump)

    def _list_guards(self, clause: Clause) -> list[PathCondition]:
        """What must hold for control to go on to the next clause."""
        if clause not in self._guards:
            guards, pending = [], [clause]
            while pending:
                conditions, inner = self._find_way_through(pending.pop())
                guards += conditions
                pending += inner[::-1]
            self._guards[clause] = guards
        return self._guards[clause]

    def _find_way_through(self, clause: Clause) -> tuple[list[PathCondition], Sequence[Clause]]:
        """The guards of the clause itself, and the statements in it that must be got past too."""
        match clause:
            case ast.Assert():
                return [PathCondition(clause, True, guard=True)], []
            case ast.match_case():
                return [PathCondition(clause, False, guard=True)], []
            case ast.If(_, body, orelse) if self._ends(body) or self._ends(orelse):
                holds = not self._ends(body)
                return [PathCondition(clause, holds, guard=True)], body if holds else orelse
            case ast.Match(_, cases):
                ending = (case for case in cases if self._ends(case.body))
                return [PathCondition(case, False, guard=True) for case in ending], []
            case ast.With() | ast.AsyncWith() if not _suppresses(clause):
                return [], clause.body
        if isinstance(clause, Try) and self._ends(clause.body + clause.orelse):
            open_handlers = [h for h in clause.handlers if not self._ends(h.body)]
            return [PathCondition(handler, True) for handler in open_handlers[:1]], []
        if isinstance(clause, ast.If | Loop | Try | With):
            return [PathCondition(jump, False, guard=True) for jump in _list_jumps_out(clause)], []
        return [], []


def _list_entry_conditions(place: Place) -> list[PathCondition]:
    parent = place.parent
    if isinstance(parent, Fork) and not _is_endless(parent):
        return [PathCondition(parent, place.part == "body")]
    if isinstance(parent, ast.ExceptHandler):
        return [PathCondition(parent, True)]
    if isinstance(parent, With):
        return [PathCondition(parent, True, guard=True)]
    if isinstance(parent, Try) and place.part == "orelse":
        return [PathCondition(parent, False)]
    return []


def _is_endless(fork: Fork) -> bool:
    match fork:
        case ast.While(ast.Constant(value)):
            return bool(value)
    return False


def _suppresses(statement: With) -> bool:
    return any(short_name(item.context_expr) == "suppress" for item in statement.items)


def _list_jumps_out(statement: ast.stmt) -> list[Jump]:
    """The jumps in it that skip what follows it."""
    nodes = list(walk_own([statement]))
    loops = (loop for loop in nodes if isinstance(loop, Loop))
    looped = {node for loop in loops for node in walk_own(loop.body)}
    return [
        node
        for node in nodes
        if isinstance(node, Jump)
        and (isinstance(node, ast.Return | ast.Raise) or node not in looped)
    ]


def can_leave(loop: Loop) -> bool:
    """Whether anything in its body can end it early."""
    return any(isinstance(n, ast.Break | ast.Return | ast.Raise) for n in walk_own(loop.body))


def describe_conditions(
    outline: Outline, conditions: Sequence[PathCondition], size: int = 320
) -> str:
    """Word the conditions in order. Of too many, the guards go first, and then the furthest."""
    stated = [c for c in conditions if not isinstance(c.clause, Jump)]
    near = _drop_implied(stated[-_MOST_WEIGHED:])
    guards = {phrase: c.guard for c in near for phrase in _list_phrases(outline, c)}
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


def _list_phrases(outline: Outline, condition: PathCondition) -> list[str]:
    clause, holds = condition.clause, condition.holds
    match clause:
        case ast.If(test) | ast.Assert(test):
            return list(_describe_truths(test, holds))
        case ast.While(test):
            return [f"{code('while ' + unparse(test), 140)} {_describe_loop(clause, holds)}"]
        case ast.For(iter=items) | ast.AsyncFor(iter=items):
            return [f"the loop over {code(unparse(items))} {_describe_loop(clause, holds)}"]
        case ast.match_case(pattern, guard):
            subject = code(unparse(list_tested(outline.places[clause].parent)[0]))
            shape = unparse(pattern) + (f" if {unparse(guard)}" if guard else "")
            return [f"{subject} {'matches' if holds else 'does not match'} {code(shape)}"]
        case ast.ExceptHandler(kind):
            error = code(unparse(kind)) if kind else "an exception"
            return [f"{_describe_try(outline.places[clause].parent)} raises {error}"]
        case ast.With(items) | ast.AsyncWith(items):
            return [f"inside {code('with ' + ', '.join(unparse(i.context_expr) for i in items))}"]
    return [f"{_describe_try(clause)} raises nothing"]


def _describe_truths(whole: ast.expr, verdict: bool) -> Iterator[str]:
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
                yield code(unparse(ast.Compare(left, [_OPPOSITES[type(sign)]()], right)), 160)
            case ast.Compare() if holds:
                yield code(unparse(test), 160)
            case _:
                yield f"{code(unparse(test), 160)} is {'true' if holds else 'false'}"


def _drop_implied(conditions: Sequence[PathCondition]) -> list[PathCondition]:
    """Drop what a later condition implies, as `kind == 3` does `kind != 1`."""
    kept: list[PathCondition] = []
    for condition in conditions:
        if condition.holds and (subject := _find_subject(condition)):
            while kept and not kept[-1].holds and _find_subject(kept[-1]) == subject:
                kept.pop()
        kept.append(condition)
    return kept


def _find_subject(condition: PathCondition) -> str | None:
    """What a condition compares with one fixed value."""
    match condition.clause:
        case ast.If(ast.Compare(left, [ast.Eq() | ast.Is()], [ast.Constant()])):
            return unparse(left)
        case ast.If(ast.Compare(left, [ast.Eq() | ast.Is()], [ast.Attribute(ast.Name(kind))])):
            return unparse(left) if kind.lstrip("_")[:1].isupper() else None
        case ast.match_case(ast.MatchValue() | ast.MatchSingleton(), None):
            return "case"
    return None


def _describe_loop(loop: ast.For | ast.AsyncFor | ast.While, entered: bool) -> str:
    if entered:
        return "is entered"
    return "is skipped, or ends with no early exit" if can_leave(loop) else "is skipped or ends"


def _describe_try(statement: ast.AST) -> str:
    assert isinstance(statement, Try)
    first, last = statement.body[0], statement.body[-1]
    if first is last and not hasattr(first, "body"):
        return code(heading(first))
    return f"the `try` body (lines {first.lineno}-{last_line(last)})"
