import json
import random
import re
from contextlib import closing

import pytest

from scate.supervisor.store.history import read_decisions
from scate.supervisor.store.store import Store
from support.logs import log_turn
from support.outside import invoke
from support.shop import IMPORTS, MEMBER, NEW, shop, supervise
from support.toy_agents import ARMS


@pytest.fixture
def store(home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with closing(Store(home)) as store:
        yield store


def scate_policy(*args, status=0):
    done = invoke("policy", *args, status=status)
    return json.loads(done.stdout) if "--json" in args else done.output


def log_random_runs(store):
    rng = random.Random(0)
    with store.atomically():
        for number in range(200):
            arm = rng.choice(ARMS)
            points = rng.uniform(20, 40) if arm == "add_mutants" else rng.uniform(0, 10)
            log_turn(store, points, arm=arm, run=f"run {number // 4}")


def test_a_real_run_is_shared_as_numbers_and_keeps_its_report_through_a_reset(store, tmp_path):
    report, _ = supervise(shop(tmp_path), {NEW: IMPORTS + MEMBER})
    (known,) = scate_policy("show", "--json")["agents"]
    scate_policy("export")

    texts = set(re.findall(r':"(.*?)"', (tmp_path / "scate-policy.json").read_text()))
    arms = {option.arm for option in store.read_history(known["agent"])[0].situation.options}
    assert {each for each in texts if not re.fullmatch("[0-9a-f]{20}", each)} == {
        "scate-policy",
        "",  # the rung, without a ladder
        *arms,
    }
    assert re.fullmatch("command [0-9a-f]{12}/default", known["agent"])

    (logged,) = read_decisions(store.db, known["agent"])
    points = {arm: gain.points for arm, gain in logged.headroom.items()}
    assert points == {option.arm: option.headroom for option in logged.situation.options}

    assert "Forgot 1 decision" in scate_policy("reset", "--agent", "command")
    assert "Nothing has been learned" in scate_policy("show")
    assert (store.read_report(report.run), store.count_turns(report.run)) == (report, 1)

    assert scate_policy("import", "scate-policy.json", "--json")["added"] == {known["agent"]: 1}
    assert "0 decisions of yours, 1 imported" in scate_policy("show")


def test_evaluate_finds_the_better_policy_and_says_what_it_does_not_judge(store):
    log_random_runs(store)
    policies = ("--policy", "fixed:add_mutants", "--policy", "random")
    text = scate_policy("evaluate", *policies)
    (agent,) = scate_policy("evaluate", *policies, "--last", "160", "--json")["agents"]

    assert "fixed:add_mutants: better than the logged choices. The difference is $" in text
    assert "random: it chooses as the logged policy did" in text
    assert "does not judge whole runs or when to stop" in text
    found = agent["policies"]["fixed:add_mutants"]
    low, high = found["doubly_robust"]["interval"]
    assert (low < 30 * 0.05 - 0.1 < high, found["judged"], found["episodes"]) == (True, 160, 40)


def test_show_and_evaluate_use_todays_worth_and_need_no_plugin(store, tmp_path):
    log_turn(store, 10)
    (tmp_path / "scate.yaml").write_text("reward: {worth_usd: 1}\narms: [continue, absent]")
    (known,) = scate_policy("show", "--json")["agents"]
    assert known["learned"]["arms"][0]["reward_usd"]["value"] == pytest.approx(9.9)
    text = scate_policy("evaluate", "--policy", "random")
    assert ("$9.900" in text, "There is no arm 'absent'" in text) == (True, True)


def test_evaluate_says_when_the_log_gives_no_support(store):
    log_turn(store, 5, weights={"continue": 1.0})
    assert "bandit: the log gives no support" in scate_policy("evaluate")


@pytest.mark.parametrize("command", ["show", "evaluate", "export", "reset"])
def test_an_empty_log_is_no_error(store, command):
    assert "nothing" in scate_policy(command).lower()
    assert isinstance(scate_policy(command, "--json"), dict)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (("reset", "--agent", "cloud"), "Name one of: claude/haiku."),
        (("evaluate", "--policy", "bandid"), "Did you mean 'bandit'?"),
        (("evaluate", "--policy", "fixed:other"), "no arm of the log"),
        (("import", "absent.json"), "does not exist"),
    ],
)
def test_a_mistake_gets_a_message_that_names_the_fix(store, args, message):
    log_turn(store, 5)
    assert message in scate_policy(*args, status=2)


def test_names_from_a_file_are_printed_as_text(store):
    log_turn(store, 5, learner="[bold]agent\x1b[2J/model")
    assert "[bold]agent\\x1b[2J/model" in scate_policy("show")
