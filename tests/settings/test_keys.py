"""Which text counts as a key. report/test_real_run.py follows keys through a run."""

import json
from types import SimpleNamespace

import pytest

from scate.adapters.base import Outcome, Reply
from scate.adapters.transcript import Redactor
from scate.supervisor.engine.log import open_log
from scate.supervisor.settings.keys import RedactingAgent, redactor_for
from scate.supervisor.settings.model import Settings

KEY = "k3y-abcdefghijklmnopqrstuvwxyz-0123456789"


@pytest.mark.parametrize(
    "settings",
    [
        {"agent_cmd": f"env -i MY_KEY='{KEY}' agent"},
        {"agent_cmd": f"agent --quiet --api-key {KEY}"},
        {"agents": {"acp": {"command": "agent", "args": [f"--token={KEY}"]}}},
        {"agents": {"mine": {"options": {"api_key": KEY}}}},
        {"agents": {"mine": {"env": {"PROXY": f"https://me:{KEY}@proxy.example"}}}},
    ],
)
def test_a_key_in_an_agents_settings_is_known(settings):
    assert KEY not in redactor_for(Settings.model_validate(settings)).in_code(f"x = '{KEY}'")


def test_the_ends_of_a_key_that_pytest_shortened_are_taken_out():
    message = f"assert '{KEY[:12]}...{KEY[-13:]}' == 'something...'"
    redacted = Redactor({"KEY": KEY}).in_code(message)
    assert redacted == "assert '[KEY]...[KEY]' == 'something...'"


def test_ordinary_words_and_made_up_keys_stay_in_code_but_not_in_prose():
    redact = Redactor({"DB_PASSWORD": "postgres", "AUTH_USER_MODEL": "accounts.models.Member"})
    text = f"postgres accounts.models.Member sk-{'a1' * 20}"
    assert redact.in_code(text) == text
    assert redact(text) == "[DB_PASSWORD] [AUTH_USER_MODEL] [KEY]"


def test_a_package_that_shares_its_name_with_a_key_can_still_be_imported():
    code = "import scientific_toolkit2"
    assert Redactor({"SONAR_PROJECT_KEY": "scientific_toolkit2"}).in_code(code) == code


def test_a_plugin_that_repeats_a_key_is_redacted():
    reply = Reply(Outcome.BAD_KEY, f"I have {KEY}", detail=f"{KEY} was refused")
    plugin = SimpleNamespace(send=lambda _: reply, ask=lambda _: reply)
    agent = RedactingAgent(plugin, Redactor({"KEY": KEY}))
    clean = Reply(Outcome.BAD_KEY, "I have [KEY]", detail="[KEY] was refused")
    assert agent.send(None) == agent.ask(None) == clean


def test_a_key_in_a_traceback_reaches_neither_the_log_nor_its_listener(tmp_path, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    heard = []
    open_log(tmp_path / "log", heard.append).error("fault", traceback=f"ValueError: {KEY}")
    assert heard == [json.loads((tmp_path / "log").read_text())]
    assert heard[0]["traceback"] == "ValueError: [MY_KEY]"
