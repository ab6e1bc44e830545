"""Earlier runs' branches that are not merged, and what they would add to HEAD. Git is only read."""

import re
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import PurePosixPath

from scate.supervisor.model.results import function_of
from scate.supervisor.python.edit.merge import keep_additions
from scate.supervisor.python.edit.outline import PytestOutline
from scate.supervisor.python.edit.remove import remove_tests
from scate.supervisor.python.source import decode, encode, parse
from scate.supervisor.store.store import Store
from scate.supervisor.workspace.branch import (
    SIGNATURE,
    find_other_branch,
    is_ancestor,
    merge_lines,
    name_branch,
    read_checked_out,
)
from scate.supervisor.workspace.checkout import rebase
from scate.supervisor.workspace.project import Project

PLAIN_MODES = {"000000", "100644", "100755"}
"""Of a file that is absent, plain or executable, and so neither a link nor a submodule."""


@dataclass(frozen=True)
class RunBranch:
    name: str
    tip: str
    written: str
    """The last commit that scate made on it. Later ones are the user's."""
    start: str
    """The commit on which scate's commits lie."""
    run: str
    messages: Sequence[str]
    """Of all the commits that HEAD lacks."""


@dataclass(frozen=True)
class Merged:
    """HEAD with some branches. Paths are from the project's root."""

    files: Mapping[str, bytes | None] = field(default_factory=dict)
    """Those that differ from HEAD's. None is a deletion."""
    branches: tuple[RunBranch, ...] = ()
    copied: tuple[RunBranch, ...] = ()
    """Those of `branches` that give only their tests, since the rest of them does not belong."""
    conflicts: tuple[str, ...] = ()
    """The files that git would not merge."""
    tests: Mapping[str, bool] = field(default_factory=dict)
    """The test functions that HEAD lacks, each with whether scate wrote it."""
    removed: frozenset[str] = frozenset()
    """The `xfail` test functions that scate delivered, and the user has taken off their branch."""

    @property
    def parents(self) -> list[str]:
        return [each.tip for each in self.branches if each not in self.copied]


def list_unmerged(project: Project) -> Iterator[RunBranch]:
    git, head = project.checkout.git, project.checkout.head
    listing = ("--format=%(objectname) %(refname:lstrip=2)", f"refs/heads/{name_branch('')}")
    refs = head and git.attempt("for-each-ref", f"--no-merged={head}", *listing)
    for tip, name in (line.split(" ") for line in (refs or "").split("\n") if line):
        span = ("--no-show-signature", f"{head}..{tip}", "--")
        log = git.paths("log", "--first-parent", "--format=%H %P%n%B", *span)
        last = next((n for n, commit in enumerate(log) if SIGNATURE in commit), 0)
        own = [*takewhile(lambda commit: SIGNATURE in commit, log[last:])] or log[:1]
        *_, run = name.removeprefix(name_branch("")), *re.findall(rf"{SIGNATURE} (\S+)\.", own[0])
        if git.attempt("merge-base", str(head), tip):
            oldest, *parents = own[-1].partition("\n")[0].split()
            messages = git.paths("log", "--format=%B", *span)
            yield RunBranch(name, tip, own[0].split()[0], [*parents, oldest][0], run, messages)


def merge_earlier(
    project: Project, store: Store, paths: Sequence[str], *, tests_only: bool = False
) -> Merged:
    """Merge into HEAD the branches that have tests for these source files, which HEAD lacks."""
    merger, merged, git = _Merger(project, store), Merged(), project.checkout.git
    # A branch that was built on another has more commits than that one.
    branches = sorted(list_unmerged(project), key=lambda each: (len(each.messages), each.name))
    rooted: list[RunBranch] = []
    for branch in branches:
        rooted += [branch] * merger.is_rooted(branch, rooted)
    # One that lies on work which is still on another branch has the tests of that work.
    adrift = [e for e in branches if e not in rooted and not find_other_branch(git, e.start)]
    for branch in (*reversed(rooted), *reversed(adrift)):
        is_held = any(is_ancestor(git, branch.tip, each.tip) for each in merged.branches)
        if not is_held and merger.is_for(branch, paths):
            whole = merger.merge(merged, branch, tests_only) if branch in rooted else None
            merged = whole or merger.copy(merged, branch, is_rooted=branch in rooted)
    return merged


def list_clashes(
    project: Project, branch: str, known: Container[str]
) -> Iterator[tuple[str, list[str]]]:
    """Find the other unmerged branches that conflict with this one, each with the files."""
    git, top = project.checkout.git, project.checkout.top
    for other in (each for each in list_unmerged(project) if each.name not in known):
        tips = other.tip, f"refs/heads/{branch}"
        if other.name == branch or not (base := git.attempt("merge-base", *tips)):
            continue
        theirs, ours = (git.paths("diff-tree", "-r", "--name-only", base, tip) for tip in tips)
        paths = [
            rebase(path, top, project.root)
            for path in sorted({*theirs} & {*ours})
            if not _merge_file(*(git.file(commit, path) for commit in (base, *tips)))[0]
        ]
        if paths:
            yield other.name, paths


def join_tests(base: bytes | None, ours: bytes, theirs: bytes, unwanted: set[str]) -> bytes:
    """Keep our file line for line, and add what theirs has, but for tests that were deleted."""
    text = keep_additions(decode(ours), decode(theirs)).text if ours else decode(theirs)
    mine, others = list_tests(ours), list_tests(theirs)
    deleted = (unwanted - mine) | (list_tests(base) - (mine & others))
    text = remove_tests(text, deleted, sorted(mine | others)).text
    return encode(text, like=ours or theirs)


def list_tests(content: bytes | None) -> set[str]:
    source = parse(decode(content))
    return set(PytestOutline(source.tree).tests()) if source else set()


class _Merger:
    def __init__(self, project: Project, store: Store) -> None:
        self.project, self.store = project, store
        self.git, self.head = project.checkout.git, str(project.checkout.head)

    def is_rooted(self, branch: RunBranch, rooted: Sequence[RunBranch]) -> bool:
        """Whether it lies on HEAD's own history, and not on other work or on rewritten commits."""
        base = self._find_base(branch.start, [each.tip for each in rooted])
        return all(map(self.project.is_test_side, self._list_changed(base, branch.start)))

    def is_for(self, branch: RunBranch, paths: Sequence[str]) -> bool:
        """Whether it was made for one of these files, or adds to the tests that they have."""
        project, report = self.project, self.store.read_report(branch.run)
        begun = {each.path for each in report.targets if each.turns} if report else set()
        messages, base = "\n".join(branch.messages), self._find_base(branch.tip)
        tests = [
            path for path in self._list_changed(base, branch.tip) if project.is_test_side(path)
        ]
        shared = "\n".join(decode(self._read(self.head, path)) for path in tests)
        imported = set(re.findall(r"\w+", " ".join(re.findall(r"(?m)^(?:from|import) .*", shared))))

        def is_named(path: str) -> bool:
            said = rf"(?m)(?:for|of|^In) {re.escape(shown := project.spell(path))}(?![\w./-])"
            is_said = shown in messages and re.search(said, messages)
            return bool(shown in begun or is_said or PurePosixPath(path).stem in imported)

        return bool(tests) and any(map(is_named, paths))

    def merge(self, merged: Merged, branch: RunBranch, tests_only: bool) -> Merged | None:
        """Add all of a branch. None if what it changes beside tests cannot be taken."""
        base = self._find_base(branch.tip, merged.parents)
        changed = self._list_changed(base, branch.tip)
        others = {path for path in changed if not self.project.is_test_side(path)}
        if not all(changed.values()) or (others and tests_only):
            return None
        after = self._add(merged, branch, base, list(changed))
        # One on which a merged branch was built may since have only lost or changed tests.
        if after.tests == merged.tests and is_ancestor(self.git, base, self.head):
            return merged
        return after if others.isdisjoint(after.conflicts) else None

    def copy(self, merged: Merged, branch: RunBranch, *, is_rooted: bool) -> Merged:
        """Add only a branch's tests."""
        base = self._find_base(branch.tip, merged.parents) if is_rooted else branch.start
        changed = self._list_changed(base, branch.tip).items()
        paths = [path for path, is_plain in changed if is_plain and self.project.is_test_side(path)]
        after = self._add(merged, branch, base, paths)
        if after.tests == merged.tests:
            return merged
        return replace(after, copied=(*after.copied, branch), conflicts=merged.conflicts)

    def _add(self, merged: Merged, branch: RunBranch, base: str, paths: Sequence[str]) -> Merged:
        """Add the changes to these files, less the tests that the user has taken by other means.

        After a squash or a rebase, HEAD's history has them, and what it has since lost is unwanted.
        """
        files, conflicts, tests = dict(merged.files), list(merged.conflicts), dict(merged.tests)
        renamed = self._list_renamed(base)
        for path in paths:
            old, theirs = self._read(base, path), self._read(branch.tip, path)
            ours = files.get(here := renamed.get(path, path), self._read(self.head, here))
            is_test = path.endswith(".py") and self.project.is_test_side(path)
            added = list_tests(theirs) - list_tests(old) if is_test else set()
            taken = added & self._list_past_tests(merged, base, {path, here}) if added else set()
            is_clean, content = (False, ours) if taken else _merge_file(old, ours, theirs)
            if not is_clean and is_test and theirs and (ours or old is None) and added != taken:
                content = join_tests(old, ours or b"", theirs, taken)
            if content != ours:
                files[here] = content
            conflicts += [here] * (not is_clean and ours != theirs)
            if new := (added & list_tests(content)) - list_tests(ours):
                written = list_tests(self._read(branch.written, path))
                tests |= {f"{here}::{name}": name in written for name in sorted(new)}
        removed = merged.removed.union(self._list_removed(branch))
        branches, distinct = (*merged.branches, branch), tuple(dict.fromkeys(conflicts))
        return Merged(files, branches, merged.copied, distinct, tests, removed)

    def _list_removed(self, branch: RunBranch) -> Iterator[str]:
        report, checkout = self.store.read_report(branch.run), self.project.checkout
        cases = (case.test for bug in report.bugs for case in bug) if report else ()
        for shown, _, name in {function_of(test).partition("::") for test in cases}:
            path = rebase(shown, checkout.repo, self.project.root)
            if name not in list_tests(self._read(branch.tip, path)):
                yield f"{path}::{name}"

    def _find_base(self, commit: str, parents: Sequence[str] = ()) -> str:
        return self.git.attempt("merge-base", commit, self.head, *parents) or commit

    def _list_changed(self, old: str, new: str) -> dict[str, bool]:
        """Map each path that differs to whether it is a plain file."""
        raw = self.git.paths("diff-tree", "-r", "--no-renames", old, new)
        modes = (set(each[1:].split()[:2]) <= PLAIN_MODES for each in raw[::2])
        return dict(zip(map(self._from_top, raw[1::2]), modes, strict=True))

    def _list_renamed(self, base: str) -> dict[str, str]:
        options = ("-r", "--find-renames", "--diff-filter=R", "--name-status")
        raw = self.git.paths("diff-tree", *options, base, self.head)
        return dict(zip(*(map(self._from_top, raw[n::3]) for n in (1, 2)), strict=True))

    def _list_past_tests(self, merged: Merged, base: str, paths: set[str]) -> set[str]:
        """List the tests that these files have had since `base`, in HEAD or a merged branch."""
        span = (f"^{base}", self.head, *merged.parents, "--", *map(self._to_top, paths))
        commits = self.git.text("rev-list", "--full-history", *span).split()
        return {t for each in commits for path in paths for t in list_tests(self._read(each, path))}

    def _read(self, commit: str, path: str) -> bytes | None:
        return read_checked_out(self.git, commit, self._to_top(path))

    def _to_top(self, path: str) -> str:
        return rebase(path, self.project.root, self.project.checkout.top)

    def _from_top(self, path: str) -> str:
        return rebase(path, self.project.checkout.top, self.project.root)


def _merge_file(
    base: bytes | None, ours: bytes | None, theirs: bytes | None
) -> tuple[bool, bytes | None]:
    """Return whether git would merge them, and its result or else our version."""
    if ours in (base, theirs):
        return True, theirs
    merged = merge_lines(ours, base, theirs) if base is not None and ours and theirs else None
    return merged is not None, ours if merged is None else merged


def merge_uncommitted(
    path: str, committed: bytes | None, ours: bytes | None, theirs: bytes | None
) -> bytes | None:
    """Add to a file of the checkout what the branches add to HEAD's. In a conflict it prevails."""
    is_clean, content = _merge_file(committed, ours, theirs)
    if is_clean or not (ours and theirs and path.endswith(".py") and list_tests(theirs)):
        return content
    return join_tests(committed, ours, theirs, set())
