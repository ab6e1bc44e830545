"""One call of `scate step` or of the stop hook. Between calls, all state is in the store."""

import fcntl
import hashlib
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from scate.adapters.base import AgentOptions
from scate.supervisor.drivers.deliver import RunEnding, deliver, uninterrupted
from scate.supervisor.drivers.step import turns, written
from scate.supervisor.drivers.step.closing import closing_words
from scate.supervisor.engine.agent import AgentChoice
from scate.supervisor.engine.log import Listener
from scate.supervisor.engine.prepare import begin_run, make_site, remove_site, resume_run
from scate.supervisor.engine.run import Run
from scate.supervisor.engine.strategy import load_strategy
from scate.supervisor.errors import ScateError, UsageError
from scate.supervisor.model.job import JudgedTurn, Stop
from scate.supervisor.model.reports import RunReport
from scate.supervisor.model.run import Pending, StepSession
from scate.supervisor.settings.home import scate_home
from scate.supervisor.settings.load import load_settings
from scate.supervisor.settings.model import Settings
from scate.supervisor.store.store import Store
from scate.supervisor.workspace.copy import remove

UNNAMED = "step"
"""What a driver that gives no name learns under."""


@dataclass(frozen=True)
class StepCall:
    repo: Path
    targets: tuple[str, ...] = ()
    options: Mapping[str, str] = field(default_factory=dict)
    """Settings, and `config`, `spec`, `agent` and `model`."""
    finish: bool = False
    new: bool = False
    words: str = ""
    """The driver's last message."""
    most_idle_calls: int | None = None
    """So many calls in a row with nothing written end the session."""
    yields: bool = False
    """Its targets and options serve only to start a session, and give way to an existing one."""


@dataclass(frozen=True)
class StepOutput:
    run: str
    repo: Path
    text: str
    """The instruction, or the closing words."""
    report: RunReport | None = None
    """Once it is done."""
    judged: JudgedTurn | None = None
    repeated: bool = False
    """The same was said before, since nothing has happened."""


def step(call: StepCall, listener: Listener | None = None) -> StepOutput:
    called = time.time()
    with closing(Store(scate_home())) as store:
        repo = _repo_of(store, call)
        with locked(repo):
            session = store.session(repo)
            if session is None or _starts_afresh(call, repo, session):
                session = _start(store, call, listener)
            if session.closing is not None:
                report = store.report(session.run)
                return StepOutput(session.run, repo, session.closing, report, repeated=True)
            return _advance(_resumed(store, repo, session, listener), session, call, called)


def make_way(call: StepCall) -> None:
    """For a call to come: a session that is done is forgotten, and one under way must agree."""
    repo = call.repo.resolve()
    with closing(Store(scate_home())) as store, locked(repo):
        session = store.session(repo)
        if session and (session.closing is not None or _starts_afresh(call, repo, session)):
            store.forget_session(repo)


def chosen_settings(call: StepCall) -> Settings:
    own = ("agent", "config", "spec")
    flags: dict[str, object] = {k: value for k, value in call.options.items() if k not in own}
    if spec := call.options.get("spec"):
        flags["requirements"] = {"spec": spec}
    config = call.options.get("config")
    settings = load_settings(call.repo, config, flags)
    # A model in a settings file is that of the agent that `scate run` would start.
    return settings.model_copy(update={"model": call.options.get("model")})


@contextmanager
def locked(repo: Path) -> Iterator[None]:
    """Calls in one checkout take turns. The system frees the lock of one that is killed."""
    folder = scate_home() / "locks"
    folder.mkdir(exist_ok=True)
    with (folder / hashlib.sha256(bytes(repo)).hexdigest()[:16]).open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def _repo_of(store: Store, call: StepCall) -> Path:
    """A driver that has moved into a sub-folder is still in its session."""
    here = call.repo.resolve()
    if call.targets or call.options or call.new or call.yields:
        return here
    for folder in (here, *here.parents):
        if store.session(folder):
            return folder
        if (folder / ".git").exists():
            break
    return here


def _starts_afresh(call: StepCall, repo: Path, session: StepSession) -> bool:
    if call.yields:
        return False
    difference = _difference(call, repo, session)
    if session.closing is not None:
        return call.new or bool(difference)
    if call.new or difference:
        raise UsageError(
            f"A session is under way in {repo}{difference}. Carry on with plain `scate step`, "
            "or end it with `scate step --finish` before you start another."
        )
    return False


def _difference(call: StepCall, repo: Path, session: StepSession) -> str:
    def placed(targets: tuple[str, ...]) -> set[str]:
        return {os.path.normpath(repo / each) for each in targets or ["."]}

    if call.targets and placed(call.targets) != placed(session.targets):
        return f", on {', '.join(session.targets) or 'the whole project'}"
    for name, value in call.options.items():
        if (began := session.options.get(name)) != value:
            flag = f"--{name.replace('_', '-')}"
            return f", with {flag} {began}" if began else f", without {flag}"
    return ""


def _start(store: Store, call: StepCall, listener: Listener | None) -> StepSession:
    if call.finish:
        raise UsageError(f"No session is under way in {call.repo.resolve()}, so none can finish.")
    settings = chosen_settings(call)
    driver = AgentChoice(call.options.get("agent", UNNAMED), AgentOptions(settings.model))
    strategy = load_strategy(settings)
    site = make_site(call.repo, call.targets, settings, listener)
    try:
        run = begin_run(site, store, strategy, driver, "in its own session")
        session = StepSession(run.id, call.targets, call.options)
        store.save_session(call.repo.resolve(), session)
    except BaseException:
        remove_site(site.workspace)
        raise
    return session


def _resumed(store: Store, repo: Path, session: StepSession, listener: Listener | None) -> Run:
    run = resume_run(store, session.run, listener)
    if run is None or not run.workspace.copy.history.is_dir():
        store.forget_session(repo)
        report = store.report(session.run)
        fate = f"has ended (its patch: {report.patch})" if report else "has lost its private copy"
        raise ScateError(f"The session {session.run} {fate}. Run `scate step TARGET` for another.")
    # A git command that was killed leaves its lock, and ours shows that none is running.
    for stale in run.workspace.copy.history.glob("*.lock"):
        stale.unlink()
    run.observer.unreliable.update(session.unreliable)
    return run


def _advance(run: Run, session: StepSession, call: StepCall, called: float) -> StepOutput:
    project, judged = run.workspace.project, None
    repo = project.checkout.repo
    if pending := session.pending:
        changed = written.changed_paths(run.workspace)
        is_idle = written.digests(project, changed) == session.judged
        session = replace(session, idle_calls=session.idle_calls + 1 if is_idle else 0)
        # The instruction may never have been seen, so it is given twice before that counts.
        if session.idle_calls % 2 and not call.finish:
            run.store.save_session(repo, session)
            return StepOutput(run.id, repo, pending.text, repeated=True)
        if not (is_idle and call.finish):
            session = turns.judge(run, session, pending, changed, call.words, called)
            judged = turns.last_turn(run)
    following = _early_end(session, call) or turns.give(run)
    if isinstance(following, Pending):
        run.store.save_session(repo, replace(session, pending=following))
        return StepOutput(run.id, repo, following.text, judged=judged)
    return replace(_close(run, session, following), judged=judged)


def _early_end(session: StepSession, call: StepCall) -> Stop | None:
    if call.most_idle_calls and session.idle_calls >= call.most_idle_calls:
        return Stop.NO_PROGRESS
    return Stop.ENDED_EARLY if call.finish else None


def _close(run: Run, session: StepSession, reason: Stop | None) -> StepOutput:
    checkout = run.workspace.project.checkout
    repo = checkout.repo
    if checkout.versioned:  # a call that was killed may have made the branch, and told no one
        checkout.git.attempt("update-ref", "-d", f"refs/heads/scate/{run.id}")
    report = deliver(run, RunEnding(reason), apply=False, resumable=True)
    with uninterrupted():
        words = closing_words(run, report)
        run.store.save_session(repo, replace(session, pending=None, closing=words))
        remove(turns.checkout_test_command(run))
        remove_site(run.workspace)
    return StepOutput(run.id, repo, words, report)
