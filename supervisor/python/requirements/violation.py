"""The `violation` judge: a requirement is covered when a test fails on code that breaks it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from scate.supervisor.model.coverage import IMPORT
from scate.supervisor.model.questions import Ask
from scate.supervisor.model.requirements import Requirement, RequirementStatus, Standing, Variant
from scate.supervisor.python.mutation.trials import Finding
from scate.supervisor.python.requirements.cache import Verdicts
from scate.supervisor.python.requirements.judge import JudgeContext
from scate.supervisor.python.requirements.question import proposal_in, question
from scate.supervisor.python.requirements.variant import placed
from scate.supervisor.python.requirements.vetting import Vetted, vetted


@dataclass(frozen=True)
class Violation:
    verdicts: Verdicts
    asks = True

    def judge(
        self, standings: Sequence[Standing], hearing: JudgeContext, ask: Ask | None
    ) -> list[Standing]:
        """Those for which `ask` has no money left stay unjudged."""
        wanted = [each.requirement for each in standings]
        answers = ask([question(each, hearing) for each in wanted]) if ask else []
        proposals = [
            proposal_in(answer, hearing.outline, hearing.subject(requirement))
            for requirement, answer in zip(wanted, answers, strict=False)
        ]
        judged = list(standings)
        hearing.observer.log.debug("working", doing=f"Trying variants of {hearing.target.label}")
        for index, outcome in enumerate(vetted(proposals, hearing) if proposals else ()):
            judged[index] = _with(judged[index], outcome)
            # A poor answer is not remembered, since another agent may do better.
            if outcome.variant or outcome.doubted or proposals[index].is_untestable:
                key = _key(wanted[index], hearing, whole_file=not outcome.variant)
                self.verdicts.put(key, asdict(outcome))
        return _tried(judged, hearing)

    def review(self, standings: Sequence[Standing], hearing: JudgeContext) -> list[Standing]:
        return _tried([self._remembered(each, hearing) for each in standings], hearing)

    def _remembered(self, standing: Standing, hearing: JudgeContext) -> Standing:
        if standing.status is not RequirementStatus.UNJUDGED:
            return standing
        for whole_file in (False, True):
            if known := self.verdicts.get(_key(standing.requirement, hearing, whole_file)):
                variant = Variant(**known["variant"]) if known["variant"] else None
                if variant is None or placed(variant, hearing.outline):
                    return _with(standing, Vetted(**known | {"variant": variant}))
        return standing


def _key(requirement: Requirement, hearing: JudgeContext, whole_file: bool) -> tuple[object, ...]:
    """A variant holds while its function does. That there is none depends on all the code."""
    place = hearing.target.module, requirement.function, requirement.text
    return "violation", *place, hearing.target.text if whole_file else ""


def _with(standing: Standing, outcome: Vetted) -> Standing:
    return replace(
        standing,
        status=RequirementStatus.UNKNOWN,
        why=outcome.why_not,
        doubted=outcome.doubted,
        variant=outcome.variant,
    )


def _tried(standings: Sequence[Standing], hearing: JudgeContext) -> list[Standing]:
    """Each variant is run as a mutant, against the tests that reach its function."""
    variants = {each.variant for each in standings if each.variant}
    places = {each: found for each in variants if (found := placed(each, hearing.outline))}
    if not places:
        return list(standings)
    observer = hearing.observer
    observer.workspace.copy.stage(hearing.work.files)
    findings = observer.tester.some_killers(
        hearing.target,
        {mutant: set(hearing.running(body)) for mutant, body in places.values()},
        hearing.coverage,
        hearing.passing,
        ranks=dict.fromkeys(hearing.work.tests, 1),
    )
    return [
        _decided(each, findings[places[each.variant][0]], hearing)
        if each.variant and each.variant in places
        else each
        for each in standings
    ]


def _decided(standing: Standing, finding: Finding, hearing: JudgeContext) -> Standing:
    killers = {kill.test for kill in finding.kills}
    if tests := tuple(test for test in hearing.passing if test in killers):
        return replace(standing, status=RequirementStatus.COVERED, tests=tests, why="")
    if finding.runner_failed or IMPORT in killers:
        status, why = RequirementStatus.UNKNOWN, "the tests could not be run with the variant"
    else:
        status, why = RequirementStatus.UNCOVERED, "every test passes with a variant that breaks it"
    return replace(standing, status=status, tests=(), why=why)
