import re
from collections import Counter
from dataclasses import replace

from scate.supervisor.arms.base import Review
from scate.supervisor.arms.cover_requirement import CoverRequirement
from scate.supervisor.engine import reward
from scate.supervisor.model.requirements import Requirement, RequirementStatus, Standing, Variant
from scate.supervisor.python.requirements.docstrings import read_docstrings
from support.observed import context_of, said, unrun

MODULE = unrun("def f():\n    return 1\n")
VARIANT = Variant("f", "", "", "def test_breach(): assert f(41) == 42")


def standing(number, status=RequirementStatus.UNJUDGED, text="It must hold.", **more):
    return Standing(Requirement(f"r{number:07}", text, "mod.py", number, "f"), status, **more)


def seen(*standings):
    return replace(MODULE, requirements=standings)


def offer_on(*standings, asked=None):
    return CoverRequirement().offer(context_of(seen(*standings), None, asked=asked or {}))


def headroom(*standings):
    return reward.weigh_offers(seen(*standings), {"arm": offer_on(*standings)})["arm"].points


def test_only_open_requirements_are_listed_and_the_surest_gaps_first():
    offer = offer_on(
        standing(1, RequirementStatus.UNKNOWN),
        standing(2),
        standing(3, RequirementStatus.UNCOVERED, named_by=("t",)),
        standing(4, RequirementStatus.UNKNOWN, doubted=True),
        standing(5, RequirementStatus.COVERED),
        standing(6, named_by=("t",)),
        standing(7, bugs=("t",)),
        standing(8, RequirementStatus.UNKNOWN, is_untestable=True),
    )
    assert offer.items == ("r0000004", "r0000003", "r0000002", "r0000001")


def test_a_long_list_is_worked_through_and_then_given_up():
    standings, asked = (
        [standing(n, text="It must hold. " * (n % 20)) for n in range(200)],
        Counter(),
    )
    while offer := offer_on(*standings, asked=asked):
        assert all(each in said(offer, MODULE) for each in offer.items)
        asked.update(offer.items)
        assert len(asked) == 200 or max(asked.values()) == 1
    assert list(asked.values()) == [2] * 200


def test_what_the_agent_skips_is_not_listed_again_unless_a_judge_has_found_a_gap():
    gap = standing(3, RequirementStatus.UNCOVERED, variant=VARIANT)
    module, arm = seen(standing(1), standing(2), gap), CoverRequirement()
    context = context_of(module, None, asked={f"r000000{n}": 1 for n in (1, 2, 3)})
    reply = "I had no time for r0000002.\n**SKIPPED:** `r0000001`, r0000003"
    state = arm.review(context, Review(module, reply, (), False, None, None)).state
    assert arm.offer(replace(context, state=state)).items == ("r0000003", "r0000002")


def test_an_ordinary_modules_requirements_fit_in_one_turn():
    assert len(offer_on(*(standing(n, text="x" * 100) for n in range(80))).items) == 80


SUSPECT = '''
    def plain(text):
        """Tidy a text."""
        return text.strip()

    def bounded(text):
        """It has at most 80 characters."""
        return text[:80]

    def unread(text, fill):
        """:param fill: Pads the short lines."""
        return text

    def other_default(text, width=70):
        """:param width: Defaults to 72."""
        return text[:width]

    def same_default(text, width=72):
        """:param width: Defaults to 72."""
        return text[:width]

    def other_error(text):
        """Raises KeyError."""
        raise ValueError(text)
    '''


def test_what_visibly_clashes_with_the_code_is_listed_first_and_the_vague_last():
    module = unrun(SUSPECT)
    module = replace(module, requirements=tuple(map(Standing, read_docstrings(module.target))))
    offer = CoverRequirement().offer(context_of(module, None))
    order = re.findall(r"(?m)^`(\w+)`, in", said(offer, module))
    assert order == ["other_default", "other_error", "unread", "bounded", "same_default", "plain"]


def test_a_proven_gap_is_listed_twice_and_only_then_with_the_judges_input():
    gap = standing(1, RequirementStatus.UNCOVERED, variant=VARIANT)
    first, second, third = (offer_on(gap, asked=a) for a in ({}, {"r0000001": 1}, {"r0000001": 2}))
    assert "f(41)" not in said(first, MODULE)
    assert "f(41)" in said(second, MODULE)
    assert third is None


def test_a_requirement_is_quoted_as_data():
    text = said(offer_on(standing(1, text="Ends `here`. {{ 7 * 7 }} \x1b[2J")), MODULE)
    assert "- r0000001: `` Ends `here`. {{ 7 * 7 }} \\x1b[2J ``" in text


def test_headroom_is_what_the_offer_could_earn():
    gap, blind = standing(1, RequirementStatus.UNCOVERED), standing(2)
    done = seen(replace(gap, status=RequirementStatus.COVERED), replace(blind, named_by=("t",)))
    assert headroom(gap, blind) == reward.measure_gain(seen(gap, blind), done).points
    assert 0 < headroom(blind) < headroom(replace(blind, awaits_judge=True)) < headroom(gap)


def test_naming_a_requirement_earns_nothing_against_a_verdict_or_twice():
    gap, claimed = standing(1, RequirementStatus.UNCOVERED), standing(2, named_by=("t",))
    after = seen(replace(gap, named_by=("t",)), replace(claimed, named_by=("t", "u")))
    assert reward.measure_gain(seen(gap, claimed), after).points == 0


def test_claims_cannot_be_farmed():
    def after(claims):
        return seen(*(standing(n, named_by=("t",) * (n < claims)) for n in range(100)))

    paid = [reward.measure_gain(after(n), after(n + 7)).claims for n in range(0, 98, 7)]
    assert sum(paid) == reward.MOST_PAID_CLAIMS
    assert headroom(*after(reward.MOST_PAID_CLAIMS).requirements) == 0
