"""Everything that a report can say of a measurement, or of a run from the store alone."""

import os
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib.metadata import version

from scate.supervisor.delivery.withdrawal import list_unwanted
from scate.supervisor.model.coverage import FileCoverage
from scate.supervisor.model.job import Job
from scate.supervisor.model.mutants import Judgement
from scate.supervisor.model.observation import Figures, add_figures, figures_of
from scate.supervisor.model.quoting import count
from scate.supervisor.model.reports import (
    MeasureReport,
    RunReport,
    Skipped,
    Survivor,
    TargetReport,
    list_distinct,
    report_change,
)
from scate.supervisor.model.requirements import RequirementStatus
from scate.supervisor.model.survey import Survey
from scate.supervisor.model.target import TargetSpec
from scate.supervisor.model.work import FinalTests, Work
from scate.supervisor.python.analysis.definitions import Outline
from scate.supervisor.python.source import parse
from scate.supervisor.report.assemble import report_target
from scate.supervisor.report.claims import BugBook
from scate.supervisor.report.headline import Headline, NextStep, make_headline
from scate.supervisor.report.reasons import KeepReason, TargetEvidence, find_reasons
from scate.supervisor.report.state import (
    RunState,
    list_ways_on,
    name_state,
    resume_command,
    state_of,
)
from scate.supervisor.report.words import MEASURES, STATES
from scate.supervisor.settings.home import run_folder
from scate.supervisor.store.reading import NO_SURVEY, RunListing, StoredRun, TurnRow, read_record
from scate.supervisor.store.store import Store

Spell = Callable[[str], str]
UNDER_WAY, NOT_BEGUN = "under_way", "not_begun"
"""What stands for a target's reason to stop until its run has ended."""
NO_VERDICT = (RequirementStatus.UNJUDGED, RequirementStatus.UNKNOWN)


@dataclass(frozen=True)
class TargetDetails:
    summary: TargetReport
    job: Job | None
    """None in a measurement, and if the run never took it up."""
    source: str | None
    """The store has none for a target that was not taken up."""
    lines: Collection[int]
    """Those that count."""
    before: FileCoverage
    after: FileCoverage
    """Of the whole file, like `before`."""
    mutants: tuple[Judgement, ...]
    turns: Sequence[TurnRow] = ()
    has_exact_detail: bool = True
    """Format 1 kept the delivered tests' figures, but lines and mutants only turn by turn."""

    @property
    def label(self) -> str:
        return self.summary.label

    @property
    def cost_usd(self) -> float:
        return sum(turn.cost_usd for turn in self.turns)

    @property
    def is_sampled(self) -> bool:
        return self.summary.is_sampled

    @cached_property
    def survivors(self) -> tuple[Survivor, ...]:
        return list_survivors(self.after, self.mutants)

    @property
    def unjudged(self) -> int:
        """Requirements of which nobody knows whether a test checks them."""
        return sum(e.status in NO_VERDICT and not e.bugs for e in self.summary.requirements)

    @cached_property
    def measures(self) -> list[str]:
        """Those that have a figure. Requirements that no judge has seen are not 0% covered."""
        after = self.summary.after
        is_unknown = all(each.status in NO_VERDICT for each in self.summary.requirements)
        known = (name for name in MEASURES if not (name == "requirements" and is_unknown))
        return [name for name in known if getattr(after, name)[1]]


def list_survivors(coverage: FileCoverage, mutants: Sequence[Judgement]) -> tuple[Survivor, ...]:
    """The mutants that are not caught, less those that follow from the missed lines."""
    missed = coverage.missed_lines
    spared = ((each.mutant, each.fate) for each in mutants if not each.caught)
    return tuple(
        Survivor(m.id, m.line, m.function, m.operator, m.before, m.after, fate)
        for m, fate in sorted(spared, key=lambda pair: pair[0].line)
        if (m.site.line if m.site else m.line) not in missed
    )


@dataclass(frozen=True)
class Details:
    """What a run and a measurement have in common, which is all that most formats need."""

    targets: tuple[TargetDetails, ...]
    survey: Survey
    spell: Spell
    """A path or a test's id in the survey, a job or `final`, as the user knows it."""
    repo: str
    mutant_limit: int | None
    """The setting, if it is on record."""

    @property
    def version(self) -> str:
        return version("scate")

    @property
    def notice(self) -> str:
        """What to say first of a run that did not simply finish."""
        return ""

    @cached_property
    def places(self) -> dict[str, str]:
        """The `path:line` at which each broken test fails, where that is known."""
        results = map(self.survey.baseline.results.get, self.survey.broken_tests)
        failures = ((each.id, each.failure.place) for each in results if each and each.failure)
        return {self.spell(test): self.spell(place) for test, place in failures if place}

    @cached_property
    def distinct(self) -> list[TargetDetails]:
        """The targets that do not lie within another, so that no line counts twice."""
        labels = {each.label for each in list_distinct([each.summary for each in self.targets])}
        return [each for each in self.targets if each.label in labels]

    @cached_property
    def before(self) -> Figures:
        return add_figures(each.summary.before for each in self.distinct)

    @cached_property
    def after(self) -> Figures:
        return add_figures(each.summary.after for each in self.distinct)

    @property
    def unjudged(self) -> int:
        return sum(each.unjudged for each in self.distinct)

    @property
    def is_sampled(self) -> bool:
        return any(each.is_sampled for each in self.targets)

    @property
    def not_begun(self) -> int:
        """Targets in which no mutant was tried, and no requirement read."""
        return sum(each.source is None for each in self.distinct)

    @property
    def measures(self) -> list[str]:
        known = {name for each in self.distinct for name in each.measures}
        return [name for name in MEASURES if name in known]


@dataclass(frozen=True)
class MeasureDetails(Details):
    report: MeasureReport


@dataclass(frozen=True)
class RunDetails(Details):
    entry: RunListing
    state: RunState
    report: RunReport
    """Until the run ends, of the tests that have been accepted so far."""
    final: FinalTests
    resume_command: str | None = None
    ways_on: Sequence[NextStep] = ()

    @property
    def version(self) -> str:
        return self.entry.header.version

    @property
    def notice(self) -> str:
        return STATES.get(name_state(self.state, self.report.is_stopped), "")

    @cached_property
    def headline(self) -> Headline:
        return make_headline(self.report, has_ended=self.state.has_ended, going_on=self.ways_on)

    @cached_property
    def earned(self) -> Mapping[str, list[KeepReason]]:
        """By each test's id in `final`."""
        evidence = [
            TargetEvidence(
                each.summary.path,
                each.before.within(each.lines),
                each.after.within(each.lines),
                each.mutants,
                each.job.caught_before if each.job else None,
                each.summary.requirements,
            )
            for each in self.distinct
        ]
        keeps_all = self.entry.header.settings.get("keep") == "all"
        return find_reasons(
            self.final.work, evidence, self.state is RunState.FINISHED and not keeps_all
        )


AnyDetails = RunDetails | MeasureDetails


def load_details(store: Store, run: str) -> RunDetails:
    record = read_record(store, run)
    spell = _make_path_mapper(record)
    final = record.final or _rebuild_final(record, spell)
    spans = _find_spans(record)
    report = record.entry.report or _report_so_far(record, final, spans, spell)
    summaries = {(each.path, each.name): each for each in report.targets}

    def target(spec: TargetSpec) -> TargetDetails:
        summary, job = summaries[spell(spec.path), spec.name], record.jobs.get(spec.label)
        after, mutants = final.coverage[spec.path], final.mutants.get(spec.label, ())
        lines = record.survey.narrow(spec.path, spans[spec])
        is_exact = bool(record.final or not job) or summary.after == figures_of(
            after.within(lines), mutants, summary.requirements
        )
        return TargetDetails(
            *(summary, job, record.sources.get(spec.label), lines),
            *(record.survey.baseline.coverage[spec.path], after, mutants),
            *(record.turns.get(spec.label, ()), is_exact),
        )

    entry, state = record.entry, state_of(store, record.entry)
    limit = entry.header.settings.get("mutation", {}).get("limit")
    return RunDetails(
        *(tuple(map(target, record.survey.targets)), record.survey, spell, entry.repo, limit),
        *(entry, state, report, final, resume_command(store, run, state)),
        list_ways_on(store, entry, state),
    )


def _make_path_mapper(record: StoredRun) -> Spell:
    """Map a job's paths, from the project's root, to a report's, which are from the repo's."""
    folder, report = ".", record.entry.report
    if record.root:
        folder = os.path.relpath(record.root, record.entry.repo)
    elif report and report.targets:
        outer = min((each.path for each in report.targets), key=len)
        inner = min((each.path for each in record.survey.targets), key=len)
        folder = outer[: max(0, len(outer) - len(inner))] or "."

    def spell(path: str) -> str:
        file, separator, name = path.partition("::")
        return os.path.normpath(os.path.join(folder, file)) + separator + name

    return str if folder == "." else spell


def _rebuild_final(record: StoredRun, spell: Spell) -> FinalTests:
    """Rebuild the final tests from the last turns, less those known not to have been delivered."""
    jobs, report = record.jobs.values(), record.entry.report
    tests = {test: result for job in jobs for test, result in job.own.tests.items()}
    unwanted = () if report else tuple(each for job in jobs for each in list_unwanted([job]))
    wanted = tests.keys() - {each.what for each in unwanted}
    delivered = set(report.tests if report else map(spell, wanted))
    gone = {test for test in tests if spell(test) not in delivered}
    work = Work(
        {path: data for job in jobs for path, data in job.own.files.items()},
        {test: result for test, result in tests.items() if test not in gone},
    )
    coverage = dict(record.survey.baseline.coverage)
    for job in jobs:
        coverage[job.target.path] = coverage[job.target.path].plus(job.coverage.without(gone))
    mutants = {job.target.label: job.mutants for job in jobs}
    requirements = {job.target.label: job.requirements for job in jobs}
    return FinalTests(work, coverage, mutants, (), requirements, unwanted)


def _find_spans(record: StoredRun) -> dict[TargetSpec, range]:
    """Find each target's lines. None are known of a definition whose file is not in the store."""
    texts = {job.target.path: record.sources[label] for label, job in record.jobs.items()}

    @cache
    def definitions(path: str) -> Mapping[str, range]:
        source = parse(texts.get(path, ""))
        return Outline(source.tree, source.text).spans if source else {}

    return {
        each: definitions(each.path).get(each.name, range(0)) if each.name else range(sys.maxsize)
        for each in record.survey.targets
    }


def _report_so_far(
    record: StoredRun, final: FinalTests, spans: Mapping[TargetSpec, range], spell: Spell
) -> RunReport:
    entry, baseline = record.entry, record.survey.baseline
    bugs = BugBook(list(record.jobs.values()), spell, run_folder(entry.id))

    def target(spec: TargetSpec) -> TargetReport:
        job, before = record.jobs.get(spec.label), baseline.coverage[spec.path]
        lines = record.survey.narrow(spec.path, spans[spec])
        made = report_target(
            spec, job, final, None, spell=spell, span=lines, baseline=before, bugs=bugs
        )
        return replace(made, stop_reason=str(job.stop or UNDER_WAY) if job else NOT_BEGUN)

    return RunReport(
        *(entry.id, None, None, entry.cost_usd, tuple(map(target, record.survey.targets))),
        repo=entry.repo,
        agent=entry.header.agent,
        cost_sources=record.costs,
        rungs=record.rungs,
        tests=tuple(map(spell, final.work.tests)),
        skipped=tuple(Skipped(*each) for each in record.survey.skipped.items()),
        notes=(*record.survey.notes(), *_note_gaps(record, spans)),
        behaviour_changes=bugs.list_changes(list(record.jobs.values())),
        **report_change(record.survey, spell),
    )


def _note_gaps(record: StoredRun, spans: Mapping[TargetSpec, range]) -> Iterator[str]:
    if record.survey is NO_SURVEY:
        yield "The campaign has not finished its survey of the project, so it has no figures."
    if unknown := sum(not span for span in spans.values()):
        yield f"The figures leave out {count(unknown, 'target')} in files that are not yet begun."
