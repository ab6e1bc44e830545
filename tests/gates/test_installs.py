"""What was installed after the run began is of no use to a new test."""

import sysconfig
from dataclasses import replace
from pathlib import Path

from support.gates import beside_a_sound_test, context_for, judge, names
from support.kinds import environment
from support.projects import write
from support.shop import NEW, shop


def distribution(name, files):
    info = {f"{name}-2.dist-info/METADATA": f"Name: {name}\nVersion: 2"}
    return files | info | {f"{name}-2.dist-info/RECORD": "\n".join([*files, *info])}


def test_only_the_tests_that_rely_on_it_are_rejected(tmp_path, plugins):
    python = environment(tmp_path / "venv")
    site = Path(sysconfig.get_path("purelib", vars={"base": tmp_path / "venv"}))
    upgraded = distribution("old", {"old.py": "ONE = 1"})
    ours = sysconfig.get_path("purelib")
    write(site, upgraded | {"pytest.pth": ours})
    settings = "[tool.pytest.ini_options]\naddopts = '-p no:hypothesispytest -p no:anyio'"
    root = shop(tmp_path, {"pyproject.toml": settings, "requirements.txt": "old"})
    context = context_for(root, python=python)
    new = {
        "extra.py": "ONE = 1",
        "plug/__init__.py": "import pytest\n@pytest.fixture\ndef one(): return 1",
        "Plug-2.dist-info/entry_points.txt": "[pytest11]\nplug = plug",
    }
    write(site, distribution("Plug", new))
    installed = {"old.py", "extra.py", "plug", "Plug-2.dist-info"}
    tests = """
        import importlib, subprocess, sys
        import extra
        def test_imports(): assert price(extra.ONE) == 10
        def test_by_name(): assert price(importlib.import_module("extra").ONE) == 10
        def test_or_skips(): assert price(pytest.importorskip("extra").ONE) == 10
        def test_fixture(one): assert price(one) == 10
        def test_child(): assert price(subprocess.call([sys.executable, "-c", "import plug"])) == 0
        def test_upgraded():
            '''Unlike the others, it does not
            import extra'''
            assert price(importlib.import_module("old").ONE) == 10
    """
    work, rejected = judge(replace(context, installed=installed), beside_a_sound_test(tests))
    assert names(work.tests) == {"test_member", "test_upgraded"}
    for test in ("test_imports", "test_by_name", "test_or_skips"):
        assert "it needs extra, which the project does not have" in rejected[f"{NEW}::{test}"]
