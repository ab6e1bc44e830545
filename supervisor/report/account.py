"""Everything that a report can say of a run or a campaign, worked out from the store alone."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property

from scate.supervisor.delivery.final import Final
from scate.supervisor.edit.source import parse
from scate.supervisor.gates.verdict import Work
from scate.supervisor.job import Job
from scate.supervisor.observe.coverage import FileCoverage
from scate.supervisor.observe.figures import Figures, figures_of
from scate.supervisor.observe.mutation.model import Judgement
from scate.supervisor.report.assemble import target_report
from scate.supervisor.report.earned import Evidence, Reason, reasons
from scate.supervisor.report.state import State, state_of
from scate.supervisor.report.summary import RunReport, Skipped, SuspectedBug, TargetReport
from scate.supervisor.store.reading import Entry, Record, TurnRow, read_record
from scate.supervisor.store.store import Store
from scate.supervisor.workspace.targets import Wanted, span_of

Shown = Callable[[str], str]
UNDER_WAY, NOT_BEGUN = "under_way", "not_begun"
"""What stands for a target's reason to stop until its run has ended."""


@dataclass(frozen=True)
class TargetAccount:
    summary: TargetReport
    job: Job | None
    """None if the run never took it up. The store then has no source for it either."""
    source: str | None
    span: range
    before: FileCoverage
    after: FileCoverage
    """Of the whole file, like `before`."""
    mutants: tuple[Judgement, ...]
    turns: Sequence[TurnRow]

    @property
    def label(self) -> str:
        return Wanted(self.summary.path, self.summary.name).label

    @property
    def cost_usd(self) -> float:
        return sum(turn.cost_usd for turn in self.turns)

    @property
    def has_exact_detail(self) -> bool:
        """Format 1 kept the delivered tests' figures, but lines and mutants only turn by turn."""
        detail, whole = figures_of(self.after.within(self.span), self.mutants), self.summary.after
        is_same = astuple(detail)[:3] == astuple(whole)[:3]
        return is_same or self.job is None


@dataclass(frozen=True)
class Account:
    entry: Entry
    state: State
    report: RunReport
    """Until the run ends, of the tests that have been accepted so far."""
    final: Final
    targets: tuple[TargetAccount, ...]
    shown: Shown
    """A path or a test's id in a job or in `final`, as the user knows it."""

    @cached_property
    def distinct(self) -> list[TargetAccount]:
        """The targets that do not lie within another, so that no line counts twice."""
        labels = {each.label for each in self.targets}

        def outer(target: TargetReport) -> list[str]:
            names = target.name.split(".") if target.name else []
            return [Wanted(target.path, ".".join(names[:n])).label for n in range(len(names))]

        return [each for each in self.targets if labels.isdisjoint(outer(each.summary))]

    @property
    def before(self) -> Figures:
        return _total([each.summary.before for each in self.distinct])

    @property
    def after(self) -> Figures:
        return _total([each.summary.after for each in self.distinct])

    @property
    def bugs(self) -> list[tuple[TargetAccount, SuspectedBug]]:
        return [(each, bug) for each in self.targets for bug in each.summary.suspected_bugs]

    @cached_property
    def earned(self) -> Mapping[str, list[Reason]]:
        """By each test's id in `final`."""
        evidence = [
            Evidence(
                *(each.summary.path, each.before.within(each.span), each.after.within(each.span)),
                *(each.mutants, each.job and each.job.caught_before, each.summary.requirements),
            )
            for each in self.distinct
        ]
        keeps_all = self.entry.header.settings.get("keep") == "all"
        return reasons(self.final.work, evidence, self.state is State.FINISHED and not keeps_all)


def account_of(store: Store, run: str) -> Account:
    record = read_record(store, run)
    shown = _shown(record)
    final = record.final or _as_recorded(record, shown)
    spans = _spans(record)
    report = record.entry.report or _so_far(record, final, spans, shown)
    summaries = {(each.path, each.name): each for each in report.targets}
    targets = tuple(
        TargetAccount(
            summaries[shown(each.path), each.name],
            record.jobs.get(each.label),
            record.sources.get(each.label),
            spans[each],
            record.survey.baseline.coverage[each.path],
            final.coverage[each.path],
            final.mutants.get(each.label, ()),
            record.turns.get(each.label, ()),
        )
        for each in record.survey.targets
        if (shown(each.path), each.name) in summaries
    )
    return Account(record.entry, state_of(record.entry), report, final, targets, shown)


def _shown(record: Record) -> Shown:
    """In a monorepo, jobs have paths from the project's root and reports from the repo's."""
    folder, report = ".", record.entry.report
    if record.root:
        folder = os.path.relpath(record.root, record.entry.repo)
    elif report and report.targets:
        outer = min((each.path for each in report.targets), key=len)
        inner = min((each.path for each in record.survey.targets), key=len)
        folder = outer[: max(0, len(outer) - len(inner))] or "."

    def shown(path: str) -> str:
        file, separator, name = path.partition("::")
        return os.path.normpath(os.path.join(folder, file)) + separator + name

    return shown


def _as_recorded(record: Record, shown: Shown) -> Final:
    """From the last turns, without the tests that are known not to have been delivered."""
    jobs, report = record.jobs.values(), record.entry.report
    tests = {test: result for job in jobs for test, result in job.own.tests.items()}
    delivered = set(report.tests if report else map(shown, tests))
    gone = {test for test in tests if shown(test) not in delivered}
    work = Work(
        {path: data for job in jobs for path, data in job.own.files.items()},
        {test: result for test, result in tests.items() if test not in gone},
    )
    coverage = dict(record.survey.baseline.coverage)
    for job in jobs:
        coverage[job.wanted.path] = coverage[job.wanted.path].plus(job.coverage.without(gone))
    return Final(work, coverage, {job.wanted.label: job.mutants for job in jobs})


def _spans(record: Record) -> dict[Wanted, range]:
    """Empty for a named target whose file is not in the store."""
    texts = {job.wanted.path: record.sources[label] for label, job in record.jobs.items()}

    def span(wanted: Wanted) -> range:
        if not wanted.name:
            return range(sys.maxsize)
        source = parse(texts[wanted.path]) if wanted.path in texts else None
        return span_of(source.tree, wanted.name, wanted.path) if source else range(0)

    return {each: span(each) for each in record.survey.targets}


def _so_far(record: Record, final: Final, spans: Mapping[Wanted, range], shown: Shown) -> RunReport:
    entry, baseline = record.entry, record.survey.baseline

    def target(wanted: Wanted) -> TargetReport:
        job, before = record.jobs.get(wanted.label), baseline.coverage[wanted.path]
        made = target_report(
            wanted, job, final, None, shown=shown, span=spans[wanted], baseline=before
        )
        return replace(made, stop_reason=str(job.stop or UNDER_WAY) if job else NOT_BEGUN)

    return RunReport(
        *(entry.id, None, None, entry.cost_usd, tuple(map(target, record.survey.targets))),
        repo=entry.repo,
        agent=entry.header.agent,
        cost_sources=record.costs,
        tests=tuple(map(shown, final.work.tests)),
        skipped=tuple(Skipped(*each) for each in record.survey.skipped.items()),
        notes=tuple(baseline.notes()),
    )


def _total(figures: Sequence[Figures]) -> Figures:
    rows = [vars(each).values() for each in (figures_of(FileCoverage((), ())), *figures)]
    columns = zip(*rows, strict=True)
    return Figures(*((sum(p[0] for p in pairs), sum(p[1] for p in pairs)) for pairs in columns))
