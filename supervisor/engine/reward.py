"""Measuring what a turn gained, and what each offer could."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from scate.supervisor.arms.base import Offer
from scate.supervisor.model.coverage import Branch
from scate.supervisor.model.gain import Gain
from scate.supervisor.model.mutants import Judgement, Share
from scate.supervisor.model.observation import Observation
from scate.supervisor.model.requirements import RequirementStatus, Standing
from scate.supervisor.python.analysis.complexity import complexity_by_line
from scate.supervisor.python.analysis.definitions import Outline

MOST_PAID_CLAIMS = 20
"""For each target, since a claim is only the agent's word."""
FOUND_UNCOVERED = 0.5
"""The chance assumed for a requirement that has yet to be judged."""
BUG_SCORE_A_REQUIREMENT = 0.02
BUG_SCORE_A_DOUBT = 0.3
"""For a requirement whose judge found that the code does not meet it."""


def measure_gain(before: Observation, after: Observation) -> Gain:
    caught = {each.mutant.id for each in before.mutants if each.caught}
    gain = _weigh(
        complexity_by_line(after.target),
        after.coverage.covered_lines - before.coverage.covered_lines,
        after.coverage.covered_branches - before.coverage.covered_branches,
        [each for each in after.mutants if each.caught and each.mutant.id not in caught],
    )
    covered = {each.requirement for each in before.requirements if each.is_covered}
    met = [e for e in after.requirements if e.is_covered and e.requirement not in covered]
    was_open = {each.requirement for each in before.requirements if each.is_open}
    claims = sum(each.is_claimed and each.requirement in was_open for each in after.requirements)
    return replace(
        gain,
        requirements=_weigh_requirements(met, after),
        claims=_count_paid_claims(before, claims),
    )


def weigh_offers(
    now: Observation, offers: Mapping[str, Offer], bug_points: float = 0.0
) -> dict[str, Gain]:
    """Work out what each offer would gain, with the mutants on the lines that it would reach."""
    complexity = complexity_by_line(now.target)

    def aimed_at(offer: Offer) -> list[Judgement]:
        return [
            each
            for each in now.mutants
            if not each.caught
            and (
                each.mutant.id in offer.mutants
                or each.mutant.line in offer.lines
                or (offer.aims_at_all and each.mutant.share is Share.HIDDEN)
            )
        ]

    return {
        arm: _weigh(complexity, offer.lines, offer.branches, aimed_at(offer))
        + _weigh_requirement_offer(now, offer, bug_points)
        + Gain(bug_points=offer.bug_score * bug_points)
        for arm, offer in offers.items()
    }


def weight(complexity: int) -> float:
    """1 in straight-line code, and 2 at a cyclomatic complexity of 20."""
    return 1 + math.log(complexity, 20)


def _weigh_requirement_offer(now: Observation, offer: Offer, bug_points: float) -> Gain:
    """Only a verdict earns a requirement's full worth, so without a judge there is little."""
    listed = [each for each in now.requirements if each.requirement.id in offer.requirements]
    uncovered = [each for each in listed if each.status is RequirementStatus.UNCOVERED]
    awaited = [
        each for each in listed if each.status is RequirementStatus.UNJUDGED and each.awaits_judge
    ]
    scores = (BUG_SCORE_A_DOUBT if each.doubted else BUG_SCORE_A_REQUIREMENT for each in listed)
    return Gain(
        requirements=_weigh_requirements(uncovered, now)
        + FOUND_UNCOVERED * _weigh_requirements(awaited, now),
        claims=_count_paid_claims(now, len(listed) - len(uncovered) - len(awaited)),
        bug_points=bug_points * sum(scores),
    )


def _count_paid_claims(before: Observation, more: int) -> int:
    made = sum(bool(each.named_by) and not each.is_covered for each in before.requirements)
    return max(0, min(more, MOST_PAID_CLAIMS - made))


def _weigh_requirements(standings: Collection[Standing], now: Observation) -> float:
    if not standings:
        return 0.0
    outline, complexity = Outline(now.target.tree, now.target.text), complexity_by_line(now.target)
    subjects = (outline.find(each.requirement.function or "") for each in standings)
    lines = (each.span[-1] if each and not each.is_class else 0 for each in subjects)
    return math.fsum(weight(complexity.get(line, 1)) for line in lines)


def _weigh(
    complexity: Mapping[int, int],
    lines: Iterable[int],
    branches: Iterable[Branch],
    kills: Collection[Judgement],
) -> Gain:
    def total(places: Iterable[int]) -> float:
        return math.fsum(weight(complexity.get(line, 1)) for line in places)

    def killed(share: Share) -> float:
        return total(each.mutant.line for each in kills if each.mutant.share is share)

    starts = (start for start, _ in branches)
    return Gain(total(lines), total(starts), killed(Share.SHOWN), killed(Share.HIDDEN))
