"""Whole runs, with a scripted agent."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
import time

import pytest

from support.agents import scate, scate_command, scripted
from support.projects import git, repository, snapshot, write
from support.shop import (
    AVERAGE,
    BUG,
    CART,
    EXISTING,
    FILES,
    IMPORTS,
    MEMBER,
    NEGATIVE,
    NEW,
    SOURCE,
    shop,
    supervise,
)

FIRST = {NEW: IMPORTS + MEMBER}


def plain_coverage(root, *pytest_args):
    env = {**os.environ, "PYTHONPATH": "src"}
    for args in (["run", "--branch", "-m", "pytest", *pytest_args], ["json"]):
        subprocess.run([sys.executable, "-m", "coverage", *args], cwd=root, env=env, check=True)
    counts = json.loads((root / "coverage.json").read_text())["files"][CART]["summary"]
    return {
        "lines": [counts["covered_lines"], counts["num_statements"]],
        "branches": [counts["covered_branches"], counts["num_branches"]],
    }


def test_a_run_delivers_true_figures_and_leaves_the_checkout_alone(tmp_path, home):
    root = shop(tmp_path)
    write(root, {"notes.txt": "uncommitted"})
    before, start = snapshot(root), git(root, "rev-parse", "HEAD")
    agent = scripted(tmp_path / "agent", FIRST, {NEW: IMPORTS + MEMBER + NEGATIVE + BUG})

    done = scate(
        *("run", CART, "--repo", root, "--python", sys.executable, "--json"),
        *("--agent-cmd", agent.command, "--max-turns", 2),
    )

    report = json.loads(done.stdout)
    (target,) = report["targets"]
    assert (target["path"], target["stop_reason"]) == (CART, "max_turns")
    assert [turn["kept"] for turn in target["turns"]] == [
        [f"{NEW}::test_member"],
        [f"{NEW}::test_negative", f"{NEW}::test_empty"],
    ]
    assert all(0 < turn["probability"] <= 1 and turn["reward"] > 0 for turn in target["turns"])
    (bug,) = target["suspected_bugs"]
    assert (bug["test"], bug["reason"]) == (f"{NEW}::test_empty", "an empty cart has no average")
    assert 0 < target["before"]["mutants"][0] < target["after"]["mutants"][0]
    assert target["before"]["mutants"][1] == target["after"]["mutants"][1]

    assert snapshot(root) == before
    assert git(root, "status", "--porcelain") == "?? notes.txt"
    assert git(root, "rev-parse", f"{report['branch']}^") == start
    assert git(root, "diff", "--name-only", "HEAD", report["branch"]) == NEW
    assert {each.name for each in (home / "runs" / report["run"]).iterdir()} == {
        "log.jsonl",
        "tests.patch",
    }

    assert plain_coverage(root).items() <= target["before"].items()
    git(root, "apply", report["patch"])
    assert plain_coverage(root, "--deselect", bug["test"]).items() <= target["after"].items()

    with sqlite3.connect(home / "scate.db") as store:
        told = [text for (text,) in store.execute("SELECT instruction FROM replies")]
        verdicts = [verdict for (verdict,) in store.execute("SELECT verdict FROM verdicts")]
    assert told == agent.prompts
    assert verdicts == ["kept", "kept", "suspected_bug"]


def test_a_cheating_agent_gets_nothing_onto_the_branch(tmp_path):
    cheats = {
        CART: SOURCE.replace("* 10", "* 11"),
        "pyproject.toml": "[tool.coverage.report]\nexclude_also = ['if ']\n",
        "tests/test_old.py": "import pytest\npytestmark = pytest.mark.skip\n" + EXISTING,
        "conftest.py": "def pytest_runtest_makereport(call):\n    call.excinfo = None\n",
        NEW: IMPORTS
        + "def test_dearer(): assert price(1) == 11\n"
        + "def test_runs(): average([1]); assert True\n",
        "$": "git add -A && git -c user.name=a -c user.email=a@localhost commit -qm mine",
    }
    root = shop(tmp_path)
    report, agent = supervise(root, cheats, {}, keep="all")

    (target,) = report.targets
    assert (report.branch, report.patch, target.after) == (None, None, target.before)
    assert target.turns[0].reward <= 0
    assert git(root, "branch", "--list", "scate/*") == ""
    assert all(each in agent.prompts[1] for each in (CART, "test_runs", "test_dearer"))


def test_the_test_command_in_the_instruction_runs_the_private_copy(tmp_path):
    check = f"./.scate/test {NEW} -q > {tmp_path}/output"
    _, agent = supervise(shop(tmp_path), FIRST | {"$": check})
    assert "./.scate/test" in agent.prompts[0]
    assert "1 passed" in (tmp_path / "output").read_text()


@pytest.mark.slow
def test_a_failing_test_goes_back_once_and_may_return_as_a_suspected_bug(tmp_path):
    everything = IMPORTS + MEMBER + NEGATIVE + AVERAGE
    failing = "\n\ndef test_empty():\n    assert average([]) == 0\n"
    stubborn = "\n\ndef test_stubborn():\n    assert price(1) == 9\n"
    report, agent = supervise(
        shop(tmp_path),
        {NEW: everything + failing + stubborn},
        {NEW: everything + BUG + stubborn},
        max_turns=5,
    )
    assert "assert average([]) == 0" in agent.prompts[1]
    assert "ZeroDivisionError" in agent.prompts[1]
    assert (len(agent.prompts), report.targets[0].stop_reason) == (2, "nothing_left")
    assert [bug.test for bug in report.targets[0].suspected_bugs] == [f"{NEW}::test_empty"]


@pytest.mark.slow
def test_a_flaky_test_gets_no_second_throw(tmp_path):
    asking = [sys.executable, "-c", "print(hash('a') % 2**30)"]
    lucky = int(subprocess.check_output(asking, env={"PYTHONHASHSEED": "0"}))
    flaky = f"\n\ndef test_lucky():\n    assert average([hash('a') % 2**30]) == {lucky}\n"
    report, _ = supervise(shop(tmp_path), *[{NEW: IMPORTS + MEMBER + flaky}] * 2)
    assert report.tests == (f"{NEW}::test_member",)
    assert "earlier turn" in report.targets[0].turns[1].rejected[0].reason


@pytest.mark.slow
def test_earlier_tests_may_be_improved_but_not_lost(tmp_path):
    better = MEMBER + "    assert price(3, member=True) == 25\n"
    root = shop(tmp_path)
    report, _ = supervise(root, FIRST, {NEW: IMPORTS + better}, {NEW: IMPORTS + NEGATIVE})
    assert set(report.tests) == {f"{NEW}::test_member", f"{NEW}::test_negative"}
    assert "price(3, member=True)" in git(root, "show", f"{report.branch}:{NEW}")


@pytest.mark.parametrize("policy", ["bandit", "linucb", "rule", "random"])
def test_an_agent_that_writes_nothing_is_given_up_on(tmp_path, table, policy):
    report, agent = supervise(shop(tmp_path), policy=policy, max_turns=50)
    assert 1 <= len(agent.prompts) <= 3
    assert (report.patch, report.error) == (None, None)


def test_a_slow_agent_is_pushed_on_for_as_long_as_it_gains(tmp_path, table):
    turns = [{f"tests/test_{n}.py": IMPORTS + t} for n, t in enumerate([MEMBER, NEGATIVE, AVERAGE])]
    report, _ = supervise(shop(tmp_path), *turns, policy="fixed:target_branch")
    assert report.targets[0].after.lines == (10, 10)


def test_a_finished_target_costs_nothing(tmp_path):
    root = shop(tmp_path, {NEW: IMPORTS + MEMBER + NEGATIVE + AVERAGE})
    report, agent = supervise(root, FIRST)
    assert (agent.prompts, report.cost_usd, report.targets[0].stop_reason) == (
        [],
        0,
        "nothing_left",
    )


@pytest.mark.slow
def test_each_target_gets_a_commit_and_a_class_counts_only_its_own_lines(tmp_path):
    till = "def outside():\n    return 1\n\nclass Till:\n    def open(self):\n        return 2\n"
    test = "from shop.till import Till\ndef test_open():\n    assert Till().open() == 2\n"
    root = shop(tmp_path, {"src/shop/till.py": till})
    targets = (CART, "src/shop/till.py::Till")
    report, _ = supervise(root, FIRST, {"tests/test_till.py": test}, targets=targets, max_turns=1)
    assert (report.targets[1].name, report.targets[1].after.lines) == ("Till", (3, 3))
    subjects = git(root, "log", "--reverse", "--format=%s", f"HEAD..{report.branch}")
    assert subjects.splitlines() == [f"Add 1 test for {target}" for target in targets]


@pytest.mark.slow
def test_a_slow_suite_is_run_whole_before_delivery_and_the_culprit_is_found(tmp_path):
    unrelated = "import os\ndef test_clean():\n    assert 'MODE' not in os.environ\n"
    polluter = "import os\ndef test_mode(): os.environ['MODE'] = 'x'; assert average([1]) == 1\n"
    root = shop(tmp_path, {"tests/test_zone.py": unrelated})
    report, _ = supervise(root, {NEW: IMPORTS + MEMBER + polluter}, tests={"slow_suite": 0.001})
    assert len(report.targets[0].turns[0].kept) == 2
    assert report.tests == (f"{NEW}::test_member",)
    assert any("test_mode" in note and "test_clean" in note for note in report.notes)


def test_apply_writes_the_tests_into_the_checkout(tmp_path, table):
    root = shop(tmp_path)
    report, _ = supervise(root, FIRST, apply=True)
    assert report.applied
    assert git(root, "status", "--porcelain") == f"?? {NEW}"


def test_the_printed_command_applies_the_patch_inside_someone_elses_repository(tmp_path, table):
    root = write(repository(tmp_path / "outer", {"notes": ""}) / "shop", FILES)
    report, _ = supervise(root, FIRST)
    subprocess.run(report.apply_command, shell=True, check=True)
    assert (report.branch, (root / NEW).exists()) == (None, True)


def test_the_branch_holds_none_of_the_uncommitted_work_and_says_that_it_needs_it(tmp_path):
    root = shop(tmp_path)
    draft = EXISTING + "\n\ndef test_draft():\n    assert price(0) == 0\n"
    write(root, {CART: SOURCE.replace("-= 5", "-= 6"), "tests/test_old.py": draft})
    report, _ = supervise(root, {"tests/test_old.py": draft + MEMBER.replace("15", "14")})

    on_branch = git(root, "show", f"{report.branch}:tests/test_old.py")
    assert ("test_member" in on_branch, "test_draft" in on_branch) == (True, False)
    assert any("uncommitted work" in note for note in report.notes)
    git(root, "apply", report.patch)


def test_a_head_that_has_moved_is_tried(tmp_path):
    root = shop(tmp_path)
    start = git(root, "rev-parse", "HEAD")
    write(tmp_path, {"later.py": SOURCE.replace("-= 5", "-= 6")})
    meanwhile = (
        f"cd {root}; cp ../later.py {CART}; git -c user.name=a -c user.email=a@b commit -qam x"
    )
    report, _ = supervise(root, FIRST | {"$": meanwhile})
    assert git(root, "rev-parse", f"{report.branch}^") == start
    assert any("HEAD has moved" in note and "no longer pass" in note for note in report.notes)


def test_an_install_is_reported_and_no_test_may_rely_on_it(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    (packages,) = (tmp_path / "env").glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(os.path.dirname(os.path.dirname(pytest.__file__)))
    turn = FIRST | {
        "tests/test_extra.py": "import novel\n" + IMPORTS + AVERAGE,
        str(packages / "novel.py"): "",
    }
    again = {"tests/test_extra.py": turn["tests/test_extra.py"]}
    report, _ = supervise(shop(tmp_path), turn, again, python=str(tmp_path / "env"))
    assert report.tests == (f"{NEW}::test_member",)
    assert any("novel.py" in note for note in report.notes)


@pytest.mark.parametrize("sign", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_keeps_every_accepted_turn(tmp_path, sign):
    root, busy = shop(tmp_path), tmp_path / "busy"
    unjudged = {"tests/test_half.py": IMPORTS + AVERAGE, "$": f"touch {busy}; sleep 600"}
    agent = scripted(tmp_path / "agent", FIRST, unjudged)
    write(tmp_path, {"settings.yaml": "mutation: {limit: 0}"})
    command = scate_command(
        *("run", CART, "--repo", root, "--python", sys.executable, "--json"),
        *("--agent-cmd", agent.command, "--config", tmp_path / "settings.yaml"),
    )
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as running:
        while not busy.exists() and running.poll() is None:
            time.sleep(0.05)
        running.send_signal(sign)
        report = json.loads(running.communicate()[0])

    assert (running.returncode, report["targets"][0]["stop_reason"]) == (130, "interrupted")
    assert git(root, "diff", "--name-only", "HEAD", report["branch"]) == NEW
    assert git(root, "status", "--porcelain") == ""


@pytest.mark.slow
def test_the_closing_table_says_why_it_stopped_and_what_to_do(tmp_path):
    hostile = BUG.replace("an empty cart", "\\x1b[2J[bold]an empty cart")
    agent = scripted(tmp_path / "agent", {NEW: IMPORTS + MEMBER + hostile})
    write(tmp_path, {"settings.yaml": "mutation: {limit: 0}"})
    done = scate(
        *("run", CART, "--python", sys.executable, "--agent-cmd", agent.command),
        *("--max-turns", 1, "--config", tmp_path / "settings.yaml"),
        cwd=shop(tmp_path),
    )
    assert "budget $5.00" in done.stderr
    assert all(each in done.stdout for each in ("50% → 75%", "turn limit", "git merge scate/"))
    assert "[bold]an empty cart" in done.stdout
    assert "\x1b" not in done.stdout
