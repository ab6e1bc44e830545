"""Taking up a target: its first measurement, and the file that its tests should go in."""

from collections.abc import Collection
from pathlib import PurePosixPath

from scate.supervisor.engine.requirements import with_requirements
from scate.supervisor.engine.run import Run
from scate.supervisor.model.job import Job
from scate.supervisor.model.observation import figures_of
from scate.supervisor.model.target import Target, TargetSpec
from scate.supervisor.model.work import Work
from scate.supervisor.workspace.project import Project


def begin(run: Run, wanted: TargetSpec, after: Job | None = None, can_ask: bool = False) -> Job:
    """`after` is the job whose tests and agent session this one carries on from.

    `can_ask` says whether the agent answers side questions, so that requirements can be judged.
    """
    run.log.debug("working", doing=f"Measuring {wanted.label}")
    observer = run.observer
    earlier, session = (after.work, after.session) if after else (Work(), None)
    target = observer.target(wanted)
    mutants, coverage = observer.sample(target).mutants, observer.baseline.coverage[wanted.path]
    judged = observer.judge(target, mutants, coverage, Work())
    before = figures_of(coverage.within(target.span), judged)
    caught = frozenset(each.mutant.id for each in judged if each.caught)
    if earlier.tests:
        coverage = observer.coverage([wanted.path], earlier)[wanted.path]
        judged = observer.judge(target, mutants, coverage, earlier)
    file = suggested_test_file(run.workspace.project, target, earlier.files)
    job = Job(
        wanted, file, before, coverage, judged, earlier, session=session, caught_before=caught
    )
    job = with_requirements(run, job, can_ask)
    run.store.begin_job(run.id, job, target.text)
    now = figures_of(coverage.within(target.span), judged, job.requirements)
    run.log.info("target", target=wanted.label, **vars(now))
    return job


def suggested_test_file(project: Project, target: Target, written: Collection[str]) -> str:
    """The module's own test file if it has just one, else a name that no other file has."""
    patterns = [each for each in project.pytest.python_files if each.count("*") == 1]
    pattern = patterns[0] if patterns else project.pytest.python_files[0]
    parts = [part.strip("_") or "module" for part in target.module.split(".")]
    names = [pattern.replace("*", "_".join(parts[-n:])) for n in range(1, len(parts) + 1)]
    tests = [path for path in project.files if project.is_test_side(path)]
    existing = [path for path in tests if PurePosixPath(path).name == names[0]]
    namesakes = [
        p for p in project.files if PurePosixPath(p).name == PurePosixPath(target.path).name
    ]
    if len(existing) == 1 and (len(namesakes) == 1 or target.path.endswith("__init__.py")):
        return existing[0]
    # Without `__init__.py` files, pytest cannot tell apart two test files of the same name.
    taken = {PurePosixPath(path).name for path in (*tests, *written)}
    return f"{project.test_folders[0]}/{next((n for n in names if n not in taken), names[-1])}"
