"""How hard some code is to test. docs/method/instructions.md defines each figure."""

import ast
from collections import Counter
from dataclasses import dataclass

from radon.metrics import mi_compute

from scate.supervisor.model.coverage import FileCoverage
from scate.supervisor.model.target import Target
from scate.supervisor.python.analysis.callers import find_outside_uses
from scate.supervisor.python.analysis.classes import count_required_arguments
from scate.supervisor.python.analysis.complexity import count_decisions, measure_volume
from scate.supervisor.python.analysis.definitions import (
    Definition,
    Outline,
    dotted_name,
    is_text,
    short_name,
    walk_own,
)
from scate.supervisor.python.analysis.paths import is_elif, list_tested
from scate.supervisor.python.source import DefinitionNode, last_line


@dataclass(frozen=True)
class Testability:
    __test__ = False  # pytest would collect it by its name

    loc: int
    wmc: int
    rfc: int
    lcom: float
    """From 0, when every method uses every attribute, to 1."""
    coupling: int
    nesting: int
    maintainability: float
    """From 0 to 100, which is best."""
    setup_difficulty: int
    missed_complexity: float
    """The part of `wmc` that is still uncovered."""


def measure_testability(target: Target, coverage: FileCoverage) -> Testability:
    outline = Outline(target.tree, target.text)
    return _measure(outline, target.span, _find_missed_shares(outline, coverage))


def measure_classes(target: Target, coverage: FileCoverage) -> dict[str, Testability]:
    """Measure each class, by dotted name, nested ones included."""
    outline = Outline(target.tree, target.text)
    missed = _find_missed_shares(outline, coverage)
    return {
        definition.name: _measure(outline, definition.span, missed)
        for definition in outline.definitions
        if definition.is_class and definition.node.lineno in target.span
    }


def _measure(outline: Outline, span: range, missed: dict[Definition | None, float]) -> Testability:
    inside = [d for d in outline.definitions if d.node.lineno in span]
    functions = [d for d in inside if not d.is_class]
    loose = [
        *walk_own(statement for statement in outline.tree.body if statement.lineno in span),
        *(node for definition in inside if definition.is_class for node in definition.nodes),
    ]
    scopes: dict[Definition | None, list[ast.AST]] = {None: loose} | {f: f.nodes for f in functions}
    weights = {scope: count_decisions(nodes) + bool(scope) for scope, nodes in scopes.items()}
    nodes = [node for nodes in scopes.values() for node in nodes]
    statements = [node for node in nodes if isinstance(node, ast.stmt)]
    loc, comments = _count_lines(outline, span, statements)
    wmc = sum(weights.values())
    maintainability = mi_compute(
        measure_volume(scopes.values()),
        wmc - len(functions) + 1,
        len(statements),
        100 * comments / max(loc, 1),
    )
    return Testability(
        loc=loc,
        wmc=wmc,
        rfc=len(functions) + len(_list_calls_out(functions, nodes)),
        lcom=_mean_lcom([d for d in inside if d.is_class]),
        coupling=len(_find_coupled(outline, span, nodes)),
        nesting=_measure_nesting(outline, statements),
        maintainability=float(maintainability),
        setup_difficulty=_rate_setup(outline, inside) + 2 * len(find_outside_uses(outline, nodes)),
        missed_complexity=sum(weight * missed.get(scope, 0.0) for scope, weight in weights.items()),
    )


def _find_missed_shares(outline: Outline, coverage: FileCoverage) -> dict[Definition | None, float]:
    """The share of each function's lines and branches that is missed. None is the module's own."""
    every = [*coverage.lines, *(start for start, _ in coverage.branches)]
    left = [*coverage.missed_lines, *(start for start, _ in coverage.missed_branches)]
    total, missed = (Counter(map(outline.function_at, lines)) for lines in (every, left))
    return {function: number / total[function] for function, number in missed.items()}


def _count_lines(outline: Outline, span: range, statements: list[ast.stmt]) -> tuple[int, int]:
    """Lines of code, and lines of comments and docstrings."""
    prose = {n for s in statements if is_text(s) for n in range(s.lineno, last_line(s) + 1)}
    prose -= {s.lineno for s in statements if not is_text(s)}
    filled = {n: text for n in span if (text := "".join(outline.lines[n - 1 : n]).strip())}
    comments = sum(n in prose or text.startswith("#") for n, text in filled.items())
    return len(filled) - comments, comments


def _list_calls_out(functions: list[Definition], nodes: list[ast.AST]) -> set[str]:
    names = {function.node.name for function in functions}
    receivers = {function.receiver for function in functions if function.receiver}
    own = names | {f"{receiver}.{name}" for receiver in receivers for name in names}
    calls = (node.func for node in nodes if isinstance(node, ast.Call))
    return {dotted_name(callee) or f".{short_name(callee)}" for callee in calls} - own


def _mean_lcom(definitions: list[Definition]) -> float:
    scores = [score for score in map(_lcom, definitions) if score is not None]
    return sum(scores) / len(scores) if scores else 0.0


def _lcom(definition: Definition) -> float | None:
    """Henderson-Sellers' lack of cohesion. None without two methods and an attribute."""
    methods = [child for child in definition.children if child.receiver]
    names = {child.node.name for child in definition.children}
    users = Counter(
        attribute
        for method in methods
        for attribute in set(map(method.attribute, method.nodes)) - names
        if attribute
    )
    if len(methods) < 2 or not users:
        return None
    return (len(methods) - users.total() / len(users)) / (len(methods) - 1)


def _find_coupled(outline: Outline, span: range, nodes: list[ast.AST]) -> set[str]:
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    imported = {outline.imports[name] for name in names & outline.imports.keys()}
    beside = {name for name in names if (d := outline.find(name)) and d.node.lineno not in span}
    return beside | {o for o in imported if not o.startswith(("typing", "collections.abc"))}


def _measure_nesting(outline: Outline, statements: list[ast.stmt]) -> int:
    depths: dict[ast.AST, int] = {}
    for clause, place in outline.places.items():  # parents come before their children
        level = isinstance(clause, ast.ExceptHandler | ast.match_case) or is_elif(outline, clause)
        starts = isinstance(place.parent, DefinitionNode | ast.Module)
        depths[clause] = 0 if starts else depths[place.parent] + (not level)
    return max((depths[statement] for statement in statements), default=0)


def _rate_setup(outline: Outline, inside: list[Definition]) -> int:
    """For the hardest class: arguments to supply, and attributes that steer its methods."""
    steering: dict[Definition, set[str | None]] = {d: set() for d in inside if d.is_class}
    for function in inside:
        if function.receiver and function.owner:
            tests = walk_own(test for node in function.nodes for test in list_tested(node))
            steering.setdefault(function.owner, set()).update(map(function.attribute, tests))
    return max(
        (
            count_required_arguments(outline, owner)
            + len(read - {None} - {c.node.name for c in owner.children if not c.is_property})
            for owner, read in steering.items()
        ),
        default=0,
    )
