"""`scate measure --since` as the check of a pull request: its lists, formats and exit status."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from scate.supervisor import api
from support.agents import scripted
from support.outside import invoke, invoke_json
from support.projects import git, repository, write
from support.shop import CART, SOURCE, shop

EXAMPLES = Path(__file__).parents[2] / "examples"
OLD = """
    def fee(weight):
        return 5

    def unused():
        return 0
"""
NEW = """
    def fee(weight):
        if weight < 0:
            print("negative")
            raise ValueError(weight)
        return 6 if weight > 10 else 5

    def unused():
        return 0
"""
TESTS = """
    import pytest
    from post import fee

    def test_light():
        assert fee(1) == 5

    @pytest.mark.parametrize("weight", range(20, 32))
    def test_heavy(weight):
        assert fee(weight) == 5

    def test_failed_already():
        assert fee(1) == 0
"""
BROKEN = [f"tests/test_post.py::test_heavy[{weight}]" for weight in range(20, 32)]
FORMATS = ("html", "markdown", "cobertura", "lcov", "mutation-json", "annotations", "sarif")


def make_change(top, folder=".", limit=400):
    """A repository whose branch `work` has changed `fee` since `start`."""
    settings = json.dumps({"python": sys.executable, "mutation": {"limit": limit, "workers": 1}})
    files = {"post.py": OLD, "tests/test_post.py": TESTS, "conftest.py": "", "scate.yaml": settings}
    repository(top, {f"{folder}/{path}": text for path, text in files.items()})
    git(top, "branch", "start")
    git(top, "switch", "-qc", "work")
    write(top / folder, {"post.py": NEW})
    git(top, "commit", "-qam", "Charge more for heavy parcels")
    return top / folder


def ask_for(folder):
    return [word for name in FORMATS for word in (f"--{name}", folder / name)]


def test_a_change_is_reported_in_every_format_and_fails_only_when_asked(tmp_path):
    root, out = make_change(tmp_path / "top", "my shop,1"), tmp_path / "out"
    check = "measure", "--repo", root, "--since", "start"
    said = invoke(*check, *ask_for(out)).stdout
    written = {name: (out / name).read_text() for name in FORMATS}

    assert said.startswith("This change breaks 12 tests.")
    for text in (said, *(written[name] for name in ("markdown", "annotations", "sarif"))):
        assert [test for test in BROKEN if test not in text] == []
        assert "return 6 if weight >= 10 else 5" in text
    assert "Lines that no test runs: 3-4\n" in said
    assert "A survivor is one that no test notices" in said
    assert "- `post.py`: 3-4\n" in written["markdown"]
    assert all(test in written["html"] for test in BROKEN)
    assert written["html"].count('<div class="missed"') == 2  # not the line of `unused`
    assert "DA:3,0" in written["lcov"]
    assert "::warning file=my shop%2C1/post.py,line=3,endLine=4," in written["annotations"]
    assert "::error file=my shop%2C1/tests/test_post.py,line=9," in written["annotations"]
    (missed,) = (
        each["locations"][0]["physicalLocation"]
        for each in json.loads(written["sarif"])["runs"][0]["results"]
        if each["ruleId"] == "missed-line"
    )
    assert missed["artifactLocation"]["uri"] == "my%20shop%2C1/post.py"

    failed = invoke(*check, "--fail-on-broken", "--json", status=1)
    report = json.loads(failed.stdout)
    (target,) = report["targets"]
    assert (report["broken_tests"], failed.stderr) == (
        BROKEN,
        "scate: This change breaks 12 tests.\n",
    )
    assert (target["missed_lines"], target["missed_branches"]) == ([3, 4], [[2, 3]])
    assert len(target["survivors"]) == target["fates"]["survived"] > 0

    git(root, "branch", "-f", "start", "work")  # no file changes, and yet the report must
    assert invoke_json(*check, "--fail-on-broken")["targets"] == []


def test_thresholds_count_the_changed_lines_and_a_change_without_code_meets_them(tmp_path):
    root, out = make_change(tmp_path / "top", limit=0), tmp_path / "out"
    write(root, {"tests/test_post.py": "import post\ndef test_it(): assert post.fee(1) == 5"})
    check = "measure", "--repo", root, "--since", "start"
    refusal = invoke(*check, "--fail-under", "lines=51,mutants=1", status=1).stderr
    assert "lines at 50% (2 of 4) is under 51%; no mutants were measured" in refusal

    write(root, {"post.py": OLD, "tests/test_post.py": TESTS})
    invoke(*check, "--fail-under", "100,mutants=100", *ask_for(out))
    assert list(ElementTree.parse(out / "cobertura").iter("class")) == []
    assert (out / "annotations").read_text() == ""

    write(root, {"extra.py": "def ("})
    assert "extra.py changed, and could not" in invoke(*check, "--fail-under", 1, status=1).stderr


@pytest.mark.parametrize(("decorator", "is_far_run"), [("", False), ("@functools.cache", True)])
def test_a_check_runs_a_far_test_again_only_if_it_could_see_a_mutant(
    tmp_path, decorator, is_far_run
):
    code, log = f"import functools\n{decorator}\ndef rate():\n    return {{}}\n", tmp_path / "log"
    files = {
        "post.py": code.format(4),
        "test_a.py": "import post\ndef test_near(): post.rate()",
        "test_b.py": f"import post\ndef test_far():\n    open({str(log)!r}, 'a').write('x')\n"
        + "    assert post.rate() == 5" * is_far_run,
    }
    root = write(repository(tmp_path / "top", files), {"post.py": code.format(5)})
    settings = {"python": sys.executable, "sandbox": {"mode": "off"}, "mutation": {"workers": 1}}
    (target,) = api.measure(repo=root, since="HEAD", **settings).targets

    assert (target.survivors == (), log.read_text() != "x") == (is_far_run, is_far_run)
    if not is_far_run:  # nor does any other command rely on the check's one run
        api.measure(repo=root, **settings | {"mutation": {"limit": 0}})
        assert log.read_text() == "xxx"


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["measure", "--fail-on-broken"], "needs --since"),
        (["run", "--agent-cmd", "true", "--fail-on-broken"], "needs --since"),
        (["measure", "--sarif", "post.py"], "--sarif needs a file's name"),
        (["measure", "--json", "--annotations", "-"], "same place"),
        (["measure", "--fail-under", "most"], "Cannot read --fail-under"),
    ],
)
def test_bad_options_are_refused_before_anything_runs(tmp_path, args, message):
    assert message in invoke(*args, "--repo", tmp_path, status=2).stderr


@pytest.mark.slow
def test_a_run_and_its_report_begin_with_the_broken_tests(tmp_path):
    root, out = make_change(tmp_path / "top", limit=0), tmp_path / "out"
    agent = "--agent-cmd", scripted(tmp_path / "agent").command, "--max-turns", 1
    ran = invoke("run", "--repo", root, "--since", "start", *agent, "--fail-on-broken", status=1)
    exported = invoke("report", *ask_for(out))

    assert ran.stdout.startswith("This change breaks 12 tests.")
    assert (out / "markdown").read_text().startswith("## This change breaks 12 tests.")
    files = [(out / name).read_text() for name in ("html", "markdown", "annotations", "sarif")]
    for text in (ran.stdout, exported.stderr, invoke("report").stdout, *files):
        assert all(test in text for test in BROKEN)
    invoke("report", "--fail-on-broken", status=1)


def with_scate_on_path(**variables):
    return os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"} | variables


@pytest.mark.slow
def test_the_pre_push_hook_refuses_only_a_push_that_breaks_a_test(tmp_path):
    root = make_change(tmp_path / "top", limit=0)
    shutil.copy(EXAMPLES / "pull-request/pre-push", root / ".git/hooks")
    git(tmp_path, "init", "-q", "--bare", "remote")
    git(root, "remote", "add", "origin", tmp_path / "remote")

    def push(ref):
        command = ["git", "push", "origin", ref]
        done = subprocess.run(command, cwd=root, env=with_scate_on_path(), capture_output=True)
        return done.returncode, (done.stdout + done.stderr).decode()

    assert push("start:main")[0] == 0
    status, said = push("work")
    assert (status, BROKEN[0] in said) == (1, True)
    write(root, {"post.py": NEW.replace("6", "5")})
    git(root, "commit", "-qam", "Charge the same")
    status, said = push("work")
    assert (status, "Lines that no test runs: 3-4" in said) == (0, True)


@pytest.mark.slow
def test_the_workflows_step_annotates_a_change_and_fails(tmp_path):
    root, summary = make_change(tmp_path / "top", limit=0), tmp_path / "summary"
    workflow = yaml.safe_load((EXAMPLES / "pull-request/scate-check.yml").read_text())
    scripts = [step["run"] for step in workflow["jobs"]["check"]["steps"] if "run" in step]
    assert not any("${{" in script for script in scripts)
    env = with_scate_on_path(BASE="start", RUNNER_TEMP=tmp_path, GITHUB_STEP_SUMMARY=summary)
    command = ["bash", "-e", "-c", scripts[-1]]
    done = subprocess.run(command, cwd=root, env=env, capture_output=True, text=True)

    token = done.stdout.partition("\n")[0].removeprefix("::stop-commands::")
    log, _, commands = done.stdout.partition(f"\n::{token}::\n")
    assert (done.returncode, done.stderr) == (1, "")
    assert all(BROKEN[-1] in text for text in (log, commands, summary.read_text()))
    assert all(line.startswith(("::error ", "::warning ")) for line in commands.splitlines())


@pytest.mark.slow
def test_the_example_workflows_pass_actionlint():
    assert shutil.which("actionlint"), "Install it: micromamba install -c conda-forge actionlint"
    workflows = sorted(EXAMPLES.glob("*/scate-*.yml"))
    assert len(workflows) == 2
    subprocess.run(["actionlint", *workflows], check=True)


@pytest.mark.parametrize("excluded", ["average", CART])
def test_a_change_to_excluded_code_is_no_target_and_misses_no_threshold(tmp_path, excluded):
    root = write(shop(tmp_path), {CART: SOURCE.replace(" / len", " // len")})
    options = "--since", "HEAD", "--exclude", excluded, "--fail-under", 90
    report = invoke_json("measure", "--repo", root, "--python", sys.executable, *options)
    assert (report["targets"], [each["path"] for each in report["skipped"]]) == ([], [CART])
