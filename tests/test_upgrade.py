"""What an earlier release stored opens whole, and its unfinished work goes on to a branch.

These use only the command line. support/stored.py says how the states were made.
"""

import json
import sqlite3
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support.outside import (
    DATA,
    invoke,
    invoke_json,
    read_prompts,
    run_git,
    script_agent,
    write_files,
)
from support.stored import DIALS, RINGS, summarise, thaw

SILENT = {
    "tests/test_silent.py": 'import bell\n\n\ndef test_silent():\n    assert bell.ring(0) == ""\n'
}
LOCKED = {
    "tests/test_door.py": "from door import Door\n\n\ndef test_locked():\n"
    "    door = Door()\n    door.lock()\n    assert door.push(1) == 0\n"
}
# It does not dial, or it would make the earlier test redundant.
TAKES = {
    "tests/test_take.py": "from safe import Safe\n\n\ndef test_takes():\n"
    '    safe = Safe()\n    safe.state = "open"\n    assert safe.take(1) == "gold"\n'
}


def each_release(name):
    files = sorted(DATA.glob(f"release-*/stored/{name}.sql"))
    assert files
    return pytest.mark.parametrize("file", files, ids=lambda f: f"{f.parts[-3]}-{f.stem}")


@pytest.fixture
def state(file, tmp_path, home, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent))
    root, earlier = thaw(file, tmp_path, home)
    monkeypatch.chdir(root)
    return root, earlier


def check_formats(run, path, tests):
    """Each format of the run's report tells of this target and of these tests."""
    page, markdown, cobertura, lcov, mutants = (
        invoke("report", run, f"--{each}", "-").stdout
        for each in ("html", "markdown", "cobertura", "lcov", "mutation-json")
    )
    assert path in invoke("report", run).stdout
    assert path in markdown
    assert all(test.partition("::")[2] in page for test in tests)
    assert path in [each.get("filename") for each in ElementTree.XML(cobertura).iter("class")]
    assert f"SF:{path}\n" in lcov
    assert json.loads(mutants)["files"][path]["mutants"]


def check_delivery(root, report, earlier, files):
    """The branch holds these files, and the report still has the earlier turn and its cost."""
    assert (report["run"], report["error"]) == (earlier["run"], None)
    assert {path: run_git(root, "show", f"{report['branch']}:{path}") for path in files} == files
    assert set(earlier["tests"]) < set(report["tests"])
    (target,) = [each for each in report["targets"] if each["path"] == earlier["target"]]
    assert earlier["turns"][0].items() <= target["turns"][0].items()
    later = sum(turn["cost_usd"] for each in report["targets"] for turn in each["turns"])
    assert report["cost_usd"] == pytest.approx(later, abs=1e-9)
    (listed,) = invoke_json("runs")["runs"]
    assert (listed["state"], listed["branch"]) == ("finished", report["branch"])


@each_release("*")
def test_unfinished_work_is_listed_and_reported_as_the_release_did(state):
    _, earlier = state
    (listed,) = invoke_json("runs")["runs"]

    assert (listed["run"], listed["cost_usd"]) == (earlier["run"], earlier["cost_usd"])
    assert listed["state"] not in ("finished", "running")
    assert earlier["run"] in invoke("runs").stdout
    assert summarise(invoke_json("report")) == earlier
    check_formats(earlier["run"], earlier["target"], earlier["tests"])


@each_release("step")
def test_an_open_session_goes_on_to_its_second_target(state):
    root, earlier = state
    assert "Continue with the tests for `bell.py`" in invoke_json("step")["instruction"]
    write_files(root, SILENT)
    second = invoke_json("step")
    assert (second["kept"], second["rejected"]) == (["tests/test_silent.py::test_silent"], [])
    assert "`door.py`" in second["instruction"]
    write_files(root, LOCKED)

    check_delivery(root, invoke_json("step", "--finish"), earlier, RINGS | SILENT | LOCKED)


@each_release("plan")
def test_an_open_session_goes_on_with_its_plan(state):
    root, earlier = state
    assert "Do step 2 now" in invoke_json("step")["instruction"]
    write_files(root, TAKES)
    report = invoke_json("step")

    check_delivery(root, report, earlier, DIALS | TAKES)
    (plan,) = report["targets"][0]["plans"]
    assert ([plan["steps"]], plan["steps_taken"]) == (earlier["plans"], 2)
    assert plan["ending"] == "finished"


@each_release("campaign")
def test_a_paused_campaign_whose_daemon_is_gone_goes_on(state, tmp_path):
    root, earlier = state
    script_agent(tmp_path, SILENT | LOCKED)
    assert invoke_json("campaign", "status")["cost_usd"] == earlier["cost_usd"]
    report = invoke_json("campaign", "resume", "--foreground")

    check_delivery(root, report, earlier, RINGS | SILENT | LOCKED)
    assert all(each["turns"] for each in report["targets"])
    paid = earlier["cost_usd"] + 0.01 * len(read_prompts(tmp_path))
    assert report["cost_usd"] == pytest.approx(paid)


@each_release("run")
def test_a_killed_run_goes_on(state, tmp_path):
    root, earlier = state
    script_agent(tmp_path, SILENT, LOCKED)
    report = invoke_json("run", "--resume")

    check_delivery(root, report, earlier, RINGS | SILENT | LOCKED)
    paid = earlier["cost_usd"] + 0.01 * len(read_prompts(tmp_path))
    assert report["cost_usd"] == pytest.approx(paid)


@pytest.mark.parametrize(
    ("version", "runs", "decisions"),
    [
        (1, [("unfinished", None, None, 0), ("finished", 2, 1, 0.000118)], [(1, 0)]),
        (
            2,
            [("finished", 3, 0, 0.01), ("unfinished", None, None, 0), ("finished", 2, 1, 0.000424)],
            [(0, 1), (1, 0), (1, 0)],
        ),
    ],
)
def test_a_store_of_each_format_opens_whole(home, version, runs, decisions):
    with closing(sqlite3.connect(home / "scate.db")) as store:
        store.executescript((DATA / f"store-format-{version}.sql").read_text())
    listed, learned = invoke_json("runs")["runs"], invoke_json("policy", "show")["agents"]

    assert [
        (each["state"], each["tests"], each["suspected_bugs"], round(each["cost_usd"], 6))
        for each in listed
    ] == runs
    assert [(each["own"], each["imported"]) for each in learned] == decisions
    for each in listed:
        tests = invoke_json("report", each["run"])["tests"]
        assert len(tests) == (each["tests"] or 0)
        check_formats(each["run"], "src/shop/cart.py", tests)
