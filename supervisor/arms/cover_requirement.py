"""The `cover_requirement` arm: what the code was asked to do, where no test is known to check."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from scate.policies.base import Prior
from scate.supervisor.arms.base import Context, Offer, Preparation, Prepared
from scate.supervisor.arms.listing import PATIENCE, Room
from scate.supervisor.model.quoting import block, code
from scate.supervisor.model.requirements import RequirementStatus, Standing
from scate.supervisor.python.requirements.judge import JudgeContext
from scate.supervisor.python.requirements.judges import judge_allowance, judge_for, ration
from scate.supervisor.python.requirements.prose import is_rule
from scate.supervisor.python.requirements.question import OPENING

_REQUIREMENTS = 10
_WIDTH = 500
_WORTH_A_TURN = 3
"""When judging leaves fewer than these on the list, the next in line are judged too."""
_URGENCY = (RequirementStatus.UNCOVERED, RequirementStatus.UNJUDGED, RequirementStatus.UNKNOWN)


class CoverRequirement:
    name = "cover_requirement"
    title = "Test the requirements"
    description = "Lists documented promises with no test."
    prior = Prior(0.4, beyond_coverage=True)

    def offer(self, context: Context) -> Offer | None:
        return make_offer(list_due(context.observation.requirements, context.asked), context.asked)

    def prepare(self, context: Context, preparation: Preparation) -> Prepared:
        """Judge the listed requirements, so that those that turn out covered leave the list."""
        observer, questions = preparation.observer, preparation.questions
        standings, asked = context.observation.requirements, context.asked
        judge = judge_for(observer.settings, observer.workspace.cache)
        if judge is None or (judge.asks and questions is None):
            return Prepared(preparation.offer, requirements=_without_judge(standings))
        allowance = judge_allowance(observer.settings)
        ask = None
        if questions:
            ask = ration(questions.ask, partial(questions.spent, OPENING), allowance)
        target, every = context.observation.target, tuple(each.requirement for each in standings)
        seen = JudgeContext(observer, target, every, preparation.coverage, preparation.work)
        listed = set(preparation.offer.requirements)
        while unjudged := _find_unjudged(standings, listed):
            doing = f"Judging {len(unjudged)} of the requirements of {target.label}"
            observer.log.debug("working", doing=doing)
            judged = {each.requirement: each for each in judge.judge(unjudged, seen, ask)}
            standings = tuple(judged.get(each.requirement, each) for each in standings)
            is_spent = bool(_find_unjudged(standings, listed))
            if len(list_due(_pick(standings, listed), asked)) < _WORTH_A_TURN:
                listed |= {each.requirement.id for each in list_due(standings, asked)}
            if is_spent:
                standings = _without_judge(standings)
                break
        offer = make_offer(list_due(_pick(standings, listed), asked), asked)
        return Prepared(offer, requirements=standings)


def _pick(standings: Sequence[Standing], ids: set[str]) -> list[Standing]:
    return [each for each in standings if each.requirement.id in ids]


def _find_unjudged(standings: Sequence[Standing], ids: set[str]) -> list[Standing]:
    return [each for each in _pick(standings, ids) if each.status is RequirementStatus.UNJUDGED]


def _without_judge(standings: Sequence[Standing]) -> tuple[Standing, ...]:
    return tuple(replace(each, awaits_judge=False) for each in standings)


def list_due(standings: Sequence[Standing], asked: Mapping[str, int]) -> list[Standing]:
    """As many as one instruction lists, of those that are still worth asking about."""

    def times(each: Standing) -> int:
        return asked.get(each.requirement.id, 0)

    def rank(each: Standing) -> tuple[int, ...]:
        is_vague = not is_rule(each.requirement.text)
        return times(each), not each.doubted, _URGENCY.index(each.status), is_vague

    # Only evidence of a gap earns a second listing.
    waiting = [
        each
        for each in standings
        if each.is_open and times(each) < (PATIENCE if each.variant or each.doubted else 1)
    ]
    room = Room(_REQUIREMENTS)
    ranked = sorted(waiting, key=rank)[:_REQUIREMENTS]
    return [each for each in ranked if room.take(_write_entry(each, asked).values())]


def make_offer(listed: Sequence[Standing], asked: Mapping[str, int]) -> Offer | None:
    groups = defaultdict(list)
    for each in sorted(listed, key=lambda each: (each.requirement.path, each.requirement.line)):
        groups[_write_title(each)].append(_write_entry(each, asked))
    ids = tuple(each.requirement.id for each in listed)
    subjects = [{"title": title, "requirements": entries} for title, entries in groups.items()]
    if not ids:
        return None
    values = {"subjects": subjects, "example": ids[0]}
    return Offer("cover_requirement.j2", values, items=ids, requirements=frozenset(ids))


def _write_title(standing: Standing) -> str:
    requirement = standing.requirement
    parts = [code(requirement.function)] if requirement.function else []
    parts += [f"in {code(requirement.path, 200)}"]
    parts += [f"under {code(requirement.heading)}"] if requirement.heading else []
    return ", ".join(parts) if requirement.function else f"The module, {', '.join(parts)}"


def _write_entry(standing: Standing, asked: Mapping[str, int]) -> dict[str, str]:
    """The judge's input is held back at first, since an agent tests what it is shown."""
    requirement, variant = standing.requirement, standing.variant
    was_missed = variant is not None and requirement.id in asked
    return {
        "id": requirement.id,
        "text": code(requirement.text, _WIDTH),
        "doubt": code(standing.why, 200) if standing.doubted else "",
        "missed": block(variant.breach, "python", 600) if variant and was_missed else "",
    }
