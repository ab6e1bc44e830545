"""The `cover_requirement` arm: what the code was asked to do, where no test is known to check."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate

from scate.policies.base import Prior
from scate.supervisor.arms.base import Context, Offer, Preparation, Prepared, Review, Reviewed
from scate.supervisor.arms.listing import PATIENCE
from scate.supervisor.model.quoting import block, code
from scate.supervisor.model.requirements import RequirementStatus, Standing, explain_unjudged
from scate.supervisor.python.requirements.judge import JudgeContext, ids_in
from scate.supervisor.python.requirements.judges import judge_allowance, make_judge, ration
from scate.supervisor.python.requirements.question import OPENING
from scate.supervisor.python.requirements.suspicion import Suspicion

_REQUIREMENTS = 80
_ROOM = 10_000
"""Characters of listing. Most modules' requirements fit, and so does the rest of an instruction."""
_WIDTH = 500
_WORTH_A_TURN = 3
"""When judging leaves fewer than these on the list, the next in line are judged too."""
_URGENCY = (RequirementStatus.UNCOVERED, RequirementStatus.UNJUDGED, RequirementStatus.UNKNOWN)
_SKIPPED = re.compile(r"(?m)^\W*SKIPPED\b.*")
_NO_JUDGE = "the setting requirements.judge is none, as it is under --goal bugs"
_NO_QUESTIONS = "the judge has to ask the agent questions, and this agent takes none"
_NO_MONEY = (
    "judging had spent its share of the budget (requirements.judge_share), or got no answers"
)


class CoverRequirement:
    name = "cover_requirement"
    title = "Test the requirements"
    description = "Lists documented promises with no test."
    goal = "both"
    prior = Prior(0.4, beyond_coverage=True)

    def offer(self, context: Context) -> Offer | None:
        observation, asked = context.observation, context.asked
        ranked = rank_due(observation.requirements, context)
        return make_offer(take_listing(ranked, asked), asked)

    def prepare(self, context: Context, preparation: Preparation) -> Prepared:
        """Judge the listed requirements, so that those that turn out covered leave the list."""
        observer, questions = preparation.observer, preparation.questions
        standings, asked = context.observation.requirements, context.asked
        judge = make_judge(observer.settings, observer.workspace.cache)
        if judge is None or (judge.asks and questions is None):
            why = _NO_JUDGE if judge is None else _NO_QUESTIONS
            return Prepared(preparation.offer, requirements=_without_judge(standings, why))
        allowance = judge_allowance(observer.settings)
        ask = None
        if questions:
            ask = ration(questions.ask, partial(questions.spent, OPENING), allowance)
        target, every = context.observation.target, tuple(each.requirement for each in standings)
        seen = JudgeContext(observer, target, every, preparation.coverage, preparation.work)
        listed = set(preparation.offer.requirements)
        while unjudged := _find_unjudged(rank_due(standings, context), listed):
            doing = f"Judging {len(unjudged)} of the requirements of {target.label}"
            observer.log.debug("working", doing=doing)
            judged = {each.requirement: each for each in judge.judge(unjudged, seen, ask)}
            standings = tuple(judged.get(each.requirement, each) for each in standings)
            is_spent, due = bool(_find_unjudged(standings, listed)), rank_due(standings, context)
            if len(_pick(due, listed)) < _WORTH_A_TURN:
                listed |= {each.requirement.id for each in take_listing(due, asked)}
            if is_spent:
                standings = _without_judge(standings, _NO_MONEY)
                break
        ranked = rank_due(_pick(standings, listed), context)
        return Prepared(make_offer(take_listing(ranked, asked), asked), requirements=standings)

    def review(self, context: Context, review: Review) -> Reviewed:
        """Remember the ids of those that the agent has left without a test on purpose."""
        skipped = ids_in(" ".join(_SKIPPED.findall(review.reply)))
        return Reviewed(sorted({*skipped, *(context.state or ())}))


def _pick(standings: Sequence[Standing], ids: set[str]) -> list[Standing]:
    return [each for each in standings if each.requirement.id in ids]


def _find_unjudged(standings: Sequence[Standing], ids: set[str]) -> list[Standing]:
    return [each for each in _pick(standings, ids) if each.status is RequirementStatus.UNJUDGED]


def _without_judge(standings: Sequence[Standing], why: str) -> tuple[Standing, ...]:
    return explain_unjudged([replace(each, awaits_judge=False) for each in standings], why)


def rank_due(standings: Sequence[Standing], context: Context) -> list[Standing]:
    """Those that are still worth asking about, the likeliest to be contradicted first."""

    def times(each: Standing) -> int:
        return context.asked.get(each.requirement.id, 0)

    def is_due(each: Standing) -> bool:
        """The agent's word that there is nothing to test counts, unless a judge knows better."""
        is_skipped = each.requirement.id in (context.state or ())
        has_evidence = bool(each.variant or each.doubted)
        return each.is_open and times(each) < PATIENCE and (has_evidence or not is_skipped)

    if not (waiting := list(filter(is_due, standings))):
        return []
    suspicion = Suspicion(context.observation.target)

    def rank(each: Standing) -> tuple[float, ...]:
        urgency = _URGENCY.index(each.status)
        return times(each), not each.doubted, urgency, -suspicion.score(each.requirement)

    return sorted(waiting, key=rank)


def take_listing(ranked: Sequence[Standing], asked: Mapping[str, int]) -> list[Standing]:
    """Take as many as one instruction holds."""
    first, titles, sizes = ranked[:_REQUIREMENTS], set(), []
    for each in first:
        title, entry = _write_title(each), _write_entry(each, asked)
        words = sum(map(len, entry.values()))
        sizes.append(words + len(title) * (title not in titles))
        titles.add(title)
    return [each for each, size in zip(first, accumulate(sizes), strict=True) if size <= _ROOM]


def make_offer(listed: Sequence[Standing], asked: Mapping[str, int]) -> Offer | None:
    """Each function's sentences stand together, as they were written, where its first ranks."""
    if not listed:
        return None
    groups: dict[str, list[dict[str, str]]] = {_write_title(each): [] for each in listed}
    for each in sorted(listed, key=lambda each: each.requirement.line):
        groups[_write_title(each)].append(_write_entry(each, asked))
    ids = tuple(each.requirement.id for each in listed)
    subjects = [{"title": title, "requirements": entries} for title, entries in groups.items()]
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
