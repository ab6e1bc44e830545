"""Going on after the user has changed the source, as they do when a test has shown them a bug."""

import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path

from scate.supervisor.drivers.step.change import list_new_work, reopen_edited, survey_afresh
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
from scate.supervisor.model.survey import Survey
from scate.supervisor.model.turn import Draft
from scate.supervisor.model.work import Work
from scate.supervisor.python.observer import Observer
from scate.supervisor.python.provision import record_cases
from scate.supervisor.python.suite import PytestSelection, run_tests
from scate.supervisor.python.survey import survey
from scate.supervisor.workspace.background import end_background
from scate.supervisor.workspace.checkout import find_checkout, rebase
from scate.supervisor.workspace.copy import Files
from scate.supervisor.workspace.project import Project
from scate.supervisor.workspace.workspace import Workspace


class SourceBroken(ScateError):
    """The changed source cannot be measured, and the session is as it was."""


def list_changed_source(observer: Observer, changed: Sequence[str]) -> list[str]:
    """List the source among the changed paths. New files alone may be someone's scratch work."""
    if observer.survey.change:
        return list_new_work(observer, changed)
    project = observer.workspace.project
    source = [path for path in changed if path.endswith(".py") and not project.is_test_side(path)]
    return source if any(map(project.holds, source)) else []


def follow_source(
    engine: Engine, session: StepSession, changed: Sequence[str]
) -> tuple[Engine, StepSession]:
    """Take the checkout's source as the start, and measure every job against it."""
    end_background(engine.workspace.ahead)
    store, project = engine.store, engine.workspace.project
    jobs = store.list_jobs(engine.run)
    paths = tuple(sorted({*session.unmeasured, *list_changed_source(engine.observer, changed)}))
    known = engine.observer.survey
    if jobs and not session.unmeasured:
        failing = _list_failing(engine.observer, jobs[-1], changed)
        jobs[-1] = engine.save(replace(jobs[-1], regressions=jobs[-1].regressions | failing))
    store.save_session(project.checkout.repo, replace(session, unmeasured=paths))
    engine.observer.log.info("said", text="The source has changed, so scate measures again.")
    try:
        engine = replace(engine, observer=_survey_again(engine.observer, session, jobs, paths))
    except SourceBroken as error:
        if session.unmeasured:  # a kill has lost the source as it was
            raise ScateError(f"{error} Then call `scate step` again.") from None
        store.save_session(project.checkout.repo, session)
        raise SourceBroken(
            f"{error} Then call `scate step` again, or take the tests for the source as it was "
            "with `scate step --finish`."
        ) from None
    kept, work = reopen_edited(jobs, known, engine.observer.survey), _stack(jobs)
    measured: list[Job] = []
    for job in kept:
        # The last takes on the tests of any target that has left the change.
        files = (work if job is kept[-1] else job.own).files
        files = {path: content for path, content in files.items() if path not in paths}
        measured.append(_measure_again(engine, session, job, _stack(measured), files))
    lost = work.tests.keys() - _stack(measured).tests.keys() - engine.observer.baseline.collected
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
        for gone in {job.target for job in jobs} - {job.target for job in kept}:
            store.drop_job(engine.run, gone.label)
        for job in measured:
            engine.begin(job)
        store.save_session(project.checkout.repo, session)
    return engine, session


def take_up_again(engine: Engine, session: StepSession) -> bool:
    """Make a job that an edit has reopened the last, and so the one at work. False if none is."""
    jobs = engine.store.list_jobs(engine.run)
    if not (job := next((each for each in jobs if not each.stop), None)):
        return False
    work = _stack(jobs)  # later targets may have added to its files, and may test it too
    fresh = engine.measure(job.target, work, make_audience(engine, session))
    own = replace(job.own, files={path: work.files[path] for path in job.own.files})
    job = replace(job, own=own, coverage=fresh.coverage, mutants=fresh.mutants)
    with engine.store.atomically():
        engine.store.drop_job(engine.run, job.target.label)
        engine.begin(job)
    return True


def _stack(jobs: Sequence[Job]) -> Work:
    return reduce(Work.plus, (job.own for job in jobs), Work())


def describe_change(project: Project, session: StepSession, jobs: Sequence[Job]) -> list[str]:
    """Say what changed in the source, and what that has meant for the new tests."""

    def name(things: Iterable[str]) -> str:
        return some([code(project.spell(each), 160) for each in sorted(things)], 5)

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
    results = run_tests(workspace.launcher, selection.allow_time(observer.settings.tests)).results
    failed = (CaseStatus.FAILED, CaseStatus.XFAILED)
    return frozenset(test for test, result in results.items() if result.status in failed)


def _survey_again(
    observer: Observer, session: StepSession, jobs: Sequence[Job], paths: Sequence[str]
) -> Observer:
    old, copy = observer.workspace, observer.workspace.copy
    workspace = replace(old, project=_update_project(old.project, paths))
    with tempfile.TemporaryDirectory() as folder:
        before = copy.export(Path(folder)) / copy.root.relative_to(copy.top)
        copy.amend(old.project.root, paths)
        try:
            if change := observer.survey.change:
                found = survey_afresh(workspace, session.targets, change)
            else:
                found = _survey_same_targets(workspace, observer.survey, jobs)
        except ScateError as error:
            copy.amend(before, paths)
            record_cases(old, observer.baseline.cases)
            raise SourceBroken(f"The source has changed. {error}") from None
    return replace(observer, workspace=workspace, survey=found)


def _survey_same_targets(workspace: Workspace, earlier: Survey, jobs: Sequence[Job]) -> Survey:
    found = survey(workspace, earlier.targets)
    if gone := {job.target for job in jobs} - set(found.targets):
        raise ScateError(f"{min(each.label for each in gone)} can no longer be measured.")
    return replace(found, skipped={**earlier.skipped, **found.skipped})


def _update_project(project: Project, paths: Sequence[str]) -> Project:
    """Take in the changed files. The branch starts from a fix's commit, unless that has tests."""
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


def _measure_again(
    engine: Engine, session: StepSession, job: Job, earlier: Work, files: Files
) -> Job:
    """Put a job's accepted tests through the gates once more. Its record of turns stays."""
    fresh = engine.measure(job.target, earlier, make_audience(engine, session))
    measures = ("before", "coverage", "mutants", "caught_before", "requirements", "earlier", "own")
    emptied = replace(job, **{name: getattr(fresh, name) for name in (*measures, "lost_changes")})
    emptied = replace(emptied, asked={}, untried=0, findings=(), uncalled=fresh.uncalled)
    emptied = replace(emptied, settled=fresh.settled, impossible=(), sent=frozenset())
    if emptied.pending:  # the change may need a package that the user has installed for it
        emptied = emptied.with_turn(environment=engine.workspace.project.python.fingerprint())
    return verify_draft(engine.observer, emptied, Draft(files)).job
