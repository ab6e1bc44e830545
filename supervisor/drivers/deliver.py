"""Ending a run, however it ended: every accepted turn is delivered and reported."""

import sqlite3
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from scate.supervisor.delivery.final import finalise, take_as_accepted
from scate.supervisor.delivery.handover import hand_over
from scate.supervisor.delivery.messages import Messages
from scate.supervisor.delivery.withdrawal import (
    find_pinning_tests,
    list_unproven,
    list_unwanted,
    measure_again,
    withdraw,
)
from scate.supervisor.engine.bugs.claims import note_dismissals
from scate.supervisor.engine.disk import is_disk_full, require_space
from scate.supervisor.engine.engine import Engine
from scate.supervisor.errors import ScateError
from scate.supervisor.model.job import Job, Stop
from scate.supervisor.model.reports import RunReport
from scate.supervisor.model.run import RunEnding
from scate.supervisor.model.work import FinalTests
from scate.supervisor.python.observer import Observer
from scate.supervisor.report.assemble import assemble
from scate.supervisor.report.claims import recall_changes, write_fixes
from scate.supervisor.report.headline import make_headline
from scate.supervisor.settings.home import scate_home
from scate.supervisor.store.reading import read_rungs
from scate.supervisor.workspace.background import end_background

UNFINISHED = (
    "The tests passed the gates turn by turn, but were not compacted or checked as a whole. "
    "Each target's figures leave out what the tests for later targets add to it."
)


@dataclass(frozen=True)
class PolishedWork:
    jobs: Sequence[Job]
    """Without their withdrawn tests."""
    final: FinalTests


def work_until_ended(observer: Observer, work: Callable[[], RunEnding]) -> RunEnding:
    """Make an ending of Ctrl-C or of a fault too, so that the accepted turns are delivered."""
    try:
        return work()
    except KeyboardInterrupt:
        return RunEnding(Stop.INTERRUPTED)
    except Exception as error:
        # A damaged store is no reason not to try: the accepted tests may be on sound pages.
        is_unusable = isinstance(error, sqlite3.Error) and not isinstance(error, ScateError)
        if is_unusable or is_disk_full(error, scate_home()):
            raise
        return RunEnding(Stop.ERROR, explain_fault(observer, error))


def has_worked(jobs: Sequence[Job]) -> bool:
    """Whether the agent took any turn that was not lost to an outage."""
    return any(not turn.lost for job in jobs for turn in job.turns)


def polish(
    observer: Observer, jobs: Sequence[Job], ending: RunEnding
) -> tuple[PolishedWork | None, RunEnding]:
    """Compact, format and verify the tests, unless the run was cut short or this is."""
    if ending.stop in (Stop.INTERRUPTED, Stop.ERROR):
        return None, ending
    require_space(scate_home())
    try:
        end_background(observer.workspace.ahead)
        jobs = [note_dismissals(observer, job) for job in jobs]
        withdrawn = (*list_unwanted(jobs), *find_pinning_tests(observer, jobs))
        kept = list(measure_again(observer, jobs, withdraw(observer, jobs, withdrawn)))
        done = PolishedWork(kept, replace(finalise(observer, kept), withdrawn=withdrawn))
    except KeyboardInterrupt:
        return None, replace(ending, stop=Stop.INTERRUPTED)
    except Exception as error:  # the work outweighs any fault in polishing it
        done, ending = None, replace(ending, stop=Stop.ERROR, error=explain_fault(observer, error))
    require_space(scate_home())  # or sound tests may have failed for want of room
    return done, ending


def present(
    engine: Engine,
    jobs: Sequence[Job],
    done: PolishedWork | None,
    ending: RunEnding,
    *,
    apply: bool,
) -> tuple[RunReport, FinalTests]:
    """Make the patch, the branch and the report. Unpolished tests go as they were accepted."""
    observer, agent, is_whole = engine.observer, engine.header.agent, done is not None
    done = done or _skip_polishing(observer, jobs)
    final = done.final
    write_fixes(observer.workspace.folder, jobs)
    unfinished = [UNFINISHED] if final.work.tests and not is_whole else []
    ending = replace(ending, notes=(*ending.notes, *unfinished, *final.notes))
    costs, recalled = engine.store.sum_costs(engine.run), recall_changes(observer, engine.store)
    report = assemble(observer, agent, costs, jobs, final, ending, recalled)
    report = replace(report, rungs=read_rungs(engine.store, engine.run))
    headline = make_headline(report)
    messages = Messages(observer, done.jobs, final, agent, f"{headline.title} {headline.cost}")
    report = hand_over(messages, apply=apply, check=is_whole).add_to(report)
    observer.log.info(
        "delivered", branch=report.branch, patch=report.patch, cost_usd=report.cost_usd
    )
    return report, final


def _skip_polishing(observer: Observer, jobs: Sequence[Job]) -> PolishedWork:
    kept = withdraw(observer, jobs, unwanted := list_unproven(observer, jobs))
    return PolishedWork(kept, replace(take_as_accepted(observer, kept), withdrawn=unwanted))


def explain_fault(observer: Observer, error: Exception) -> str:
    """Put an error into words for the user. The traceback of one of scate's own is logged."""
    if isinstance(error, ScateError):
        return str(error)
    observer.log.error("fault", traceback="".join(traceback.format_exception(error)))
    log = observer.workspace.folder / "log.jsonl"
    return f"{type(error).__name__}: {error}. The details are in {log}."
