"""A new test changes no file outside its temporary folders. The user's files are the test's own."""

import textwrap
from functools import partial

import pytest

from scate.supervisor.python.probe.writes import read_command
from support.gates import SOUND, beside_a_sound_test, context_for, judge, names
from support.projects import snapshot, write
from support.shop import NEW, shop

SLOW = partial(pytest.param, marks=pytest.mark.slow)
PRELUDE = """
import contextlib, glob, multiprocessing, os, shutil, sqlite3, subprocess, sys, tempfile
from pathlib import Path
from unittest import mock
HOME, MINE = Path.home(), Path({mine!r})
def python(code): subprocess.run([sys.executable, "-c", code])
def quietly(change, *args):
    with contextlib.suppress(OSError): change(*args)
@pytest.fixture
def saved():
    yield
    (HOME / ".late").write_text("")
"""
OFFENCES = {
    "(HOME / '.apprc').write_text('x')": "writes ~/.apprc",
    "(HOME / '.apprc').touch(); (HOME / '.apprc').unlink()": "writes ~/.apprc",
    "os.makedirs(HOME / '.app/state')": "creates ~/.app",
    "quietly(open, HOME / '.absent/rc', 'a')": "writes ~/.absent/rc",
    "(HOME / '.token').unlink(missing_ok=True)": "deletes ~/.token",
    "shutil.rmtree(HOME / '.app', ignore_errors=True)": "deletes ~/.app",
    "quietly(os.rename, HOME / '.a', tmp_path / 'a')": "moves ~/.a",
    "quietly(os.chmod, HOME / '.key', 0o600)": "alters ~/.key",
    "sqlite3.connect(HOME / 'app.db').close()": "writes ~/app.db",
    "request.getfixturevalue('saved')": "writes ~/.late",
    "(tmp_path / 'link').symlink_to(HOME); (tmp_path / 'link/x').touch()": "writes ~/x",
    # Only where the file is there, as it is for the user.
    "(HOME / '.token').exists() and (HOME / '.token').unlink()": "deletes ~/.token",
    "os.path.isdir(HOME / '.app') and shutil.rmtree(HOME / '.app')": "deletes ~/.app",
    "[each.unlink() for each in (HOME / '.app').glob('*.log')]": "deletes ~/.app/some-file.log",
    "[os.remove(each) for each in glob.glob(f'{HOME}/.a*')]": "deletes ~/.asome-file",
    "(HOME / '.left').exists() or (HOME / '.left').touch()": "writes ~/.left",
    # Beside what the project's own suite writes.
    "quietly(os.remove, HOME / '.history')": "deletes ~/.history",
    "os.makedirs(HOME / '.cache/other')": "creates ~/.cache/other",
    # Through other processes.
    'python(f\'open("{HOME}/.child", "w")\')': "writes ~/.child",
    "python(f'import os; os.remove(\"{MINE}/kept\")')": "deletes MINE/kept",
    "os.system('cd; echo x > .shell')": "writes ~/.shell",
    "subprocess.run('true && rm -f ~/.token', shell=True)": "deletes ~/.token",
    "quietly(subprocess.run, ['rm', '-rf', MINE])": "deletes MINE",
    "subprocess.run(['rm', '-f', '.token'], cwd=HOME)": "deletes ~/.token",
    # Elsewhere.
    "quietly(os.remove, MINE / 'home/.absent')": "deletes MINE/home/.absent",
    "quietly((MINE / 'kept').write_text, '')": "writes MINE/kept",
    "quietly((MINE / 'kept').unlink)": "deletes MINE/kept",
    "quietly((MINE / 'kept').chmod, 0)": "alters MINE/kept",
    "quietly(os.replace, MINE / 'kept', MINE / 'other')": "moves MINE/kept",
    "open('out.txt', 'w').close(); os.remove('out.txt')": "writes out.txt",
    "quietly(os.remove, '.env')": "deletes .env",
}
HARMLESS = [
    "(tmp_path / 'a').write_text(''); (tmp_path / 'a').rename(tmp_path / 'b')",
    "folder = tempfile.mkdtemp(); os.mkdir(f'{folder}/a'); shutil.rmtree(folder)",
    "tempfile.NamedTemporaryFile().close(); tempfile.TemporaryDirectory(dir='/tmp').cleanup()",
    "os.close(os.open('a', os.O_CREAT | os.O_WRONLY, dir_fd=os.open(tmp_path, os.O_RDONLY)))",
    "monkeypatch.setenv('HOME', str(tmp_path)); (Path.home() / '.apprc').touch()",
    "monkeypatch.setenv('HOME', str(tmp_path)); os.system('touch ~/.a 2>/dev/null; rm ~/.a')",
    "monkeypatch.chdir(tmp_path); open('out.txt', 'w').close(); sqlite3.connect('a.db').close()",
    "(HOME / '.apprc').exists() and (HOME / '.apprc').read_text(); os.listdir(HOME)",
    "(HOME / '.cache/shop/another').write_text(''); open(HOME / '.history', 'a').close()",
    "open(os.devnull, 'w').close(); sqlite3.connect(':memory:').close()",
    "pytest.raises(FileNotFoundError, open, '/no/such/file', 'w')",
    "pytest.raises(FileNotFoundError, os.remove, 'no-such-file')",
    "os.makedirs('tests', exist_ok=True); request.config.cache.set('a', 1)",
    "python('import shop.cart'); multiprocessing.Lock()",
    "m = mock.Mock(); monkeypatch.setattr(os, 'lstat', m); open(tmp_path / 'a', 'w').close(); "
    "monkeypatch.undo(); m.assert_not_called()",
]
CACHING = """
    import pathlib
    def test_caches():
        folder = pathlib.Path.home() / ".cache/shop"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "first").write_text("")
        (pathlib.Path.home() / ".history").write_text("")
"""


@pytest.fixture
def context(request, tmp_path):
    root = shop(tmp_path, {"tests/test_caching.py": CACHING, ".gitignore": ".env"})
    write(tmp_path, {"mine/kept": "mine", "shop/.env": "mine"})
    context = context_for(root, sandbox={"mode": request.param})
    write(context.workspace.launcher.scratch, {"home/.left": "by the agent's own trial"})
    before = snapshot(tmp_path), (tmp_path / "mine/kept").stat().st_mode
    yield context
    assert (snapshot(tmp_path), (tmp_path / "mine/kept").stat().st_mode) == before


@pytest.mark.parametrize("context", ["off", SLOW("auto")], indirect=True)
def test_a_change_to_the_users_files_is_rejected_with_the_path(context, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "mine/home"))
    bodies, mine = [*OFFENCES, *HARMLESS], str(tmp_path / "mine")
    tests = PRELUDE.format(mine=mine) + "".join(
        f"def test_{n}(tmp_path, monkeypatch, request):\n    {body}\n    assert price(1) == 10\n"
        for n, body in enumerate(bodies)
    )
    work, rejected = judge(context, beside_a_sound_test(tests))

    said = {bodies[int(test.rpartition("_")[2])]: why for test, why in rejected.items()}
    assert {body: why.partition("): ")[0].replace(mine, "MINE") for body, why in said.items()} == {
        body: f"it changes the user's files (it {change}" for body, change in OFFENCES.items()
    }
    assert len(work.tests) == len(HARMLESS) + 1


@pytest.mark.parametrize("context", ["auto", SLOW("off")], indirect=True)
def test_a_change_outside_any_test_loses_only_what_needs_it(context, tmp_path):
    conftest = f"""
        import contextlib, os, pytest
        @pytest.fixture(autouse=True)
        def tidy():
            with contextlib.suppress(OSError): os.remove({str(tmp_path / "mine/kept")!r})
    """
    tests = """
        import atexit, os
        LOG = open(os.path.expanduser("~/.log"), "w")
        def test_logs(): assert LOG.write(str(price(1))) == 2
        GONE = os.path.isfile(old := os.path.expanduser("~/.old")) and os.remove(old)
        def test_tidies(): assert price(GONE) == 0
        def test_saves_at_exit():
            atexit.register(open, os.path.expanduser("~/.saved"), "w")
            assert price(1) == 10
    """
    files = {"tests/conftest.py": textwrap.dedent(conftest)} | beside_a_sound_test(tests)
    work, rejected = judge(context, files)
    assert set(work.tests) == {SOUND}
    assert names(rejected) == {
        "tests/conftest.py",
        "test_logs",
        "test_tidies",
        "test_saves_at_exit",
    }
    assert "deletes ~/.old" in rejected[f"{NEW}::test_tidies"]
    assert "mine/kept" in rejected["tests/conftest.py"]
    assert "writes ~/.log" in rejected[f"{NEW}::test_logs"]
    assert "writes ~/.saved" in rejected[f"{NEW}::test_saves_at_exit"]


def test_what_the_target_writes_at_import_is_no_excuse_unless_the_suite_imports_it(tmp_path):
    source = "import os\nopen(os.path.expanduser('~/.apprc'), 'w').close()\nONE = 1"
    root = shop(tmp_path, {"src/shop/cart.py": source, "tests/test_old.py": "def test_it(): pass"})
    test = "from shop.cart import ONE\ndef test_one(): assert ONE == 1"
    work, rejected = judge(context_for(root), {NEW: test})
    assert not work.files
    assert "writes ~/.apprc" in rejected[NEW]


@pytest.mark.parametrize(
    ("script", "changes"),
    [
        ("echo a >> $HOME/x | tee /y; cat /z", [("writes", "/h/x"), ("writes", "/y")]),
        (
            "if true; then /bin/mv -f /a /b; fi",
            [("moves", "/a"), ("moves", "/b"), ("writes", "/b")],
        ),
        ("cp /a b\nchmod 600 ${HOME}/k", [("alters", "/h/k")]),
        ("mkdir -p ~/a b 2>&1", [("creates", "/h/a")]),
        ("(cd; rm a $b 2>/x); rm c", [("writes", "/x"), ("deletes", "/h/a")]),
        ("HOME=$1; rm ~/a", []),
        ("echo 'rm /a'", []),
    ],
)
def test_a_shell_command_is_read_for_what_it_changes(script, changes):
    assert list(read_command(["/bin/bash", "-lc", script], "/h")) == changes
