"""The lines and branches that no test can reach. What a test has run is never among them."""

import ast
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping

from scate.supervisor.model.coverage import IMPORT, FileCoverage, Item, start_of
from scate.supervisor.python.analysis.definitions import (
    Clause,
    Definition,
    Outline,
    is_private,
    is_text,
    short_name,
)
from scate.supervisor.python.analysis.paths import Jump, Paths, Try

_NEVER = re.compile(
    r"^\W*(unreachable|not reached|impossible)\W*(code\W*)?$"
    r"|(should|can) ?(never|not|n?'t) (happen|get here)"
    r"|should ?(never|not|n't) be reached|should be unreachable",
    re.IGNORECASE,
)
_INTERNAL_ERRORS = ("AssertionError", "RuntimeError", "Exception")


def find_unreachable(
    outline: Outline,
    coverage: FileCoverage,
    settled: Mapping[int, bool],
    impossible: Collection[Item] = (),
) -> frozenset[Item]:
    """Find what is dead, and all that only dead code or an `impossible` item leads to.

    `coverage` is of the whole file, and `settled` says which way some conditions always go.
    """
    paths, ran = Paths(outline), coverage.covered_lines
    impossible = {*impossible, *_list_missed_at_import(outline, coverage)}
    ways = {b: (way.clause, way.holds) for b in coverage.branches if (way := paths.outcome(b))}
    closed = {(outline.clause_at(line), not holds) for line, holds in settled.items()}
    closed |= {way for branch, way in ways.items() if branch in impossible}
    closed -= {ways.get(branch) for branch in coverage.covered_branches}
    never: set[ast.AST | None] = {*filter(_is_marker, outline.places), *_list_stubs(outline)}
    never |= {outline.clause_at(line) for line in impossible if isinstance(line, int)}
    dead = _spread(outline, ran, never, closed)
    while orphans := set(_list_orphans(outline, dead)) - never:
        never |= orphans
        dead = _spread(outline, ran, never, closed)
    lines = {n for n in range(1, len(outline.lines) + 1) if outline.clause_at(n) in dead}
    branches = (
        branch
        for branch in coverage.missed_branches
        if branch in impossible or ways.get(branch) in closed or not lines.isdisjoint(branch)
    )
    return frozenset({*(lines - ran), *branches})


def _spread(
    outline: Outline,
    ran: Collection[int],
    never: Collection[ast.AST | None],
    closed: Collection[tuple[Clause | None, bool]],
) -> set[Clause]:
    """The clauses that are left with no way in."""
    clauses = [each for each in outline.places if isinstance(each, Clause)]
    unrun = {each for each in clauses if outline.line_of(each) not in ran}
    ending: set[Clause] = set()  # control never goes on from these to the next statement

    def ends(block: list[ast.stmt]) -> bool:
        return not ending.isdisjoint(block)

    for clause in reversed(clauses):  # children come before their parents
        if isinstance(clause, ast.If):
            sides = (clause.body, True), (clause.orelse, False)
            is_end = all(ends(block) or (clause, holds) in closed for block, holds in sides)
        elif isinstance(clause, Try):
            is_end = ends(clause.body + clause.orelse) and all(
                ends(handler.body) for handler in clause.handlers
            )
        else:
            is_end = isinstance(clause, Jump)
        if is_end or (clause in never and clause in unrun):
            ending.add(clause)
    dead: set[Clause] = set()
    for clause in filter(unrun.__contains__, clauses):
        place = outline.places[clause]
        before = place.block[place.index - 1] if place.index else None
        is_cut_off = isinstance(clause, ast.stmt) and (before in dead or before in ending)
        is_shut = not before and (place.parent, place.part == "body") in closed
        if clause in never or place.parent in dead or is_cut_off or is_shut:
            dead.add(clause)
    return dead


def _list_missed_at_import(outline: Outline, coverage: FileCoverage) -> Iterator[Item]:
    """List what a whole import has passed by, which stays missed: a module is imported once.

    If several tests run it afresh, as they do a script, only `except ImportError` does.
    """
    top = {each.lineno for each in outline.tree.body}.intersection(coverage.lines)
    bit = 1 << coverage.lines.index(max(top)) if top else 0
    if not (imports := {test for test, mask in coverage.reach.items() if mask & bit}):
        return
    missed = coverage.missed_lines | coverage.missed_branches
    for item in (each for each in missed if not outline.function_at(start_of(each))):
        if len(imports - {IMPORT}) < 2 or _catches_import_error(outline.clause_at(start_of(item))):
            yield item


def _catches_import_error(clause: Clause | None) -> bool:
    caught = ast.walk(clause.type) if isinstance(clause, ast.ExceptHandler) and clause.type else ()
    return any(short_name(each) in ("ImportError", "ModuleNotFoundError") for each in caught)


def _is_marker(clause: ast.AST) -> bool:
    """Whether a statement says that it is never reached."""
    match clause:
        case ast.Assert(ast.Constant(value)):
            return not value
        case ast.Expr(ast.Call() as call) | ast.Return(ast.Call() as call):
            return short_name(call) == "assert_never"
        case ast.Raise(ast.Call(error, [ast.Constant(str(message))])):
            return short_name(error) in _INTERNAL_ERRORS and bool(_NEVER.search(message))
    return False


def _list_stubs(outline: Outline) -> Iterator[ast.stmt]:
    """The bodies that only stand in for another's: of overloads, protocols and abstract methods."""
    for each in outline.definitions:
        bases = getattr(each.parent and each.parent.node, "bases", ())
        is_abstract = any(name.startswith("abstract") for name in each.decorators)
        is_declared = is_abstract or "Protocol" in map(short_name, bases)
        if "overload" in each.decorators or (is_declared and all(map(_is_filler, each.node.body))):
            yield from each.node.body


def _is_filler(statement: ast.stmt) -> bool:
    match statement:
        case ast.Raise(ast.expr() as error):
            return short_name(error) == "NotImplementedError"
        case ast.Pass() | ast.Expr(ast.Constant()) | ast.Return(None):
            return True
    return False


def _list_orphans(outline: Outline, dead: Collection[Clause]) -> Iterator[ast.stmt]:
    """The bodies of the private functions that only dead code names."""
    helpers: dict[str, list[Definition]] = defaultdict(list)
    for each in outline.definitions:
        if is_private(each.node.name) and not each.is_class and not each.node.decorator_list:
            helpers[each.node.name].append(each)
    named = Counter(name for clause in dead for name in _list_own_names(clause) if name in helpers)
    if named:
        for name, uses in Counter(map(_read_name, ast.walk(outline.tree))).items():
            if name and named[name] == uses:
                bodies = (each.node.body for each in helpers[name])
                yield from (s for body in bodies for s in body if not is_text(s))


def _list_own_names(clause: Clause) -> Iterator[str]:
    """The names in a clause, but not in the clauses inside it."""
    parts = (part for part in ast.iter_child_nodes(clause) if not isinstance(part, Clause))
    return filter(None, (_read_name(node) for part in parts for node in ast.walk(part)))


def _read_name(node: ast.AST) -> str | None:
    match node:
        case ast.Name(name) | ast.Attribute(attr=name) | ast.Constant(str(name)):
            return name
    return None
