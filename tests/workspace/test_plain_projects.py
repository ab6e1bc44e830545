"""Projects that plain pytest runs. The data's figures are from coverage.py and cold pytest."""

import json
import sys
import textwrap
from pathlib import Path

import pytest

from scate.supervisor.errors import ScateError
from scate.supervisor.python.baseline import measure_baseline
from scate.supervisor.python.provision import make_twin
from scate.supervisor.python.suite import WriteWatch
from support.kinds import HALF, SIGN, WHOLE, figures, measure, negative, package
from support.projects import git, snapshot, whole_suite, workspace_of, write

PROJECTS = json.loads((Path(__file__).parents[1] / "data/plain_projects.json").read_text())
PLUGINS = ("pytest", "covdefaults", "pytest-dependency")


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.slow] if project["install"] else [])
        for name, project in PROJECTS.items()
    ],
)
def test_a_project_has_its_right_figures(name, tmp_path, request, shared_environment):
    project, python = PROJECTS[name], sys.executable
    if project["install"]:
        request.getfixturevalue("plugins")
        python = shared_environment(sys.executable, *PLUGINS)
    root = write(tmp_path, project["files"])
    report = measure(root, project["target"], mutants=50, python=python)
    (target,), right = report.targets, project["right"]
    assert [list(target.lines), list(target.branches)] == [right["lines"], right["branches"]]
    assert target.mutants[0] >= right["kills_at_least"]
    assert ["only after" in note for note in report.notes] == [True] * (name == "dependent-tests")


def test_a_test_finds_what_plain_pytest_gives_it_and_so_do_its_children(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    tests = """
        import json, os, pickle, subprocess, sys, __main__
        LOOK = "import json, os, sys; print(json.dumps([dict(os.environ), sys.path]))"

        def is_scates(name):
            return name.startswith(("SCATE_", "PYTHON"))

        def test_arguments():
            assert sys.argv == [__main__.__file__] and sys.orig_argv[1:] == ["-m", "pytest"]
            assert __main__.__spec__.name == "pytest.__main__"

        def test_environment():
            assert not any(map(is_scates, os.environ))
            assert sys.path[:2] == [os.path.dirname(__file__), os.getcwd()]
            assert not any("probe" in each or "src" in each for each in sys.path)

        def test_child():
            given = {"A": "1", "PYTHONPATH": "/mine", "LC_ALL": "C.UTF-8"}
            env, path = json.loads(subprocess.check_output([sys.executable, "-c", LOOK], env=given))
            env.pop("__CF_USER_TEXT_ENCODING", None)
            assert (env, path[:2]) == (given, ["", "/mine"])

        def test_functions():
            class Shell:
                run = os.system
            assert Shell().run("true") == 0
            assert pickle.loads(pickle.dumps([os.system, os._exit])) == [os.system, os._exit]

        def test_other_program():
            assert subprocess.check_output(["/usr/bin/env"], env={"A": "1"}) == b"A=1\\n"
    """
    root = write(tmp_path, {"src/shop/__init__.py": SIGN, "tests/test_it.py": tests})
    run = whole_suite(workspace_of(root), "src/shop/__init__.py", watch=WriteWatch())
    assert [each.failure for each in run.results.values()] == [None] * 5


VANDALS = {
    "variables": "os.environ.clear(); os.environ['PYTHONPATH'] = '/nowhere'; os.environ = {}",
    "arguments": "del sys.argv; sys.path[:] = sys.path[2:]; os.chdir('/')",
    "descriptors": "os.closerange(3, 1000)",
    "functions": "json.dumps = json.load = time.monotonic = os.path.relpath = os.write = None",
    "open": "mock.patch('builtins.open', mock.mock_open(read_data='')).start()",
}


def test_no_test_can_break_the_probe(tmp_path):
    tests = """
        import json, os, subprocess, sys, time
        from unittest import mock
        from sign import sign
        HERE = os.getcwd()
    """
    tests = textwrap.dedent(tests)
    tests += "".join(f"def test_{name}(): {code}\n" for name, code in VANDALS.items())
    tests += "def test_after(): assert sign(0) == 1\n"
    tests += "def test_child():\n    code = 'import sign; sign.sign(-1)'\n"
    tests += "    subprocess.run([sys.executable, '-c', code], cwd=HERE, check=True)\n"
    # Under its defaults, plain pytest itself does not outlive the closing of its descriptors.
    settings = "[pytest]\naddopts = -s -p no:faulthandler -p no:logging -p no:cacheprovider"
    root = write(tmp_path, {"sign.py": SIGN, "test_sign.py": tests, "pytest.ini": settings})
    report = measure(root, mutants=50)
    assert figures(report) == {"sign.py": WHOLE}
    assert not report.notes
    assert report.targets[0].mutants[0] > 0


def test_the_projects_modules_may_have_the_standard_librarys_names(tmp_path):
    own = dict.fromkeys(["logging.py", "json.py", "code.py"], "raise SystemExit")
    report = measure(write(tmp_path, package() | own), "shop", mutants=50)
    assert (figures(report), report.notes) == ({"shop/sign.py": HALF}, ())
    assert report.targets[0].mutants[0] > 0


def test_pools_and_children_count_however_they_end(tmp_path):
    tests = """
        import concurrent.futures, multiprocessing, subprocess, sys
        import forked, spawned, lasting
        FORK = multiprocessing.get_context("fork")
        POOL = concurrent.futures.ProcessPoolExecutor(1, FORK)

        def test_forked():
            with FORK.Pool(2) as pool:
                assert pool.map(forked.sign, [0, -1], 1) == [1, -1]

        def test_spawned():
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                assert pool.map(spawned.sign, [0, -1]) == [1, -1]

        def test_server():
            code = "import served as s; print(s.sign(0), s.sign(-1), flush=True); input()"
            child = subprocess.Popen([sys.executable, "-c", code], stdin=-1, stdout=-1)
            assert child.stdout.readline() == b"1 -1\\n"
            child.terminate()
            assert child.wait() == -15

        def test_killed():
            code = "import killed as k; print(k.sign(0), k.sign(-1), flush=True); input()"
            child = subprocess.Popen([sys.executable, "-c", code], stdin=-1, stdout=-1)
            assert child.stdout.readline() == b"1 -1\\n"
            child.kill()
            assert child.wait() == -9

        def test_lasting():
            assert list(POOL.map(lasting.sign, [0, -1])) == [1, -1]
    """
    modules = ["forked.py", "spawned.py", "served.py", "killed.py", "lasting.py"]
    report = measure(write(tmp_path, dict.fromkeys(modules, SIGN) | {"test_all.py": tests}))
    assert (figures(report), report.notes) == (dict.fromkeys(modules, WHOLE), ())


def test_cases_keep_their_names_whatever_is_in_their_ids(tmp_path, monkeypatch):
    monkeypatch.delenv("TZ", raising=False)
    tests = """
        import os, time, pytest
        @pytest.mark.parametrize("thing", [object(), object()], ids=lambda _: time.time_ns())
        def test_time(thing): pass
        @pytest.mark.parametrize("words", [",".join(set("abcdefgh"))])
        def test_joined(words): pass
        @pytest.mark.parametrize("word", list(set("abc")))
        def test_shuffled(word): pass
        @pytest.mark.parametrize("day", [os.environ.get("TZ", "today")])
        def test_slow_clock(day): pass
    """
    workspace = workspace_of(write(tmp_path / "shop", {"test_a.py": tests}))
    baseline = measure_baseline(workspace, [])
    names = ["time[#0]", "time[#1]", "joined[#0]", "shuffled[a]", "shuffled[b]", "shuffled[c]"]
    names.append("slow_clock[today]")
    assert set(baseline.results) == {f"test_a.py::test_{name}" for name in names}
    assert list(baseline.notes()) == []
    monkeypatch.setenv("TZ", "tomorrow")
    other = make_twin(workspace, tmp_path / "twin")
    assert set(whole_suite(other, hash_seed=7).results) == set(baseline.results)


def test_coverage_is_asked_what_it_omits_and_excludes(tmp_path):
    plugin = """
        import coverage
        class Plugin(coverage.CoveragePlugin):
            def configure(self, config):
                config.set_option("run:omit", ["*_pb2.py"])
                config.set_option("report:exclude_lines", ["return -1"])
        def coverage_init(registry, options): registry.add_configurer(Plugin())
    """
    files = package() | {
        "shop/order_pb2.py": SIGN,
        "shop/vendor/six.py": "import absent",
        "tests/own_plugin.py": plugin,
        "ci/coverage.ini": "[run]\nplugins = tests.own_plugin\n[report]\nomit = shop/vendor/*",
        "pytest.ini": "[pytest]\naddopts = --cov=shop --cov-config ci/coverage.ini",
    }
    report = measure(root := write(tmp_path, files), "shop")
    assert (figures(report), report.skipped) == ({"shop/sign.py": ((3, 3), (0, 0))}, ())
    assert list(figures(measure(root, "shop/order_pb2.py"))) == ["shop/order_pb2.py"]


@pytest.mark.parametrize(
    "settings",
    ["addopts = checks/unit", "addopts = --pyargs\ntestpaths = checks.unit", "testpaths = */unit"],
)
def test_pytest_chooses_what_to_collect(tmp_path, settings):
    files = package(tests="checks/unit") | {"checks/live/test_live.py": negative("shop.sign")}
    files |= {"checks/__init__.py": "", "checks/unit/__init__.py": ""}
    run = whole_suite(
        workspace_of(write(tmp_path, files | {"pytest.ini": f"[pytest]\n{settings}"}))
    )
    assert list(run.results) == ["checks/unit/test_sign.py::test_positive"]


def test_settings_that_pytest_cannot_read_are_refused_in_its_words(tmp_path):
    with pytest.raises(ScateError, match=r"pytest cannot read its settings.*tox\.ini:1"):
        measure(write(tmp_path, package() | {"tox.ini": "addopts = -q"}))


def test_tracked_files_are_copied_whatever_their_names(tmp_path):
    names = [".DS_Store", "old.pyc", "node_modules/a.js", "__pycache__/a.pyc", "venv/pyvenv.cfg"]
    tracked = {f"tests/data/{name}" for name in names}
    root = write(tmp_path, dict.fromkeys(tracked, ""))
    for command in (["init", "-q"], ["add", "--force", "."]):
        git(root, *command)
    write(root, {".DS_Store": "", "tests/data/node_modules/b.js": ""})
    workspace = workspace_of(root)
    workspace.copy.stage({})
    assert {path for path in snapshot(workspace.copy.root) if ".scate" not in path} == tracked
