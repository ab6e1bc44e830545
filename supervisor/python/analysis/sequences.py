"""The shortest run of public calls that can lead a new object to each point of its methods.

Arguments are taken to be whatever the conditions need, so a sequence is a lead, not a proof.
"""

import ast
import heapq
import itertools
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from scate.supervisor.python.analysis.classes import (
    Class,
    Methods,
    collect_methods,
    list_reads,
    read_arguments,
    read_class_values,
)
from scate.supervisor.python.analysis.definitions import Definition, Outline, is_private
from scate.supervisor.python.analysis.paths import list_tested
from scate.supervisor.python.analysis.symbolic import (
    UNKNOWN,
    Facts,
    OutOfFuelError,
    Point,
    SymbolicRun,
    SymbolicState,
    evaluate,
    make_facts,
)
from scate.supervisor.python.source import list_defaults

_LONGEST = 12
_RAISING_COST = 3
"""A call that raises may still count an attempt, but it is seldom the natural way."""
_NOT_CALLED = frozenset(
    {"__init__", "__post_init__", "__new__", "__del__", "__setstate__", "__init_subclass__"}
)


@dataclass(frozen=True)
class MethodCall:
    method: Definition
    line: int | None = None
    """An assignment that the call must make, where it has a choice."""
    raises: bool = False


def find_sequences(lineage: list[Class]) -> dict[Point, tuple[MethodCall, ...]]:
    """Find the calls that lead to each point. A big class gives only the short sequences."""
    found: dict[Point, tuple[MethodCall, ...]] = {}
    with suppress(OutOfFuelError, RecursionError):
        for point, steps in _search(lineage):
            found.setdefault(point, steps)
    return found


def _search(lineage: list[Class]) -> Iterator[tuple[Point, tuple[MethodCall, ...]]]:
    known = collect_methods(lineage)
    run = SymbolicRun(known, _find_steering_attributes(known), _read_constants(lineage[0].outline))
    public = [
        method
        for name, (_, method) in known.items()
        if method.receiver and not is_private(name) and name not in _NOT_CALLED
        if "classmethod" not in method.decorators
    ]
    order, seen = itertools.count(), set[Facts]()
    pending = [
        (0, next(order), attributes, tuple[MethodCall, ...]())
        for attributes in _construct(lineage, run)
    ]
    while pending:
        cost, _, attributes, route = heapq.heappop(pending)
        if attributes in seen or len(route) >= _LONGEST:
            continue
        seen.add(attributes)
        for method in public:
            run.reached.clear()
            ends = run.call(method, SymbolicState(attributes))
            yield from ((point, (*route, MethodCall(method))) for point in run.reached)
            for end in ends:
                step = MethodCall(method, _find_telling_line(end, ends), bool(end.leaving))
                price = _RAISING_COST if step.raises else 1
                heapq.heappush(pending, (cost + price, next(order), end.attributes, (*route, step)))


def _find_telling_line(end: SymbolicState, ends: list[SymbolicState]) -> int | None:
    """An assignment on the way to this end that the call could have left out."""
    others = [other.writes for other in ends if not other.leaving]
    return max(end.writes - end.writes.intersection(*others), default=None)


def _find_steering_attributes(known: Methods) -> set[str]:
    """The attributes that conditions read, directly or by way of a local name."""
    watched: set[str] = set()
    for _, method in known.values():
        tests = [test for node in method.nodes for test in list_tested(node)]
        copies = [
            node.value
            for node in method.nodes
            if isinstance(node, ast.Assign) and method.attribute(node.value)
        ]
        watched.update(list_reads(method, tests + copies, known))
    return watched


def _read_constants(outline: Outline) -> dict[str, object]:
    """The module's upper-case names that are given a value once."""
    assigned = [
        (target.id, statement.value)
        for statement in outline.tree.body
        if isinstance(statement, ast.Assign)
        for target in statement.targets
        if isinstance(target, ast.Name) and target.id.isupper()
    ]
    times = Counter(name for name, _ in assigned)
    values = {name: evaluate(v, lambda _: UNKNOWN) for name, v in assigned if times[name] == 1}
    # An empty collection is a registry, which is filled later.
    return {name: value for name, value in values.items() if value != ()}


def _construct(lineage: list[Class], run: SymbolicRun) -> list[Facts]:
    """The states after construction, with optional arguments left at their defaults."""

    def read_facts(values: Mapping[str, ast.expr]) -> Facts:
        return make_facts((name, run.value(node, SymbolicState())) for name, node in values.items())

    states = [SymbolicState(read_facts(read_class_values(lineage)))]
    initialisers = [collect_methods([cls]).get("__init__") for cls in reversed(lineage)]
    for _, method in filter(None, [*initialisers, run.methods.get("__post_init__")]):
        names = read_facts(list_defaults(read_arguments(method)))
        ends = (end for state in states for end in run.call(method, state, names))
        states = [end for end in ends if not end.leaving]
    return [state.attributes for state in states]
