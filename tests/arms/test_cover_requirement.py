from dataclasses import replace

from scate.supervisor.arms.cover_requirement import CoverRequirement
from scate.supervisor.engine import reward
from scate.supervisor.model.requirements import Requirement, RequirementStatus, Standing, Variant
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
    )
    assert offer.items == ("r0000004", "r0000003", "r0000002", "r0000001")


def test_a_long_list_is_worked_through_and_then_given_up():
    standings, asked = [standing(n) for n in range(25)], {}
    while offer := offer_on(*standings, asked=asked):
        assert len(offer.items) <= 10
        assert asked.keys().isdisjoint(offer.items)
        asked |= dict.fromkeys(offer.items, 1)
    assert len(asked) == 25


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
