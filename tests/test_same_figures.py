"""A run, a step session and a campaign measure the same work alike, whatever the project."""

import json
import shutil
import sys
from dataclasses import replace

import pytest

from scate.supervisor.python.baseline import measure_baseline
from scate.supervisor.python.provision import make_twin
from support.agents import scripted
from support.kinds import SIGN, negative, package
from support.outside import invoke
from support.projects import git, repository, whole_suite, workspace_of, write
from support.shop import FILES

NEW = {"tests/test_more.py": negative("shop.sign")}
SIZE = "from shop.size import size\ndef test_size(): assert size(1) == 2"
TIED_TO_ITS_PLACE = {
    "tests/conftest.py": "import pytest\n@pytest.fixture(autouse=True)\ndef quiet(): yield",
    "tests/test_sign.py": """
        import os, pytest
        from shop.sign import sign
        @pytest.mark.parametrize("path", [__file__, os.path.expanduser("~/x")])
        def test_paths_in_ids(path): assert sign(0 * len(path)) == 1
    """,
}
UNITTEST = """
    import unittest
    from shop.sign import sign
    class Sign(unittest.TestCase):
        def setUp(self): self.zero = 0
        def test_zero(self): self.assertEqual(sign(self.zero), 1)
"""
CHILD = """
    import subprocess, sys
    def test_child():
        code = "from shop.sign import sign; print(sign(0))"
        assert subprocess.check_output([sys.executable, "-c", code]) == b"1\\n"
"""
PLUGIN = {
    "conftest.py": "pytest_plugins = ['tests.fixtures']",
    "tests/__init__.py": "",
    "tests/fixtures.py": "import pytest\n@pytest.fixture(scope='session')\ndef zero(): return 0",
    "tests/test_sign.py": "from shop.sign import sign\ndef test_it(zero): assert sign(zero) == 1",
}
STRICT = "[pytest]\naddopts = -n 2 -x -W error --import-mode=importlib --doctest-modules"
FAILING = {"tests/test_bad.py": "def test_it(): assert 0"}
# Each project is odd in several ways, since a case takes three whole runs.
PROJECTS = {
    "namespace": ("", "src/shop", {"src/shop/sign.py": SIGN, **TIED_TO_ITS_PLACE}),
    "untested": ("", "shop", {"shop/__init__.py": "", "shop/sign.py": SIGN, **FAILING}),
    "monorepo": (
        "libs/a shop",
        "src/shop",
        package("src/shop") | TIED_TO_ITS_PLACE | {"tests/test_child.py": CHILD},
    ),
    "plugins": (
        "",
        "shop",
        package() | PLUGIN | {"pytest.ini": STRICT, "tests/test_case.py": UNITTEST},
    ),
}


def figures(done):
    report = json.loads(done.stdout)
    targets = {each["path"]: (each["before"], each["after"]) for each in report["targets"]}
    return targets, report["tests"]


@pytest.mark.slow
@pytest.mark.parametrize(("folder", "source", "files"), PROJECTS.values(), ids=PROJECTS)
def test_every_driver_gives_the_same_figures(tmp_path, home, monkeypatch, folder, source, files):
    # Only a second target's first figures show what a turn has done to a worker's judgement.
    second = {f"{source}/size.py": "def size(n):\n    return n + 1\n", "tests/test_size.py": SIZE}
    root = write(tmp_path / "top" / folder, files | second)
    write(root, {"pyproject.toml": FILES["pyproject.toml"]})
    repository(tmp_path / "top", {})
    monkeypatch.chdir(root)
    targets = f"{source}/sign.py", f"{source}/size.py"
    options = "--python", sys.executable, "--policy", "once", "--json"

    def drive(name, *command):
        own = tmp_path / name
        if not own.exists():  # no driver may find what another has measured
            write(own, {"config.yaml": "{mutation: {workers: 1}, campaign: {workers: 1}}"})
            (own / "cache").symlink_to(home / "cache")
            shutil.rmtree(own / "cache/mutants", ignore_errors=True)
        monkeypatch.setenv("SCATE_HOME", str(own))
        for branch in git(root, "branch", "--list", "scate/*").split():  # nor build on its tests
            git(root, "branch", "-D", branch)
        return invoke(*command, *targets, *options)

    def agent(name):
        return "--agent-cmd", scripted(tmp_path / f"{name}-agent", NEW).command

    run = figures(drive("run", "run", *agent("run")))
    campaign = figures(drive("night", "campaign", "start", "--foreground", *agent("night")))
    drive("step", "step")
    write(root, NEW)
    while not json.loads((step := drive("step", "step")).stdout)["done"]:
        pass
    assert figures(step) == campaign == run
    (before, after), (second_before, _) = map(run[0].get, targets)
    assert before["mutants"][0] < after["mutants"][0]
    assert second_before["mutants"][0] > 0


@pytest.mark.parametrize("stored", [{}, {"aliases": ()}], ids=["today", "store format 2"])
def test_a_baseline_holds_in_another_copy(tmp_path, stored):
    root = write(tmp_path / "caf\N{LATIN SMALL LETTER E WITH ACUTE}", package() | TIED_TO_ITS_PLACE)
    workspace = replace(workspace_of(root), **stored)
    here = measure_baseline(workspace, []).results
    there = whole_suite(make_twin(workspace, tmp_path / "twin")).results
    assert len(here) == 2
    assert {test: each.fixtures for test, each in there.items()} == {
        test: each.fixtures for test, each in here.items()
    }
