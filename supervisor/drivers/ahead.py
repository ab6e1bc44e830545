"""Work while the agent thinks: the mutants that this turn, later targets and delivery will need.

A second process does it, in a copy of its own that only ever holds accepted tests. All that it
leaves is verdicts in the cache. So the run decides the same with or without it, and may end it at
any moment.
"""

import os
import sys
import threading
import time
import traceback
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from scate.supervisor.delivery.selection import choose_tests, measure_achievements
from scate.supervisor.engine.engine import Engine
from scate.supervisor.engine.log import open_log
from scate.supervisor.model.job import Job
from scate.supervisor.model.target import TargetSpec
from scate.supervisor.model.turn import Stage
from scate.supervisor.model.work import Work
from scate.supervisor.python.observer import Observer
from scate.supervisor.python.provision import COPIED, keep_twin
from scate.supervisor.store.store import Store
from scate.supervisor.workspace.background import is_awaited, start_background
from scate.supervisor.workspace.workspace import workspace_from_json

MOST_TARGETS = 3
"""The budget may end the run before it gets any further."""
POLL_SECONDS = 0.1


def work_ahead(engine: Engine, job: Job, *, outlives_caller: bool = False) -> None:
    """Start on what will be needed after this turn, unless that is under way or there is none."""
    workspace, has_next = engine.workspace, bool(_list_next(engine.observer, job))
    may_work = workspace.cores > 1 and workspace.settings.mutation.limit
    if may_work and (has_next or job.work.tests) and not is_awaited(workspace.ahead):
        place = str(engine.store.home), engine.run, str(0 if outlives_caller else os.getpid())
        argv = sys.executable, "-P", "-m", __name__, *place
        start_background(workspace.ahead, argv, is_worth_waiting=has_next)


def _list_next(observer: Observer, job: Job) -> Sequence[TargetSpec]:
    """List the targets whose mutants will be needed, soonest first."""
    targets = observer.survey.targets
    later = targets[targets.index(job.target) + 1 :][:MOST_TARGETS]
    return (job.target, *later) if job.untried else later


def _try_mutants(observer: Observer, spec: TargetSpec, work: Work) -> None:
    target, own = observer.target(spec), observer.baseline.coverage[spec.path]
    judged = observer.judge(target, observer.sample(target).mutants, own, Work())
    if work.tests:
        observer.judge_again(target, judged, observer.coverage([spec.path], work)[spec.path], work)


def _rehearse_compaction(observer: Observer, jobs: Sequence[Job]) -> None:
    if (work := jobs[-1].work).tests and observer.settings.keep != "all":
        begun = replace(observer.survey, targets=tuple(job.target for job in jobs))
        observer = replace(observer, survey=begun)
        choose_tests(observer, jobs, work, measure_achievements(observer, jobs, work))


def _follow(parent: int) -> None:
    """End with the parent, however that ends. Whatever this process started has a watchdog."""
    while os.getppid() == parent:
        time.sleep(POLL_SECONDS)
    os._exit(0)


def main(home: str, run: str, parent: str, awaited: str) -> None:
    if int(parent):
        threading.Thread(target=_follow, args=[int(parent)], daemon=True).start()
    with closing(Store(Path(home))) as store:
        if not (found := store.read_open_run(run)):
            return
        workspace, jobs = workspace_from_json(found[0]), store.list_jobs(run)
        log = open_log(workspace.folder / "log.jsonl", None)
        try:
            flaky = store.list_distrusted(run, "flaky")
            observer = Observer(keep_twin(workspace, workspace.ahead), found[2], log, flaky)
            following = _list_next(observer, jobs[-1])
            for spec in following[:1]:
                _try_mutants(observer, spec, jobs[-1].work)
            os.close(int(awaited))
            if (jobs := store.list_jobs(run))[
                -1
            ].stage is Stage.INSTRUCTED:  # so the cores are idle
                _rehearse_compaction(observer, jobs)
                for spec in following[1:]:
                    _try_mutants(observer, spec, Work())
        except Exception:  # the run does this work again, and will report the fault if it lasts
            log.info("the work ahead failed", traceback=traceback.format_exc())
            (workspace.ahead / COPIED).unlink(missing_ok=True)
            replace(workspace, folder=workspace.ahead).discard()  # the disk may be full


if __name__ == "__main__":
    main(*sys.argv[1:])
