"""The work of `scate measure`: what the project's own tests check, with no turn taken."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from scate.adapters.base import Agent, Outcome, Reply, Request
from scate.supervisor.drivers.measure_cache import load_measurement, store_measurement
from scate.supervisor.engine.agent import choose_agent, start_agent
from scate.supervisor.engine.budget import charge
from scate.supervisor.engine.choose import measure_features
from scate.supervisor.engine.log import Listener
from scate.supervisor.engine.questions import ask_at_once, read_answer
from scate.supervisor.engine.setup import (
    NewWorkspace,
    fill_workspace,
    plan_workspace,
    remove_workspace,
)
from scate.supervisor.model.mutants import Fate
from scate.supervisor.model.observation import Observation, figures_of
from scate.supervisor.model.questions import Ask
from scate.supervisor.model.quoting import count
from scate.supervisor.model.reports import (
    Measured,
    MeasureReport,
    Skipped,
    TargetReport,
    report_change,
)
from scate.supervisor.model.requirements import (
    Requirement,
    RequirementStatus,
    Standing,
    spell_paths,
)
from scate.supervisor.model.target import TargetSpec
from scate.supervisor.model.turn import UNAVAILABLE, Cost
from scate.supervisor.model.work import Work
from scate.supervisor.python.analysis.testability import measure_classes
from scate.supervisor.python.observer import Observer
from scate.supervisor.python.requirements.gather import gather_requirements
from scate.supervisor.python.requirements.judge import Judge, JudgeContext, review_standings
from scate.supervisor.python.requirements.judges import make_judge, ration
from scate.supervisor.report.details import MeasureDetails, TargetDetails, list_survivors
from scate.supervisor.settings.model import Settings
from scate.supervisor.workspace.workspace import Workspace

Warnings = list[Mapping[str, Any]]
JUDGED_AT_ONCE = 24
"""Verdicts are kept after each batch, so Ctrl-C loses little that was paid for."""


@dataclass
class _JudgeQuestions:
    """Puts the judge's questions to an agent. There is no run, so it keeps their costs itself."""

    workspace: Workspace
    agent: Agent
    costs: list[Cost] = field(default_factory=list)
    failure: str = ""
    is_refused: bool = False

    def spent(self) -> tuple[int, float]:
        return len(self.costs), sum(each.usd for each in self.costs)

    def ask(self, texts: Sequence[str]) -> list[str]:
        settings, transcript = self.workspace.settings, self.workspace.folder / "transcript"
        left = settings.budget - self.spent()[1]
        if self.is_refused or left <= 0:
            return []
        like = Request("", transcript, settings.turn_timeout, settings.idle_timeout, left)
        self.workspace.copy.stage({})
        return list(map(read_answer, ask_at_once(self.agent, texts, like, self._book)))

    def _book(self, _: int, request: Request, reply: Reply) -> None:
        request.transcript.unlink(missing_ok=True)
        self.costs.append(charge(reply, self.workspace.settings.reward))
        if reply.outcome is not Outcome.DONE:
            self.failure = reply.detail or reply.outcome
            self.is_refused |= reply.outcome in UNAVAILABLE


def measure_project(
    repo: Path,
    targets: Sequence[str],
    settings: Settings,
    listener: Listener | None,
    *,
    is_judging: bool,
) -> MeasureReport:
    """Measure in a copy of the project, unless nothing has changed since that was last done."""
    new, warnings = _plan(repo, targets, settings, listener)
    if is_judging or not (stored := load_measurement(new)):
        return _measure_afresh(new, warnings, is_judging).report
    if listener:
        for event in stored.warnings:
            listener(event)
    return stored.report


def measure_in_detail(
    repo: Path,
    targets: Sequence[str],
    settings: Settings,
    listener: Listener | None,
    *,
    is_judging: bool,
) -> MeasureDetails:
    """Measure for a page or a file, which need more than is stored with a report."""
    return _measure_afresh(*_plan(repo, targets, settings, listener), is_judging)


def _plan(
    repo: Path, targets: Sequence[str], settings: Settings, listener: Listener | None
) -> tuple[NewWorkspace, Warnings]:
    """Plan the workspace, and return with it a list that gathers the log's warnings."""
    warnings: Warnings = []

    def listen(event: Mapping[str, Any]) -> None:
        if event["level"] == "warning":
            warnings.append(event)
        if listener:
            listener(event)

    return plan_workspace(repo, targets, settings, listen), warnings


def _measure_afresh(new: NewWorkspace, warnings: Warnings, is_judging: bool) -> MeasureDetails:
    fill_workspace(new.workspace)
    try:
        details = _measure_workspace(new, is_judging)
        if not is_judging and not any(each.fates[Fate.ERROR] for each in details.report.targets):
            store_measurement(new, details.report, warnings)
        return details
    finally:
        remove_workspace(new.workspace)


def _measure_workspace(new: NewWorkspace, is_judging: bool) -> MeasureDetails:
    """Measure each target. Unless it `is_judging`, requirements get only free verdicts."""
    settings = new.workspace.settings
    judge = make_judge(settings, new.workspace.cache)
    with _start_judge(new.workspace, is_judging and judge is not None and judge.asks) as questions:
        found, observer = new.survey(is_check=True)
        ask = ration(questions.ask, questions.spent, settings.budget) if questions else None
        pairs = []
        for spec in _count_off(observer, found.targets):
            context = _make_judge_context(observer, spec, found.targets)
            standings = review_standings(list(map(Standing, context.requirements)), context, judge)
            if is_judging and judge:
                standings = _judge_all(standings, context, judge, ask)
            pairs.append(_measure_target(observer, spec, standings))
    measured, detailed = tuple(pair[0] for pair in pairs), tuple(pair[1] for pair in pairs)
    project, sources = new.workspace.project, dict[str, float]()
    for cost in questions.costs if questions else ():
        sources[cost.source] = sources.get(cost.source, 0.0) + cost.usd
    notes = _write_notes(measured, judge, questions) if is_judging else ()
    report = MeasureReport(
        measured,
        tuple(Skipped(*each) for each in found.skipped.items()),
        (*found.notes(), *observer.tester.notes(), *notes),
        cost_usd=sum(sources.values(), 0.0),
        cost_sources=sources,
        **report_change(found, project.spell),
    )
    repo = str(project.checkout.repo)
    return MeasureDetails(detailed, found, project.spell, repo, settings.mutation.limit, report)


def _count_off(observer: Observer, targets: Sequence[TargetSpec]) -> Iterator[TargetSpec]:
    counted = {"unit": "targets", "total": len(targets)} if len(targets) > 1 else {}
    for done, spec in enumerate(targets):
        observer.log.debug("working", doing=f"Measuring {spec.label}", done=done, **counted)
        yield spec


@contextmanager
def _start_judge(workspace: Workspace, is_wanted: bool) -> Iterator[_JudgeQuestions | None]:
    """Start the agent, if the user named one. One found on PATH would spend money unasked."""
    settings = workspace.settings
    if not is_wanted or (settings.agent is None and settings.agent_cmd is None):
        yield None
        return
    with start_agent(choose_agent(settings), workspace) as (agent, _):
        yield _JudgeQuestions(workspace, agent) if agent.can_ask else None


def _make_judge_context(
    observer: Observer, spec: TargetSpec, targets: Sequence[TargetSpec]
) -> JudgeContext:
    requirements = gather_requirements(observer, spec, targets)
    coverage = observer.baseline.coverage[spec.path]
    return JudgeContext(observer, observer.target(spec), requirements, coverage, Work())


def _judge_all(
    standings: Sequence[Standing], context: JudgeContext, judge: Judge, ask: Ask | None
) -> tuple[Standing, ...]:
    unjudged = [each for each in standings if each.status is RequirementStatus.UNJUDGED]
    judged: dict[Requirement, Standing] = {}
    for done in range(0, len(unjudged), JUDGED_AT_ONCE):
        doing = f"Judging the requirements of {context.target.label}: {done} of {len(unjudged)}"
        context.observer.log.debug("working", doing=doing)
        batch = judge.judge(unjudged[done : done + JUDGED_AT_ONCE], context, ask)
        judged |= {each.requirement: each for each in batch}
    return tuple(judged.get(each.requirement, each) for each in standings)


def _measure_target(
    observer: Observer, spec: TargetSpec, standings: tuple[Standing, ...]
) -> tuple[Measured, TargetDetails]:
    target, whole = observer.target(spec), observer.baseline.coverage[spec.path]
    sample, coverage = observer.sample(target), whole.within(target.lines)
    judged = observer.judge(target, sample.mutants, whole, Work())
    figures, fates = figures_of(coverage, judged, standings), Counter(e.fate for e in judged)
    spell = observer.workspace.project.spell
    measured = Measured(
        spell(spec.path),
        spec.name,
        figures.lines,
        figures.branches,
        figures.mutants,
        measure_features(Observation(target, coverage, judged, standings)),
        {name: asdict(each) for name, each in measure_classes(target, coverage).items()},
        {fate.value: fates[fate] for fate in Fate},
        sample.total,
        spell_paths(standings, spell),
        figures.evaluation_mutants,
        tuple(sorted(coverage.missed_lines)),
        tuple(sorted(coverage.missed_branches)),
        list_survivors(whole, judged),
    )
    summary = TargetReport(measured.path, spec.name, "", figures, figures)
    summary = replace(summary, requirements=measured.requirements, is_sampled=measured.is_sampled)
    return measured, TargetDetails(summary, None, target.text, target.lines, whole, whole, judged)


def _write_notes(
    measured: Sequence[Measured], judge: Judge | None, questions: _JudgeQuestions | None
) -> Iterator[str]:
    if questions and questions.failure:
        yield f"The agent left questions unanswered: {questions.failure}"
    standings = (each for target in measured for each in target.requirements)
    if not (left := sum(each.status is RequirementStatus.UNJUDGED for each in standings)):
        return
    unjudged = f"{count(left, 'requirement')} went unjudged."
    if judge is None:
        yield f"{unjudged} The setting requirements.judge is none."
    elif questions is None:
        yield f"{unjudged} Name an agent that answers questions, as in --agent claude."
    elif not questions.failure:
        yield f"{unjudged} Raise --budget or run this again: verdicts are kept."
