import os
import signal
import sys
from functools import cache

import pytest

from scate.supervisor.workspace import interpreter


def pytest_configure():
    """A shell's background job ignores Ctrl-C, and so would every process that a test starts."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    """Compiled bytecode and overlays, which take seconds to make and are safe to share."""
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, shared_cache, monkeypatch):
    """Each test has a SCATE_HOME of its own, and none of the developer's settings."""
    folder = tmp_path_factory.mktemp("home")
    (folder / "cache").symlink_to(shared_cache)
    for name in [name for name in os.environ if name.startswith("SCATE_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("SCATE_HOME", str(folder))
    return folder


@pytest.fixture(autouse=True)
def no_plugins(monkeypatch):
    """Loading the plugins that happen to be installed here would double each start of pytest."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")


@pytest.fixture
def table(monkeypatch):
    """The shop is judged from a table, for a test whose point is not the gates."""
    from support.engine import with_table

    with_table(monkeypatch)


@pytest.fixture
def plugins(no_plugins, monkeypatch):
    """For a project that needs the pytest plugins of its environment."""
    monkeypatch.delenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD")


@pytest.fixture(scope="session", autouse=True)
def own_interpreter_is_described_once():
    """Listing its packages takes a tenth of a second, and no test changes them."""
    describe, known = interpreter.describe, {}

    def describe_once(executable, root):
        key = executable, os.environ.get("HOME"), os.environ.get("PYTHONPATH")
        if executable != sys.executable or key not in known:
            known[key] = describe(executable, root)
        return known[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(interpreter, "describe", describe_once)
        yield


@pytest.fixture(scope="session")
def shared_environment(tmp_path_factory):
    """Makes each environment once, since its bytecode takes seconds. No test may change one."""
    from support.kinds import environment

    @cache
    def make(version, *packages):
        return environment(tmp_path_factory.mktemp("venv"), *packages, version=version)

    return make
