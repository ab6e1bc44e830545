"""The morning: one tree, checked by the whole suite, on one branch."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from structlog.typing import FilteringBoundLogger

from scate.adapters import process
from scate.adapters.base import Command
from scate.supervisor.drivers.campaign.merge import Start, merged
from scate.supervisor.drivers.deliver import explain_fault, polish, present
from scate.supervisor.engine.disk import require_space
from scate.supervisor.engine.engine import Engine
from scate.supervisor.engine.signals import hold_signals
from scate.supervisor.model.campaign import QueuedTarget
from scate.supervisor.model.job import Job, Stop
from scate.supervisor.model.quoting import some
from scate.supervisor.model.reports import RunReport
from scate.supervisor.model.results import file_of
from scate.supervisor.model.run import RunEnding
from scate.supervisor.model.work import FinalTests
from scate.supervisor.python.observer import Observer
from scate.supervisor.settings.home import scate_home
from scate.supervisor.settings.keys import redactor_for
from scate.supervisor.settings.model import Settings
from scate.supervisor.store.campaigns import CampaignLedger
from scate.supervisor.workspace.project import Project

HOOK_SECONDS = 600
MOST_FAILURES_NAMED = 20


def deliver(engine: Engine, books: CampaignLedger, ending: RunEnding, *, apply: bool) -> RunReport:
    """An interrupted campaign hands over what it has at once, and stays open for `resume`."""
    entries = {each.target.label: each for each in books.agenda()}
    observer, project = engine.observer, engine.workspace.project
    start, stored = (
        Start(project, engine.workspace.copy.original),
        books.store.jobs(books.id, stacked=False),
    )
    jobs, losses = merged(start, [_with_stop(j, entries[j.target.label]) for j in stored])
    ending = replace(ending, notes=(*ending.notes, *_losses(project, losses)))
    ending, final = _explained(project, ending, list(entries.values()), jobs), None
    if ending.stop is not Stop.INTERRUPTED:
        final, ending = _polished(observer, jobs, ending)
    is_over = ending.stop is not Stop.INTERRUPTED
    if not is_over:
        ending = replace(ending, notes=(*ending.notes, f"Go on: scate campaign resume {books.id}"))
    with hold_signals(drop=True):
        require_space(scate_home())
        report, delivered = present(engine, jobs, final, ending, apply=apply and is_over)
        report = _with_failures(observer, report, entries)
        require_space(scate_home())
        if is_over:
            finished = [
                (job, entries[job.target.label])
                for job in jobs
                if _is_finished(job, delivered) and job.target.label not in losses
            ]
            _close(observer, books, jobs, finished, report, delivered)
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
    project: Project, ending: RunEnding, entries: Sequence[QueuedTarget], jobs: Sequence[Job]
) -> RunEnding:
    failed = [each for each in entries if each.failure]
    has_worked = any(not turn.lost for job in jobs for turn in job.turns)
    error = ending.error or (failed[-1].failure if failed and not has_worked else None)
    notes = [*ending.notes, *_failures(project, failed)]
    if not entries:
        notes.append("There was nothing to work on.")
    return RunEnding(ending.stop, error, tuple(notes))


def _losses(project: Project, losses: Mapping[str, Sequence[str]]) -> Iterator[str]:
    for label, lost in losses.items():
        target = project.shown(label)
        yield f"Left out for {target}, as it clashed with another target's tests: {some(lost, 5)}."


def _failures(project: Project, failed: Sequence[QueuedTarget]) -> Iterator[str]:
    for each in failed[:MOST_FAILURES_NAMED]:
        yield f"{project.shown(each.target.label)} was given up: {each.failure}"
    if len(failed) > MOST_FAILURES_NAMED:
        yield f"So were {len(failed) - MOST_FAILURES_NAMED} more targets. See the log."


def _polished(
    observer: Observer, jobs: Sequence[Job], ending: RunEnding
) -> tuple[FinalTests | None, RunEnding]:
    """The many passes trace only the targets that were begun. One more traces all the others."""
    begun = replace(observer.survey, targets=tuple(job.target for job in jobs))
    final, trouble = polish(replace(observer, survey=begun), jobs, RunEnding())
    if final is None:
        return None, replace(ending, stop=trouble.stop, error=trouble.error)
    others = {each.path for each in observer.survey.targets} - {job.target.path for job in jobs}
    try:
        coverage = observer.coverage(sorted(others), final.work) if others else {}
    except KeyboardInterrupt:
        return None, replace(ending, stop=Stop.INTERRUPTED)
    except Exception as error:  # the tests are sound, whatever became of these figures
        note = f"Targets that got no turn were not measured again: {explain_fault(observer, error)}"
        return final, replace(ending, notes=(*ending.notes, note))
    return replace(final, coverage={**final.coverage, **coverage}), ending


def _with_failures(
    observer: Observer, report: RunReport, entries: dict[str, QueuedTarget]
) -> RunReport:
    """A target can fail before it has a job."""
    targets = (
        replace(target, stop_reason=str(entries[wanted.label].stop or target.stop_reason))
        for wanted, target in zip(observer.survey.targets, report.targets, strict=True)
    )
    return replace(report, targets=tuple(targets))


def _close(
    observer: Observer,
    books: CampaignLedger,
    jobs: Sequence[Job],
    finished: Sequence[tuple[Job, QueuedTarget]],
    report: RunReport,
    final: FinalTests,
) -> None:
    with books.store.atomically():
        for job in jobs:
            books.store.save_job(
                books.id, job
            )  # with the names that its tests were delivered under
        for job, entry in finished:
            limit = observer.settings.max_turns if job.stop is Stop.MAX_TURNS else None
            books.finish(observer.workspace.project.root, entry, limit)
        books.store.end_run(report, final)


def _is_finished(job: Job, final: FinalTests) -> bool:
    """Not if the agent wrote nothing, since it may have been broken, nor if its tests were lost."""
    was_tried = job.stop is Stop.NOTHING_LEFT or any(not turn.result.idle for turn in job.turns)
    was_lost = any(file_of(each.what) in job.own.files for each in final.rejected)
    return bool(job.stop and not job.stop.ends_run and was_tried and not was_lost)
