"""Under the conditions, real pytest finds another machine and year, and one that holds together."""

import os
from datetime import UTC, datetime, timedelta

import pytest

from scate.supervisor.python.portability.causes import list_failures
from scate.supervisor.python.portability.conditions import plan_conditions
from scate.supervisor.python.portability.impose import run_under
from scate.supervisor.python.suite import PytestSelection
from support.projects import repository, snapshot, workspace_of, write

HEAD = """
import datetime as dt, getpass, locale, multiprocessing, os, pathlib, pickle, platform, pwd, pytest
import shutil, socket, subprocess, sys, time
def shell(command): return subprocess.getoutput(command)
def child(code): return shell(f"{sys.executable} -c 'import datetime as dt; print({code})'")
"""
# What a test might pin, and the runs in which it must come out otherwise.
VARYING = {
    "dt.date.today().year": "012",
    "dt.datetime.now().year": "012",
    "dt.datetime.utcnow().year": "012",
    "time.strftime('%Y')": "012",
    "time.gmtime().tm_year": "012",
    "time.time_ns() // 10**16": "012",
    "child('dt.datetime.now().year')": "012",
    "shell('date +%Y')": "012",
    "dt.datetime.fromtimestamp(0)": "12",
    "getpass.getuser()": "0",
    "pwd.getpwuid(os.getuid()).pw_name": "0",
    "os.geteuid()": "0",
    "pathlib.Path.home().name": "0",
    "locale.getpreferredencoding(False).lower()": "1",
    "open(__file__).encoding.lower()": "1",
    "os.environ.get('LANG')": "2",
    "os.environ.get('CI')": "12",
    "os.environ.get('COLUMNS')": "02",
    "pathlib.Path(__file__).resolve().parents[1].name": "2",
    "os.path.exists('tests/local.py')": "2",
}
CONSISTENT = """
def test_clocks_agree():
    assert abs(dt.datetime.now().timestamp() - time.time()) < 30
    assert abs(int(shell("date +%s")) - time.clock_gettime(time.CLOCK_REALTIME)) < 30
    assert time.asctime()[:13] == time.ctime()[:13] == dt.datetime.today().ctime()[:13]
def test_classes_are_the_real_ones():
    class Own(dt.datetime): timer = time.time
    assert (type(dt.datetime.now()), type(Own.now(dt.timezone.utc))) == (dt.datetime, Own)
    assert pickle.loads(pickle.dumps(time.time))() <= Own.now().timer()
def test_file_times(tmp_path):
    (file := tmp_path / "a").touch()
    (entry,) = os.scandir(tmp_path)
    for status in (file.stat(), entry.stat(), os.lstat(shutil.copy2(file, tmp_path / "b"))):
        assert abs(time.time() - status.st_mtime) < 30
        assert status[8] == status.st_mtime_ns // 10**9
    for moment in (0, int(time.time()) - 86400):
        os.utime(file, (moment, moment))
        assert os.path.getmtime(file) == moment
def test_names_agree(tmp_path):
    os.chown(tmp_path, os.getuid(), -1)
    assert (tmp_path.stat().st_uid, tmp_path.owner()) == (os.getuid(), shell("whoami"))
    assert os.path.expanduser("~") == os.environ["HOME"] and os.path.isdir(os.environ["HOME"])
    assert socket.gethostname() == platform.node() == shell("hostname")
    assert multiprocessing.cpu_count() == os.sysconf("SC_NPROCESSORS_ONLN")
def test_file_names_stay_utf8(tmp_path):
    (tmp_path / "\\xe9").touch()
    assert os.listdir(bytes(tmp_path)) == [b"\\xc3\\xa9"]
@pytest.mark.parametrize("path", [__file__, os.environ["HOME"]])
def test_ids_stay(path): assert os.path.exists(path)
"""
LIBRARIES = """
import freezegun, time_machine
from time import time as read
@pytest.mark.parametrize("travel", [freezegun.freeze_time, time_machine.travel])
def test_travels(travel):
    before = dt.datetime.now()
    with travel(dt.datetime(2001, 6, 1, tzinfo=dt.timezone.utc)):
        assert dt.datetime.now().year == dt.date.today().year == time.gmtime(read()).tm_year == 2001
    assert 0 <= (dt.datetime.now() - before).total_seconds() < 30
    assert before.year == time.localtime().tm_year
"""


def run_under_each(tmp_path, tests, **settings):
    """Run the tests as they are, and then under the conditions of each of the three runs."""
    files = {"tests/test_it.py": HEAD + tests, ".gitignore": "local.py"}
    root = write(repository(tmp_path / "project", files), {"tests/local.py": ""})
    workspace = workspace_of(root, **settings)
    planned = plan_conditions(workspace.project.ignored, (), datetime.now(UTC))
    selection = PytestSelection(["tests"])
    return [run_under(workspace, workspace.launcher, selection, each) for each in [(), *planned]]


def check_conditions(tmp_path, monkeypatch, tests="", **settings):
    monkeypatch.setenv("CI", "1")
    monkeypatch.setenv("LANG", "C.UTF-8")
    shown = [*VARYING, "os.cpu_count(), socket.gethostname()"]
    telling = (f"def test_{n}(): pytest.skip(repr(({each})))\n" for n, each in enumerate(shown))
    plain, *runs = run_under_each(tmp_path, "".join(telling) + CONSISTENT + tests, **settings)

    def read(run):
        return dict(zip(shown, (each.reason for each in run.results.values()), strict=False))

    assert [list_failures(run, plain.collected) for run in (plain, *runs)] == [{}] * 4
    seen = list(enumerate(map(read, runs)))
    assert {
        each: "".join(str(n) for n, found in seen if found[each] != read(plain)[each])
        for each in VARYING
    } == VARYING
    assert read(runs[0])[shown[-1]] == "(1, 'localhost')"
    assert read(runs[1])[shown[-1]].startswith(f"({os.cpu_count() + 3}, ")


def test_each_condition_is_seen_and_none_breaks_a_sound_test(tmp_path, monkeypatch):
    check_conditions(tmp_path, monkeypatch)


@pytest.mark.slow
@pytest.mark.parametrize("version", ["3.9", "3.14"])
def test_so_it_is_on_other_pythons_with_no_sandbox_and_beside_other_clocks(
    tmp_path, monkeypatch, shared_environment, version
):
    python = shared_environment(version, "pytest", "freezegun", "time-machine")
    check_conditions(tmp_path, monkeypatch, LIBRARIES, python=python, sandbox={"mode": "off"})


@pytest.mark.parametrize("now", ["2024-02-29T23:59Z", "2026-01-01T00:00Z", "2026-12-31T12:30Z"])
def test_the_clocks_are_one_to_two_years_on_and_in_three_months_and_weekdays(now):
    now = datetime.fromisoformat(now)
    moved = [timedelta(seconds=run[0].disguise["clock"]) for run in plan_conditions((), (), now)]
    assert all(366 < each.days < 730 for each in moved)
    assert len({(now + each).month for each in moved}) == 3
    assert len({(now + each).weekday() for each in moved}) == 3


def test_a_mirror_follows_the_copy_and_undoes_what_a_test_did_to_it(tmp_path):
    files = {"a/one.py": "1", "a/two.py": "2", "b/three.py": "3", "c/large": "4" * 2**21}
    copy = workspace_of(repository(tmp_path / "project", files)).copy
    mirror, outside = tmp_path / "mirrors/top", write(tmp_path / "outside", {"precious": "mine"})
    copy.mirror(mirror, ["b/three.py"])
    write(mirror, {"a/two.py": "spoiled", "litter/file": ""})
    (mirror / "b").symlink_to(outside)
    copy.stage({"a/one.py": b"one"})

    copy.mirror(mirror)

    assert snapshot(mirror) == snapshot(copy.root)
    assert ((mirror / "a/one.py").read_text(), (mirror / "c/large").is_symlink()) == ("one", True)
    assert snapshot(outside) == {"precious": b"mine"}
