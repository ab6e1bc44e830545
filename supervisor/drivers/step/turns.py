"""The engine's loop in two halves, with the caller's work between them."""

import shlex
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from scate.adapters.base import Outcome, Reply
from scate.supervisor.drivers.step import written
from scate.supervisor.engine.audience import Audience
from scate.supervisor.engine.engine import Engine
from scate.supervisor.engine.questions import AnswersComeLater, make_storable
from scate.supervisor.model.job import Job, Stop
from scate.supervisor.model.run import StepSession
from scate.supervisor.model.turn import JudgedTurn
from scate.supervisor.python.checks.running import write_check_command
from scate.supervisor.settings.keys import redactor_for
from scate.supervisor.workspace.workspace import Workspace


def start_next(engine: Engine, session: StepSession) -> Job | Stop | None:
    """Go on to a job that waits for the caller, to what ends the run early, or to its end."""
    audience, job = make_audience(engine, session), engine.last_job()
    while isinstance(found := engine.next_job(job, audience), Job):
        if not (job := engine.start(found, audience)).stop:
            if packages := job.turn.offer.packages:
                script = locate_test_command(engine.workspace)
                engine.workspace.write_test_command(script, engine.workspace.project.root, packages)
            return job
    return found


def take_answer(
    engine: Engine, session: StepSession, job: Job, words: str, called: float
) -> tuple[StepSession, Job]:
    """Book the answer to the first of the pending questions."""
    (question, *later), session = job.turn.questions, replace(session, is_unseen=True)
    with engine.store.atomically():
        call = engine.budget.open_call(job.target.label, question, is_question=True)
        engine.budget.book(call, _make_reply(engine, job, words, called), is_answer=True)
        engine.store.save_session(engine.workspace.project.checkout.repo, session)
        return session, engine.save(job.with_turn(questions=tuple(later), given=time.time()))


def take_tests(
    engine: Engine,
    session: StepSession,
    job: Job,
    changed: Sequence[str],
    words: str,
    called: float,
) -> tuple[StepSession, Job]:
    """Book what the checkout now holds as the answer to the pending instruction."""
    project, words = engine.workspace.project, redactor_for(engine.settings)(words)
    reply = _make_reply(engine, job, words, called)
    digests = written.digest_files(project, changed)
    paths = (
        [] if digests == session.judged else written.list_unjudged(project, changed, job.work.files)
    )
    job = replace(engine.take_draft(job, paths), session=engine.run)
    session = replace(session, judged=digests, is_unseen=True)
    with engine.store.atomically():
        call = engine.budget.open_call(job.target.label, job.turn.instruction, is_question=False)
        engine.budget.book(call, reply)
        engine.store.save_session(project.checkout.repo, session)
        return session, engine.answer(job, reply)


def judge(engine: Engine, session: StepSession, job: Job, changed: Sequence[str]) -> StepSession:
    """Finish an answered turn. A rejected test stays in the checkout, so it counts only once."""
    project = engine.workspace.project
    if (digests := written.digest_files(project, changed)) != session.judged:  # since a kill
        job = engine.take_draft(job, written.list_unjudged(project, changed, job.work.files))
    verified = engine.verify(job := engine.catch_up(job))
    signatures = {each: written.sign_rejection(project, each) for each in verified.rejected}
    news = tuple(each for each, signed in signatures.items() if signed not in session.told)
    session = replace(session, judged=digests, told=session.told.union(signatures.values()))
    with engine.store.atomically():
        engine.learn(job, replace(verified, rejected=news))
        engine.store.save_session(project.checkout.repo, session)
    return session


def end_check(engine: Engine) -> None:
    """Use the answers about claimed bugs that have come so far, and ask for no more."""
    if job := engine.last_job():
        engine.check_claims(job, Audience(checkout=engine.workspace.project.root))


def make_audience(engine: Engine, session: StepSession) -> Audience:
    root, script = engine.workspace.project.root, locate_test_command(engine.workspace)
    engine.workspace.write_test_command(script, root)
    write_check_command(engine.workspace, check := script.with_name("check"), root)
    return Audience(
        _ask_later if session.takes_questions else None,
        checkout=root,
        test_command=shlex.quote(str(script)),
        check_command=shlex.quote(str(check)),
        last_turn=find_last_turn(engine.store.list_jobs(engine.run)),
    )


def find_last_turn(jobs: Sequence[Job]) -> JudgedTurn | None:
    return next((job.turns[-1] for job in reversed(jobs) if job.turns), None)


def locate_test_command(workspace: Workspace) -> Path:
    """Where the script lies that runs the checkout's tests: outside the checkout."""
    return workspace.folder / "test"


def _ask_later(job: Job, texts: Sequence[str], model: str | None) -> NoReturn:
    raise AnswersComeLater(texts)


def _make_reply(engine: Engine, job: Job, words: str, called: float) -> Reply:
    """Stand in for an agent's reply. The caller is charged its time, but not for a long break."""
    seconds = min(max(called - job.turn.given, 0), engine.settings.turn_timeout)
    return make_storable(Reply(Outcome.DONE, words, seconds=seconds))
