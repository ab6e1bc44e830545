from scate.adapters.registry import find_on_path


def test_the_first_installed_cli_is_found(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert find_on_path() is None
    for name in ("opencode", "gemini"):
        (tmp_path / name).touch(0o755)
    assert find_on_path() == "gemini"
