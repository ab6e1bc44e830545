"""Options that several commands share. Their values are checked as settings, in one place."""

from collections.abc import Callable
from typing import Any, TypeVar

import click
from click.shell_completion import CompletionItem

F = TypeVar("F", bound=Callable[..., Any])
Completer = Callable[[click.Context, click.Parameter, str], list[CompletionItem]]

AGENTS = ("claude", "gemini", "codex", "opencode", "acp", "pty", "openai", "pynguin")
POLICIES = ("bandit", "linucb", "rule", "random", "once", "fixed:")
FILE: Completer = click.Path().shell_complete
FOLDER: Completer = click.Path(file_okay=False).shell_complete


def one_of(*words: str) -> Completer:
    """Completes these, and unlike `click.Choice` allows others, such as dotted paths."""
    return click.Choice(words).shell_complete


def together(*decorators: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def project_options(function: F) -> F:
    return together(
        click.argument("targets", nargs=-1, metavar="[TARGET]...", shell_complete=FILE),
        repo_option,
        python_option,
        config_option,
    )(function)


def repo_option(function: F) -> F:
    words = "The project. Default: here."
    option = click.option("--repo", default=".", metavar="DIR", help=words, shell_complete=FOLDER)
    return option(function)


def python_option(function: F) -> F:
    return file_option("--python", "The interpreter that runs its tests.", "EXE")(function)


def config_option(function: F) -> F:
    return file_option("--config", "Settings, in place of the project's own.")(function)


def spec_option(function: F) -> F:
    """It reaches the command as the setting `requirements`."""
    return click.option(
        "--spec",
        "requirements",
        multiple=True,
        metavar="FILE",
        shell_complete=FILE,
        callback=lambda _context, _option, files: {"spec": files} if files else None,
        help="A prompt, ticket or Markdown page that says what the code must do. May repeat.",
    )(function)


def file_option(flag: str, words: str, metavar: str = "FILE") -> Callable[[F], F]:
    return click.option(flag, metavar=metavar, help=words, shell_complete=FILE)


def agent_options(function: F) -> F:
    agents = f"{', '.join(AGENTS[:-1])} or {AGENTS[-1]}."
    command = "Any command. It gets each instruction on standard input."
    return together(
        click.option("--agent", metavar="NAME", help=agents, shell_complete=one_of(*AGENTS)),
        click.option("--agent-cmd", metavar="CMD", help=command),
        click.option("--model", metavar="NAME", help="The agent's model."),
    )(function)


def limit_options(function: F) -> F:
    return together(
        click.option("--max-turns", metavar="N", help="Turns for each target."),
        click.option("--budget", metavar="USD", help="Dollars for the whole run."),
        click.option("--turn-timeout", metavar="SECONDS", help="The time that one turn may take."),
        click.option("--seed", metavar="N", help="Seeds choices, shuffles and mutant samples."),
        click.option("--keep", metavar="needed|all", help="Which sound tests to deliver."),
    )(function)


def policy_option(function: F) -> F:
    names = "bandit (the default), linucb, rule, random, once or fixed:<arm>."
    option = click.option("--policy", metavar="NAME", help=names, shell_complete=one_of(*POLICIES))
    return option(function)


def json_option(function: F) -> F:
    return click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")(function)
