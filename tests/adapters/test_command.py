import pytest

from scate.adapters.base import AgentOptions, AgentUnavailable, Focus, Outcome
from scate.adapters.command import CommandAgent
from support.clis_workplace import make_request, make_workplace


@pytest.fixture
def workplace(tmp_path):
    return make_workplace(tmp_path)


def send(workplace, command, request=None, **options):
    agent = CommandAgent(AgentOptions(command=command, **options), workplace)
    agent.check()
    return agent.send(request or make_request(workplace))


def test_it_gets_the_instruction_and_what_it_is_about(workplace):
    focus = Focus("continue", "pkg/mod.py", "pkg.mod", "tests/test_mod.py")
    request = make_request(workplace, "$(touch oops)", focus=focus)
    command = 'cat > "$SCATE_TEST_FILE" && $SCATE_TEST_COMMAND && echo $SCATE_ARM $SCATE_TARGET $X'
    reply = send(workplace, command, request, args=("a  b;",), env={"X": "x"})
    assert (reply.outcome, reply.text) == (Outcome.DONE, "tests ran\ncontinue pkg/mod.py x a  b;")
    assert (workplace.root / "tests/test_mod.py").read_text() == "$(touch oops)"


def test_it_is_steered_away_from_the_users_environment(workplace, monkeypatch):
    monkeypatch.setenv("VIRTUAL_ENV", "/theirs")
    reply = send(workplace, "echo [$VIRTUAL_ENV] $PIP_DRY_RUN $UV_PROJECT_ENVIRONMENT")
    assert reply.text.startswith(f"[] 1 {workplace.state}/")


def test_silence_is_neither_a_stall_nor_a_failure(workplace):
    reply = send(workplace, "sleep 0.3", make_request(workplace, idle_timeout=0.01))
    assert (reply.outcome, reply.cost_usd) == (Outcome.DONE, None)


def test_a_failure_quotes_its_last_words_without_keys(workplace):
    reply = send(workplace, "echo no $A_KEY | tee /dev/stderr; exit 7", env={"A_KEY": "s" * 20})
    assert (reply.outcome, reply.text) == (Outcome.CRASHED, "no [A_KEY]")
    assert reply.detail == "The command exited with status 7. no [A_KEY]"


@pytest.mark.parametrize(
    "command",
    [
        "'./my agent.sh'",
        "A=1 sh -e my\\ agent.sh 2>&1",
        'cat >/dev/null; "./my agent.sh" | cat',
        "sh \\\n  'my agent.sh'",
    ],
)
def test_a_script_is_found_from_where_the_user_stands(workplace, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my agent.sh").write_text("#!/bin/sh\npwd\n")
    (tmp_path / "my agent.sh").chmod(0o755)
    assert send(workplace, command).text == str(workplace.root)


def test_files_that_it_writes_are_never_the_users(workplace, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.py").write_text("mine")
    send(workplace, "echo new | tee ./a.py; rm a.py; sh -c : > ./a.py")
    assert (tmp_path / "a.py").read_text() == "mine"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("./pkg/mod.py", "not an executable"),
        ("sh missing.sh", "'missing.sh' does not exist"),
        ("echo 'open", "cannot read"),
        (" ", "is empty"),
    ],
)
def test_a_command_that_cannot_run_fails_the_check(workplace, command, message):
    with pytest.raises(AgentUnavailable, match=message):
        send(workplace, command)


@pytest.mark.parametrize(
    "command", ["if true; then :; fi", "(cd pkg; ../.scate/test)", "$(echo true) x", "{ true; }"]
)
def test_shell_syntax_passes_the_check(workplace, command):
    assert send(workplace, command).outcome is Outcome.DONE


def test_it_is_asked_no_questions_unless_the_settings_say_so(workplace):
    assert not CommandAgent(AgentOptions(command="true"), workplace).can_ask
