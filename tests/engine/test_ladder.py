"""A run on a ladder of models, and the reasons that it gives."""

import json
import re
import sys
from contextlib import closing
from dataclasses import replace

import pytest

from scate.supervisor import api
from scate.supervisor.arms.base import Offer
from scate.supervisor.drivers.run import start
from scate.supervisor.drivers.sharing import exchange
from scate.supervisor.drivers.step import hook
from scate.supervisor.drivers.step.session import StepCall
from scate.supervisor.errors import ScateError
from scate.supervisor.settings.ladder import split_rung
from scate.supervisor.settings.load import load_settings
from scate.supervisor.store.history import list_learners
from scate.supervisor.store.store import Store
from support.engine import AGENT, ASKING, OneTurnEach, read_calls, run_script, script
from support.logs import log_turn
from support.outside import invoke, invoke_json
from support.projects import write
from support.shop import AVERAGE, CART, IMPORTS, MEMBER, NEGATIVE, NEW

FIRST = {"files": {NEW: IMPORTS + MEMBER}, "cost_usd": 0.125}
SECOND = {"files": {NEW: IMPORTS + MEMBER + NEGATIVE}, "cost_usd": 0.5}
THIRD = {"files": {NEW: IMPORTS + MEMBER + NEGATIVE + AVERAGE}, "cost_usd": 0.5}
IDLE = {"cost_usd": 0.125}
MARKUP = "<b>[red]</b> @all \x1b[2J\nsk-a-key-of-the-user"
AS_TEXT = r"<b>[red]</b> @all \x1b[2J [API_KEY]"


class Nagging:
    """It asks for what is missed, until it has done so twice in vain."""

    name = "nagging"

    def offer(self, context):
        missed, asked = context.observation.coverage.missed_lines, context.asked.get("it", 0)
        text = {"text": f"{sorted(missed)}, asked {asked} times"}
        return Offer("plain.j2", text, missed, items=("it",)) if missed and asked < 2 else None


class Explaining(OneTurnEach):
    def give_reason(self, situation, history, arm):
        return f"Chose {arm}: {MARKUP}"


class Highest:
    def weigh_rungs(self, situation, rungs):
        return {rungs[0].name: 1e-9, rungs[-1].name: 1}

    def weigh(self, situation, history):
        return {situation.options[0].arm: 1}


class Rising(Highest):
    def weigh_rungs(self, situation, rungs):
        return {rungs[-1 if len(situation.earlier) in (1, 2) else 0].name: 1}


class Effortless:
    """A plugin from before there were efforts."""

    def __init__(self, options, workplace):
        self.close = lambda: None


NAGGING = {"arms": [f"{__name__}:Nagging"], "policy": "fixed:nagging"}
ONE_EACH = NAGGING | {"policy": f"{__name__}:Explaining"}


def list_models(sent):
    return [(each["model"], each["effort"], each["session"]) for each in sent]


def test_a_climb_gets_a_fresh_session_a_summary_a_new_hearing_and_a_log_of_its_own(
    root, home, tmp_path
):
    replies = FIRST, IDLE, IDLE, IDLE, SECOND | {"outcome": "interrupted"}, SECOND, THIRD
    first, _ = run_script(root, *replies, ladder="phi3:medium, /my/big@1+high", **NAGGING)
    report = api.resume(repo=root, agents=script(tmp_path, *replies)["agents"])

    small, big, sent = ("phi3:medium", None), ("/my/big@1", "high"), read_calls(tmp_path)
    assert first.interrupted
    assert list_models(sent) == [
        *((*small, session) for session in (None, "first", "first")),
        *((*big, session) for session in (None, "first", "first", "first")),
    ]
    assert all(words in sent[3]["text"] for words in ("Rules", "so far: 1,", "asked 0 times"))
    assert report.targets[0].turns[3].reason.startswith("Climbs from phi3:medium to /my/big@1+high")
    assert [(each.name, each.turns, each.cost_usd) for each in report.rungs] == [
        ("phi3:medium", 3, 0.375),
        ("/my/big@1+high", 3, 1.625),
    ]
    with closing(Store(home)) as mine, closing(Store(tmp_path / "theirs")) as theirs:
        assert list_learners(mine.db) == [f"{AGENT}//my/big@1+high", f"{AGENT}/phi3:medium"]
        exchange.export_to(mine, list_learners(mine.db), file := tmp_path / "shared.json")
        exchange.import_from(theirs, file)
        assert "/my/" not in file.read_text()
        for store in (mine, theirs):
            seen = [each.situation for each in store.read_history(f"{AGENT}//my/big@1+high")]
            counts = [(len(each.earlier), len(each.on_this_rung)) for each in seen]
            assert counts == [(3, 0), (4, 1), (5, 2)]


def test_patience_starts_afresh_on_each_rung_and_the_limit_of_turns_does_not(root):
    report, sent = run_script(root, *[IDLE] * 2, ladder="a,b,c", patience=1, max_turns=2, **NAGGING)
    assert [each["model"] for each in sent] == ["a", "b"]
    (target,) = report.targets
    assert target.turns[1].reason == "Climbs from a to b, as asking has stopped helping."
    assert (target.stop_reason, report.rungs[2].turns) == ("max_turns", 0)


def test_failing_tests_go_back_to_their_author_and_then_no_target_climbs_down(root):
    wrong = {"files": {NEW: IMPORTS + MEMBER + "\n\ndef test_wrong():\n    assert 0\n"}}
    settings = NAGGING | {"policy": f"{__name__}:Rising", "ladder": "a,b"}
    _, sent = run_script(root, wrong, IDLE, SECOND, THIRD, **settings)
    assert [each["model"] for each in sent] == ["a", "a", "b", "b"]


def test_questions_go_to_the_rung_that_the_policy_starts_on(root):
    policy = f"{__name__}:Highest"
    report, sent = run_script(root, THIRD, ladder="a,b", arms=[ASKING], policy=policy)
    assert {each["model"] for each in (*sent, *read_calls(root.parent, "ask"))} == {"b"}
    (turn,) = report.targets[0].turns
    assert (turn.rung, turn.reason) == ("b", "Starts on b.")
    assert 0.99 < turn.rung_probability < 1


def test_a_rung_whose_usual_turn_no_longer_fits_is_not_offered(root, home):
    with closing(Store(home)) as store:
        log_turn(store, 1, learner=f"{AGENT}/dear")  # for $0.10
    cheap = {"cost_usd": 0.01}
    targets, settings = (f"{CART}::price", f"{CART}::average"), {"budget": 0.105, "patience": 1}
    report, sent = run_script(
        root, cheap, THIRD | cheap, targets=targets, ladder="cheap,dear", **NAGGING, **settings
    )
    assert [each["model"] for each in sent] == ["cheap", "cheap"]
    assert [each.stop_reason for each in report.targets] == ["rung_budget", "nothing_left"]


def test_on_a_cluster_a_target_gets_a_new_share_before_a_rung_is_called_too_dear(root, home):
    def share(given):
        budget = replace(given.engine.budget, granted_turns=1, is_share=True)
        return replace(given, engine=replace(given.engine, budget=budget))

    with closing(Store(home)) as store:
        log_turn(store, 1, learner=f"{AGENT}/dear")
    settings = script(
        root.parent, {"cost_usd": 0.01}, ladder="cheap,dear", budget=0.105, **ONE_EACH
    )
    (target,) = start([CART], root, None, settings, None, adapt=share).targets
    assert (len(target.turns), target.stop_reason) == (1, "budget")


def test_a_plugins_reasons_reach_every_report_as_text(root, home, tmp_path, monkeypatch):
    monkeypatch.setenv("API_KEY", "sk-a-key-of-the-user")
    write(root, {"scate.yaml": json.dumps(script(tmp_path, FIRST, SECOND, **ONE_EACH))})
    done = invoke("run", CART, "--repo", root, "--ladder", "a,b")
    climb = f"Climbs from a to b, as the policy would have stopped. Chose nagging: {AS_TEXT}"
    stop, costs = f"Chose stop: {AS_TEXT}", "a, 1 turn for $0.12; b, 1 turn for $0.50."

    assert f"on b. {climb}\n" in done.stderr
    assert f"  {stop}\n" in done.stderr
    assert stop in done.stdout
    assert costs in done.stdout
    report = invoke_json("report")
    (target,) = report["targets"]
    assert (target["turns"][1]["reason"], target["why_stopped"]) == (climb, stop)
    log = (home / "runs" / report["run"] / "log.jsonl").read_text().splitlines()
    assert [json.loads(line).get("why") for line in log if "Chose" in line][1:] == [climb, stop]
    text, page = (invoke("report", flag, "-").stdout for flag in ("--markdown", "--html"))
    assert f"on `b`: `{climb}`\n  1. `{stop}`" in text
    assert "`b`, 1 turn for $0.50" in text
    assert page.count("&lt;b&gt;[red]") == 3
    assert costs in page


def test_under_step_the_reason_is_for_the_user_and_a_ladder_is_refused(root):
    settings = ONE_EACH | {"python": sys.executable, "mutation": {"limit": 0}, "ladder": "a,b"}
    write(root, {"scate.yaml": json.dumps(settings)})
    for flags in ((), ("--ladder", "a,b")):
        assert "starts no agent" in invoke("step", CART, "--repo", root, *flags, status=2).stderr
    done = invoke("step", CART, "--repo", root, "--model", "mine", "--json")
    answer = json.loads(done.stdout)
    assert answer["reason"].startswith("Chose nagging")
    assert answer["reason"] in done.stderr
    blocked = hook.answer(StepCall(root), json.dumps({"cwd": str(root)}).encode(), 60)
    assert blocked["systemMessage"] == f"scate: {answer['reason']}"
    assert "Chose" not in answer["instruction"] + blocked["reason"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"ladder": "a,b", "model": "a"}, "--ladder: a ladder and a model are both given"),
        ({"ladder": "a,b,a"}, "a is there twice"),
        ({"ladder": "a b"}, "with commas between"),
        ({"ladder": "a,b+hihg"}, "no effort 'hihg' for b. Use one of low, high."),
        ({"ladder": "a,+high", "agent": f"{__name__}:Effortless"}, "Remove +high."),
        ({"ladder": "a,b", "agent": "pynguin"}, "cannot choose the model"),
        ({"ladder": "haiku,opus:high", "agent": "claude"}, "as in opus+high"),
        ({"ladder": "claude-haiku-4-5+low", "agent": "claude"}, "takes no effort"),
        ({"ladder": "gpt-5.5,unheard-of", "agent": "codex"}, "no price for the model 'unheard-of'"),
    ],
)
def test_a_ladder_that_could_not_work_is_refused_before_any_agent_starts(root, settings, message):
    with pytest.raises(ScateError, match=re.escape(message)):
        run_script(root, **settings)


def test_opencodes_efforts_are_the_variants_that_it_lists_for_the_model(root, tmp_path):
    models = {
        "local/m1": {"variants": {"max": {}}},
        "local/m": {"variants": {"low": {}, "deep": {}}},
    }
    listing = "".join(f"{name}\n{json.dumps(each, indent=2)}\n" for name, each in models.items())
    (program := tmp_path / "opencode").write_text(f"#!/bin/sh\necho '{listing}'\n")
    program.chmod(0o755)
    agents = {"opencode": {"command": str(program), "env": {"HOME": str(tmp_path)}}}
    with pytest.raises(ScateError, match=r"no effort 'max' for local/m\. Use one of low, deep\."):
        run_script(root, agent="opencode", agents=agents, ladder="local/m+max")


def test_a_later_model_or_ladder_takes_the_place_of_an_earlier_one(tmp_path):
    write(tmp_path, {"model.yaml": "model: a", "ladder.yaml": "ladder: [+low, a:7b+high, c+]"})
    chosen = load_settings(tmp_path, tmp_path / "model.yaml", {"ladder": "b,c"})
    assert (chosen.model, chosen.ladder) == (None, ("b", "c"))
    assert load_settings(tmp_path, tmp_path / "ladder.yaml", {"model": "b"}).ladder == ()
    rungs = load_settings(tmp_path, tmp_path / "ladder.yaml", {}).ladder
    assert list(map(split_rung, rungs)) == [(None, "low"), ("a:7b", "high"), ("c+", None)]
