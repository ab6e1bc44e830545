"""The `violation` judge: a requirement is covered when a test fails on code that breaks it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace

from scate.supervisor.errors import ScateError
from scate.supervisor.model.coverage import IMPORT
from scate.supervisor.model.mutants import Mutant
from scate.supervisor.model.questions import Ask
from scate.supervisor.model.quoting import clip, printable
from scate.supervisor.model.requirements import Requirement, RequirementStatus, Standing, Variant
from scate.supervisor.model.results import CaseResult, CaseStatus, SuiteRun, file_of, function_of
from scate.supervisor.python.mutation.trials import TrialResult
from scate.supervisor.python.requirements.judge import JudgeCache, JudgeContext
from scate.supervisor.python.requirements.question import (
    BREACH,
    Proposal,
    group_by_question,
    place_variant,
    read_proposals,
    write_question,
)
from scate.supervisor.python.suite import PytestSelection, run_tests


@dataclass(frozen=True)
class Vetting:
    variant: Variant | None = None
    why_not: str = ""
    doubted: bool = False
    is_untestable: bool = False


@dataclass(frozen=True)
class _Candidate:
    """A variant whose witnesses pass as the code is."""

    variant: Variant
    mutant: Mutant
    breach: frozenset[str]
    elsewhere: frozenset[str]


@dataclass(frozen=True)
class ViolationJudge:
    verdicts: JudgeCache
    asks = True

    def judge(
        self, standings: Sequence[Standing], context: JudgeContext, ask: Ask | None
    ) -> list[Standing]:
        """Ask for a variant of each, and try it. Those that `ask` cannot pay for stay unjudged."""
        groups = group_by_question([each.requirement for each in standings], context)
        answers = ask([write_question(each, context) for each in groups]) if ask else []
        proposals: dict[Requirement, Proposal] = {}
        for group, answer in zip(groups, answers, strict=False):
            proposals |= zip(group, read_proposals(answer, group, context), strict=True)
        judged = {each.requirement: each for each in standings}
        context.observer.log.debug("working", doing=f"Trying variants of {context.target.label}")
        outcomes = vet(list(proposals.values()), context) if proposals else []
        for requirement, outcome in zip(proposals, outcomes, strict=True):
            judged[requirement] = _apply(judged[requirement], outcome)
            # A poor answer is not remembered, since another agent may do better.
            if outcome.variant or outcome.doubted or outcome.is_untestable:
                key = _key(requirement, context, whole_file=not outcome.variant)
                self.verdicts.put(key, asdict(outcome))
        return _try_variants(list(judged.values()), context)

    def review(self, standings: Sequence[Standing], context: JudgeContext) -> list[Standing]:
        return _try_variants([self._recall(each, context) for each in standings], context)

    def _recall(self, standing: Standing, context: JudgeContext) -> Standing:
        if standing.status is not RequirementStatus.UNJUDGED:
            return standing
        for whole_file in (False, True):
            if known := self.verdicts.get(_key(standing.requirement, context, whole_file)):
                variant = Variant(**known["variant"]) if known["variant"] else None
                if variant is None or place_variant(variant, context.outline):
                    is_untestable = not (variant or known["doubted"])
                    outcome = Vetting(variant, known["why_not"], known["doubted"], is_untestable)
                    return _apply(standing, outcome)
        return standing


def _key(requirement: Requirement, context: JudgeContext, whole_file: bool) -> tuple[object, ...]:
    """Name a verdict. A variant holds while its function does; that there is none, the file."""
    place = context.target.module, requirement.function, requirement.text
    return "violation", *place, context.target.text if whole_file else ""


def _apply(standing: Standing, outcome: Vetting) -> Standing:
    return replace(
        standing,
        status=RequirementStatus.UNKNOWN,
        why=outcome.why_not,
        doubted=outcome.doubted,
        variant=outcome.variant,
        is_untestable=outcome.is_untestable,
    )


def _try_variants(standings: Sequence[Standing], context: JudgeContext) -> list[Standing]:
    """Each variant is run as a mutant, against the tests that reach its function."""
    variants = {each.variant for each in standings if each.variant}
    places = {each: found for each in variants if (found := place_variant(each, context.outline))}
    if not places:
        return list(standings)
    observer = context.observer
    observer.workspace.copy.stage(context.work.files)
    results = observer.tester.find_some_killers(
        context.target,
        {mutant: set(context.list_running(body)) for mutant, body in places.values()},
        context.coverage,
        context.passing,
        ranks=dict.fromkeys(context.work.tests, 1),
    )
    return [
        _decide(each, results[places[each.variant][0]], context)
        if each.variant and each.variant in places
        else each
        for each in standings
    ]


def _decide(standing: Standing, result: TrialResult, context: JudgeContext) -> Standing:
    killers = {kill.test for kill in result.kills}
    if tests := tuple(test for test in context.passing if test in killers):
        return replace(standing, status=RequirementStatus.COVERED, tests=tests, why="")
    if result.runner_failed or IMPORT in killers:
        status, why = RequirementStatus.UNKNOWN, "the tests could not be run with the variant"
    else:
        status, why = RequirementStatus.UNCOVERED, "every test passes with a variant that breaks it"
    return replace(standing, status=status, tests=(), why=why)


def vet(proposals: Sequence[Proposal], context: JudgeContext) -> list[Vetting]:
    """Run what the agent proposed, before any of it counts as evidence."""
    workspace = context.observer.workspace
    folder = workspace.project.test_folders[0]
    paths = [f"{folder}/test_scate_witness_{number}.py" for number in range(len(proposals))]
    pairs = list(zip(paths, proposals, strict=True))
    files = {path: each.witness.encode(errors="replace") for path, each in pairs if each.witness}
    try:
        ran = _run_witnesses(files, context) if files else SuiteRun()
        outcomes = [_check_unchanged(each, path, ran, context) for path, each in pairs]
        candidates = [each for each in outcomes if isinstance(each, _Candidate)]
        workspace.copy.stage(files)
        results = _try_witnesses(candidates, ran, context)
    finally:
        workspace.copy.stage(context.work.files)
    return [
        each if isinstance(each, Vetting) else _check_variant(each, results) for each in outcomes
    ]


def _run_witnesses(files: Mapping[str, bytes], context: JudgeContext) -> SuiteRun:
    workspace = context.observer.workspace
    workspace.copy.stage(files)
    selection = PytestSelection(list(files), cover=[context.target.path])
    return run_tests(workspace.launcher, selection.limit_time(workspace.settings.tests))


def _check_unchanged(
    proposal: Proposal, path: str, ran: SuiteRun, context: JudgeContext
) -> Vetting | _Candidate:
    def cases(*names: str) -> list[CaseResult]:
        functions = {f"{path}::{name}" for name in names}
        return [each for each in ran.results.values() if function_of(each.id) in functions]

    if not proposal.witness:
        return Vetting(why_not=proposal.trouble, is_untestable=proposal.is_untestable)
    breach, coverage = cases(BREACH), ran.coverage.get(context.target.path)
    if coverage is None or not breach:
        return Vetting(why_not="the answer's tests do not run")
    if failed := next((each for each in breach if each.status is not CaseStatus.PASSED), None):
        return _explain_failure(failed, has_run_the_code=failed.id in coverage.reach)
    if not (proposal.variant and (found := place_variant(proposal.variant, context.outline))):
        return Vetting(why_not=proposal.trouble)
    mutant, body = found
    running = coverage.within(body).reach
    elsewhere = [each.id for each in cases(*proposal.elsewhere) if each.status is CaseStatus.PASSED]
    if not (elsewhere := [test for test in elsewhere if test in running]):
        return Vetting(why_not="nothing shows that the variant behaves as before elsewhere")
    return _Candidate(
        proposal.variant, mutant, frozenset(e.id for e in breach), frozenset(elsewhere)
    )


def _explain_failure(breach: CaseResult, has_run_the_code: bool) -> Vetting:
    """Say what a failed breach shows. A test that is itself at fault casts no doubt."""
    failure = breach.failure
    if failure and has_run_the_code and breach.status is CaseStatus.FAILED:
        is_from_the_code = not failure.place.startswith(file_of(breach.id))
        if is_from_the_code or failure.kind in ("AssertionError", "Failed"):
            message = clip(printable(failure.message.strip().partition("\n")[0]), 160)
            why_not = f"the code as it is fails a check of it: {message}"
            return Vetting(why_not=why_not, doubted=True)
    return Vetting(why_not="the answer's test of the breach does not work")


def _try_witnesses(
    candidates: Sequence[_Candidate], ran: SuiteRun, context: JudgeContext
) -> dict[Mutant, TrialResult]:
    suspects: dict[Mutant, set[str]] = {}
    for each in candidates:  # two answers may hold the same variant
        suspects.setdefault(each.mutant, set()).update(each.breach, each.elsewhere)
    if not suspects:
        return {}
    suspected = set().union(*suspects.values())
    tests = {test: result for test, result in ran.results.items() if test in suspected}
    target, tester = context.target, context.observer.tester
    try:
        return tester.find_all_killers(target, suspects, ran.coverage[target.path], tests)
    except ScateError:  # the answers' tests are at fault, not the project's
        return {}


def _check_variant(candidate: _Candidate, results: Mapping[Mutant, TrialResult]) -> Vetting:
    result = results.get(candidate.mutant, TrialResult(runner_failed=True))
    killers = {kill.test for kill in result.kills}
    if result.runner_failed or IMPORT in killers:
        return Vetting(why_not="the variant does not run")
    if not candidate.elsewhere <= result.spared - killers:
        return Vetting(why_not="the variant breaks more than this requirement")
    if not candidate.breach & killers:
        return Vetting(why_not="the variant passes its own test of the breach")
    return Vetting(candidate.variant)
