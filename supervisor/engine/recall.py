"""Not paying again for what the run that wrote the carried tests has asked of this agent."""

from dataclasses import replace

from scate.supervisor.model.job import Job, Stop
from scate.supervisor.model.run import RunHeader
from scate.supervisor.python.observer import Observer
from scate.supervisor.store.store import Store

ENDED_BY_ITSELF = (Stop.NOTHING_LEFT, Stop.POLICY, Stop.NO_PROGRESS)
ALIKE = ("goal", "policy", "arms", "since", "exclude", "requirements", "mutation")
"""Under other settings, a run is after something else."""


def recall_finished(observer: Observer, store: Store, header: RunHeader, job: Job) -> Job:
    """Go on from an earlier run that finished this target, if all that it reached is still here.

    With no line or branch left, the job is over. Otherwise it knows what was asked for in vain.
    """
    workspace, target = observer.workspace, observer.target(job.target)
    if not workspace.carried or observer.settings.policy == "once":
        return job
    found = store.find_last_job(workspace.project.checkout.repo, job.target.label, target.text)
    if not found:
        return job
    then, earlier = found
    is_alike = all(then.settings.get(name) == header.settings.get(name) for name in ALIKE)
    if not (is_alike and then.learners == header.learners and earlier.stop in ENDED_BY_ITSELF):
        return job
    now = job.coverage.within(target.lines)
    reached = earlier.coverage.within(target.lines)
    caught = {each.mutant.id for each in earlier.mutants if each.caught}
    if (
        reached.covered_lines - now.covered_lines
        or reached.covered_branches - now.covered_branches
        or any(each.mutant.id in caught and not each.caught for each in job.mutants)
    ):
        return job
    arms = {name: state for name, state in earlier.arms.items() if not state.plans}
    stop = None if now.missed_lines or now.missed_branches else Stop.NOTHING_LEFT
    told = {name: getattr(earlier, name) for name in ("asked", "sent", "equivalent", "impossible")}
    return replace(job, **told, arms=arms, stop=stop, rung=earlier.rung)
