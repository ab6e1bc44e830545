"""Ending a campaign: one tree, checked by the whole suite, on one branch."""

import json
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from structlog.typing import FilteringBoundLogger

from scate.adapters import process
from scate.adapters.base import Command
from scate.supervisor.drivers.campaign.merge import MergeBase, merge_jobs
from scate.supervisor.drivers.clean import remove_copies
from scate.supervisor.drivers.deliver import (
    PolishedWork,
    explain_fault,
    has_worked,
    polish,
    present,
    work_until_ended,
)
from scate.supervisor.engine.audience import Audience
from scate.supervisor.engine.disk import require_space
from scate.supervisor.engine.engine import Engine
from scate.supervisor.engine.signals import hold_signals
from scate.supervisor.model.campaign import CampaignState, QueuedTarget
from scate.supervisor.model.job import Job, Stop
from scate.supervisor.model.quoting import some
from scate.supervisor.model.reports import RunReport
from scate.supervisor.model.results import file_of
from scate.supervisor.model.run import RunEnding
from scate.supervisor.model.turn import Stage
from scate.supervisor.model.work import FinalTests
from scate.supervisor.python.observer import Observer
from scate.supervisor.report.details import load_details
from scate.supervisor.report.headline import dump_report
from scate.supervisor.report.markdown import markdown
from scate.supervisor.settings import commands
from scate.supervisor.settings.home import run_folder, scate_home
from scate.supervisor.settings.keys import redactor_for
from scate.supervisor.settings.model import Settings
from scate.supervisor.store.campaigns import CampaignLedger
from scate.supervisor.workspace.project import Project

HOOK_SECONDS = 600
MOST_FAILURES_NAMED = 20


def deliver(engine: Engine, ledger: CampaignLedger, ending: RunEnding) -> RunReport:
    """Merge and hand over the targets' tests. An interrupted campaign stays open for `resume`."""
    observer, project, store = engine.observer, engine.workspace.project, ledger.store
    if ending.stop is not Stop.INTERRUPTED:
        ending = _finish_answered_turns(engine, ending)
    engine.recall_distrusted()
    queue = {each.target.label: each for each in ledger.read_queue()}
    stored = [
        _settle_stop(j, queue[j.target.label]) for j in store.list_jobs(ledger.id, stacked=False)
    ]
    jobs, losses = merge_jobs(MergeBase(project, engine.workspace.copy.original), stored)
    ending, done = _explain_ending(project, ending, queue.values(), jobs, losses), None
    if ending.stop is not Stop.INTERRUPTED:
        done, ending = _polish_and_measure(observer, jobs, ending)
    is_over = ending.stop is not Stop.INTERRUPTED
    if not is_over:
        ending = replace(ending, notes=(*ending.notes, f"Go on: scate campaign resume {ledger.id}"))
    with hold_signals(drop=True):
        require_space(scate_home())
        apply = is_over and ledger.campaign.spec.apply
        report, delivered = present(engine, jobs, done, ending, apply=apply)
        targets = (  # one can fail before it has a job
            replace(target, stop_reason=str(queue[spec.label].stop or target.stop_reason))
            for spec, target in zip(observer.survey.targets, report.targets, strict=True)
        )
        report = replace(report, targets=tuple(targets))
        require_space(scate_home())
        with store.atomically():
            for job in jobs if is_over else ():
                engine.save(job)  # with the names that its tests were delivered under
                if _is_finished(job, delivered) and job.target.label not in losses:
                    limit = engine.settings.max_turns if job.stop is Stop.MAX_TURNS else None
                    ledger.mark_finished(project.root, queue[job.target.label], limit)
            if is_over:
                store.end_run(report, delivered)
    return report


def wind_up(
    ledger: CampaignLedger, report: RunReport, settings: Settings, log: FilteringBoundLogger
) -> RunReport:
    """Tidy up and run the hook. After a kill this is done again, so the hook is never missed."""
    folder = run_folder(ledger.id)
    remove_copies(folder)
    if command := settings.campaign.on_finish:
        files = {"REPORT": folder / "report.json", "SUMMARY": folder / "summary.md"}
        files["REPORT"].write_text(json.dumps(dump_report(report), indent=2))
        files["SUMMARY"].write_text(markdown(load_details(ledger.store, ledger.id)), "utf-8")
        if failure := _run_hook(command, report, files):
            said = redactor_for(settings).last_words(failure.replace(command, "…"))
            log.warning("the --on-finish command failed", said=said)
    ledger.publish(replace(ledger.campaign.progress, state=CampaignState.FINISHED, detail=""))
    (folder / commands.FILE).unlink(missing_ok=True)
    return report


def _run_hook(command: str, report: RunReport, files: Mapping[str, Path]) -> str:
    """Run it and return how it failed. It gets variables, so no name can become shell code."""
    told = {
        "RUN": report.run,
        "BRANCH": report.branch or "",
        "PATCH": report.patch or "",
        "COST_USD": f"{report.cost_usd:.2f}",
        "TESTS": str(len(report.tests)),
        "ERROR": (report.error or "").replace("\0", ""),
        **{name: str(file) for name, file in files.items()},
    }
    env = {**os.environ, **{f"SCATE_{name}": value for name, value in told.items()}}
    try:
        ended = process.run(
            Command(("/bin/sh", "-c", command), env, Path(report.repo)), timeout=HOOK_SECONDS
        )
    except OSError as error:
        return str(error)
    return "" if ended.status == 0 else f"{ended.stderr.strip()} ({ended.status or ended.ending})"


def _finish_answered_turns(engine: Engine, ending: RunEnding) -> RunEnding:
    """Judge the turns that were paid for before a kill, even if no other may follow."""

    def finish_all() -> RunEnding:
        for job in engine.store.list_jobs(engine.run, stacked=False):
            if job.stage is Stage.ANSWERED:
                job = replace(engine, outlasts_outages=True).finish(job)
            engine.check_claims(job, Audience())  # with the opinions that have been paid for
        return ending

    if (found := work_until_ended(engine.observer, finish_all)) is ending or not found.error:
        return found
    note = f"A turn that was answered before a kill is left out: {found.error}"
    return replace(ending, notes=(*ending.notes, note))


def _settle_stop(job: Job, queued: QueuedTarget) -> Job:
    """Give a job its final stop. The reasons become notes, which name the target."""
    own = None if job.stop is Stop.BUDGET else job.stop
    return replace(job, stop=own or queued.stop, stop_detail="")


def _explain_ending(
    project: Project,
    ending: RunEnding,
    queue: Collection[QueuedTarget],
    jobs: Sequence[Job],
    losses: Mapping[str, Sequence[str]],
) -> RunEnding:
    notes, failed = list(ending.notes), [each for each in queue if each.failure]
    for label, lost in losses.items():
        why = "as it clashed with another target's tests"
        notes.append(f"Left out for {project.spell(label)}, {why}: {some(lost, 5)}.")
    for each in failed[:MOST_FAILURES_NAMED]:
        notes.append(f"{project.spell(each.target.label)} was given up: {each.failure}")
    if len(failed) > MOST_FAILURES_NAMED:
        notes.append(f"So were {len(failed) - MOST_FAILURES_NAMED} more targets. See the log.")
    if not queue:
        notes.append("There was nothing to work on.")
    error = ending.error or (failed[-1].failure if failed and not has_worked(jobs) else None)
    return RunEnding(ending.stop, error, tuple(notes))


def _polish_and_measure(
    observer: Observer, jobs: Sequence[Job], ending: RunEnding
) -> tuple[PolishedWork | None, RunEnding]:
    """Polish the tests, tracing only the targets that were begun, and then measure the others."""
    begun = replace(observer.survey, targets=tuple(job.target for job in jobs))
    done, trouble = polish(replace(observer, survey=begun), jobs, RunEnding())
    if done is None:
        return None, replace(ending, stop=trouble.stop, error=trouble.error)
    others = {each.path for each in observer.survey.targets} - {job.target.path for job in jobs}
    try:
        coverage = observer.coverage(sorted(others), done.final.work) if others else {}
    except KeyboardInterrupt:
        return None, replace(ending, stop=Stop.INTERRUPTED)
    except Exception as error:  # the tests are sound, whatever became of these figures
        note = f"Targets that got no turn were not measured again: {explain_fault(observer, error)}"
        return done, replace(ending, notes=(*ending.notes, note))
    final = replace(done.final, coverage={**done.final.coverage, **coverage})
    return replace(done, final=final), ending


def _is_finished(job: Job, final: FinalTests) -> bool:
    """Whether later campaigns may skip it: not if the agent wrote nothing, or tests were lost."""
    was_tried = job.stop is Stop.NOTHING_LEFT or any(not turn.result.idle for turn in job.turns)
    was_lost = job.findings or any(file_of(each.what) in job.own.files for each in final.rejected)
    is_over = job.stop and not job.stop.ends_run and job.stop is not Stop.RUNG_BUDGET
    return bool(is_over and was_tried and not was_lost)
