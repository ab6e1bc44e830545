"""Running what the agent proposed, before any of it counts as evidence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from scate.supervisor.errors import ScateError
from scate.supervisor.model.coverage import IMPORT
from scate.supervisor.model.mutants import Mutant
from scate.supervisor.model.quoting import clip, printable
from scate.supervisor.model.requirements import Variant
from scate.supervisor.model.results import CaseResult, CaseStatus, SuiteRun, file_of, function_of
from scate.supervisor.python.mutation.trials import Finding
from scate.supervisor.python.requirements.judge import JudgeContext
from scate.supervisor.python.requirements.question import BREACH, Proposal
from scate.supervisor.python.requirements.variant import placed
from scate.supervisor.python.suite import PytestSelection, run_tests


@dataclass(frozen=True)
class Vetted:
    variant: Variant | None = None
    why_not: str = ""
    doubted: bool = False


@dataclass(frozen=True)
class _Trial:
    """A variant whose witnesses pass as the code is."""

    variant: Variant
    mutant: Mutant
    breach: frozenset[str]
    elsewhere: frozenset[str]


def vetted(proposals: Sequence[Proposal], hearing: JudgeContext) -> list[Vetted]:
    workspace = hearing.observer.workspace
    folder = workspace.project.test_folders[0]
    paths = [f"{folder}/test_scate_witness_{number}.py" for number in range(len(proposals))]
    pairs = list(zip(paths, proposals, strict=True))
    files = {path: each.witness.encode(errors="replace") for path, each in pairs if each.witness}
    try:
        ran = _run(files, hearing) if files else SuiteRun()
        outcomes = [_as_the_code_is(each, path, ran, hearing) for path, each in pairs]
        trials = [each for each in outcomes if isinstance(each, _Trial)]
        workspace.copy.stage(files)
        findings = _tried(trials, ran, hearing)
    finally:
        workspace.copy.stage(hearing.work.files)
    return [each if isinstance(each, Vetted) else _verdict(each, findings) for each in outcomes]


def _run(files: Mapping[str, bytes], hearing: JudgeContext) -> SuiteRun:
    workspace = hearing.observer.workspace
    limits = workspace.settings.tests
    workspace.copy.stage(files)
    plan = PytestSelection(
        list(files),
        cover=[hearing.target.path],
        test_timeout=limits.timeout,
        timeout=limits.suite_timeout,
    )
    return run_tests(workspace.launcher, plan)


def _as_the_code_is(
    proposal: Proposal, path: str, ran: SuiteRun, hearing: JudgeContext
) -> Vetted | _Trial:
    def cases(*names: str) -> list[CaseResult]:
        functions = {f"{path}::{name}" for name in names}
        return [each for each in ran.results.values() if function_of(each.id) in functions]

    if not proposal.witness:
        return Vetted(why_not=proposal.trouble)
    breach, coverage = cases(BREACH), ran.coverage.get(hearing.target.path)
    if coverage is None or not breach:
        return Vetted(why_not="the answer's tests do not run")
    if failed := next((each for each in breach if each.status is not CaseStatus.PASSED), None):
        return _failed(failed, has_run_the_code=failed.id in coverage.reach)
    if not (proposal.variant and (found := placed(proposal.variant, hearing.outline))):
        return Vetted(why_not=proposal.trouble)
    mutant, body = found
    running = coverage.within(body).reach
    elsewhere = [each.id for each in cases(*proposal.elsewhere) if each.status is CaseStatus.PASSED]
    if not (elsewhere := [test for test in elsewhere if test in running]):
        return Vetted(why_not="nothing shows that the variant behaves as before elsewhere")
    return _Trial(proposal.variant, mutant, frozenset(e.id for e in breach), frozenset(elsewhere))


def _failed(breach: CaseResult, has_run_the_code: bool) -> Vetted:
    """A test that trips over its own feet says nothing about the code."""
    failure = breach.failure
    if failure and has_run_the_code and breach.status is CaseStatus.FAILED:
        is_from_the_code = not failure.place.startswith(file_of(breach.id))
        if is_from_the_code or failure.kind in ("AssertionError", "Failed"):
            message = clip(printable(failure.message.strip().partition("\n")[0]), 160)
            return Vetted(why_not=f"the code as it is fails a check of it: {message}", doubted=True)
    return Vetted(why_not="the answer's test of the breach does not work")


def _tried(trials: Sequence[_Trial], ran: SuiteRun, hearing: JudgeContext) -> dict[Mutant, Finding]:
    suspects: dict[Mutant, set[str]] = {}
    for each in trials:  # two answers may hold the same variant
        suspects.setdefault(each.mutant, set()).update(each.breach, each.elsewhere)
    if not suspects:
        return {}
    wanted = set().union(*suspects.values())
    tests = {test: result for test, result in ran.results.items() if test in wanted}
    target, tester = hearing.target, hearing.observer.tester
    try:
        return tester.every_killer(target, suspects, ran.coverage[target.path], tests)
    except ScateError:  # the answers' tests are at fault, not the project's
        return {}


def _verdict(trial: _Trial, findings: Mapping[Mutant, Finding]) -> Vetted:
    finding = findings.get(trial.mutant, Finding(runner_failed=True))
    killers = {kill.test for kill in finding.kills}
    if finding.runner_failed or IMPORT in killers:
        return Vetted(why_not="the variant does not run")
    if not trial.elsewhere <= finding.spared - killers:
        return Vetted(why_not="the variant breaks more than this requirement")
    if not trial.breach & killers:
        return Vetted(why_not="the variant passes its own test of the breach")
    return Vetted(trial.variant)
