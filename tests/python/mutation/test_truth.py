"""Only a failure that the mutant causes is a kill, and no mutant leaves anything behind."""

import secrets

import psutil
import pytest

from scate.supervisor.errors import ScateError
from support.mutation import Lab
from support.projects import snapshot, write

ADD = "def add(a, b):\n    return a + b\n"


def test_a_runner_error_is_no_kill(tmp_path):
    conftest = """
        import lib
        def pytest_runtest_logfinish():
            assert lib.add(1, 1) == 2
    """
    tests = "import lib\ndef test_runs(): lib.add(1, 1)"
    lab = Lab(tmp_path, {"lib.py": ADD, "conftest.py": conftest, "test_lib.py": tests})
    lab.expect({"return a - b": "runner_error"})


def test_a_mutant_that_exits_as_it_is_imported_is_killed(tmp_path):
    lib = "import sys\nok = True\nif not ok: sys.exit(0)\n"
    Lab(tmp_path, {"lib.py": lib, "test_lib.py": "import lib\ndef test_a(): pass"}).expect(
        {"ok = False": "killed"}
    )


def test_pytest_failing_to_start_is_named(tmp_path):
    lab = Lab(tmp_path, {"lib.py": ADD, "test_lib.py": "import lib\ndef test_a(): lib.add(1, 1)"})
    write(lab.root, {"conftest.py": "import missing_module"})
    with pytest.raises(ScateError, match="missing_module"):
        lab.judge()


@pytest.mark.parametrize("sandbox", ["auto", pytest.param("off", marks=pytest.mark.slow)])
def test_mutants_that_loop_allocate_block_or_exit_are_ended_with_their_children(tmp_path, sandbox):
    mark = secrets.token_hex(8)
    lib = f"""
        import os, subprocess, sys, threading
        def spin(stop=True):
            if not stop:
                sleeper = [sys.executable, "-S", "-c", "import time; time.sleep(600)", "{mark}"]
                subprocess.Popen(sleeper, start_new_session=True)
            while not stop:
                pass
        def grow(items):
            while items == []:
                hoard.append(b"x" * 10**7)
        def wait():
            event = threading.Event()
            event.set()
            event.wait()
        def leave(now):
            if now:
                os._exit(0)
        hoard = []
    """
    tests = """
        import lib
        def test_all(): lib.spin(), lib.grow([1]), lib.wait(), lib.leave(False)
    """
    lab = Lab(tmp_path, {"lib.py": lib, "test_lib.py": tests}, sandbox={"mode": sandbox})
    wanted = {"def spin(stop=False):", "while items != []:", "if True:"}
    lab.mutants = [
        mutant
        for mutant in lab.mutants
        if (mutant.after.strip() in wanted and "not stop" not in mutant.before)
        or (mutant.before.strip() == "event.set()" and sandbox == "off")
    ]
    verdicts = lab.verdicts()
    assert verdicts.pop("if True:") == "test_all"
    assert list(verdicts.values()) == ["timed_out"] * (2 + (sandbox == "off"))
    assert not [p for p in psutil.process_iter(["cmdline"]) if mark in (p.info["cmdline"] or ())]


def test_a_slow_shared_fixture_does_not_fake_a_timeout(tmp_path):
    tests = """
        import lib, pytest, time
        @pytest.fixture(scope="module", autouse=True)
        def slow():
            until = time.process_time() + 0.2
            while time.process_time() < until:
                pass
        def test_first(): pass
        def test_second(): lib.add(1, 2)
    """
    Lab(tmp_path, {"lib.py": ADD, "test_lib.py": tests}).expect({"return a - b": "survived"})


def test_what_a_mutant_does_to_the_copy_is_undone(tmp_path):
    lib = """
        import os, pathlib
        def save(careful):
            pathlib.Path("out.txt").write_text("")
            if not careful:
                pathlib.Path("data.txt").write_text("spoilt")
                os.remove("lib.py")
                os.system("touch junk.txt")
            os.remove("out.txt")
    """
    tests = """
        import lib
        def test_saves():
            assert open("data.txt").read() == "sound"
            lib.save(True)
    """
    lab = Lab(tmp_path, {"lib.py": lib, "test_lib.py": tests, "data.txt": "sound"})
    before = snapshot(lab.root)
    verdicts = lab.verdicts()
    assert (verdicts["if True:"], verdicts["if False:"]) == ("survived", "survived")
    assert snapshot(lab.root) == before


def test_workers_take_turns_at_a_shared_file(tmp_path):
    lib = f"def numbers():\n    return {list(range(12))}"
    tests = """
        import lib, os, time
        def test_alone():
            open("taken", "x").close()
            time.sleep(0.02)
            lib.numbers()
            os.remove("taken")
    """
    verdicts = Lab(tmp_path, {"lib.py": lib, "test_lib.py": tests}, workers=2).verdicts()
    assert list(verdicts.values()) == ["survived"] * 13
