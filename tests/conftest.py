import os

import pytest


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
def plugins(no_plugins, monkeypatch):
    """For a project that needs the pytest plugins of its environment."""
    monkeypatch.delenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD")
