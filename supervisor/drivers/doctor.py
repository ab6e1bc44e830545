"""Whether a run could work, found out for free. A failed check stops only those that need it."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path, PurePosixPath

from scate.adapters.base import AgentUnavailable, Command, Workplace
from scate.supervisor.engine.agent import (
    AgentChoice,
    choose_agent,
    make_agents,
    start_agent,
    warn_of_no_review,
)
from scate.supervisor.engine.log import Listener
from scate.supervisor.engine.setup import NewWorkspace, temporary_workspace
from scate.supervisor.engine.strategy import load_strategy
from scate.supervisor.errors import ScateError
from scate.supervisor.model.quoting import some
from scate.supervisor.model.results import CaseStatus, file_of
from scate.supervisor.model.survey import Baseline, Survey
from scate.supervisor.python.baseline import suggest_fix
from scate.supervisor.python.baseline_cache import forget_baseline, load_baseline
from scate.supervisor.python.checks.discovery import list_other_hooks
from scate.supervisor.python.checks.plan import list_folders
from scate.supervisor.python.checks.running import load_plan
from scate.supervisor.settings.model import Settings
from scate.supervisor.workspace.checkout import find_checkout
from scate.supervisor.workspace.interpreter import COVERAGE, Interpreter, find_interpreter
from scate.supervisor.workspace.project import find_nearest_projects
from scate.supervisor.workspace.sandbox import find_sandbox
from scate.supervisor.workspace.workspace import TEST_COMMAND, Workspace

MOST_LISTED = 10
AGENT_RIGHTS = {
    **dict.fromkeys(
        ("claude", "gemini", "opencode"),
        "Its own settings let it edit only the test folders and run only scate's commands. That "
        "prevents mistakes and is no security boundary: it has your variables and your network.",
    ),
    "codex": "Its own sandbox writes only to the test folders. It can read whatever you can.",
    "openai": "It has no shell: scate writes the tests in its replies to the copy.",
    "pynguin": "It has no shell, and runs with the same protection as the tests.",
}
FULL_RIGHTS = "It starts in the private copy, but has your rights: your files, keys and network."


class CheckState(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"
    NOT_CHECKED = "not checked"


@dataclass(frozen=True)
class Check:
    name: str
    state: CheckState
    finding: str
    """For a warning or a failure, it also names the fix."""


@dataclass(frozen=True)
class Diagnosis:
    ok: bool
    checks: tuple[Check, ...]


def diagnose(
    repo: Path, targets: Sequence[str], settings: Settings, listener: Listener | None = None
) -> Diagnosis:
    interpreter = _check_interpreter(repo, targets, settings)
    protection = _check_protection(settings)
    checks, new = [interpreter], None
    with ExitStack() as stack:
        if CheckState.FAILED not in (interpreter.state, protection.state):
            try:
                new = stack.enter_context(temporary_workspace(repo, targets, settings, listener))
            except ScateError as error:
                checks.append(Check("Project", CheckState.FAILED, str(error)))
        if new:
            checks += [_check_project(new), *_check_tests(new), _try_own_checks(new.workspace)]
        else:
            checks.append(_skip_check("Suite"))
        checks += [protection, *_check_agent(settings, new), _check_limits(settings)]
    return Diagnosis(all(each.state is not CheckState.FAILED for each in checks), tuple(checks))


def _check_interpreter(repo: Path, targets: Sequence[str], settings: Settings) -> Check:
    checkout = find_checkout(repo)
    root = find_nearest_projects(checkout.repo, targets)[0]
    try:
        python = find_interpreter(settings.python, root, checkout.top)
    except ScateError as error:
        return Check("Interpreter", CheckState.FAILED, str(error))
    tools = f"{_name_tool(python, 'pytest', ())}, {_name_tool(python, 'coverage', COVERAGE)}"
    version = ".".join(map(str, python.version))
    return Check("Interpreter", CheckState.OK, f"{python.executable}: Python {version}, {tools}")


def _name_tool(python: Interpreter, name: str, at_least: tuple[int, ...]) -> str:
    if python.has(name, at_least):
        return f"{name} {python.packages[name]}"
    return f"{name} from scate's cache"


def _check_project(new: NewWorkspace) -> Check:
    project = new.workspace.project
    roots = ", ".join(f"{project.spell(each)}/" for each in new.workspace.source_roots)
    delivery = "a branch and a patch" if project.checkout.versioned else "a patch (no git here)"
    return Check(
        "Project",
        CheckState.OK,
        f"{project.root}: {len(project.files):,} files copied. Source roots: {roots}. "
        f"New tests go in {project.spell(project.test_folders[0])}/, and come as {delivery}.",
    )


def _check_tests(new: NewWorkspace) -> Iterator[Check]:
    stored = load_baseline(new.workspace)
    if stored and (stored.failing or stored.broken or stored.unusable):
        forget_baseline(new.workspace)  # the cure may lie where scate cannot see, as in a service
    try:
        found, _ = replace(new, change=None).survey()
    except ScateError as error:
        yield Check("Suite", CheckState.FAILED, str(error))
        return
    yield _check_imports(new.workspace, found)
    yield _check_suite(new.workspace, found.baseline)
    if missed := _find_uncollected(new.workspace, found.baseline):
        finding = f"pytest does not look in {missed[0]}. If it holds tests, add its name to "
        finding += "python_files in pytest's settings."
        yield Check("Collection", CheckState.WARNING, finding)


def _check_imports(workspace: Workspace, found: Survey) -> Check:
    count = len({each.path for each in found.targets})
    finding = f"{count} of {count + len(found.skipped)} target files load from the private copy."
    state = CheckState.WARNING if found.skipped else CheckState.OK
    if not found.targets:
        finding = "No file has a statement that can be measured. Name another target."
        state = CheckState.FAILED
    return Check("Imports", state, "\n".join([finding, *_say_skipped(workspace, found)]))


def _say_skipped(workspace: Workspace, found: Survey) -> Iterator[str]:
    listed = list(found.skipped.items())[:MOST_LISTED]
    yield from (f"Skipped {path}: {reason}" for path, reason in listed)
    if len(found.skipped) > len(listed):
        yield f"`scate measure` lists {len(found.skipped) - len(listed)} more."
    reasons = list(found.baseline.unusable.values())[:MOST_LISTED]
    yield from dict.fromkeys(suggest_fix(workspace, reason) for reason in reasons)
    if len(found.skipped) > len(found.baseline.unusable):
        yield "A file that cannot be read as Python is measured once you fix it."


def _check_suite(workspace: Workspace, baseline: Baseline) -> Check:
    statuses = [result.status for result in baseline.results.values()]
    passed, failed = statuses.count(CaseStatus.PASSED), len(baseline.failing)
    counts = {"passed": passed, "failed": failed, "skipped": len(statuses) - passed - failed}
    tally = ", ".join(f"{count} {name}" for name, count in counts.items() if count)
    tally = tally or ("No test ran" if baseline.broken else "No tests yet")
    finding = f"{tally} in {baseline.seconds:.1f} s" if statuses else tally
    if notes := list(baseline.notes()):
        if baseline.broken or set(baseline.failing) - baseline.flaky:  # the others name their fix
            notes.append(suggest_fix(workspace, "\n".join([*notes, *baseline.broken.values()])))
        return Check("Suite", CheckState.WARNING, "\n".join([finding, *notes]))
    return Check("Suite", CheckState.OK, finding)


def _find_uncollected(workspace: Workspace, baseline: Baseline) -> list[str]:
    """List each `tests.py` that pytest passes over, though Django and unittest would run it."""
    project, collected = workspace.project, set(map(file_of, baseline.collected))
    named = (path for path in project.files if PurePosixPath(path).name == "tests.py")
    unseen = (p for p in named if p not in collected and not project.is_test_module(p))
    return [project.spell(path) for path in unseen if project.is_test_side(path)]


def _try_own_checks(workspace: Workspace) -> Check:
    plan = load_plan(workspace)
    applied = ", ".join(f"{each.name} ({each.origin})" for each in plan.checks)
    lines = [f"New tests must pass {applied}." if applied else "None is applied to new tests."]
    if plan.spared:
        lines.append(f"The project does not hold its tests to {', '.join(plan.spared)}.")
    hooks = [hook for each in list_folders(workspace.project) for hook in list_other_hooks(each)]
    if named := some(hooks, MOST_LISTED):
        lines.append(f"Hooks that are run only if tests.checks names them: {named}.")
    state = CheckState.WARNING if plan.notes else CheckState.OK
    return Check("Own checks", state, "\n".join([*lines, *plan.notes]))


def _check_protection(settings: Settings) -> Check:
    try:
        sandbox = find_sandbox(settings.sandbox)
    except ScateError as error:
        return Check("Protection", CheckState.FAILED, str(error))
    if sandbox.bubblewrap:
        return Check("Protection", CheckState.OK, f"{sandbox}. Tests can still read your files.")
    is_off = settings.sandbox.mode == "off"
    fix = "Set sandbox.mode to auto." if is_off else "Use bubblewrap on Linux, or a container."
    return Check("Protection", CheckState.WARNING, f"{sandbox}. {fix}")


def _check_agent(settings: Settings, new: NewWorkspace | None) -> Iterator[Check]:
    try:
        choice, warning = choose_agent(settings), ""
        if new:
            with start_agent(choice, new.workspace) as (agent, version):
                warning = warn_of_no_review(agent, choice, settings)
        else:
            version = _read_version_without_project(choice, settings)
    except _NeedsProject:
        yield _skip_check("Agent")
    except (ScateError, AgentUnavailable) as error:
        yield Check("Agent", CheckState.FAILED, str(error))
    else:
        models = settings.model or " → ".join(settings.ladder)
        facts = ", ".join(filter(None, [version, models, choice.why]))
        yield Check("Agent", CheckState.OK, f"{choice.name} ({facts})")
        if warning:
            yield Check("Questions", CheckState.WARNING, warning)
        yield Check("Agent's rights", CheckState.OK, AGENT_RIGHTS.get(choice.name, FULL_RIGHTS))


class _NeedsProject(Exception):
    """The agent runs in the project's interpreter, so it cannot be checked without that."""


def _read_version_without_project(choice: AgentChoice, settings: Settings) -> str:
    def no_python(requirements: Sequence[str]) -> Command:
        raise _NeedsProject

    with tempfile.TemporaryDirectory() as empty:
        workplace = Workplace(Path(empty), Path(empty), ("tests",), TEST_COMMAND, no_python)
        with closing(make_agents(choice, workplace, settings)) as agent:
            return agent.check()


def _check_limits(settings: Settings) -> Check:
    try:
        load_strategy(settings)
    except ScateError as error:
        return Check("Limits", CheckState.FAILED, str(error))
    tests = settings.tests
    return Check(
        "Limits",
        CheckState.OK,
        f"${settings.budget:.2f} a run, {settings.max_turns} turns a target, "
        f"{settings.turn_timeout:g} s a turn, policy {settings.policy}.\n"
        f"{tests.timeout:g} s a new test, {tests.suite_timeout:g} s the suite, "
        f"{tests.memory_mb} MB a process, {settings.mutation.limit} mutants a target.",
    )


def _skip_check(name: str) -> Check:
    return Check(name, CheckState.NOT_CHECKED, "Fix what has failed, and run `scate doctor` again.")
