"""One call of `scate step` or of the stop hook. Between calls, all state is in the store."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from scate.adapters.base import AgentOptions
from scate.supervisor.delivery.carrying import point_to_earlier
from scate.supervisor.delivery.handover import TIP
from scate.supervisor.drivers.ahead import work_ahead
from scate.supervisor.drivers.deliver import explain_fault, polish, present
from scate.supervisor.drivers.lookup import open_store
from scate.supervisor.drivers.step import turns, written
from scate.supervisor.drivers.step.change import digest_change
from scate.supervisor.drivers.step.closing import write_closing
from scate.supervisor.drivers.step.source import (
    SourceBroken,
    describe_change,
    follow_source,
    list_changed_source,
    take_up_again,
)
from scate.supervisor.engine.agent import AgentChoice
from scate.supervisor.engine.disk import explain_full_disk, is_disk_full
from scate.supervisor.engine.engine import Engine
from scate.supervisor.engine.log import Listener
from scate.supervisor.engine.setup import (
    CopyLost,
    begin_run,
    make_workspace,
    remove_workspace,
    reopen_run,
)
from scate.supervisor.engine.signals import hold_signals
from scate.supervisor.engine.strategy import load_strategy
from scate.supervisor.errors import ScateError, UsageError
from scate.supervisor.model.job import Job, Stop
from scate.supervisor.model.reports import RunReport
from scate.supervisor.model.run import IN_SESSION, RunEnding, StepSession
from scate.supervisor.model.turn import JudgedTurn, Stage
from scate.supervisor.python.changes import find_change
from scate.supervisor.settings.home import scate_home
from scate.supervisor.settings.load import load_settings
from scate.supervisor.settings.model import Settings
from scate.supervisor.store.database import StoreDamaged
from scate.supervisor.store.store import Store
from scate.supervisor.workspace.copy import remove
from scate.supervisor.workspace.locks import checkout_lock, hold_lock
from scate.supervisor.workspace.project import find_project

AFTER_A_FAULT = (
    "Take back what caused that and call `scate step` again, or take the tests that were accepted "
    "before with `scate step --finish`."
)
NO_LADDER = (
    "In your own session scate starts no agent, so it cannot climb a ladder of models. "
    "Use `scate run`, or name your model with --model, which takes the ladder's place."
)
UNNAMED = "step"
"""What a driver that gives no name learns under."""


@dataclass(frozen=True)
class StepCall:
    repo: Path
    targets: tuple[str, ...] = ()
    options: Mapping[str, str] = field(default_factory=dict)
    """Settings, and `config`, `agent`, `model` and `spec`, which has a file on each line."""
    finish: bool = False
    new: bool = False
    words: str = ""
    """The caller's last message, or its answer to a question."""
    is_reply: bool = False
    """`words` were given on purpose, so the call counts though no test has been written."""
    takes_questions: bool | None = None
    """None leaves a session under way as it is."""
    is_program: bool = False
    """Unless it asks for questions it gets none, since it may know only instructions."""
    most_idle_calls: int | None = None
    """So many calls in a row with nothing written end the session."""
    is_hook: bool = False
    """Its targets and options serve only to start a session, and give way to an existing one."""


@dataclass(frozen=True)
class StepOutput:
    run: str
    repo: Path
    text: str
    """The instruction, the question or the closing words."""
    report: RunReport | None = None
    """Once it is done."""
    judged: JudgedTurn | None = None
    repeated: bool = False
    """The same was said before, since nothing has happened."""
    questions: int = 0
    """How many are waiting, if `text` is the first of them."""
    notice: str = ""
    """What the caller should know besides."""
    broken_tests: Mapping[str, str] = field(default_factory=dict)
    """With `--since`, how each fails. Once it is done, the report has them."""
    reason: str = ""
    """Why this turn was chosen. It is for the user, and no part of the instruction."""


def step(
    call: StepCall,
    listener: Listener | None = None,
    show: Callable[[StepOutput], object] = lambda _: None,
) -> StepOutput:
    """Take one call. Until `show` has returned, the same call can be repeated with no harm."""
    called = time.time()
    if "ladder" in call.options:  # or it would be taken for the wish for another session
        raise UsageError(NO_LADDER)
    with open_store() as store, explain_full_disk(store.home, "scate step"):
        repo = _find_repo(store, call)
        with hold_lock(checkout_lock(repo)):
            session, advice = store.read_session(repo), ""
            if (
                session is None
                or _starts_afresh(call, repo, session)
                or _is_overtaken(call, session)
            ):
                session, advice = _start(store, call, listener)
            if session.closing is not None:
                report = store.read_report(session.run)
                output = StepOutput(session.run, repo, session.closing, report, repeated=True)
            else:
                output = _advance(_reopen(store, repo, session, listener), session, call, called)
            output = replace(output, notice=advice or output.notice)
            show(output)
            store.save_session(repo, replace(store.read_session(repo) or session, is_unseen=False))
            return output


def clear_for_call(call: StepCall) -> None:
    """Make way for a later call: forget a session that is done, and refuse one that differs."""
    repo = call.repo.resolve()
    with open_store() as store, hold_lock(checkout_lock(repo)):
        session = store.read_session(repo)
        if session and (session.closing is not None or _starts_afresh(call, repo, session)):
            store.forget_session(repo)


def load_call_settings(call: StepCall) -> Settings:
    own = ("agent", "config", "spec")
    flags: dict[str, object] = {k: value for k, value in call.options.items() if k not in own}
    if spec := call.options.get("spec"):
        flags["requirements"] = {"spec": spec.split("\n")}
    config = call.options.get("config")
    settings = load_settings(call.repo, config, flags)
    if settings.ladder:
        raise UsageError(NO_LADDER)
    # A model in a settings file is that of the agent that `scate run` would start.
    return settings.model_copy(update={"model": call.options.get("model")})


def _find_repo(store: Store, call: StepCall) -> Path:
    """Find the session's folder. A caller that has moved into a sub-folder is still in it."""
    here = call.repo.resolve()
    if call.targets or call.options or call.new or call.is_hook:
        return here
    for folder in (here, *here.parents):
        if store.read_session(folder):
            return folder
        if (folder / ".git").exists():
            break
    return here


def _starts_afresh(call: StepCall, repo: Path, session: StepSession) -> bool:
    if call.is_hook:
        return False
    difference = _describe_difference(call, repo, session)
    if session.closing is not None:
        return call.new or bool(difference)
    if call.new or difference:
        raise UsageError(
            f"A session is under way in {repo}{difference}. Carry on with plain `scate step`, "
            "or end it with `scate step --finish` before you start another."
        )
    return False


def _is_overtaken(call: StepCall, session: StepSession) -> bool:
    """Whether a session is done, and the change that the call names has been edited since."""
    if session.closing is None or call.finish or not (call.is_hook or "since" in call.options):
        return False
    if not (settings := load_call_settings(call)).since:
        return False
    project = find_project(call.repo, call.targets, settings, scate_home())
    return digest_change(project, find_change(project, settings.since)) != session.change


def _describe_difference(call: StepCall, repo: Path, session: StepSession) -> str:
    def placed(targets: tuple[str, ...]) -> set[str]:
        return {os.path.normpath(repo / each) for each in targets or ["."]}

    if call.targets and placed(call.targets) != placed(session.targets):
        return f", on {', '.join(session.targets) or 'the whole project'}"
    for name, value in call.options.items():
        if (began := session.options.get(name)) != value:
            flag = f"--{name.replace('_', '-')}"
            return f", with {flag} {began}" if began else f", without {flag}"
    return ""


def _start(store: Store, call: StepCall, listener: Listener | None) -> tuple[StepSession, str]:
    """Begin a session. Also returns what to say first of earlier runs' branches."""
    if call.finish:
        raise UsageError(f"No session is under way in {call.repo.resolve()}, so none can finish.")
    settings = load_call_settings(call)
    driver = AgentChoice(call.options.get("agent", UNNAMED), AgentOptions(settings.model))
    strategy = load_strategy(settings)
    new = make_workspace(call.repo, call.targets, settings, listener)
    try:
        advice = point_to_earlier(new, store)
        engine = begin_run(new, store, strategy, driver, IN_SESSION)
        session = StepSession(
            engine.run, call.targets, call.options, not call.is_program, is_unseen=True
        )
        store.save_session(call.repo.resolve(), session)
    except BaseException:
        remove_workspace(new.workspace)
        raise
    return session, advice


def _reopen(store: Store, repo: Path, session: StepSession, listener: Listener | None) -> Engine:
    try:
        return reopen_run(store, session.run, listener)
    except CopyLost:
        store.forget_session(repo)
        report = store.read_report(session.run)
        fate = f"has ended (its patch: {report.patch})" if report else "has lost its private copy"
        raise ScateError(
            f"The session {session.run} {fate}. Run `scate step TARGET` for another."
        ) from None


def _advance(engine: Engine, session: StepSession, call: StepCall, called: float) -> StepOutput:
    """Take in what the caller has done, finish that turn, and go on to what it must do next."""
    project, known, judged = engine.workspace.project, engine.observer.survey, None
    repo = project.checkout.repo
    if call.takes_questions is not None:
        session = replace(session, takes_questions=call.takes_questions)
    engine, session, changed = _follow_checkout(engine, session, call)
    job, is_outdated = engine.last_job(), engine.observer.survey is not known
    if job and job.pending and not job.stop and job.stage is not Stage.ANSWERED:
        session, job = _take_response(
            engine, session, job, changed, call, called, is_outdated=is_outdated
        )
    if job and job.stage is Stage.ANSWERED:
        session, judged = _judge(engine, session, job, changed, is_finishing=call.finish)
    engine.store.save_session(repo, session)
    if early_end := _find_early_end(session, call):
        turns.end_check(engine)
    following = early_end or _find_next_job(engine, session)
    if not isinstance(following, Job):
        return replace(_close(engine, session, following, changed), judged=judged)
    if following.stage is Stage.INSTRUCTED:
        work_ahead(engine, following, outlives_caller=True)
    turn, broken = following.turn, engine.observer.survey.broken_tests
    jobs = engine.store.list_jobs(engine.run) if is_outdated else ()
    return StepOutput(
        engine.run,
        repo,
        turn.questions[0] if turn.questions else turn.instruction,
        judged=judged,
        repeated=bool(session.idle_calls % 2),
        questions=len(turn.questions),
        notice=" ".join(describe_change(project, session, jobs)),
        broken_tests={project.spell(test): why for test, why in broken.items()},
        reason=turn.reason,
    )


def _judge(
    engine: Engine, session: StepSession, job: Job, changed: Sequence[str], *, is_finishing: bool
) -> tuple[StepSession, JudgedTurn | None]:
    """Finish the answered turn. A fault in that must not keep `--finish` from delivering."""
    try:
        session = turns.judge(engine, session, job, changed)
        return session, turns.find_last_turn(engine.store.list_jobs(engine.run))
    except Exception as error:
        if isinstance(error, StoreDamaged) or is_disk_full(error, engine.store.home):
            raise
        fault = explain_fault(engine.observer, error)
        if not is_finishing:
            raise ScateError(f"{fault} {AFTER_A_FAULT}") from None
        return replace(session, judged={}), None


def _find_next_job(engine: Engine, session: StepSession) -> Job | Stop | None:
    """Start the next turn. After the last target come finished ones that were edited again."""
    following = turns.start_next(engine, session)
    while following is None and take_up_again(engine, session):
        following = turns.start_next(engine, session)
    return following


def _follow_checkout(
    engine: Engine, session: StepSession, call: StepCall
) -> tuple[Engine, StepSession, list[str]]:
    """Follow a change to the source, and list the paths that differ from the start."""
    changed = written.list_changed(engine.workspace)
    if session.unmeasured or list_changed_source(engine.observer, changed):
        try:
            engine, session = follow_source(engine, session, changed)
            changed = written.list_changed(engine.workspace)
        except SourceBroken:
            if not call.finish:
                raise
    return engine, session, changed


def _take_response(
    engine: Engine,
    session: StepSession,
    job: Job,
    changed: list[str],
    call: StepCall,
    called: float,
    *,
    is_outdated: bool,
) -> tuple[StepSession, Job]:
    """Book the caller's tests or answer. Output may go unseen, so only a second silence counts."""
    has_written = written.digest_files(engine.workspace.project, changed) != session.judged
    is_checking = job.turn.stage.is_checking
    if is_outdated and not has_written and not (is_checking and call.is_reply):
        # A check goes on, with the claims that the change has left standing.
        job = job.with_turn(questions=()) if is_checking else replace(job, pending=None)
        return replace(session, idle_calls=0), engine.save(job)
    if job.stage is not Stage.INSTRUCTED and call.finish and has_written:
        session = replace(session, takes_questions=False)
        job = engine.start(job, turns.make_audience(engine, session))
    is_asking = job.stage is not Stage.INSTRUCTED
    if not job.pending or (is_asking and not (job.turn.questions and session.takes_questions)):
        return session, job
    if session.is_unseen and (is_asking or not has_written):
        return session, job
    is_idle = not call.is_reply and (is_asking or not has_written)
    session = replace(session, idle_calls=session.idle_calls + 1 if is_idle else 0)
    if is_idle and (call.finish or session.idle_calls % 2):
        return session, job
    if not is_asking:
        return turns.take_tests(engine, session, job, changed, call.words, called)
    if is_idle:
        return replace(session, takes_questions=False), job
    return turns.take_answer(engine, session, job, call.words, called)


def _find_early_end(session: StepSession, call: StepCall) -> Stop | None:
    if call.most_idle_calls and session.idle_calls >= call.most_idle_calls:
        return Stop.NO_PROGRESS
    return Stop.ENDED_EARLY if call.finish else None


def _close(
    engine: Engine, session: StepSession, reason: Stop | None, changed: Sequence[str]
) -> StepOutput:
    workspace, jobs = engine.workspace, engine.store.list_jobs(engine.run)
    notes = tuple(describe_change(workspace.project, session, jobs))
    if written.digest_files(workspace.project, changed) != session.judged:
        notes += ("What was written last has not been judged, and so is not delivered.",)
    done, ending = polish(engine.observer, jobs, RunEnding(reason, notes=notes))
    if ending.stop is Stop.INTERRUPTED:
        raise KeyboardInterrupt  # the next call delivers properly
    with hold_signals(drop=True):
        report, final = present(engine, jobs, done, ending, apply=False)
        report, repo = replace(report, in_checkout=True), workspace.project.checkout.repo
        words = write_closing(workspace, report, turns.find_last_turn(jobs))
        if change := engine.observer.survey.change:
            session = replace(session, change=digest_change(workspace.project, change))
        with engine.store.atomically():
            engine.store.end_run(report, final)
            engine.store.save_session(repo, replace(session, closing=words))
        for file in (turns.locate_test_command(workspace), workspace.folder / TIP):
            remove(file)
        remove_workspace(workspace)
    return StepOutput(engine.run, repo, words, report)
