"""`scate report` and `scate runs`, on stored runs and on one that is under way."""

import json
import subprocess
import sys
import time
from contextlib import closing

import pytest
from click.testing import CliRunner

from scate.supervisor.cli.app import app
from scate.supervisor.cli.report import report, runs
from scate.supervisor.errors import ScateError, UsageError
from scate.supervisor.store.store import Store
from support.agents import scate_command, scripted
from support.projects import write
from support.reported import FINISHED, UNDER_WAY, details_in, restore_format_1
from support.shop import CART, IMPORTS, MEMBER, NEW, shop


def invoke(command, *args):
    """Without the group, which would turn errors into messages. click remembers its settings."""
    settings = {"catch_exceptions": False, **app.context_settings}
    return CliRunner().invoke(command, list(map(str, args)), **settings)


def report_json(*args):
    return json.loads(invoke(report, *args, "--json").stdout)


@pytest.fixture
def stored(home, tmp_path, monkeypatch):
    restore_format_1(home)
    monkeypatch.chdir(tmp_path)  # which is in no project, so that any project's run is meant


def test_with_no_runs_each_command_says_how_to_start():
    assert "scate run" in invoke(runs).stdout
    assert json.loads(invoke(runs, "--json").stdout) == {"runs": []}
    with pytest.raises(UsageError, match="scate run"):
        invoke(report)


def test_runs_are_listed_latest_first(stored):
    assert invoke(runs).stdout.split()[:3] == ["Run", "State", "Project"]
    listed = json.loads(invoke(runs, "--json").stdout)["runs"]
    facts = [(each["run"], each["state"], each["tests"], each["suspected_bugs"]) for each in listed]
    assert facts == [(UNDER_WAY, "unfinished", None, None), (FINISHED, "finished", 2, 1)]
    shown = invoke(runs, "--limit", 1).stdout
    assert (UNDER_WAY in shown, FINISHED in shown, "1 older run" in shown) == (True, False, True)


@pytest.mark.parametrize("file", ["pyproject.toml", "tests/test_it.py"])
def test_a_project_with_no_run_is_not_shown_anothers(stored, tmp_path, file):
    write(tmp_path, {file: ""})
    with pytest.raises(UsageError, match="No run is on record for the project in"):
        invoke(report)
    assert report_json(FINISHED)["run"] == FINISHED


@pytest.mark.parametrize("given", [FINISHED, "20261225-1334", "b1ac", f"scate/{FINISHED}"])
def test_a_run_is_found_by_either_end_of_its_id_or_by_its_branch(stored, given):
    assert report_json(given)["run"] == FINISHED


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["2026"], f"could be {UNDER_WAY}, {FINISHED}"),
        (["%"], "no run '%'"),
        ([""], "no run ''"),
        (["--json", "--markdown", "-"], "same place"),
        (["--html", "a", "--lcov", "./a"], "same place"),
        (["--html", ""], "file's name"),
        *(
            (["--fail-under", text], "Cannot read --fail-under")
            for text in ("", "101", "-1", "nan", "speed=3", "lines=", "80,")
        ),
    ],
)
def test_bad_arguments_name_their_fix(stored, args, message):
    with pytest.raises(UsageError, match=message):
        invoke(report, *args)


@pytest.mark.parametrize("given", ["78.5", "lines=80%", "lines=80, branches=75", "requirements=0"])
def test_a_threshold_that_is_reached_passes(stored, given):
    assert invoke(report, FINISHED, "--fail-under", given).exit_code == 0


@pytest.mark.parametrize(
    ("run", "given", "message"),
    [
        (FINISHED, "78.58", r"coverage at 78.57% \(11 of 14\)"),
        (FINISHED, "lines=10,mutants=25.001", r"met: mutants at 25% \(1 of 4\)"),
        (FINISHED, "requirements=1", "no requirements were measured"),
        (UNDER_WAY, "1", "is unfinished"),
    ],
)
def test_a_missed_threshold_fails_after_the_files_are_written(stored, home, run, given, message):
    with pytest.raises(ScateError, match=message) as failure:
        invoke(report, run, "--fail-under", given, "--lcov", home / "new/lcov.info")
    assert failure.value.exit_status == 1
    assert (home / "new/lcov.info").read_text().startswith(f"SF:{CART}")


@pytest.mark.parametrize("option", ["--html", "--markdown", "--lcov", None])
def test_an_unfinished_run_says_so_in_every_form(stored, option):
    done = invoke(report, *([option, "-"] if option else []))
    assert "This run is unfinished" in (done.stderr if option == "--lcov" else done.stdout)
    assert "unfinished" not in invoke(report, FINISHED, *([option, "-"] if option else [])).output


def test_format_1_admits_when_its_detail_is_not_of_the_delivered_tests(stored, home):
    assert "older scate" not in invoke(report, FINISHED, "--html", "-").output
    with closing(Store(home)) as store, store.atomically():
        store.db.execute("UPDATE runs SET report = replace(report, '[8,10]', '[9,10]')")
    assert "older scate" in invoke(report, FINISHED, "--html", "-").stdout
    assert details_in(home, FINISHED).after.lines == (9, 10)


def test_a_key_that_an_older_store_holds_is_not_reported(stored, home, monkeypatch):
    monkeypatch.setenv("OLD_API_KEY", "0ld-key-0123456789")
    with closing(Store(home)) as store, store.atomically():
        store.db.execute(
            "UPDATE runs SET report = replace(report, 'average', '0ld-key-0123456789')"
        )
    assert report_json(FINISHED)["targets"][0]["suspected_bugs"][0]["reason"].endswith("_API_KEY]")


def test_a_campaign_that_is_killed_in_its_survey_is_the_latest_and_has_no_figures(stored, tmp_path):
    root = shop(tmp_path, {"tests/conftest.py": "import time; time.sleep(30)"})
    options = ["--agent-cmd", "true", "--python", sys.executable, "--foreground"]
    with subprocess.Popen(scate_command("campaign", "start", *options), cwd=root) as process:
        while UNDER_WAY in invoke(runs, "--limit", 1).stdout and process.poll() is None:
            time.sleep(0.3)
        process.kill()
    latest = report_json()
    assert (latest["state"], latest["targets"]) == ("resumable", [])
    assert "has not finished its survey" in invoke(report, "--html", "-").stdout


def test_a_run_is_reported_while_it_works_and_after_it_is_killed(tmp_path, monkeypatch):
    waiting, root = tmp_path / "waiting", shop(tmp_path)
    monkeypatch.chdir(root / "src")
    wait = f"touch {waiting}; while [ -e {waiting} ]; do sleep 0.1; done"
    agent = scripted(tmp_path / "agent", {NEW: IMPORTS + MEMBER}, {"$": wait})
    (tmp_path / "scate.yaml").write_text("scate: 1\nmutation: {limit: 0}\n")
    options = ["--agent-cmd", agent.command, "--python", sys.executable]
    options += ["--policy", "fixed:continue", "--config", tmp_path / "scate.yaml"]
    command = scate_command("run", f"{CART}::price", f"{CART}::average", *options)
    with subprocess.Popen(command, cwd=root) as process:
        try:
            while not waiting.exists():
                assert process.poll() is None
                time.sleep(0.1)
            running = report_json()
        finally:
            process.kill()
            waiting.unlink(missing_ok=True)
    killed = report_json()

    assert killed["headline"]["gained"] == "1 new passing test so far."
    assert (running.pop("state"), killed.pop("state")) == ("running", "killed")
    assert (killed["tests"], killed["patch"]) == ([f"{NEW}::test_member"], None)
    stands = [
        (t["stop_reason"], t["before"]["lines"], t["after"]["lines"]) for t in running["targets"]
    ]
    assert stands == [("under_way", [5, 7], [6, 7]), ("not_begun", [1, 2], [1, 2])]
    command = f"scate run --resume {killed['run']}"
    assert (running["resume_command"], killed["resume_command"]) == (None, command)
    forms = [(runs,), (report,), (report, "--html", "-"), (report, "--markdown", "-")]
    assert all(command in invoke(*form).stdout for form in forms)
    assert "has not been judged" in invoke(report, "--html", "-").stdout
