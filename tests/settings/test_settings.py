import runpy
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from scate.supervisor.errors import UsageError
from scate.supervisor.settings.load import load_settings
from scate.supervisor.settings.model import Settings
from support.projects import write

ROOT = Path(__file__).parents[2]


def load(folder, text, **flags):
    return load_settings(folder, write(folder, {"s.yaml": text}) / "s.yaml", flags)


def test_config_yaml_and_the_manual_show_every_default(tmp_path):
    pages = runpy.run_path(str(ROOT / "docs/settings.py"))["pages"]()
    assert {path: (ROOT / path).read_text() for path in pages} == pages, "Run `make docs`."
    assert load_settings(tmp_path, ROOT / "config.yaml", {}) == Settings()
    assert yaml.safe_load(pages["config.yaml"]).keys() == {*Settings.model_fields} - {"arms"}


def test_later_sources_win(tmp_path, home, monkeypatch):
    write(home, {"config.yaml": "seed: 1\nbudget: 1\nmax_turns: 1\npolicy: once\nagent: claude"})
    write(tmp_path, {"pyproject.toml": "[tool.scate]\nbudget = 2\nmax_turns = 2\npolicy = 'rule'"})
    monkeypatch.setenv("SCATE_MAX_TURNS", "3")
    monkeypatch.setenv("SCATE_POLICY", "random")
    got = load_settings(tmp_path, None, {"policy": "linucb", "agent_cmd": "x", "seed": None})
    assert (got.seed, got.budget, got.max_turns, got.policy) == (1, 2, 3, "linucb")
    assert (got.agent, got.agent_cmd) == (None, "x")


def test_a_projects_own_config_yaml_is_not_taken_for_scates(tmp_path):
    write(tmp_path, {"config.yaml": "model: resnet\nseed: 7"})
    assert load_settings(tmp_path, None, {}) == Settings()
    write(tmp_path, {"config.yaml": "scate: 1\nseed: 7"})
    assert load_settings(tmp_path, None, {}).seed == 7


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, encoding):
    text = "scate: '1'\r\nbudget:\xa0$30\r\nturn_timeout: 1h30m\r\n"
    text += "mutation:\r\nsandbox:\r\n  mode: off\r\nmodel: 4.10"
    got = load(tmp_path, text.encode(encoding))
    assert (got.budget, got.turn_timeout, got.sandbox.mode, got.model) == (30, 5400, "off", "4.10")
    assert got.mutation == Settings().mutation


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "seed: 1\nmax_truns: 3",
            r"line 2: there is no setting max_truns. The nearest is max_turns",
        ),
        ("max-turns: 3", r"nearest is max_turns"),
        ("hidden_share: 0.5", r"nearest is mutation.hidden_share"),
        ("tests:\n  timout: 3", r"line 2: .* nearest is tests.timeout"),
        ("learning:\n  optimsm: 3", r"line 2: .* nearest is learning.optimism"),
        ("agents:\n  claude:\n    arg: [x]", r"line 3: .* nearest is agents.claude.args"),
        ("\nmax_turns: three", r"line 2: max_turns cannot be 'three'"),
        ("max_turns: true", r"give a number"),
        ("max_turns: 0", r"greater than 0"),
        ("budget: .inf", r"give dollars"),
        ("budget: 1,500", r"give dollars"),
        ("turn_timeout: 10:30", r"give seconds or a duration"),
        ("learning: {exploration: 7}", r"learning.exploration must be"),
        ("tests: 3", r"it is a section"),
        ("seed: 1\nseed: 2", r"line 2: seed is set twice"),
        ("agent: claude\nagent_cmd: x", r"both given"),
        ("tests:\n\ttimeout: 3", r"line 2: not valid YAML"),
        ("a: &a [*a]", r"nested more deeply"),
        ("- budget", r"name: value"),
        (b"\xff\x00\xfe", r"not UTF-8"),
        pytest.param("#" * 300_000, r"too large", id="huge"),
        pytest.param(
            f"a: &a [{'1,' * 99}]\nb: &b [{'*a,' * 99}]\nc: [{'*b,' * 99}]",
            r"line 3: there are over 100000 values",
            id="aliases",
        ),
    ],
)
def test_a_mistake_is_named_with_its_place(tmp_path, text, message):
    with pytest.raises(UsageError, match=message):
        load(tmp_path, text if isinstance(text, bytes) else text.encode())


@pytest.mark.parametrize(
    ("text", "budget"),
    [
        ("[ tool.scate ]\nbudget = 1", 1),
        ('[tool."scate"]\nbudget = 1', 1),
        ("[tool]\nscate.budget = 1", 1),
        ("[tool.poetry.dependencies]\nscate = '*'\n# [tool.scate]", 5),
    ],
)
def test_the_table_in_pyproject_may_be_spelt_in_any_way(tmp_path, text, budget):
    write(tmp_path, {"pyproject.toml": text})
    assert load_settings(tmp_path, None, {}).budget == budget


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("config.yaml", b"scate: 1\nbudget: 1  # caf\xe9", "not UTF-8"),
        pytest.param("config.yaml", b"scate: 1\n" + b"#" * 300_000, "too large", id="huge"),
        ("pyproject.toml", b"[tool.scate]\nbudget = 1  # caf\xe9", "not UTF-8"),
        ("pyproject.toml", b"[[tool.scate]]\nbudget = 1", "must be one table"),
    ],
)
def test_a_shared_file_is_refused_only_if_it_holds_our_settings(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UsageError, match=message):
        load_settings(tmp_path, None, {})
    (tmp_path / name).write_bytes(content.replace(b"scate", b"other"))
    assert load_settings(tmp_path, None, {}).budget == 5


def test_a_mistake_in_toml_or_in_a_flag_is_named_too(tmp_path):
    with pytest.raises(UsageError, match="--budget: budget cannot be 'lots'"):
        load_settings(tmp_path, None, {"budget": "lots"})
    write(tmp_path, {"pyproject.toml": "[project]\nname = 'x'\n[tool.scate]\nbuget = 2"})
    with pytest.raises(UsageError, match=r"pyproject.toml, line 4: .* nearest is budget"):
        load_settings(tmp_path, None, {})


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 99), st.integers(0, 99), st.integers(1, 99))
def test_durations_add_up(hours, minutes, seconds):
    got = Settings(turn_timeout=f"{hours}h {minutes}min {seconds}s").turn_timeout
    assert got == 3600 * hours + 60 * minutes + seconds
