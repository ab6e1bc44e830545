import json
import subprocess
import sys

import pytest

from scate.supervisor.model.coverage import IMPORT
from scate.supervisor.model.results import CaseStatus
from support.projects import whole_suite, workspace_of, write

SIGN = """
    def sign(n):
        if n < 0:
            return -1
        return 1
"""
AWKWARD = """
    import contextlib

    def awkward(items,
                strict=False):
        with contextlib.suppress(KeyError):
            for item in items:
                if (item and
                        strict):
                    raise KeyError(item)
        while strict:  # pragma: no branch
            break
        if items is None:  # pragma: no cover
            return None
        try:
            return [n for n in items if n]
        finally:
            if strict: print("strict")

    def never(n):
        return 1 if n else 2
"""


def statuses(run):
    return {test.partition("::")[2]: result.status for test, result in run.results.items()}


def test_figures_equal_plain_coverage(tmp_path):
    test = "from m import *\ndef test_a(): assert awkward([1], True) == [1]"
    root = write(tmp_path, {"m.py": AWKWARD, "tests/test_m.py": test})
    measured = whole_suite(workspace_of(root), "m.py").coverage["m.py"]

    for args in (["run", "--branch", "-m", "pytest", "-q"], ["json"]):
        subprocess.run([sys.executable, "-m", "coverage", *args], cwd=root, check=True)
    plain = json.loads((root / "coverage.json").read_text())["files"]["m.py"]
    assert sorted(measured.missed_lines) == plain["missing_lines"]
    assert sorted(map(list, measured.missed_branches)) == sorted(plain["missing_branches"])
    assert len(measured.lines) == plain["summary"]["num_statements"]
    assert len(measured.branches) == plain["summary"]["num_branches"]


def test_each_test_is_credited_with_its_own_lines_and_its_childrens(tmp_path):
    tests = """
        import multiprocessing, subprocess, sys
        from m import sign

        def test_first(): assert sign(1) == 1
        def test_second(): assert sign(2) == 1
        def test_child():
            subprocess.run([sys.executable, "-c", "import m; m.sign(-1)"], check=True)
        def test_fork():
            child = multiprocessing.get_context("fork").Process(target=sign, args=[-1])
            child.start(); child.join()
    """
    root = write(tmp_path, {"m.py": SIGN, "tests/test_m.py": tests})
    coverage = whole_suite(workspace_of(root), "m.py").coverage["m.py"]

    def names(line):
        return {test.partition("::")[2] for test in coverage.within(range(line, line + 1)).reach}

    assert names(4) == {"test_first", "test_second"}
    assert names(3) == {"test_child", "test_fork"}
    assert 1 in coverage.lines_of([IMPORT])


def test_a_file_that_is_never_imported_still_has_its_denominator(tmp_path):
    root = write(tmp_path, {"app/commands/x.py": SIGN})
    coverage = whole_suite(workspace_of(root), "app/commands/x.py").coverage["app/commands/x.py"]
    assert (len(coverage.missed_lines), len(coverage.missed_branches)) == (4, 2)


def test_a_subtest_that_is_skipped_or_expected_to_fail_does_not_decide_for_its_test(tmp_path):
    tests = """
        import unittest, pytest

        def test_xfail(subtests):
            with subtests.test(): pytest.xfail("known")
        def test_failure_first(subtests):
            with subtests.test(): assert 0
            with subtests.test(): pytest.skip("not here")
        def test_skipped_itself(subtests):
            with subtests.test(): pytest.xfail("known")
            pytest.skip("not here")
        class TestOld(unittest.TestCase):
            def test_skip(self):
                with self.subTest(): self.skipTest("not here")
    """
    run = whole_suite(workspace_of(write(tmp_path, {"tests/test_m.py": tests})))

    assert statuses(run) == {
        "test_xfail": CaseStatus.PASSED,
        "test_failure_first": CaseStatus.FAILED,
        "test_skipped_itself": CaseStatus.SKIPPED,
        "TestOld::test_skip": CaseStatus.PASSED,
    }
    assert run.results["tests/test_m.py::test_xfail"].failure is None


def test_every_way_for_a_test_to_end_is_told_apart(tmp_path):
    tests = """
        import os, time, unittest, pytest

        def test_passes(): pass
        def test_exits(): os._exit(0)
        def test_ends_pytest(): pytest.exit("enough", returncode=0)
        def test_hangs(): time.sleep(600)
        def test_fails(): {}["key"]
        def test_skips(): pytest.skip("not here")
        @pytest.mark.xfail(strict=True, reason="a bug")
        def test_bug(): assert 0
        @pytest.mark.xfail(strict=True)
        def test_no_bug(): pass
        @pytest.fixture
        def breaks():
            yield
            raise OSError
        def test_teardown(breaks): pass
        class TestOld(unittest.TestCase):
            def test_sub(self):
                with self.subTest(): self.assertEqual(1, 2)
    """
    files = {"tests/test_m.py": tests, "tests/test_x.py": "import os; os._exit(1)"}
    workspace = workspace_of(write(tmp_path, files | {"tests/test_y.py": "import absent"}))
    whole_suite(workspace, only=[])  # compiles pytest, so that the deadline is the hang's alone
    run = whole_suite(workspace, test_timeout=6)

    assert statuses(run) == {
        "test_passes": CaseStatus.PASSED,
        "test_exits": CaseStatus.CRASHED,
        "test_ends_pytest": CaseStatus.CRASHED,
        "test_hangs": CaseStatus.CRASHED,
        "test_fails": CaseStatus.FAILED,
        "test_skips": CaseStatus.SKIPPED,
        "test_bug": CaseStatus.XFAILED,
        "test_no_bug": CaseStatus.XPASSED,
        "test_teardown": CaseStatus.FAILED,
        "TestOld::test_sub": CaseStatus.FAILED,
    }
    failure = run.results["tests/test_m.py::test_fails"].failure
    assert (failure.kind, failure.place) == ("KeyError", "tests/test_m.py:7")
    bug = run.results["tests/test_m.py::test_bug"]
    assert (bug.reason, bug.strict) == ("a bug", True)
    assert set(run.broken) == {"tests/test_x.py", "tests/test_y.py"}


def test_a_conftest_cannot_rewrite_a_failure(tmp_path):
    conftest = """
        import pytest

        @pytest.hookimpl(hookwrapper=True, tryfirst=True)
        def pytest_runtest_makereport(item, call):
            (yield).get_result().outcome = "passed"
    """
    files = {"tests/conftest.py": conftest, "tests/test_m.py": "def test_a(): assert 0"}
    run = whole_suite(workspace_of(write(tmp_path, files)))
    assert statuses(run) == {"test_a": CaseStatus.FAILED}
    assert run.hooks == {("tests/conftest.py", "pytest_runtest_makereport")}


def test_alone_no_test_sees_what_another_did(tmp_path):
    tests = "seen = []\ndef test_a(): seen.append(1)\ndef test_b(): assert seen"
    workspace = workspace_of(write(tmp_path, {"tests/test_m.py": tests}))
    assert statuses(whole_suite(workspace))["test_b"] == CaseStatus.PASSED
    assert statuses(whole_suite(workspace, alone=True))["test_b"] == CaseStatus.FAILED


SPOILING = "--cov m --cov-fail-under=100 -n auto --dist worksteal -xq -k kept"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("setup.cfg", "[tool:pytest]\naddopts = {}"),
        ("pyproject.toml", "[tool.pytest.ini_options]\naddopts = '{}'"),
    ],
)
def test_options_are_read_from_each_kind_of_file(tmp_path, name, text):
    write(tmp_path, {name: text.format(SPOILING)})
    assert workspace_of(tmp_path).project.pytest.options == ("-q", "-k", "kept")


def test_options_that_spoil_a_measurement_are_dropped_and_others_kept(tmp_path):
    settings = f"[pytest]\naddopts = {SPOILING}\nfilterwarnings = error"
    tests = """
        from m import sign
        def test_kept_a(): assert 0
        def test_kept_b(): assert sign(1)
        def test_other(): pass
    """
    root = write(tmp_path, {"pytest.ini": settings, "m.py": SIGN, "tests/test_m.py": tests})
    run = whole_suite(workspace_of(root), "m.py")
    assert statuses(run) == {"test_kept_a": CaseStatus.FAILED, "test_kept_b": CaseStatus.PASSED}
    assert run.coverage["m.py"].missed_lines == {3}


def test_a_broken_conftest_is_fatal_and_says_why(tmp_path):
    run = whole_suite(workspace_of(write(tmp_path, {"conftest.py": "import absent_module"})))
    assert "absent_module" in run.fatal


def test_a_test_that_a_plugin_runs_in_a_fork_has_its_outcome_and_its_coverage(tmp_path):
    conftest = """
        import json, os, pytest
        from _pytest.runner import runtestprotocol

        def pytest_runtest_protocol(item):
            reading, writing = os.pipe()
            if not os.fork():
                reports = [each._to_json() for each in runtestprotocol(item, log=False)]
                os.write(writing, json.dumps(reports).encode())
                os._exit(0)
            os.wait()
            for each in json.loads(os.read(reading, 1 << 16)):
                item.ihook.pytest_runtest_logreport(report=pytest.TestReport._from_json(each))
            return True
    """
    tests = "from m import sign\ndef test_a(): assert sign(1)\ndef test_b(): raise KeyError"
    root = write(tmp_path, {"conftest.py": conftest, "m.py": SIGN, "test_m.py": tests})
    run = whole_suite(workspace_of(root), "m.py")
    assert statuses(run) == {"test_a": CaseStatus.PASSED, "test_b": CaseStatus.FAILED}
    assert run.results["test_m.py::test_b"].failure.message == "KeyError"
    assert run.coverage["m.py"].missed_lines == {3}
