"""What the engine does for arms, whichever they are, and what it tells the agent."""

from contextlib import closing

import pytest

from scate.supervisor import api
from scate.supervisor.arms.base import Offer, Prepared, Reviewed
from scate.supervisor.engine import conversation
from scate.supervisor.report.progress import describe
from scate.supervisor.store.store import Store
from support import engine
from support.engine import AGENT, ASKING, Asking, read_calls, run_script, script
from support.shop import AVERAGE, CART, IMPORTS, MEMBER, NEGATIVE, NEW, shop, supervise

FIRST = {"files": {NEW: IMPORTS + MEMBER}, "cost_usd": 0.1}
SECOND = {"files": {NEW: IMPORTS + MEMBER + NEGATIVE}, "cost_usd": 0.1}
THIRD = {"files": {NEW: IMPORTS + MEMBER + NEGATIVE + AVERAGE}, "cost_usd": 0.1}


def only(arm):
    path = arm if isinstance(arm, str) else f"{__name__}:{arm.__name__}"
    return {"arms": [path], "policy": "fixed:asking"}


def history(home):
    with closing(Store(home)) as store:
        return [each.result for each in store.read_history(f"{AGENT}/default")]


def test_the_table_says_what_real_pytest_does(tmp_path, home):
    report, _ = supervise(shop(tmp_path), THIRD["files"], keep="all")
    with closing(Store(home)) as store:
        (job,) = store.list_jobs(report.run)
    assert job.coverage == engine.cover(["tests/test_old.py::test_one", *report.tests])


def test_an_arm_gets_its_answers_and_its_own_state_and_its_turn_pays_for_them(root, home):
    report, sent = run_script(root, FIRST, THIRD, **only(ASKING))
    assert "Answer to Answer to turn 0?, and why? So far: None" in sent[0]["text"]
    assert "turn 1?, and why? So far: [1]" in sent[1]["text"]
    assert [each["session"] for each in read_calls(root.parent, "ask")] == [None] * 4
    assert [each.cost_usd for each in history(home)] == pytest.approx([0.12, 0.12])
    assert report.cost_usd == pytest.approx(0.24)


class Cheap(Asking):
    def prepare(self, context, preparation):
        preparation.questions.ask(["Same?", "Same?"], model="cheap")
        return Prepared(preparation.offer)


def test_questions_may_go_to_another_model_and_share_half_of_what_is_left(root):
    _, (sent,) = run_script(root, THIRD, budget=4, **only(Cheap))
    asked = [(each["model"], each["left"]) for each in read_calls(root.parent, "ask")]
    assert (asked, sent["model"]) == ([("cheap", 1), ("cheap", 1)], None)


class Insisting(Asking):
    def review(self, context, review):
        return Reviewed(continues=True)


def test_an_arm_that_continues_is_one_choice_until_it_has_nothing_to_say(root, home):
    settings = only(Insisting) | {"arms": [f"{__name__}:Insisting", "continue"]}
    report, _ = run_script(root, FIRST, SECOND, THIRD, **settings)
    assert [(each.turns, each.kept) for each in history(home)] == [(3, 3)]
    assert report.targets[0].stop_reason == "nothing_left"


class Passing(Asking):
    def prepare(self, context, preparation):
        preparation.questions.ask(["Anything?"])
        return Prepared(None, (context.state or 0) + 1)


def test_an_arm_with_nothing_to_say_after_all_takes_no_turn_and_is_not_asked_again(root, home):
    events = []
    report = api.run(
        CART, repo=root, listener=events.append, **script(root.parent, **only(Passing))
    )
    sent = read_calls(root.parent)
    assert any(describe(each).endswith("took no turn; cost $0.01") for each in events)
    assert (sent, report.targets[0].turns, report.targets[0].stop_reason) == (
        [],
        (),
        "nothing_left",
    )
    assert [(each.gain, each.cost_usd) for each in history(home)] == [(0, 0.01)]


class Hoarding(Asking):
    def review(self, context, review):
        return Reviewed(review.log)


def test_a_state_that_cannot_be_stored_is_named_and_the_answer_is_kept(root, home):
    report, _ = run_script(root, FIRST, **only(Hoarding))
    assert "The state of the arm asking cannot be stored" in report.error
    assert "test_member" in (home / "runs" / report.run / "unjudged.patch").read_text()


class Listing:
    name = "asking"

    def offer(self, context):
        return Offer("plain.j2", {"text": str(dict(context.asked))}, items=("it",))


def test_what_was_listed_in_a_lost_turn_was_not_asked_in_vain(root):
    _, sent = run_script(root, {"outcome": "crashed"}, {}, {}, max_turns=3, **only(Listing))
    assert ["{'it': 1}" in each["text"] for each in sent] == [False, False, True]


def test_each_target_has_a_session_of_its_own_and_the_tools_never_change(root, monkeypatch):
    monkeypatch.setattr(conversation, "TAKING_MCP", [AGENT])
    targets, policy = (f"{CART}::price", f"{CART}::average"), "support.outside:EachArm"
    arms = ["continue", "target_branch"]
    _, sent = run_script(root, FIRST, SECOND, THIRD, targets=targets, arms=arms, policy=policy)
    assert [each["session"] for each in sent] == [None, "first", None]
    assert ["Rules" in each["text"] for each in sent] == [True, False, True]
    assert sent[0]["mcp"] == sent[1]["mcp"] == sent[2]["mcp"] != []


def test_denied_commands_and_the_allowance_reach_the_report(root):
    report, _ = run_script(root, THIRD | {"denied": ["curl x", "curl x"], "allowance": 0.8})
    assert report.targets[0].turns[0].denied == ("curl x", "curl x")
    assert "denied 2 commands: `curl x`" in "".join(report.notes)
    assert "80% of the subscription's allowance" in "".join(report.notes)


def test_an_impossible_path_ends_the_asking_and_changes_no_figure(root):
    said = {"text": "IMPOSSIBLE 6: prices are <never> negative\nIMPOSSIBLE 14: nobody calls it"}
    report, sent = run_script(root, FIRST | said, policy="fixed:target_branch")
    (target,) = report.targets
    assert (len(sent), target.stop_reason, target.after.lines) == (1, "nothing_left", (8, 10))
    claims = [(each.line, each.reason) for each in target.claimed_impossible]
    assert claims == [(6, "prices are <never> negative"), (14, "nobody calls it")]
