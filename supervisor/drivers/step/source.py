"""Going on after the user has changed the source, as they do when a test has shown them a bug."""

import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from scate.supervisor.drivers.step.turns import make_audience
from scate.supervisor.engine.disk import require_space
from scate.supervisor.engine.engine import Engine
from scate.supervisor.engine.setup import record_run
from scate.supervisor.engine.verify import take_draft, verify_draft
from scate.supervisor.errors import ScateError
from scate.supervisor.model.job import Job
from scate.supervisor.model.quoting import code, some
from scate.supervisor.model.results import CaseStatus
from scate.supervisor.model.run import StepSession
from scate.supervisor.model.turn import Draft
from scate.supervisor.model.work import Work
from scate.supervisor.python.observer import Observer
from scate.supervisor.python.provision import record_cases
from scate.supervisor.python.suite import PytestSelection, run_tests
from scate.supervisor.python.survey import survey
from scate.supervisor.workspace.background import end_background
from scate.supervisor.workspace.checkout import find_checkout, rebase
from scate.supervisor.workspace.project import Project


class SourceBroken(ScateError):
    """The changed source cannot be measured, and the session is as it was."""


def list_changed_source(project: Project, changed: Sequence[str]) -> list[str]:
    """List the source among the changed paths. New files alone may be someone's scratch work."""
    source = [path for path in changed if path.endswith(".py") and not project.is_test_side(path)]
    return source if any(map(project.holds, source)) else []


def follow_source(
    engine: Engine, session: StepSession, changed: Sequence[str]
) -> tuple[Engine, StepSession]:
    """Take the checkout's source as the start, and measure every job against it."""
    end_background(engine.workspace.ahead)
    store, project, jobs = engine.store, engine.workspace.project, engine.store.jobs(engine.run)
    paths = tuple(sorted({*session.unmeasured, *list_changed_source(project, changed)}))
    if jobs and not session.unmeasured:
        failing = _list_failing(engine.observer, jobs[-1], changed)
        jobs[-1] = engine.save(replace(jobs[-1], regressions=jobs[-1].regressions | failing))
    store.save_session(project.checkout.repo, replace(session, unmeasured=paths))
    engine.observer.log.info("said", text="The source has changed, so scate measures again.")
    try:
        engine = replace(engine, observer=_survey_again(engine.observer, jobs, paths))
    except SourceBroken as error:
        if session.unmeasured:  # a kill has lost the source as it was
            raise ScateError(f"{error} Then call `scate step` again.") from None
        store.save_session(project.checkout.repo, session)
        raise SourceBroken(
            f"{error} Then call `scate step` again, or take the tests for the source as it was "
            "with `scate step --finish`."
        ) from None
    measured: list[Job] = []
    for job in jobs:
        measured.append(
            _measure_again(engine, session, job, measured[-1].work if measured else Work())
        )
    lost = jobs[-1].work.tests.keys() - measured[-1].work.tests.keys() if jobs else set()
    session = replace(
        session,
        unmeasured=(),
        judged={key: each for key, each in session.judged.items() if key not in map(ascii, paths)},
        changed_source=tuple(sorted({*session.changed_source, *paths})),
        outdated=session.outdated | lost,
    )
    require_space(store.home)
    with store.atomically():
        engine = record_run(engine, head=engine.workspace.project.checkout.head)
        for job in measured:
            engine.begin(job)
        store.save_session(project.checkout.repo, session)
    return engine, session


def describe_change(project: Project, session: StepSession, jobs: Sequence[Job]) -> list[str]:
    """Say what changed in the source, and what that has meant for the new tests."""

    def name(things: Iterable[str]) -> str:
        return some([code(project.shown(each), 160) for each in sorted(things)], 5)

    if not session.changed_source or not jobs:
        return []
    work, failed = jobs[-1].work, frozenset().union(*(job.regressions for job in jobs))
    notes = [
        f"The source changed during the session ({name(session.changed_source)}). Every figure "
        "is for the changed source, also those of the project's own tests."
    ]
    if guards := failed & work.tests.keys() - work.bugs.keys():
        notes.append(f"These tests failed before the change and pass now: {name(guards)}.")
    if outdated := session.outdated - work.tests.keys():
        notes.append(
            "These tests are left out, since they do not hold for the changed source: "
            f"{name(outdated)}. If a bug is fixed, take the `xfail` mark off its test."
        )
    return notes


def _list_failing(observer: Observer, job: Job, changed: Sequence[str]) -> frozenset[str]:
    """Run the checkout's new tests on the source as it was. Those that fail guard the change."""
    workspace, project = observer.workspace, observer.workspace.project
    files = take_draft(observer, job, project.root, changed).applied_to(job.work.files)
    if not (modules := sorted(filter(project.is_test_module, files))):
        return frozenset()
    workspace.copy.stage(files)
    selection = PytestSelection(modules, skip=observer.baseline.collected, new_files=list(files))
    results = run_tests(workspace.launcher, selection.patient(observer.settings.tests)).results
    failed = (CaseStatus.FAILED, CaseStatus.XFAILED)
    return frozenset(test for test, result in results.items() if result.status in failed)


def _survey_again(observer: Observer, jobs: Sequence[Job], paths: Sequence[str]) -> Observer:
    old, copy = observer.workspace, observer.workspace.copy
    workspace = replace(old, project=_update_project(old.project, paths))
    with tempfile.TemporaryDirectory() as folder:
        before = copy.export(Path(folder)) / copy.root.relative_to(copy.top)
        copy.amend(old.project.root, paths)
        try:
            begun = {job.target for job in jobs}
            found = survey(workspace, observer.survey.targets)
            if gone := begun - set(found.targets):
                raise ScateError(f"{min(each.label for each in gone)} can no longer be measured.")
        except ScateError as error:
            copy.amend(before, paths)
            record_cases(old, observer.baseline.cases)
            raise SourceBroken(f"The source has changed. {error}") from None
    found = replace(found, skipped={**observer.survey.skipped, **found.skipped})
    return replace(observer, workspace=workspace, survey=found)


def _update_project(project: Project, paths: Sequence[str]) -> Project:
    """The branch starts from a commit of the fix, unless that holds some of the new tests too."""
    old, now = project.checkout, find_checkout(project.checkout.repo)
    if old.head and now.head != old.head:
        moved = old.git.paths("diff-tree", "-r", "--name-only", old.head, now.head or old.head)
        if any(project.is_test_side(rebase(path, old.top, project.root)) for path in moved):
            own = (rebase(path, project.root, old.top) for path in paths)
            now = replace(old, uncommitted=(*old.uncommitted, *own))
    files = {*project.files, *paths} - {
        path for path in paths if not (project.root / path).exists()
    }
    return replace(project, checkout=now, files=tuple(sorted(files)))


def _measure_again(engine: Engine, session: StepSession, job: Job, earlier: Work) -> Job:
    """Put a job's accepted tests through the gates once more. Its record of turns stays."""
    fresh = engine.measure(job.target, earlier, make_audience(engine, session))
    measures = ("before", "coverage", "mutants", "caught_before", "requirements", "earlier", "own")
    emptied = replace(job, **{name: getattr(fresh, name) for name in (*measures, "lost_changes")})
    emptied = replace(emptied, asked={}, untried=0, findings=(), uncalled=fresh.uncalled)
    if emptied.pending:  # the change may need a package that the user has installed for it
        emptied = emptied.with_turn(environment=engine.workspace.project.python.fingerprint())
    return verify_draft(engine.observer, emptied, Draft(job.own.files)).job
