"""Ending a run, however it ended: every accepted turn is delivered and reported."""

import signal
import threading
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from scate.supervisor.delivery.final import as_accepted, finalised
from scate.supervisor.delivery.handover import hand_over
from scate.supervisor.engine.run import Run
from scate.supervisor.errors import ScateError
from scate.supervisor.model.job import Job, Stop
from scate.supervisor.model.reports import RunReport
from scate.supervisor.model.work import FinalTests
from scate.supervisor.report.assemble import assemble

UNFINISHED = (
    "The tests passed the gates turn by turn, but were not compacted or checked as a whole. "
    "Each target's figures leave out what the tests for later targets add to it."
)


@dataclass(frozen=True)
class RunEnding:
    stop: Stop | None = None
    """What ended the run before its last target had finished."""
    error: str | None = None
    notes: tuple[str, ...] = ()


def deliver(run: Run, ending: RunEnding, *, apply: bool, resumable: bool = False) -> RunReport:
    """If it is `resumable`, an interruption leaves the run open rather than deliver in haste."""
    jobs = run.store.jobs(run.id)
    final, ending = polish(run, jobs, ending)
    if resumable and ending.stop is Stop.INTERRUPTED:
        raise KeyboardInterrupt
    with uninterrupted():
        report, final = present(run, jobs, final, ending, apply=apply)
        run.store.end_run(report, final)
    run.log.info("delivered", branch=report.branch, patch=report.patch, cost_usd=report.cost_usd)
    return report


def present(
    run: Run, jobs: Sequence[Job], final: FinalTests | None, ending: RunEnding, *, apply: bool
) -> tuple[RunReport, FinalTests]:
    """Make the patch, the branch and the report. Without `final`, the tests go as accepted."""
    is_whole = final is not None
    final = final or as_accepted(run.observer, jobs)
    handover = hand_over(
        run.observer, jobs, final.work, agent=run.header.agent, apply=apply, check=is_whole
    )
    notes = [*ending.notes, *([UNFINISHED] if final.work.tests and not is_whole else [])]
    return assemble(run, jobs, final, handover, ending.stop, ending.error, notes), final


@contextmanager
def uninterrupted() -> Iterator[None]:
    """For the moment in which a second Ctrl-C would lose what the first one kept."""
    is_main = threading.current_thread() is threading.main_thread()
    signals = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if is_main else ()
    handlers = {each: signal.signal(each, lambda *_: None) for each in signals}
    try:
        yield
    finally:
        for each, handler in handlers.items():
            signal.signal(each, handler)


def polish(run: Run, jobs: Sequence[Job], ending: RunEnding) -> tuple[FinalTests | None, RunEnding]:
    if ending.stop in (Stop.INTERRUPTED, Stop.ERROR):
        return None, ending
    try:
        return finalised(run.observer, jobs), ending
    except KeyboardInterrupt:
        return None, RunEnding(Stop.INTERRUPTED)
    except Exception as error:  # the night's work outweighs any fault in polishing it
        return None, failure(run, error)


def failure(run: Run, error: Exception) -> RunEnding:
    if isinstance(error, ScateError):
        return RunEnding(Stop.ERROR, str(error))
    run.log.error("fault", traceback="".join(traceback.format_exception(error)))
    log = run.workspace.folder / "log.jsonl"
    return RunEnding(Stop.ERROR, f"{type(error).__name__}: {error}. The details are in {log}.")
