"""The morning: one tree, checked by the whole suite, on one branch."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from structlog.typing import FilteringBoundLogger

from scate.adapters import process
from scate.adapters.base import Command
from scate.supervisor.delivery.commits import signature
from scate.supervisor.drivers.campaign.merge import Start, merged
from scate.supervisor.drivers.deliver import RunEnding, failure, polish, present, uninterrupted
from scate.supervisor.engine.disk import require_space
from scate.supervisor.engine.run import Run
from scate.supervisor.model.campaign import QueuedTarget
from scate.supervisor.model.job import Job, Stop
from scate.supervisor.model.quoting import some
from scate.supervisor.model.reports import RunReport
from scate.supervisor.model.results import file_of
from scate.supervisor.model.work import FinalTests
from scate.supervisor.settings.home import scate_home
from scate.supervisor.settings.keys import redactor_for
from scate.supervisor.settings.model import Settings
from scate.supervisor.store.campaigns import CampaignLedger

HOOK_SECONDS = 600
MOST_FAILURES_NAMED = 20
TIP = "delivered"
"""A file in the run's folder, with the commit that was last handed over."""


def deliver(run: Run, books: CampaignLedger, ending: RunEnding, *, apply: bool) -> RunReport:
    """An interrupted campaign hands over what it has at once, and stays open for `resume`."""
    entries = {each.target.label: each for each in books.agenda()}
    start = Start(run.workspace.project, run.workspace.copy.original)
    jobs, losses = merged(start, [_with_stop(j, entries[j.target.label]) for j in books.jobs()])
    ending = replace(ending, notes=(*ending.notes, *_losses(run, losses)))
    ending, final = _explained(run, ending, list(entries.values()), jobs), None
    if ending.stop is not Stop.INTERRUPTED:
        final, ending = _polished(run, jobs, ending)
    is_over = ending.stop is not Stop.INTERRUPTED
    if not is_over:
        ending = replace(ending, notes=(*ending.notes, f"Go on: scate campaign resume {run.id}"))
    with uninterrupted():
        require_space(scate_home())
        _forget_earlier_delivery(run)
        report, delivered = present(run, jobs, final, ending, apply=apply and is_over)
        if report.branch:
            (run.workspace.folder / TIP).write_text(_tip(run) or "")
        report = _with_failures(run, report, entries)
        require_space(scate_home())
        if is_over:
            finished = [
                (job, entries[job.target.label])
                for job in jobs
                if _is_finished(job, delivered) and job.target.label not in losses
            ]
            _close(run, books, jobs, finished, report, delivered)
    run.log.info("delivered", branch=report.branch, patch=report.patch, cost_usd=report.cost_usd)
    return report


def run_hook(
    settings: Settings, report: RunReport, files: dict[str, Path], log: FilteringBoundLogger
) -> None:
    """What the command is told comes in variables, so that no name can become shell code."""
    if not (command := settings.campaign.on_finish):
        return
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
        log.warning("the --on-finish command failed", said=str(error))
        return
    if ended.status != 0:
        said = redactor_for(settings).last_words(ended.stderr.replace(command, "…"))
        log.warning(
            "the --on-finish command failed", status=ended.status or ended.ending, said=said
        )


def _with_stop(job: Job, entry: QueuedTarget) -> Job:
    """Its reasons become notes, which name the target."""
    own = None if job.stop is Stop.BUDGET else job.stop
    return replace(job, stop=own or entry.stop, stop_detail="")


def _explained(
    run: Run, ending: RunEnding, entries: Sequence[QueuedTarget], jobs: Sequence[Job]
) -> RunEnding:
    failed = [each for each in entries if each.failure]
    has_worked = any(not turn.lost for job in jobs for turn in job.turns)
    error = ending.error or (failed[-1].failure if failed and not has_worked else None)
    notes = [*ending.notes, *_failures(run, failed)]
    if not entries:
        notes.append("There was nothing to work on.")
    return RunEnding(ending.stop, error, tuple(notes))


def _losses(run: Run, losses: Mapping[str, Sequence[str]]) -> Iterator[str]:
    for label, lost in losses.items():
        target = run.workspace.project.shown(label)
        yield f"Left out for {target}, as it clashed with another target's tests: {some(lost, 5)}."


def _failures(run: Run, failed: Sequence[QueuedTarget]) -> Iterator[str]:
    for each in failed[:MOST_FAILURES_NAMED]:
        yield f"{run.workspace.project.shown(each.target.label)} was given up: {each.failure}"
    if len(failed) > MOST_FAILURES_NAMED:
        yield f"So were {len(failed) - MOST_FAILURES_NAMED} more targets. See the log."


def _polished(
    run: Run, jobs: Sequence[Job], ending: RunEnding
) -> tuple[FinalTests | None, RunEnding]:
    """The many passes trace only the targets that were begun. One more traces all the others."""
    begun = replace(run.survey, targets=tuple(job.target for job in jobs))
    final, trouble = polish(
        replace(run, observer=replace(run.observer, survey=begun)), jobs, RunEnding()
    )
    if final is None:
        return None, replace(ending, stop=trouble.stop, error=trouble.error)
    others = {each.path for each in run.survey.targets} - {job.target.path for job in jobs}
    try:
        coverage = run.observer.coverage(sorted(others), final.work) if others else {}
    except KeyboardInterrupt:
        return None, replace(ending, stop=Stop.INTERRUPTED)
    except Exception as error:  # the tests are sound, whatever became of these figures
        note = f"Targets that got no turn were not measured again: {failure(run, error).error}"
        return final, replace(ending, notes=(*ending.notes, note))
    return replace(final, coverage={**final.coverage, **coverage}), ending


def _with_failures(run: Run, report: RunReport, entries: dict[str, QueuedTarget]) -> RunReport:
    """A target can fail before it has a job."""
    targets = (
        replace(target, stop_reason=str(entries[wanted.label].stop or target.stop_reason))
        for wanted, target in zip(run.survey.targets, report.targets, strict=True)
    )
    return replace(report, targets=tuple(targets))


def _forget_earlier_delivery(run: Run) -> None:
    """Unless the user has built on the branch, or has it checked out, which git refuses."""
    git, branch = run.workspace.project.checkout.git, f"scate/{run.id}"
    message = git.attempt("log", "-1", "--format=%B", f"refs/heads/{branch}", "--")
    noted = run.workspace.folder / TIP  # a kill may have come before it was written
    is_amended = noted.exists() and noted.read_text() != _tip(run)
    if message and signature(run.id) in message and not is_amended:
        git.attempt("branch", "-D", branch)
    if not _tip(run):
        noted.unlink(missing_ok=True)


def _tip(run: Run) -> str | None:
    git = run.workspace.project.checkout.git
    return git.attempt("rev-parse", "--verify", f"refs/heads/scate/{run.id}")


def _close(
    run: Run,
    books: CampaignLedger,
    jobs: Sequence[Job],
    finished: Sequence[tuple[Job, QueuedTarget]],
    report: RunReport,
    final: FinalTests,
) -> None:
    with run.store.atomically():
        for job in jobs:
            run.store.save_job(run.id, job)  # with the names that its tests were delivered under
        for job, entry in finished:
            limit = run.settings.max_turns if job.stop is Stop.MAX_TURNS else None
            books.finish(run.workspace.project.root, entry, limit)
        run.store.end_run(report, final)


def _is_finished(job: Job, final: FinalTests) -> bool:
    """Not if the agent wrote nothing, since it may have been broken, nor if its tests were lost."""
    was_tried = job.stop is Stop.NOTHING_LEFT or any(not turn.result.idle for turn in job.turns)
    was_lost = any(file_of(each.what) in job.own.files for each in final.rejected)
    return bool(job.stop and not job.stop.ends_run and was_tried and not was_lost)
