from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scate.supervisor.arms.add_mutants import AddMutants
from scate.supervisor.arms.instruction import LIMIT
from scate.supervisor.engine.equivalents import read_equivalence_claims
from scate.supervisor.model.mutants import Fate, Judgement, Mutant, Share
from support.observed import context_of, said, unrun

MODULE = unrun("def price(n):\n    return _tax(n)\ndef _tax(n):\n    return n * 2\n")


def judged(id, line=4, fate=Fate.SURVIVED, **more):
    mutant = Mutant(id, line, "_tax", "arithmetic", "    return n * 2", "    return n / 2")
    return Judgement(replace(mutant, **more), fate)


def offer_for(root, *judgements, **more):
    return AddMutants().offer(context_of(replace(MODULE, mutants=judgements), root, **more))


def test_survivors_are_shown_as_diffs_under_their_function(tmp_path):
    assert (
        "`_tax`, reached through `price`\n"
        "```diff\n@@ m1, line 4 @@\n- return n * 2\n+ return n / 2\n```"
    ) in said(offer_for(tmp_path, judged("m1")), MODULE)


def test_only_shown_survivors_that_are_still_in_doubt_are_listed(tmp_path):
    others = [judged(fate.value, fate=fate) for fate in Fate if fate is not Fate.SURVIVED]
    others += [judged("hidden", share=Share.HIDDEN), judged("same"), judged("stubborn")]
    known = {"equivalent": frozenset({"same"}), "asked": {"stubborn": 2}}
    assert offer_for(tmp_path, *others, **known) is None
    assert offer_for(tmp_path, *others, judged("m1"), **known).mutants == {"m1"}


def test_mutants_not_yet_shown_and_lines_not_yet_shown_come_first(tmp_path):
    crowd = [*(judged(f"m{n}") for n in range(60)), judged("lone", line=2, function="price")]
    first = offer_for(tmp_path, *crowd)
    second = offer_for(tmp_path, *crowd, asked=dict.fromkeys(first.items, 1))
    assert "lone" in first.mutants
    assert not first.mutants & second.mutants


def test_the_change_stays_in_view_in_a_vast_line_and_a_long_statement(tmp_path):
    wide, tall = "x" * 10_000, "  1,\n" * 300
    offer = offer_for(
        tmp_path,
        judged("wide", before=f"{wide} < {wide}", after=f"{wide} <= {wide}"),
        judged("tall", before=f"(\n{tall}  7,\n{tall})", after=f"(\n{tall}  8,\n{tall})"),
    )
    text = said(offer, MODULE)
    assert "x <= x" in text
    assert "- 7,\n+ 8," in text
    assert len(text) < 2000


def test_every_mutant_that_is_claimed_is_in_the_text_however_many_there_are(tmp_path):
    big = {"before": ("a" * 500 + "\n") * 9, "after": ("```" * 500 + "\n") * 9}
    offer = offer_for(tmp_path, *(judged(f"m{n}", function=f"f{n % 2}", **big) for n in range(500)))
    text = said(offer, MODULE)
    assert len(text) < LIMIT / 2
    assert all(f"@@ {id}," in text for id in offer.mutants)


@pytest.mark.parametrize(
    "line",
    [
        "EQUIVALENT a1: both give 0",
        "- `EQUIVALENT a1: both give 0`",
        "1. **EQUIVALENT a1:** both give 0",
        "> **EQUIVALENT** `a1`: both give 0",
        "### Equivalent <a1> — both give 0",
        "`EQUIVALENT a1`: both give 0",
        "| EQUIVALENT | a1 | both give 0 |",
        "EQUIVALENT a1, line 4: both give 0",
        "EQUIVALENT a1 (line 4): both give 0",
        "EQUIVALENT a1:\n  both give 0",
    ],
)
def test_a_claim_is_read_through_markdown(line):
    assert read_equivalence_claims(f"Done.\n\n{line}\r\nBye.", ["a1", "a12"]) == {
        "a1": "both give 0"
    }


def test_one_line_may_claim_several_and_keeps_the_code_in_its_reason():
    claims = read_equivalence_claims(
        "EQUIVALENT a1, a12 and b: `n` is never `0`", ["a1", "a12", "b"]
    )
    assert claims == dict.fromkeys(["a1", "a12", "b"], "`n` is never `0`")


@pytest.mark.parametrize(
    "reply",
    [
        "EQUIVALENT <id>: <why>",
        "EQUIVALENT a1: <why>",
        "EQUIVALENT a1",
        "EQUIVALENT a1:\nEQUIVALENT zz: not listed",
        "EQUIVALENT a123: not listed",
        "NOT EQUIVALENT a1: a test kills it",
        "I wondered whether to write EQUIVALENT a1: it is not",
        "Equivalent a1 is not, so I killed it",
    ],
)
def test_what_is_not_a_claim_is_not_taken_for_one(reply):
    assert read_equivalence_claims(reply, ["a1"]) == {}


def test_an_echo_of_the_instruction_claims_nothing(tmp_path):
    offer = offer_for(tmp_path, judged("m1", before="EQUIVALENT m1: says the source"))
    assert read_equivalence_claims(said(offer, MODULE), offer.mutants) == {}


@settings(derandomize=True, deadline=None, database=None)
@given(st.text())
def test_any_reply_gives_printable_reasons_for_listed_mutants_only(text):
    claims = read_equivalence_claims(f"EQUIVALENT a1: {text}", ["a1"])
    assert set(claims) <= {"a1"}
    assert all(reason.replace("\t", " ").isprintable() for reason in claims.values())
