"""What a test can reach. Every file and server here is the test's own."""

import shutil
import socket
import subprocess

import pytest

from scate.supervisor.errors import ScateError
from scate.supervisor.model.results import CaseStatus
from scate.supervisor.settings.model import SandboxSettings
from scate.supervisor.workspace.sandbox import find_sandbox
from scate.supervisor.workspace.workspace import TEST_COMMAND
from support.kinds import package
from support.projects import snapshot, whole_suite, workspace_of, write

contained = pytest.mark.skipif(
    not find_sandbox(SandboxSettings()).bubblewrap, reason="bubblewrap does not work here"
)


def passing(workspace):
    results = whole_suite(workspace).results
    return {
        test.partition("::")[2] for test in results if results[test].status is CaseStatus.PASSED
    }


def writes(**files):
    return "".join(f"def test_{n}(): open({str(f)!r}, 'w').close()\n" for n, f in files.items())


@contained
def test_a_test_writes_only_in_the_copy_and_temporary_folders(tmp_path, home):
    root, elsewhere = tmp_path / "shop", write(tmp_path / "elsewhere", {"kept": "mine"})
    tests = writes(
        copy="new",
        checkout=root / "new",
        link="link/kept",
        repository=".git/config",
        command=TEST_COMMAND,
        history="../../history/HEAD",
        probe="../../probe/sitecustomize.py",
    )
    write(root, {"test_a.py": tests + "def test_temporary(tmp_path): (tmp_path / 'a').touch()"})
    (root / "link").symlink_to(elsewhere)
    workspace, before = workspace_of(root), snapshot(tmp_path)
    assert passing(workspace) == {"test_copy", "test_temporary"}
    assert snapshot(tmp_path) == before


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server.getsockname()[1]


@contained
@pytest.mark.parametrize("network", [False, True])
def test_a_test_has_only_its_own_loopback_unless_the_network_is_opened(tmp_path, port, network):
    tests = f"""
        import socket
        def test_ours(): socket.create_connection(("127.0.0.1", {port}), 5).close()
        def test_its_own():
            with socket.create_server(("127.0.0.1", 0)) as server:
                socket.create_connection(server.getsockname(), 5).close()
    """
    workspace = workspace_of(write(tmp_path, {"test_a.py": tests}), sandbox={"network": network})
    assert passing(workspace) == {"test_its_own", *["test_ours"] * network}


@contained
def test_a_test_sees_no_process_but_its_own(tmp_path):
    test = "import os\ndef test_alone(): assert sum(map(str.isdigit, os.listdir('/proc'))) <= 2"
    assert passing(workspace_of(write(tmp_path, {"test_a.py": test}))) == {"test_alone"}


@pytest.mark.parametrize("mode", [pytest.param("required", marks=contained), "off"])
def test_variables_memory_and_output_are_limited_with_or_without_it(tmp_path, monkeypatch, mode):
    for name in ("SHOP_API_KEY", "INNOCENT", "DB_HOST"):
        monkeypatch.setenv(name, "dummy")
    tests = """
        import os, resource, sys, pytest
        def test_variables():
            assert [name for name in os.environ if os.environ[name] == "dummy"] == ["DB_HOST"]
        def test_file_size(tmp_path):
            with open(tmp_path / "sparse", "wb") as file, pytest.raises(OSError):
                file.truncate(1 << 30)
        def test_memory():
            if sys.platform == "linux":  # macOS does not enforce the limit
                with pytest.raises(MemoryError):
                    bytes(300 << 20)
        def test_loud():
            print("x" * (5 << 20))
            raise ValueError("x" * (1 << 20))
    """
    settings = {"sandbox": {"mode": mode, "pass_env": "DB_*"}, "tests": {"memory_mb": 256}}
    results = whole_suite(workspace_of(write(tmp_path, {"test_a.py": tests}), **settings)).results
    *bounded, loud = results.values()
    assert [each.failure for each in bounded] == [None] * 3
    assert len(loud.failure.message) < 2000


@pytest.mark.parametrize(
    ("program", "cause"), [(None, "not installed"), ("echo refused >&2; exit 1", "here: refused")]
)
def test_without_bubblewrap_auto_says_so_and_required_refuses(
    tmp_path, monkeypatch, program, cause
):
    if program:
        write(tmp_path, {"bwrap": f"#!/bin/sh\n{program}"})
        (tmp_path / "bwrap").chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert shutil.which("bwrap") == (program and str(tmp_path / "bwrap"))
    said = str(find_sandbox(SandboxSettings()))
    assert cause in said
    assert "tests run with your rights" in said
    with pytest.raises(ScateError, match=f"required, but .*{cause}"):
        find_sandbox(SandboxSettings(mode="required"))


@pytest.mark.parametrize("mode", [pytest.param("required", marks=contained), "off"])
def test_the_agents_test_command_runs_the_copy_without_keys(tmp_path, monkeypatch, mode):
    monkeypatch.setenv("SHOP_API_KEY", "dummy")
    root = write(tmp_path / "a shop's [1]: copy", package("src/shop"))
    copy = workspace_of(root, sandbox={"mode": mode}).copy.root
    key = "import os\ndef test_key(): assert 'SHOP_API_KEY' not in os.environ\n"
    new = {"src/shop/sign.py": "def sign(n): return 2", "tests/test_a.py": key}
    write(copy, new | {"tests/test_b.py": writes(checkout=root / "new")})
    done = subprocess.run([TEST_COMMAND, "-k", "not nothing"], cwd=copy, capture_output=True)
    assert done.returncode == 1
    assert b"assert 2 == 1" in done.stdout
    assert b"test_key" not in done.stdout
    assert (root / "new").exists() == (mode == "off")


def test_the_agents_test_command_fails_a_test_that_hangs_and_says_where(tmp_path):
    copy = workspace_of(write(tmp_path, package("src/shop")), tests={"timeout": 1}).copy.root
    write(copy, {"tests/test_a.py": "def test_endless():\n    while True: pass\ndef test_b(): ..."})
    done = subprocess.run([TEST_COMMAND, "tests/test_a.py"], cwd=copy, capture_output=True)
    for words in (b"still here after 1 s", b"while True", b"1 failed, 1 passed"):
        assert words in done.stdout


@contained
def test_the_agent_can_try_python_and_remove_a_test_within_the_same_walls(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "dummy")
    root = write(tmp_path / "shop", package("src/shop"))
    copy = write(workspace_of(root).copy.root, {"tests/test_scratch.py": ""})

    def run(*words):
        return subprocess.run(words, cwd=copy, capture_output=True, text=True)

    snippet = "import os, shop; print(shop.__file__, os.environ.get('SHOP_API_KEY'))"
    tried = run("./.scate/python", "-c", f"{snippet}; open('{root}/new', 'w')")
    assert tried.stdout == f"{copy}/src/shop/__init__.py None\n"
    assert "Read-only file system" in tried.stderr
    assert run("./.scate/rm", "-f", "tests/test_scratch.py").returncode == 0
    assert not (copy / "tests/test_scratch.py").exists()
    assert "so it stays" in run("./.scate/rm", "tests/../src/shop/sign.py").stderr
    assert (copy / "src/shop/sign.py").exists()
