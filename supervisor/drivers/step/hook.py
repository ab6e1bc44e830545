"""The stop hook: an agent that stops early is answered with the next instruction."""

import json
import os
import shlex
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from scate.supervisor.drivers.step import hook_settings
from scate.supervisor.drivers.step.change import say_broken
from scate.supervisor.drivers.step.output import write_instruction
from scate.supervisor.drivers.step.session import StepCall, clear_for_call, load_call_settings, step
from scate.supervisor.engine.program import program
from scate.supervisor.engine.setup import plan_workspace
from scate.supervisor.engine.strategy import load_strategy
from scate.supervisor.errors import ScateError
from scate.supervisor.model.quoting import printable
from scate.supervisor.settings.home import run_folder, scate_home

MOST_IDLE_STOPS = 6
"""Claude Code overrides the ninth block in a row that no tool call came between."""
TIME_TO_ANSWER = 60
MOST_BYTES_FOR_CODEX = 7500
"""Codex cuts the middle out of a hook's text of more than 2,500 tokens."""
ENDING = "When you have done that, end your turn. scate will check the tests and answer."
OUT_OF_TIME = "it was stopped or ran out of time. Nothing is lost: `scate step` carries on."


def install(name: str, call: StepCall) -> Path:
    """Install the hook. The call is checked now, since nobody reads a hook's complaints."""
    settings = load_call_settings(call)
    load_strategy(settings)
    plan_workspace(call.repo, call.targets, settings, None)
    clear_for_call(call)
    return hook_settings.install(hook_settings.CLIS[name], call.repo, _write_command(name, call))


def answer(call: StepCall, event: bytes, seconds: int) -> dict[str, str]:
    """What to print for the CLI. Whatever goes wrong, the agent may stop."""
    try:
        with _limit_time(seconds):
            return _answer(call, json.loads(event))
    except KeyboardInterrupt:
        problem = OUT_OF_TIME
    except Exception as error:
        problem = str(error) if isinstance(error, ScateError) else repr(error)
    return {"systemMessage": printable(f"scate let the agent stop: {problem}")}


def _answer(call: StepCall, event: dict[str, object]) -> dict[str, str]:
    if not _is_in(Path(str(event.get("cwd") or ".")).resolve(), call.repo):
        return {}
    model = {"model": named} if isinstance(named := event.get("model"), str) else {}
    taken = step(
        replace(
            call,
            options={**model, **call.options},
            words=str(event.get("last_assistant_message") or event.get("prompt_response") or ""),
            most_idle_calls=MOST_IDLE_STOPS,
            takes_questions=False,
            is_hook=True,
        )
    )
    if not (report := taken.report):
        for_the_user = {"systemMessage": f"scate: {taken.reason}"} if taken.reason else {}
        return for_the_user | _block(call, taken.run, write_instruction(taken))
    if taken.repeated or (
        report.change and not (report.targets or report.skipped or report.broken_tests)
    ):
        return {}
    # Once more, for an agent that may not have heard of them. Its next stop is let through.
    broken = say_broken(report.change.failures if report.change else {})
    return {"systemMessage": taken.text, **(_block(call, taken.run, broken) if broken else {})}


def _block(call: StepCall, run: str, text: str) -> dict[str, str]:
    if call.options.get("agent") == "codex" and len(text.encode()) > MOST_BYTES_FOR_CODEX:
        (file := run_folder(run) / "instruction.md").parent.mkdir(exist_ok=True)
        file.write_text(text, encoding="utf-8")
        text = f"Your next instruction is in {file}. Read all of that file, and do as it says."
    return {"decision": "block", "reason": f"{text}\n\n{ENDING}"}


def _is_in(folder: Path, repo: Path) -> bool:
    """Whether the agent is in the hook's own project, since settings get copied to others."""
    below = [each for each in (folder, *folder.parents) if repo in each.parents]
    return folder.is_relative_to(repo) and not any((each / ".git").exists() for each in below)


def _write_command(name: str, call: StepCall) -> str:
    options = {"repo": str(call.repo.resolve()), **call.options}
    for key in options.keys() & {"python", "config", "spec", "description"}:
        paths = options[key].split("\n")  # the hook may run in any folder
        options[key] = "\n".join(os.path.abspath(p) if os.path.exists(p) else p for p in paths)
    options["seconds"] = str(hook_settings.SECONDS - TIME_TO_ANSWER)
    words = [
        *("env", f"SCATE_HOME={scate_home()}", *program(), "hook", "answer", name),
        *(f"--{key.replace('_', '-')}={value}" for key, value in options.items()),
        *("--", *call.targets),
    ]
    # A status of 2, as from a scate that no longer knows an option, would hold the agent for good.
    return f"{shlex.join(words)} || echo '{{}}'"


@contextmanager
def _limit_time(seconds: int) -> Iterator[None]:
    handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.alarm(seconds)
    try:
        yield
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, handler)
