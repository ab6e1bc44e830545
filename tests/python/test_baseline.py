"""What the user is told of the baseline, and when the suite need not run again."""

import re
import subprocess
import sys
from dataclasses import replace

from scate.supervisor import api
from scate.supervisor.drivers.doctor import diagnose
from scate.supervisor.python import baseline_cache
from scate.supervisor.python.baseline import measure_baseline
from scate.supervisor.python.baseline_cache import load_baseline
from scate.supervisor.settings.model import Settings
from scate.supervisor.workspace.interpreter import Interpreter
from support.agents import scripted
from support.kinds import HALF, SIGN, figures, measure, package
from support.projects import repository, workspace_of, write


def test_each_reason_to_doubt_a_figure_is_named_with_its_cause(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_DATABASE", "sqlite://")
    monkeypatch.setenv("_", "/usr/bin/scate")
    tests = f"""
        import os, subprocess, sys, types, pytest
        from shop.sign import sign

        def test_flaky():
            with open({str(tmp_path / "count")!r}, "a") as count:
                count.write("x")
                assert count.tell() in (2, 3) and sign(-1) == -1
        def test_untraced(): assert sys.gettrace() is None
        def test_debugger(): sys.settrace(None)
        def test_isolated(): subprocess.run([sys.executable, "-IB", "-c", ""])
        def test_after(): assert sign(0)
        def test_own_loader():
            module = sys.modules["shop.odd"] = types.ModuleType("shop.odd")
            module.__file__ = os.path.abspath("src/shop/odd.py")
            exec(open(module.__file__).read(), vars(module))
        @pytest.mark.skipif("SHOP_DATABASE" not in os.environ, reason="no database")
        def test_database(): assert "_"
        @pytest.mark.skipif(not os.path.exists("samples/big.csv"), reason="no samples")
        def test_samples(): pass
    """
    files = package("src/shop") | {"tests/test_sign.py": tests, "src/shop/odd.py": SIGN}
    files |= {".gitignore": "samples/", "samples/big.csv": "", ".coveragerc": "[run]\nplugins = no"}
    skipped = "import pytest\npytest.importorskip('absent')\nfrom shop import tables"
    files |= {"tests/test_tables.py": skipped, "src/shop/tables.py": SIGN}
    report = measure(repository(tmp_path / "shop", files), sandbox={"mode": "off"})

    def note(words):
        (found,) = (each for each in report.notes if words in each)
        return found

    assert "tests/test_sign.py::test_flaky. " in note("Flaky")
    assert "test_untraced. The first is passed there and failed here" in note("Outcomes differ")
    assert "mention SHOP_DATABASE, which" in note("sandbox.pass_env")
    assert "samples/big.csv" in note("project.also_copy")
    assert "src/shop," in note("Plain pytest cannot import")
    assert "src/shop/odd.py," in note("none of it was seen to run")
    assert "::test_debugger," in note("Tracing was switched off")
    assert "::test_isolated." in note("-I, -E or -S")
    assert "test_tables.py is: could not import 'absent'" in note("reaches src/shop/tables.py,")
    assert "No module named 'no'" in note("coverage.py cannot load")
    assert report.targets[1].lines == (4, 4)


def test_tests_that_need_their_neighbours_are_not_called_flaky(tmp_path):
    files = {
        "pytest.ini": "[pytest]\naddopts = --doctest-modules",
        "count.py": """
            SEEN = []
            def add(item):
                '''
                >>> add(1)
                '''
                SEEN.append(item)
            def total():
                '''
                >>> total()
                2
                '''
                return len(SEEN) + 1
        """,
    }
    report = measure(write(tmp_path, files), mutants=50)
    assert figures(report) == {"count.py": ((5, 5), (0, 0))}
    assert not any("flaky" in note.lower() for note in report.notes)
    killed, total = report.targets[0].mutants
    assert total // 2 < killed


def test_a_run_gives_its_warnings_before_the_first_instruction(tmp_path):
    root = write(tmp_path / "shop", package() | {"tests/test_red.py": "def test_red(): assert 0"})
    agent, heard = scripted(tmp_path / "agent"), []
    api.run(
        repo=root,
        listener=lambda event: heard.append((event.get("text", ""), len(agent.prompts))),
        python=sys.executable,
        agent_cmd=agent.command,
        policy="once",
        mutation={"limit": 0},
    )
    assert [prompts for text, prompts in heard if "test_red" in text] == [0]


def test_commands_share_one_baseline_and_start_no_pytest(tmp_path, monkeypatch):
    root = write(tmp_path, package() | {"shop/other.py": SIGN, "tox.ini": "[pytest]"})
    first = measure(root, mutants=50)
    started, popen = [], subprocess.Popen.__init__

    def record(self, argv, *args, **options):
        started.append(" ".join(map(str, argv)))
        popen(self, argv, *args, **options)

    monkeypatch.setattr(subprocess.Popen, "__init__", record)
    assert measure(root, mutants=50) == first
    assert figures(measure(root, "shop/sign.py")) == {"shop/sign.py": HALF}
    assert diagnose(root, [], Settings(python=sys.executable, agent_cmd="true")).ok
    assert started
    assert [each for each in started if re.search(r"scate_probe|pytest\.main", each)] == []


def test_a_stored_baseline_lasts_only_while_all_that_it_depends_on_does(tmp_path, monkeypatch):
    library = write(tmp_path / "library", {"rates.py": "RATE = 1"})
    monkeypatch.setenv("PYTHONPATH", str(library))
    root = write(tmp_path / "shop", package() | {"conftest.py": "import rates", "data.txt": "1"})
    workspace = workspace_of(root)
    measure_baseline(workspace, ["shop/sign.py"])

    def holds(**settings):
        return load_baseline(workspace_of(root, **settings)) is not None

    assert holds(budget=1, seed=3)
    assert not holds(tests={"pytest_args": ["-k", "nothing"]})
    for change in (
        lambda patch: patch.setenv("TZ", "Asia/Tokyo"),
        lambda patch: patch.setattr(Interpreter, "fingerprint", lambda _: {"new": 0}),
        lambda patch: patch.setattr(baseline_cache, "version", lambda _: "99"),
        lambda patch: patch.setattr(baseline_cache, "LIFE_SECONDS", 0),
    ):
        with monkeypatch.context() as patch:
            change(patch)
            assert load_baseline(replace(workspace)) is None
    write(root, {"data.txt": "2"})
    assert not holds()
    write(root, {"data.txt": "1"})
    assert holds()
    write(library, {"rates.py": "RATE = 20"})
    assert not holds()
