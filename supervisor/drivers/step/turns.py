"""A turn in two halves, with the driver's work between them: give an instruction, then judge."""

import shlex
import time
from dataclasses import replace
from pathlib import Path

from scate.adapters.base import Outcome, Reply
from scate.supervisor.arms.instruction import render
from scate.supervisor.drivers.step import written
from scate.supervisor.engine.brief import brief_for
from scate.supervisor.engine.choose import Decision, choose
from scate.supervisor.engine.consult import consult
from scate.supervisor.engine.cost import cost_of
from scate.supervisor.engine.instruct import Answer, installed_since
from scate.supervisor.engine.learn import learn
from scate.supervisor.engine.loop import next_job, stop
from scate.supervisor.engine.run import Run
from scate.supervisor.engine.verify import verify_changes
from scate.supervisor.model.job import Job, JudgedTurn, Stop
from scate.supervisor.model.run import Pending, StepSession


def give(run: Run) -> Pending | Stop | None:
    """The next instruction, or what ends the run early, or None after its last target."""
    job = next(reversed(run.store.jobs(run.id)), None)
    while isinstance(found := next_job(run, job, can_ask=False), Job):
        decision = choose(run, found, run.observe(found))
        if isinstance(decision, Stop):
            job = stop(run, found, decision)
            continue
        job, ready = consult(run, found, decision, agent=None)
        if ready:
            return _pending(run, job, ready)
    return found


def judge(
    run: Run, session: StepSession, pending: Pending, changed: list[str], words: str, ended: float
) -> StepSession:
    """`words` are the driver's last, and `ended` is when it called."""
    project, job = run.workspace.project, run.store.jobs(run.id)[-1]
    digests, installed = (
        written.digests(project, changed),
        installed_since(run, pending.environment),
    )
    is_idle = digests == session.judged
    paths = [] if is_idle else written.unjudged(project, changed, job.work.files)
    verified = verify_changes(run, job, project.root, paths, installed)
    # What was rejected stays in the checkout, and counts again only once it has been edited.
    signatures = {each: written.signature(project, each) for each in verified.rejected}
    news = tuple(each for each, signed in signatures.items() if signed not in session.told)
    session = replace(
        session,
        pending=None,
        judged=digests,
        told=session.told.union(signatures.values()),
        unreliable=frozenset(run.observer.unreliable),
    )
    seconds = min(max(ended - pending.given, 0), run.settings.turn_timeout)
    reply = Reply(Outcome.DONE, words.encode(errors="replace").decode(), seconds=seconds)
    cost = cost_of(reply, run.settings.reward)
    decision = Decision(pending.number, pending.choice, pending.offer)
    answer = Answer(reply, cost.usd, run.id, installed)
    with run.store.atomically():
        run.store.add_reply(run.id, pending.number, pending.text, reply, cost, "")
        learn(run, job, decision, answer, replace(verified, rejected=news))
        run.store.save_session(project.checkout.repo, session)
    return session


def last_turn(run: Run) -> JudgedTurn | None:
    return next((job.turns[-1] for job in reversed(run.store.jobs(run.id)) if job.turns), None)


def checkout_test_command(run: Run) -> Path:
    """It runs the checkout's tests, and lies outside the checkout."""
    return run.workspace.folder / "test"


def _pending(run: Run, job: Job, decision: Decision) -> Pending:
    project, script = run.workspace.project, checkout_test_command(run)
    run.workspace.write_test_command(script, project.root)
    brief = replace(
        brief_for(run, job, run.id),
        test_command=shlex.quote(str(script)),
        root=str(project.root),
        in_checkout=True,
    )
    if not job.turns and (last := last_turn(run)):  # an earlier target's, still in the checkout
        rejected = tuple((each.what, each.reason) for each in last.rejected)
        brief = replace(brief, kept=len(last.kept), rejected=rejected)
    return Pending(
        decision.number,
        decision.choice,
        replace(decision.offer, values={}),
        render(decision.offer, brief, run.settings.templates),
        time.time(),
        project.python.fingerprint(),
    )
