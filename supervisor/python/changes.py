"""Working out a change from git's diff. Lines that are merely moved or reformatted are no edits.

Files are compared definition by definition, each as a list of statements without their layout.
"""

import ast
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from scate.supervisor.model.change import Change, ChangedFile
from scate.supervisor.python.source import BLOCKS, DefinitionNode, Source, first_line, read_source
from scate.supervisor.workspace.changes import (
    FileDiff,
    diff_checkout,
    find_merge_base,
    list_messages,
)
from scate.supervisor.workspace.project import Project

LARGEST_OLD = 10 << 20
LONGEST_DIFF = 50_000
LONGEST_MESSAGE = 10_000
MOVABLE = ast.Import | ast.ImportFrom | ast.Assign | ast.AnnAssign
"""At the top of a module, each of these is a scope of its own, so that it can move."""
Name = tuple[str, ...]


@dataclass(frozen=True)
class DiffEntry:
    """A simple statement, a decorator, or the header of a block."""

    code: str
    """Its syntax tree, after the kinds of the blocks that it lies in."""
    lines: range
    text: str


@dataclass
class DiffScope:
    """The own code of a module or a definition, or of several that have one name."""

    starts: list[int] = field(default_factory=list)
    statements: list[DiffEntry] = field(default_factory=list)

    @property
    def code(self) -> tuple[str, ...]:
        return tuple(each.code for each in self.statements)


Scopes = dict[Name, DiffScope]


@dataclass(frozen=True)
class Edits:
    """As in `ChangedFile`."""

    lines: tuple[int, ...] = ()
    touched: tuple[int, ...] = ()


def find_change(project: Project, since: str, description: str = "") -> Change:
    """Compare the checkout, with its uncommitted work, to where it parted from a revision."""
    base = find_merge_base(project.checkout, since)
    diffs = diff_checkout(project, base)
    source = [each for each in diffs if each.hunks and project.is_source(each.path)]
    edits = dict(zip((each.path for each in source), _find_edits(source), strict=True))
    return Change(
        since,
        base,
        tuple(_describe(each, edits.get(each.path, Edits())) for each in diffs),
        tuple(each[:LONGEST_MESSAGE] for each in list_messages(project.checkout, base)),
        description,
    )


def _describe(diff: FileDiff, edits: Edits) -> ChangedFile:
    old = diff.old if len(diff.old or b"") <= LARGEST_OLD else None
    patch, is_deleted = diff.patch[:LONGEST_DIFF], diff.new is None
    return ChangedFile(diff.path, diff.old_path, old, patch, is_deleted, edits.lines, edits.touched)


def _find_edits(diffs: Sequence[FileDiff]) -> list[Edits]:
    """Find the edits in each of a change's Python files. Code may have moved between them."""
    sides = [(_read_scopes(each.old), _read_scopes(each.new)) for each in diffs]
    gone = {old[name].code for old, new in sides for name in old.keys() - new.keys()}
    come = {new[name].code for old, new in sides for name in new.keys() - old.keys()}
    return [_compare(each, *both, gone & come) for each, both in zip(diffs, sides, strict=True)]


def _compare(diff: FileDiff, old: Scopes, new: Scopes, moved: Set[tuple[str, ...]]) -> Edits:
    added = {line for hunk in diff.hunks for line in hunk.new}
    if not new:  # it is deleted, or does not parse
        return Edits(tuple(sorted(added)), (0,) * (diff.new is not None))
    old = old or {(): DiffScope()}
    edited = {
        n for n, s in new.items() if (old[n].code != s.code if n in old else s.code not in moved)
    }
    lost = (name for name in old.keys() - new.keys() if old[name].code not in moved)
    emptied = {next(name[:n] for n in range(len(name), -1, -1) if name[:n] in new) for name in lost}
    is_in_order = [name for name in old if name in new] == [name for name in new if name in old]
    marks = _mark(hunk.old for hunk in diff.hunks), _mark(hunk.new for hunk in diff.hunks)
    counted: list[DiffEntry] = []
    for name, scope in new.items():
        before = old.get(name, DiffScope()).statements
        if name in edited:
            counted += _drop_reformatted(before, scope.statements, *marks)
        elif edited and is_in_order and _join(before) == _join(scope.statements):
            # Of two equal lines, git may take the old one for new. One of them must count.
            counted += scope.statements
        elif edited and not before and 0 in scope.starts:
            counted += scope.statements  # beside edits, an import is new wherever else it was
    lines = added.intersection(line for each in counted for line in each.lines)
    touched = {line for name in edited | emptied for line in new[name].starts}
    return Edits(tuple(sorted(lines)), tuple(sorted(touched)))


def _join(statements: Iterable[DiffEntry]) -> str:
    return "".join(each.text for each in statements)


def _mark(changed: Iterable[range]) -> list[float]:
    """List the changed lines, and halfway between two lines each place where others were."""
    return [mark for lines in changed for mark in (lines or [lines.start - 0.5])]


def _drop_reformatted(
    old: Sequence[DiffEntry], new: Sequence[DiffEntry], deleted: list[float], added: list[float]
) -> Iterator[DiffEntry]:
    """Yield the statements in the diff, but for those that stand in the place of an equal one."""
    before, after = list(_place(old, deleted)), list(_place(new, added))
    a, b = ([(place, each.code) for place, each in side] for side in (before, after))
    for kind, _, _, start, stop in SequenceMatcher(None, a, b).get_opcodes():
        if kind != "equal":
            yield from (each for _, each in after[start:stop])


def _place(statements: Iterable[DiffEntry], marks: list[float]) -> Iterator[tuple[int, DiffEntry]]:
    """Yield the marked statements, each with the number of unmarked ones before it."""
    unmarked = 0
    for each in statements:
        if bisect_left(marks, each.lines.start) < bisect_left(marks, each.lines.stop - 0.5):
            yield unmarked, each
        else:
            unmarked += 1


def _read_scopes(content: bytes | None) -> Scopes:
    """Read a file's scopes by name. Empty if there is no such file, or it does not parse."""
    if content is None:
        return {}
    scopes: Scopes = defaultdict(DiffScope, {(): DiffScope([0])})
    try:
        source = read_source(content)
        _read_blocks(source, source.tree, scopes, (), "")
    except (SyntaxError, RecursionError, ValueError):  # a vast chain or number cannot be dumped
        return {}
    return dict(scopes)


def _read_blocks(source: Source, parent: ast.AST, scopes: Scopes, name: Name, within: str) -> None:
    has_docstring = isinstance(parent, ast.Module | DefinitionNode) and (
        ast.get_docstring(parent, clean=False) is not None
    )
    for block in BLOCKS:
        inside = f"{within}/{type(parent).__name__}.{block}"
        for node in getattr(parent, block, [])[has_docstring:]:
            own, place = name, inside
            # A nested function means something else in another's scope, so it cannot move alone.
            if isinstance(node, DefinitionNode) and "FunctionDef" not in inside:
                own, place = (*name, node.name), ""
                scopes[own].starts.append(first_line(node))
            elif isinstance(node, MOVABLE) and isinstance(parent, ast.Module):
                own = (ast.dump(node),)
                scopes[own].starts.append(0)
            parts = (*getattr(node, "decorator_list", ()), node)
            scopes[own].statements += (_read_statement(source, each, place) for each in parts)
            _read_blocks(source, node, scopes, own, place)


def _read_statement(source: Source, node: ast.AST, place: str) -> DiffEntry:
    is_expression = isinstance(node, ast.expr)  # a lambda has a `body` too
    fields = [(n, v) for n, v in ast.iter_fields(node) if is_expression or n not in BLOCKS]
    header = type(node)(**{n: [] if n == "decorator_list" else v for n, v in fields})
    is_whole = is_expression or not any(hasattr(node, each) for each in BLOCKS)
    parts = [node] if is_whole else [each for each in ast.walk(header) if hasattr(each, "lineno")]
    first = min(getattr(each, "lineno", len(source.lines)) for each in (node, *parts))
    last = max([first, *(getattr(each, "end_lineno", 0) for each in parts)])
    return DiffEntry(
        f"{place} {ast.dump(header)}", range(first, last + 1), source.block(range(first - 1, last))
    )
