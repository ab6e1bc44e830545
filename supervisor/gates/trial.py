"""The runs of pytest that judge one draft, and the search for what causes a fault in them."""

import ast
import random
import re
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import filterfalse

from scate.supervisor.gates.can_fail import Flaw, list_unjudged, plan_flaw_search, read_flaws
from scate.supervisor.gates.context import GateContext
from scate.supervisor.gates.side_by_side import can_share_copy, run_side_by_side
from scate.supervisor.model.results import (
    CaseResult,
    CaseStatus,
    SuiteRun,
    describe_result,
    file_of,
    function_of,
    group_by_file,
)
from scate.supervisor.model.work import Rejection
from scate.supervisor.python.portability.causes import list_failures
from scate.supervisor.python.portability.conditions import Conditions, with_hash_seed
from scate.supervisor.python.portability.impose import run_under
from scate.supervisor.python.portability.seeds import choose_hash_seeds
from scate.supervisor.python.source import decode, parse, split_lines
from scate.supervisor.python.suite import PytestSelection, WriteWatch
from scate.supervisor.workspace.copy import Files

SET_DISPLAY = re.compile(r"\{[^{}:,]*,[^{}:]*\}")
"""To parse a whole target would take longer than all else that goes into choosing seeds."""
SOUND = (CaseStatus.PASSED, CaseStatus.XFAILED)


@dataclass(frozen=True, kw_only=True)
class GateRun(SuiteRun):
    """A run of pytest, with what it takes to repeat it and the files that it left behind."""

    selection: PytestSelection
    litter: tuple[str, ...]
    conditions: Conditions = ()
    replaces: "GateRun | None" = None
    """The same run under other conditions, in which a new test ended otherwise than at first."""


ShowsFault = Callable[[GateRun], object]
"""True of a run that shows the fault."""


class GateTrial:
    """A draft on trial. Each run is made when a gate first asks for it."""

    def __init__(self, context: GateContext, files: Files) -> None:
        self.context, self.files, self.project = context, files, context.workspace.project
        accepted = context.accepted
        changed = {path for path, content in files.items() if accepted.files.get(path) != content}
        self.changed = sorted(changed, key=lambda path: (self.project.is_test_module(path), path))
        """What is new since the last verdict, helpers before the tests that need them."""
        self.standing = {
            test: result
            for test, result in accepted.tests.items()
            if test in context.protected.tests
            or files.get(file_of(test)) == accepted.files.get(file_of(test))
        }
        """Tests from earlier turns that need no new proof, since their files are as they were."""
        self._repeated: dict[int, GateRun] = {}

    @cached_property
    def settled(self) -> dict[str, CaseResult]:
        """The tests in this trial's runs that must go on as before."""
        paths = None if self.context.related is None else set(self._paths)
        return {
            test: result
            for test, result in {**self.context.baseline.results, **self.standing}.items()
            if result.status in SOUND
            and test not in self.context.baseline.flaky
            and (paths is None or (file_of(test) in paths and test not in self._left_out))
        }

    @cached_property
    def fresh(self) -> list[str]:
        """The tests on trial."""
        # By function, since the ids of an existing test's cases may vary from run to run.
        existing = set(map(function_of, self.context.baseline.collected))
        return [
            test
            for test in self.together.collected
            if file_of(test) in self.changed
            and test not in self.standing
            and function_of(test) not in existing
        ]

    @cached_property
    def together(self) -> GateRun:
        """The run with their neighbours, in pytest's order, under coverage."""
        selection = replace(self._select(), untraced=self.context.untraced)
        return self.run(replace(selection, cover=[*self.context.spans], new_files=[*self.files]))

    @cached_property
    def alone(self) -> dict[str, GateRun]:
        """For each test on trial that can run, a run in which it had a process to itself."""
        runs = {}
        for number, (selection, conditions) in enumerate(self._repeats):
            for test in (selection.only or ()) if selection.alone else ():
                run = self._repeat(number)
                if test in run.collected and test not in run.results:  # it cannot be forked
                    own = replace(selection, only=[test], alone=False)
                    run = self._replace_if_changed(self.run(own, conditions=conditions))
                runs[test] = run
        return runs

    @cached_property
    def flaws(self) -> dict[str, Flaw]:
        """The tests on trial that were seen to check nothing, after they had run alone."""
        runs = [self._repeat(n) for n, (each, _) in enumerate(self._repeats) if each.alone]
        unjudged = [test for run in runs for test in list_unjudged(run)]
        if unjudged and self.context.log:
            self.context.log.info("assertions unjudged", tests=unjudged)
        return {test: flaw for run in runs for test, flaw in read_flaws(run).items()}

    def run_shuffled(self) -> Iterator[GateRun]:
        """Run them before their neighbours, then in the reverse order, then in another."""
        return (self._repeat(n) for n, (each, _) in enumerate(self._repeats) if not each.alone)

    def run(
        self, selection: PytestSelection, files: Files | None = None, conditions: Conditions = ()
    ) -> GateRun:
        files = self.files if files is None else files
        self.context.workspace.copy.stage(files)
        run = run_under(self.context.workspace, self.context.launcher, selection, conditions)
        litter = self._find_litter(files)
        return GateRun(**vars(run), selection=selection, litter=litter, conditions=conditions)

    def rerun(self, seen: GateRun, tests: Collection[str], files: Files | None = None) -> GateRun:
        """Repeat a run without coverage, and without the other tests on trial."""
        skip = {*seen.selection.skip, *set(self.fresh).difference(tests)}
        return self.run(replace(seen.selection, cover=(), skip=skip), files, seen.conditions)

    def find_failures(self, run: GateRun) -> dict[str, str]:
        """Say what went wrong in a repeat with the new tests that were sound at first."""
        tests = self._list_comparable(run)
        bugs = (test for test in tests if summarise(run.results.get(test))[0] is CaseStatus.XFAILED)
        unlike = {t: describe_result(run.results[t]) for t in bugs if self._has_changed(t, run)}
        return list_failures(run, tests) | unlike

    def blame(self, runs: Iterable[GateRun], explain: Callable[[GateRun], str]) -> list[Rejection]:
        """Reject the cause of a fault in the first of these runs that `explain` finds one in."""
        for run in runs:
            if reason := explain(run):
                return [Rejection(each, reason) for each in self.find_culprits(run, explain)]
        return []

    def find_culprits(self, seen: GateRun, fault: ShowsFault) -> list[str]:
        """Find the new tests that cause a fault, or else the file whose mere import does."""
        if self.fresh and not fault(self.rerun(seen, [])):
            return bisect_tests(lambda tests: fault(self.rerun(seen, tests)), self.fresh)
        return self.find_guilty_file(seen, fault)

    def find_guilty_file(self, seen: GateRun, fault: ShowsFault) -> list[str]:
        """Find the first new file with which a fault appears. It may need none of them."""

        def appears(count: int) -> bool:
            some = {path: self.files[path] for path in self.changed[:count]}
            return bool(fault(self.rerun(seen, [], {**self.context.accepted.files, **some})))

        return self.changed[: bisect_left(range(len(self.changed)), True, key=appears)][-1:]

    @cached_property
    def _repeats(self) -> list[tuple[PytestSelection, Conditions]]:
        """The runs that follow `together`: one a file with each test alone, then the shuffles."""
        ran, unfit = self.together.results, (CaseStatus.CRASHED, CaseStatus.SKIPPED)
        by_file = group_by_file(t for t in self.fresh if t in ran and ran[t].status not in unfit)
        repeats = [
            (self._select_alone(path, tests), self._conditions[0])
            for path, tests in by_file.items()
        ]
        rng = random.Random(self.context.workspace.settings.seed)
        first, second = (rng.sample(self.fresh, len(self.fresh)) for _ in range(2))
        # Existing tests keep their order, on which they are free to depend.
        neighbours = [*filterfalse(set(self.fresh).__contains__, ran)]
        own = list(dict.fromkeys(map(file_of, self.fresh)))
        leading = (own, first) if self.context.is_last_check else (None, first + neighbours)
        orders = [leading, (own, first[::-1]), (own, second)] if own else []
        return repeats + [
            (replace(self._select(paths), only=order), self._conditions[number])
            for number, (paths, order) in enumerate(orders, 1)
        ]

    @cached_property
    def _conditions(self) -> list[Conditions]:
        """Those of the four repeats. The one that has existing tests differs only in its seed."""
        alone, *shuffled = self.context.own_tests.plan()
        seeds = choose_hash_seeds(self._list_values(), self.project.python.version, 4)
        if self.context.log:
            self.context.log.info("hash seeds", seeds=seeds, files=self.changed)
        planned = zip([alone, (), *shuffled], seeds, strict=True)
        return [(*conditions, with_hash_seed(seed)) for conditions, seed in planned]

    def _list_values(self) -> Iterator[ast.AST]:
        """List the expressions whose values may end up in a set: the draft's, and targets' sets."""
        context = self.context
        for path in (path for path in self.changed if path.endswith(".py")):
            old = set(
                split_lines(decode(context.accepted.files.get(path) or context.read_original(path)))
            )
            if source := parse(decode(self.files[path])):
                nodes = (each for each in ast.walk(source.tree) if isinstance(each, ast.expr))
                yield from (each for each in nodes if source.lines[each.lineno - 1] not in old)
        for path in () if context.is_last_check else context.spans:
            for text in SET_DISPLAY.findall(decode(context.read_original(path))):
                yield from ast.walk(source.tree) if (source := parse(text)) else ()

    def _repeat(self, number: int) -> GateRun:
        if not self._repeated:
            runs = map(self._replace_if_changed, self._repeat_side_by_side())
            self._repeated = dict(enumerate(runs))
        if number not in self._repeated:
            selection, conditions = self._repeats[number]
            run = self.run(selection, conditions=conditions)
            self._repeated[number] = self._replace_if_changed(run)
        return self._repeated[number]

    def _replace_if_changed(self, run: GateRun) -> GateRun:
        """Make a run again without its conditions if they may have mattered.

        So the other gates see what the order has done, and `portability` what the conditions have.
        """
        if not any(self._has_changed(test, run) for test in self._list_comparable(run)):
            return run
        return replace(self.run(run.selection), replaces=run)

    def _list_comparable(self, run: GateRun) -> list[str]:
        """List the new tests of a repeat that were sound at first, but not those left unforked."""
        only, first = set(run.selection.only or ()), self.together.results
        if run.selection.alone:
            only -= set(run.collected).difference(run.results)
        return [t for t in self.fresh if t in only and t in first and first[t].status in SOUND]

    def _has_changed(self, test: str, run: GateRun) -> bool:
        return summarise(run.results.get(test)) != summarise(self.together.results[test])

    def _repeat_side_by_side(self) -> list[GateRun]:
        """Make all the repeats at once, if all are likely to be needed and none can meet another.

        Runs that turn out to write in the copy do not count, since any of them may have done it.
        """
        context, ran = self.context, self.together.results
        looks_sound = all(test in ran and ran[test].status in SOUND for test in self.fresh)
        if not (looks_sound and can_share_copy(context, self.together)):
            return []
        context.workspace.copy.stage(self.files)
        runs = run_side_by_side(context, self._repeats)
        if self._find_litter(self.files) or not all(can_share_copy(context, run) for run in runs):
            return []
        return [
            GateRun(**vars(run), selection=selection, litter=(), conditions=conditions)
            for run, (selection, conditions) in zip(runs, self._repeats, strict=True)
        ]

    def _find_litter(self, files: Files) -> tuple[str, ...]:
        strays = self.context.workspace.copy.list_strays(files)
        return tuple(path for path in strays if path not in self.context.baseline.litter)

    @cached_property
    def _own_modules(self) -> set[str]:
        protected = self.context.protected.files
        own = (path for path, content in self.files.items() if content != protected.get(path))
        return set(filter(self.project.is_test_module, own))

    @cached_property
    def _paths(self) -> Sequence[str]:
        if self.context.related is None:
            return self.project.test_paths
        return sorted({*map(file_of, self.context.related), *self._own_modules})

    @cached_property
    def _left_out(self) -> set[str]:
        """The rest of a file of which only the first tests are related."""
        related = set(self.context.related or ())
        cut = set(map(file_of, related)) - self._own_modules
        known = (*self.context.baseline.results, *self.standing)
        return {test for test in known if file_of(test) in cut} - related

    @cached_property
    def _watch(self) -> WriteWatch:
        baseline, changed = self.context.baseline, self.changed
        old = [t for t in (*baseline.collected, *self.standing) if file_of(t) in changed]
        functions = [*set(map(function_of, old))]
        return WriteWatch(changed, functions, [*baseline.changes], [*baseline.litter])

    def _select_alone(self, path: str, tests: Sequence[str]) -> PytestSelection:
        results = (self.together.results[test] for test in tests)
        checks = plan_flaw_search(self.context.workspace, results, self.files)
        return replace(self._select([path]), only=tests, alone=True, checks=checks)

    def _select(self, paths: Sequence[str] | None = None) -> PytestSelection:
        """Select some new files, or by default all of them with their neighbours."""
        baseline, limits = self.context.baseline, self.context.workspace.settings.tests
        results = baseline.results
        seconds = [result.seconds for result in self.settled.values() if paths is None]
        # Collection too must fit in the time between two signs of life.
        start_up = baseline.seconds - sum(result.seconds for result in results.values())
        slowest = max([0, *seconds, min(start_up, limits.timeout)])
        crashed = (test for test in results if results[test].status is CaseStatus.CRASHED)
        skip = {*crashed, *self._left_out}
        selection = PytestSelection(paths or self._paths, skip=skip, watch=self._watch)
        return selection.limit_time(limits, slowest)


def summarise(result: CaseResult | None) -> tuple[object, ...]:
    """What must be the same in every run: how a test ends, with which exception, and where."""
    failure = result and result.failure
    return result and result.status, failure and failure.kind, failure and failure.place


def bisect_tests(
    fails: Callable[[list[str]], object], suspects: Sequence[str], beside: Sequence[str] = ()
) -> list[str]:
    """Find the suspects that each cause a fault which all of them together are known to cause."""
    if len(suspects) <= 1:
        return list(suspects)
    halves = suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]
    guilty = [half for half in halves if fails([*half, *beside])]
    if not guilty:  # it takes tests from both halves, so one half's share is enough to remove
        return bisect_tests(fails, halves[1], [*beside, *halves[0]])
    return [test for half in guilty for test in bisect_tests(fails, half, beside)]
