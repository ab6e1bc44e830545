"""From a run's jobs and its delivered tests to its report, with paths as the user knows them."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from operator import itemgetter

from scate.supervisor.model import reports as summary
from scate.supervisor.model.bugs import BugVerdict
from scate.supervisor.model.coverage import FileCoverage, start_of
from scate.supervisor.model.job import Job, Stop
from scate.supervisor.model.observation import figures_of
from scate.supervisor.model.quoting import code, count, some
from scate.supervisor.model.reports import RunReport, TargetReport, TurnReport
from scate.supervisor.model.requirements import spell_paths
from scate.supervisor.model.results import function_of
from scate.supervisor.model.run import RunEnding
from scate.supervisor.model.target import TargetSpec
from scate.supervisor.model.turn import MEND, JudgedTurn
from scate.supervisor.model.work import FinalTests
from scate.supervisor.python.checks.running import load_plan
from scate.supervisor.python.observer import Observer
from scate.supervisor.python.portability.own_tests import list_dropped
from scate.supervisor.report.claims import BugBook
from scate.supervisor.report.failures import tidy_failure
from scate.supervisor.settings.keys import redactor_for


def assemble(
    observer: Observer,
    agent: str,
    costs: Mapping[str, float],
    jobs: Sequence[Job],
    final: FinalTests,
    ending: RunEnding,
    recalled: Iterable[summary.BehaviourChange] = (),
) -> RunReport:
    """Make all of a run's report but how its tests are handed over."""
    by_label, stop, error = {job.target.label: job for job in jobs}, ending.stop, ending.error
    detail, accepted = (jobs[-1].stop_detail, len(jobs[-1].work.tests)) if jobs else ("", 0)
    if _has_agent_failed(jobs, stop):
        error, detail = error or detail or _explain_lost_turns(jobs), ""
    spell, carried = observer.workspace.project.spell, observer.workspace.carried
    bugs = BugBook(jobs, spell, observer.workspace.folder)

    def report_on(spec: TargetSpec) -> TargetReport:
        job, baseline = by_label.get(spec.label), observer.baseline.coverage[spec.path]
        span = observer.lines(spec)
        return report_target(
            spec, job, final, stop, spell=spell, span=span, baseline=baseline, bugs=bugs
        )

    return RunReport(
        observer.workspace.run,
        None,
        None,
        sum(costs.values(), 0.0),
        tuple(map(report_on, observer.survey.targets)),
        repo=str(observer.workspace.project.checkout.repo),
        agent=agent,
        cost_sources=costs,
        tests=tuple(map(spell, final.work.tests)),
        dropped=max(
            0, accepted - len(final.work.tests) - len(final.rejected) - len(final.withdrawn)
        ),
        skipped=tuple(summary.Skipped(*each) for each in observer.survey.skipped.items()),
        notes=tuple(filter(None, [detail, *ending.notes, *_write_notes(observer, jobs, final)])),
        error=error and redactor_for(observer.settings)(error),
        interrupted=stop is Stop.INTERRUPTED,
        behaviour_changes=bugs.list_changes(jobs, recalled),
        built_on=tuple(carried.branches) if carried else (),
        carried_tests=tuple(map(spell, carried.tests)) if carried else (),
        **summary.report_change(observer.survey, spell),
    )


def _has_agent_failed(jobs: Sequence[Job], stop: Stop | None) -> bool:
    """Whether the run counts as failed, as one does that a usage limit let do no work at all."""
    lost = {turn.lost for job in jobs for turn in job.turns}
    return stop is Stop.AGENT_FAILED or (lost == {True} and stop is not Stop.INTERRUPTED)


def _explain_lost_turns(jobs: Sequence[Job]) -> str:
    failures = [turn.failure for job in jobs for turn in job.turns if turn.failure]
    return " ".join(["The agent did not finish a single turn.", *failures[-1:]])


def report_target(
    spec: TargetSpec,
    job: Job | None,
    final: FinalTests,
    stop: Stop | None,
    *,
    spell: Callable[[str], str],
    span: Container[int],
    baseline: FileCoverage,
    bugs: BugBook,
) -> TargetReport:
    standings = spell_paths(final.requirements.get(spec.label, ()), spell)
    after = figures_of(
        final.coverage[spec.path].within(span),
        final.mutants.get(spec.label, ()),
        standings,
    )
    reason = str((job and job.stop) or stop)
    if job is None:
        before = figures_of(baseline.within(span))
        return TargetReport(spell(spec.path), spec.name, reason, before, after)
    found = set(map(function_of, job.own.bugs))
    delivered = (bug for test, bug in final.work.bugs.items() if function_of(test) in found)
    suspected = bugs.describe(job, (*delivered, *job.unmended_bugs), standings)
    claimed = bugs.describe(job, job.own.bugs.values(), standings)
    survivors = (each.mutant for each in final.mutants[spec.label] if not each.caught)
    return TargetReport(
        spell(spec.path),
        spec.name,
        reason,
        job.before,
        after,
        tuple(_report_turn(turn, spell) for turn in job.turns),
        tuple(each for each in suspected if each.verdict is not BugVerdict.REFUTED),
        tuple(
            summary.EquivalenceClaim(mutant.id, mutant.line, job.equivalent[mutant.id])
            for mutant in survivors
            if mutant.id in job.equivalent
        ),
        standings,
        tuple(plan for state in job.arms.values() for plan in state.plans),
        tuple(each for each in claimed if each.verdict is BugVerdict.REFUTED),
        tuple(
            summary.Rejected(spell(each.what), each.reason)
            for each in final.withdrawn
            if each.what in job.own.tests
        ),
        job.why_stopped if job.stop is Stop.POLICY else "",
        tuple(_list_impossible(job, final.coverage[spec.path])),
        job.is_sampled,
    )


def _list_impossible(job: Job, coverage: FileCoverage) -> list[summary.ImpossibilityClaim]:
    """List what the agent calls impossible, unless a test has reached it after all."""
    missed = {*coverage.missed_lines, *coverage.missed_branches} if job.impossible else ()
    claims = {(start_of(each.item), each.reason) for each in job.impossible if each.item in missed}
    stretches = (list(run) for _, run in groupby(sorted(claims), itemgetter(1)))
    return [summary.ImpossibilityClaim(run[0][0], *run[-1]) for run in stretches]


def _report_turn(turn: JudgedTurn, spell: Callable[[str], str]) -> TurnReport:
    return TurnReport(
        turn.result.arm,
        turn.probability,
        turn.reward,
        turn.result.cost_usd,
        turn.outcome,
        tuple(map(spell, turn.kept)),
        tuple(summary.Rejected(spell(each.what), each.reason) for each in turn.rejected),
        turn.denied,
        turn.reason,
        turn.result.rung,
        turn.rung_probability,
    )


def _write_notes(observer: Observer, jobs: Sequence[Job], final: FinalTests) -> Iterator[str]:
    yield from observer.survey.notes()
    yield from observer.tester.notes()
    yield from load_plan(observer.workspace).notes if jobs else ()
    yield from list_dropped(observer.workspace)
    if unreliable := sorted(observer.unreliable):
        yield f"Existing tests that fail now and then were set aside: {', '.join(unreliable[:5])}."
    withdrawn = defaultdict(list)
    for each in final.withdrawn:
        withdrawn[each.reason].append(observer.workspace.project.spell(function_of(each.what)))
    for reason, tests in withdrawn.items():
        yield f"Left out, since {reason}: {some(list(dict.fromkeys(tests)), 3)}."
    if any(job.continuing == MEND and job.stop is Stop.MAX_TURNS for job in jobs):
        yield "No turn was left in which to mend what the project's checks found. Raise max_turns."
    pinning = {function_of(t) for job in jobs for t, e in job.own.tests.items() if e.needs_change}
    if tests := [test for test in final.work.tests if function_of(test) in pinning]:
        named = some([observer.workspace.project.spell(test) for test in tests], 3)
        yield f"These pass only after the change, which is no proof that it is right: {named}."
    for each in final.rejected:
        why = tidy_failure(each.reason)
        yield f"The last check, with the whole suite, left out {each.what}: {why}"
    if installed := sorted({name for job in jobs for turn in job.turns for name in turn.installed}):
        folder = observer.workspace.project.python.site_packages
        yield f"{folder} changed while the agent worked. Check it: {', '.join(installed[:8])}."
    turns = [turn for job in jobs for turn in job.turns]
    if denied := [code(command) for turn in turns for command in turn.denied]:
        times, distinct = count(len(denied), "command"), list(dict.fromkeys(denied))
        yield f"The agent was denied {times}: {some(distinct, 5)}."
    if used := [turn.allowance for turn in turns if turn.allowance is not None]:
        yield f"{used[-1]:.0%} of the subscription's allowance was used up after the last turn."
