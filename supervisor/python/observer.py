"""Measures targets in the private copy, against a baseline that fixes every denominator."""

import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache, partial

from structlog.typing import FilteringBoundLogger

from scate.supervisor.errors import ScateError, UsageError
from scate.supervisor.model.change import Change
from scate.supervisor.model.coverage import FileCoverage
from scate.supervisor.model.mutants import Fate, Judgement, Mutant
from scate.supervisor.model.results import CaseResult, CaseStatus, file_of, group_by_file
from scate.supervisor.model.survey import Baseline, Survey
from scate.supervisor.model.target import Target, TargetSpec
from scate.supervisor.model.work import Work
from scate.supervisor.python.analysis.definitions import Outline
from scate.supervisor.python.analysis.settled import Modules, list_facts
from scate.supervisor.python.exclusion import find_excluded
from scate.supervisor.python.mutation.generate import Sample, draw_sample
from scate.supervisor.python.mutation.tester import MutationTester
from scate.supervisor.python.source import read_source
from scate.supervisor.python.suite import PytestSelection, run_tests
from scate.supervisor.settings.model import Settings
from scate.supervisor.workspace.targets import module_name, source_root, suggest
from scate.supervisor.workspace.workspace import Workspace

LARGEST_SOURCE = 2 << 20
MOST_RELATED = 100


class Unmeasurable(ScateError):
    """A target's file cannot be read. The message is the reason alone."""


@dataclass(frozen=True)
class Observer:
    workspace: Workspace
    survey: Survey
    log: FilteringBoundLogger
    unreliable: set[str] = field(default_factory=set)
    """Existing tests that have been seen to fail by themselves."""
    installed: set[str] = field(default_factory=set)
    """Entries of site-packages that changed while an agent worked. No test may rely on them."""
    announced: set[str] = field(default_factory=set)
    stays_near: bool = False
    """As for `MutationTester`."""

    @property
    def baseline(self) -> Baseline:
        return self.survey.baseline

    @property
    def settings(self) -> Settings:
        return self.workspace.settings

    @cached_property
    def tester(self) -> MutationTester:
        workspace, cache = self.workspace, self.workspace.cache / "mutants"
        return MutationTester(
            workspace.launcher, cache, workspace.cores, stays_near=self.stays_near
        )

    @cached_property
    def target(self) -> Callable[[TargetSpec], Target]:
        return lru_cache(2)(partial(read_target, self.workspace, change=self.survey.change))

    def span(self, spec: TargetSpec) -> range:
        """A target's `span`, without parsing a file of which all is meant."""
        return self._spans(spec.path)[spec.name] if spec.name else range(sys.maxsize)

    def lines(self, spec: TargetSpec) -> Collection[int]:
        """The lines that count, likewise."""
        return self.survey.narrow(spec.path, self.span(spec))

    def collect_spans(self, spec: TargetSpec | None = None) -> dict[str, tuple[range, ...]]:
        """What a new test may be about: this target, or by default any.

        A change is one whole, so a test of any part of it is welcome in any turn.
        """
        spans: dict[str, tuple[range, ...]] = defaultdict(tuple)
        for each in [spec] if spec and not self.survey.change else self.survey.targets:
            spans[each.path] += (self.span(each),)
        return dict(spans)

    @cached_property
    def old_side(self) -> dict[str, bytes | None]:
        """The files that put the merge base's source and data under today's tests.

        A renamed file is there under both its names, since those tests know only the new one.
        """
        change, project = self.survey.change, self.workspace.project
        if not change:
            return {}
        settings = project.pytest.file
        files = change.undo(
            lambda p: project.is_test_side(p) or (project.root / p).resolve() == settings
        )
        return {path: change.file(path).old if old is None else old for path, old in files.items()}

    @cached_property
    def _spans(self) -> Callable[[str], dict[str, range]]:
        def spans_in(path: str) -> dict[str, range]:
            target = self.target(TargetSpec(path))
            return Outline(target.tree, target.text).spans

        return cache(spans_in)

    def settle_conditions(self, target: Target) -> dict[int, bool]:
        """Find the conditions that go only one way under the project's interpreter."""
        project = self.workspace.project
        facts = list_facts(project.python.version, project.python.platform)
        modules = Modules(facts, source_root(project, target.path), self.workspace.copy.original)
        return modules.settle(Outline(target.tree, target.text), target.path)

    def sample(self, target: Target) -> Sample:
        settings = self.settings
        if not settings.mutation.limit:
            return Sample((), 0)
        return draw_sample(
            target,
            seed=settings.seed,
            **settings.mutation.model_dump(exclude={"workers", "reserve"}),
        )

    def coverage(self, paths: Sequence[str], work: Work) -> dict[str, FileCoverage]:
        """What the project's tests and these new ones reach, suspected bugs aside."""
        found = {path: self.baseline.coverage[path] for path in paths}
        if not work.tests:
            return found
        limits = self.settings.tests
        self.workspace.copy.stage(work.files)
        selection = PytestSelection(
            sorted(set(map(file_of, work.tests))),
            only=[test for test in work.tests if test not in work.bugs],
            cover=paths,
        ).allow_time(limits)
        run = run_tests(self.workspace.launcher, selection)
        return found | {path: found[path].plus(new) for path, new in run.coverage.items()}

    def judge(
        self,
        target: Target,
        mutants: Sequence[Mutant],
        coverage: FileCoverage,
        work: Work,
        enough: int | None = None,
    ) -> tuple[Judgement, ...]:
        def report(done: int, total: int) -> None:
            doing = f"Trying mutants of {target.label}: {done} of {total}"
            self.log.debug("working", doing=doing, unit="mutants", done=done, total=total)

        missed = coverage.missed_lines
        if all(each.site and each.site.line in missed for each in mutants):
            # What follows looks at every file, and a large project has many such targets.
            return tuple(Judgement(each, Fate.UNCOVERED) for each in mutants)
        self.workspace.copy.stage(work.files)
        tests = self.killers({**self.baseline.results, **work.tests})
        return self.tester.judge(target, mutants, coverage, tests, report, enough)

    def announce_set_aside(self) -> None:
        """Say, once, what trying mutants has shown of the existing tests."""
        for note in self.tester.notes():
            if note not in self.announced:
                self.announced.add(note)
                self.log.warning("said", text=note)

    def judge_again(
        self, target: Target, earlier: Sequence[Judgement], coverage: FileCoverage, work: Work
    ) -> tuple[Judgement, ...]:
        """Judge with other new tests. The gates keep existing ones whole, so their kills stand."""
        own, found = self.killers(self.baseline.results), dict[str, Judgement]()

        def is_due(each: Judgement) -> bool:
            stands = each.killer in own and each.killer not in self.tester.quirks
            return not stands and each.mutant.id not in found

        while due := [each.mutant for each in filter(is_due, earlier)]:  # a quirk may come to light
            found |= {each.mutant.id: each for each in self.judge(target, due, coverage, work)}
        return tuple(found.get(each.mutant.id, each) for each in earlier)

    def killers(self, tests: Mapping[str, CaseResult]) -> dict[str, CaseResult]:
        """The tests whose failure means something."""
        return {
            test: result
            for test, result in tests.items()
            if result.status is CaseStatus.PASSED
            and test not in self.unreliable
            and test not in self.baseline.flaky
        }

    def find_related_tests(self, coverage: FileCoverage, work: Work) -> tuple[str, ...] | None:
        """The tests to run after each turn, or None if the whole suite is quick enough.

        They are those of the files that run most of the target, each file from its start, since a
        test may rely on the ones before it.
        """
        if self.baseline.seconds <= self.settings.tests.slow_suite:
            return None
        by_file = group_by_file([*self.baseline.results, *work.tests])
        reach = {path: len(coverage.lines_of(tests)) for path, tests in by_file.items()}
        files = sorted(filter(reach.get, reach), key=lambda path: (-reach[path], path))
        return tuple(test for path in files for test in by_file[path])[:MOST_RELATED]


def read_target(workspace: Workspace, spec: TargetSpec, change: Change | None = None) -> Target:
    """Read a target as it was when the run began, whatever an agent has since done to the file."""
    project, content = workspace.project, workspace.copy.original(spec.path) or b""
    if len(content) > LARGEST_SOURCE:
        raise Unmeasurable(f"it is larger than {LARGEST_SOURCE >> 20} MB")
    try:
        source = read_source(content)
    except SyntaxError as error:
        if not error.lineno:
            raise Unmeasurable(f"it cannot be read as Python ({error.msg})") from None
        reason = f"line {error.lineno} does not parse ({error.msg})"
        if project.python.version[:2] > sys.version_info[:2]:
            reason += "; for newer syntax, install scate under the project's version of Python"
        raise Unmeasurable(reason) from None
    span = range(1, source.text.count("\n") + 2)
    if spec.name:
        spans = Outline(source.tree, source.text).spans
        if spec.name not in spans:
            hint = suggest(spec.name, list(spans))
            raise UsageError(f"{project.spell(spec.path)} defines no {spec.name}.{hint}")
        span = spans[spec.name]
    module = module_name(project, spec.path)
    changed = change.file(spec.path) if change else None
    patterns, shown = workspace.settings.exclude, project.spell(spec.path)
    excluded = find_excluded(source.tree, source.text, shown, module, patterns)
    return Target(spec.path, module, source.text, source.tree, span, spec.name, changed, excluded)
