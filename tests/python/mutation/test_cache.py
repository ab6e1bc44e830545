import os
import sys

import pytest

from scate.supervisor.model.coverage import FileCoverage
from scate.supervisor.python.mutation import cache
from scate.supervisor.python.mutation.cache import MutantCache
from scate.supervisor.python.mutation.cache_folder import CacheFolder
from scate.supervisor.workspace.launcher import Launcher
from support.mutation import Lab
from support.projects import write

FILES = {
    "lib.py": "from other import ONE\ndef add(a, b):\n    return a + b\n",
    "other.py": "ONE = 1",
    "test_lib.py": "import lib\ndef test_zero(): assert lib.add(lib.ONE, 0)\n",
}
AT_FIRST = {"return a - b": "survived", "return None": "test_zero"}


def test_only_what_a_change_could_affect_is_tried_again(tmp_path):
    lab = Lab(tmp_path, FILES)
    assert (lab.verdicts(), lab.tried) == (AT_FIRST, 2)
    assert (lab.verdicts(), lab.tried) == (AT_FIRST, 0)

    more = "import operator\ndef test_two(): assert lib.add(1, 2) == operator.add(1, 2)\n"
    write(lab.root, {"test_lib.py": FILES["test_lib.py"] + more})
    lab.measure()
    assert (lab.verdicts(), lab.tried) == (AT_FIRST | {"return a - b": "test_two"}, 1)

    write(lab.root, {"test_lib.py": FILES["test_lib.py"].replace("assert ", "")})
    lab.measure()
    assert set(lab.verdicts().values()) == {"survived"}


def test_a_line_that_a_new_test_is_first_to_run_does_not_bring_back_the_old_tests(tmp_path):
    old = """
        import lib, pathlib
        def test_old():
            with open(pathlib.Path.home() / "runs", "a") as runs:
                runs.write("x")
            assert lib.one() == 1
    """
    lab = Lab(
        tmp_path, {"lib.py": "def one():\n  return 1\ndef two():\n  return 5", "test_a.py": old}
    )
    lab.expect({"return 2": "test_old", "return 6": "uncovered"})
    write(lab.root, {"test_b.py": "import lib\ndef test_new(): lib.two()"})
    lab.measure()
    (runs := lab.workspace.launcher.scratch / "home/runs").unlink()
    lab.expect({"return 2": "test_old", "return 6": "survived"})
    assert not runs.exists()


def test_a_copy_elsewhere_shares_verdicts_unless_its_source_differs(tmp_path):
    Lab(tmp_path, FILES).judge()
    twin = Lab(tmp_path, FILES)
    assert (twin.verdicts(), twin.tried) == (AT_FIRST, 0)
    write(twin.root, {"other.py": "ONE = 22"})
    assert (twin.verdicts(), twin.tried) == (AT_FIRST, 2)


SPREAD = {
    "lib.py": """
        import other
        def add(a, b): return a + b
        def half(a): return other.divide(a, 2)
        def sign(a): return other.refuse() if a < 0 else 5
    """,
    "other.py": "def divide(a, b): return a // b\ndef refuse(): raise ValueError\n",
    "test_lib.py": """
        import lib
        def test_add(): assert lib.add(1, 0) == 1
        def test_half(): assert lib.half(6) == 3
        def test_sign(): lib.sign(1)
    """,
}
HALF, SIGN = (
    "def half(a): return other.divide(a, 3)",
    "def sign(a): return other.refuse() if True else 5",
)
SPREAD_VERDICTS = {"def add(a, b): return a - b": "survived", HALF: "test_half", SIGN: "test_sign"}


def test_after_an_edit_only_the_mutants_that_it_can_affect_are_tried_again(tmp_path, trials):
    lab = Lab(tmp_path, SPREAD)
    lab.expect(SPREAD_VERDICTS)

    other = "# A comment.\n" + SPREAD["other.py"]
    write(lab.root, {"other.py": other})
    assert (lab.verdicts(*SPREAD_VERDICTS), lab.tried) == (SPREAD_VERDICTS, 0)

    trials.clear()
    write(lab.root, {"other.py": (other := other.replace("a // b", "3"))})
    assert lab.verdicts(*SPREAD_VERDICTS) == SPREAD_VERDICTS | {HALF: "survived"}
    assert {test for _, tests in trials for test in tests} == {"test_half"}

    # Only the mutant leads the test into this function.
    write(lab.root, {"other.py": other.replace("raise ValueError", "pass")})
    assert (lab.verdicts(SIGN), lab.tried) == ({SIGN: "survived"}, 1)


def test_two_processes_add_to_one_file(tmp_path):
    one, other = (MutantCache(tmp_path / "scope", {test: test}) for test in "ab")
    for each, test in ((one, "a"), (other, "b")):
        with each.update():
            each.add_spared("mutant", [test])
    assert MutantCache(tmp_path / "scope", {t: t for t in "abc"}).list_untried("mutant") == {"c"}


def test_a_damaged_file_is_an_empty_cache(tmp_path):
    (tmp_path / "scope").write_text('{"tests": [')
    assert MutantCache(tmp_path / "scope", {"test": "key"}).list_untried("mutant") == {"test"}


def test_the_files_longest_unused_are_dropped(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "MOST_FILES", 2)
    for age, name in enumerate("abc"):
        cache.save(tmp_path / name, {})
        os.utime(tmp_path / name, (age, age))
    cache.prune(tmp_path)
    assert sorted(os.listdir(tmp_path)) == ["b", "c"]


@pytest.mark.parametrize(("running", "count"), [(3, 1), (4, 12)])
def test_tests_that_cannot_import_the_target_are_left_out_unless_one_runs_it(
    tmp_path, running, count
):
    files = {f"m{n}.py": "" for n in range(12)} | {
        f"test_{n}.py": f"import m{n}" for n in range(12)
    }
    launcher = Launcher(write(tmp_path / "project", files), tmp_path, (sys.executable,), {})
    coverage = FileCoverage((1,), (), {f"test_{running}.py::test": 1})
    tests = [f"test_{n}.py::test" for n in range(12)]
    _, chosen = CacheFolder(launcher, tmp_path / "cache").open("m3.py", coverage, tests, None)
    assert len(chosen) == count
    assert "test_3.py::test" in chosen
