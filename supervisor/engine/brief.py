"""What the agent is told of its last turn and its workplace, whichever arm speaks."""

from scate.supervisor.arms.instruction import Brief
from scate.supervisor.engine.choose import sent_back
from scate.supervisor.engine.run import Run
from scate.supervisor.model.job import Job
from scate.supervisor.workspace.workspace import TEST_COMMAND


def brief_for(run: Run, job: Job, session: str | None) -> Brief:
    """An agent with no session remembers nothing, so it is told everything each time."""
    last = job.turns[-1] if job.turns else None
    return Brief(
        run.observer.target(job.target),
        job.test_file,
        TEST_COMMAND,
        first=last is None or session is None,
        kept=len(last.kept) if last else 0,
        rejected=tuple((each.what, each.reason) for each in last.rejected) if last else (),
        failing=tuple(
            (each.what, each.reason.removeprefix("it fails: "), each.source)
            for each in sent_back(job)
        ),
        summary=_summary(job) if session is None else "",
    )


def _summary(job: Job) -> str:
    if not job.own.tests:
        return ""
    return f"Tests kept so far: {len(job.own.tests)}, in {', '.join(job.own.files)}. Add to them."
