"""One real run in a monorepo, reported on after everything but its store has gone."""

import ast
import base64
import json
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from scate.supervisor.report.formats import FORMATS
from scate.supervisor.report.listed_tests import list_dropped_tests
from scate.supervisor.report.overview import dump_details
from scate.supervisor.report.page.progress_chart import trace_curve
from support.outside import invoke
from support.projects import repository
from support.reported import details_in
from support.shop import AVERAGE, BUG, CART, FILES, IMPORTS, MEMBER, NEW, SOURCE, supervise

KEYS = {
    "AGENT_API_KEY": "k3y-of-the-agent-0123456789abcdefghij",
    "DB_PASSWORD": "passed-to-tests-9876543210-zyxwvutsrqponmlkjihgfedcba",
    "SETTINGS_TOKEN": "t0ken-in-the-settings-13579",
}
EXCLUDED = "\n\ndef debug():  # not measured\n    print('é')\n"
TWIN = "\n\ndef test_twin():\n    assert price(3, member=True)\n"
LEAKS = """
@pytest.mark.xfail(strict=True, reason="no average with AGENT_KEY")
def test_keyed_bug():
    assert average([]) == 0


def test_quotes_a_key():
    assert price(1) == "SETTINGS_KEY"


def test_reads_a_key():
    import os

    assert os.environ["DB_PASSWORD"] == price(1)
"""
LEAK = f"""
sed -i.old "s/AGENT_KEY/$AGENT_API_KEY/; s/SETTINGS_KEY/$SETTINGS_TOKEN/" {NEW}; rm {NEW}.old
echo > "tests/$AGENT_API_KEY.txt"; echo "$AGENT_API_KEY $SETTINGS_TOKEN"; echo "$DB_PASSWORD" >&2
"""


@pytest.fixture(scope="module")
def ran(tmp_path_factory, shared_cache):
    folder = tmp_path_factory.mktemp("reported")
    home = folder / "home"
    home.mkdir()
    (home / "cache").symlink_to(shared_cache)
    files = FILES | {
        CART: SOURCE + EXCLUDED,
        ".coveragerc": "[report]\nexclude_also = not measured",
    }
    repo = repository(folder / "repo", {f"lib/{path}": text for path, text in files.items()})
    first = IMPORTS + MEMBER + TWIN + BUG + LEAKS
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SCATE_HOME", str(home))
        for name in ("AGENT_API_KEY", "DB_PASSWORD"):
            patch.setenv(name, KEYS[name])
        report, _ = supervise(
            repo,
            {NEW: first, "$": LEAK},
            {"tests/test_more.py": IMPORTS + AVERAGE},
            targets=[f"lib/{CART}"],
            mutation={"limit": 12, "workers": 1},
            sandbox={"pass_env": ["DB_PASSWORD"]},
            agents={"command": {"env": {"SETTINGS_TOKEN": KEYS["SETTINGS_TOKEN"]}}},
        )
    written = b"\n".join(f.read_bytes() for f in home.rglob("*") if f.is_file())
    shutil.move(repo, folder / "moved")
    shutil.move(home / "runs", folder / "runs")
    with closing(sqlite3.connect(home / "scate.db")) as database, database:
        database.execute("UPDATE replies SET transcript = ''")
    details = details_in(home, report.run)
    return SimpleNamespace(
        home=home, folder=folder, report=report, details=details, written=written
    )


def test_the_json_is_what_the_run_printed_and_more(ran, monkeypatch):
    monkeypatch.setenv("SCATE_HOME", str(ran.home))
    printed = json.loads(invoke("report", "--json", "--fail-under", "branches=75").stdout)
    assert (printed["run"], printed["state"]) == (ran.report.run, "finished")
    assert printed["tests"] == list(printed["earned"]) == list(ran.report.tests)
    assert printed["after"]["lines"] == printed["targets"][0]["after"]["lines"] == [9, 10]


def test_each_delivered_test_has_its_reason_and_the_others_are_listed(ran):
    earned = dump_details(ran.details)["earned"]
    lines, mutants = earned[f"lib/{NEW}::test_member"]
    assert (lines["text"], lines["path"]) == ("The only test that runs line 9", f"lib/{CART}")
    assert "that the project's own tests miss" in mutants["text"]
    assert earned[f"lib/{NEW}::test_empty"][0]["quote"] == "an empty cart has no average"
    ((twin,),) = list_dropped_tests(ran.details).values()
    assert twin.reasons == {
        f"lib/{NEW}::test_twin": "The same code is run by test_member. "
        "It catches no mutant in the sample that the other tests miss."
    }


def test_the_curve_goes_turn_by_turn_from_before_to_what_was_delivered(ran):
    spent, shares = zip(*trace_curve(ran.details, "lines"), strict=True)
    first = ran.report.targets[0].turns[0].cost_usd
    assert shares == (0.7, 0.8, 0.9)
    assert spent == pytest.approx((0, first, ran.report.cost_usd))


def test_coverage_files_agree_with_coverage_py_on_the_patched_project(ran):
    root = ran.folder / "moved"
    patch = ran.folder / "runs" / ran.report.run / "tests.patch"
    subprocess.run(["git", "apply", patch], cwd=root, check=True)
    tests = ["-m", "pytest", "-o", "pythonpath=src", "-m", "not xfail"]
    for args in (["run", "--branch", f"--include={CART}", *tests], ["xml"], ["lcov"]):
        subprocess.run([sys.executable, "-m", "coverage", *args], cwd=root / "lib", check=True)

    def lines(xml):
        return [each.attrib for each in ElementTree.fromstring(xml).iter("line")]

    def records(lcov):
        return re.findall(r"(?m)^(?:DA|LF|LH|BRDA|BRF|BRH):.*", lcov)

    xml, lcov = FORMATS["cobertura"](ran.details), FORMATS["lcov"](ran.details)
    assert lines(xml) == lines((root / "lib/coverage.xml").read_text())
    assert records(lcov) == records((root / "lib/coverage.lcov").read_text())
    assert f'filename="lib/{CART}"' in xml
    assert lcov.startswith(f"SF:lib/{CART}\n")


def test_each_exported_mutant_is_its_fault_at_its_place(ran):
    file = json.loads(FORMATS["mutation_json"](ran.details))["files"][f"lib/{CART}"]
    text, (target,) = file["source"], ran.details.targets
    starts = [0, *(found.end() for found in re.finditer("\n", text))]
    for exported, judged in zip(file["mutants"], target.mutants, strict=True):
        start, end = (
            starts[p["line"] - 1] + p["column"] - 1 for p in exported["location"].values()
        )
        mutated = text[:start] + exported["replacement"] + text[end:]
        assert ast.dump(ast.parse(mutated)) == ast.dump(ast.parse(judged.mutant.applied_to(text)))
    caught = sum(each["status"] in ("Killed", "Timeout") for each in file["mutants"])
    assert (caught, len(file["mutants"])) == ran.report.targets[0].after.mutants


def test_no_key_reaches_the_store_the_log_the_patch_or_a_report(ran):
    packed = re.findall(rb'\.py":"([\w+/=-]{40,})"', ran.written)
    files = b"\n".join(base64.urlsafe_b64decode(each) for each in packed)
    reports = "\n".join([repr(ran.report), *(write(ran.details) for write in FORMATS.values())])
    everything = ran.written + files + reports.encode()
    assert b"def test_keyed_bug" in files
    for name, key in KEYS.items():
        assert key[:12].encode() not in everything
        assert key[-12:].encode() not in everything
        assert f"[{name}]" in reports


@pytest.mark.slow
def test_the_mutation_report_meets_the_published_schema(ran, tmp_path):
    import jsonschema

    package = "mutation-testing-report-schema"
    install = ["npm", "install", "--ignore-scripts", "--no-audit", "--prefix", tmp_path]
    subprocess.run([*install, f"{package}@3.9.0"], check=True)
    schema = json.loads((tmp_path / f"node_modules/{package}/dist/src/{package}.json").read_text())
    report = json.loads(FORMATS["mutation_json"](ran.details))
    jsonschema.validate(report, schema)
    report["files"][f"lib/{CART}"]["mutants"][0]["status"] = "Caught"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(report, schema)
