"""Options that several commands share. Their values are checked as settings, in one place."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])


def together(*decorators: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def project_options(function: F) -> F:
    return together(
        click.argument("targets", nargs=-1, metavar="[TARGET]..."),
        click.option("--repo", default=".", metavar="DIR", help="The project. Default: here."),
        click.option("--python", metavar="EXE", help="The interpreter that runs its tests."),
        click.option("--config", metavar="FILE", help="Settings, in place of the project's own."),
    )(function)


def agent_options(function: F) -> F:
    agents = "claude, gemini, codex, opencode, acp, pty, openai or pynguin."
    command = "Any command. It gets each instruction on standard input."
    return together(
        click.option("--agent", metavar="NAME", help=agents),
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
    return click.option("--policy", metavar="NAME", help=names)(function)


def json_option(function: F) -> F:
    return click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")(function)
