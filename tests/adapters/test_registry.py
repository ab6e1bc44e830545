import pytest

from scate.adapters.command import CommandAgent
from scate.adapters.registry import UnknownAgent, find_on_path, resolve


def test_an_agent_is_found_by_name_or_by_dotted_path():
    assert resolve("command") is resolve("scate.adapters.command:CommandAgent") is CommandAgent


def test_an_installed_package_can_add_an_agent(tmp_path, monkeypatch):
    package = tmp_path / "theirs-1.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Name: theirs\nVersion: 1\n")
    (package / "entry_points.txt").write_text(
        "[scate.agents]\ntheirs = scate.adapters.command:CommandAgent\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert resolve("theirs") is CommandAgent


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("cluade", "Did you mean 'claude'"),
        ("", "Choose from claude"),
        ("no.such:Agent", "No module named 'no'"),
        ("json:Agent", "no attribute 'Agent'"),
        ("math:pi", "cannot be called"),
        (":", "cannot be loaded"),
    ],
)
def test_an_unknown_name_is_explained(name, message):
    with pytest.raises(UnknownAgent, match=message):
        resolve(name)


def test_the_first_installed_cli_is_found(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert find_on_path() is None
    for name in ("opencode", "gemini"):
        (tmp_path / name).touch(0o755)
    assert find_on_path() == "gemini"
