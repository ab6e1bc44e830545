"""`scate policy`: what was learned, what another policy would earn, and sharing it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from scate.supervisor.cli import options
from scate.supervisor.cli.output import print_report

if TYPE_CHECKING:
    from scate.supervisor.store.store import Store

agent_option = click.option(
    "--agent", metavar="NAME", help="Only this agent, or agent/model as `show` names it."
)
config_option = click.option(
    "--config",
    type=click.Path(dir_okay=False),
    metavar="FILE",
    help="Settings, in place of the project's own.",
)


@click.group()
def policy() -> None:
    """See, evaluate, share or forget what was learned. It costs nothing.

    \b
    Example:
      scate policy show
    """


@policy.command()
@agent_option
@config_option
@options.json_option
def show(agent: str | None, config: str | None, as_json: bool) -> None:
    """Say what was learned of each agent, and how sure it is.

    \b
    Example:
      scate policy show --agent claude
    """
    from scate.supervisor.drivers.sharing import review
    from scate.supervisor.settings.load import load_settings

    with _open_log(agent) as (store, learners):
        shown = review.summarise(store, learners, load_settings(".", config, {}))
    print_report(shown, as_json, review.show_learned)


@policy.command()
@click.option(
    "--policy",
    "names",
    metavar="NAME",
    multiple=True,
    shell_complete=options.one_of(*options.POLICIES),
    default=("bandit", "linucb", "rule", "random"),
    help="A policy to judge. May repeat. Default: bandit, linucb, rule and random.",
)
@click.option(
    "--last",
    type=click.IntRange(1, 10_000),
    default=300,
    metavar="N",
    help="Judge each agent's latest N decisions. Default: 300.",
)
@agent_option
@config_option
@options.json_option
def evaluate(
    names: tuple[str, ...], last: int, agent: str | None, config: str | None, as_json: bool
) -> None:
    """Estimate from the log what other policies would have earned.

    It judges single decisions, not whole runs or when to stop.

    \b
    Example:
      scate policy evaluate --policy rule --policy fixed:continue
    """
    from scate.supervisor.drivers.sharing import review
    from scate.supervisor.settings.load import load_settings

    settings = load_settings(".", config, {})
    with _open_log(agent) as (store, learners):
        evaluated = review.evaluate(store, learners, names, settings, last)
    print_report(evaluated, as_json, review.show_evaluated)


@policy.command()
@click.argument(
    "file", type=click.Path(dir_okay=False, path_type=Path), default="scate-policy.json"
)
@agent_option
@options.json_option
def export(file: Path, agent: str | None, as_json: bool) -> None:
    """Write what was learned to FILE, by default scate-policy.json.

    It holds numbers, times and the names of agents, models and arms: no source, prompts, paths,
    target names or commands.

    \b
    Example:
      scate policy export team.json
    """
    from scate.supervisor.drivers.sharing import exchange

    with _open_log(agent) as (store, learners):
        exported = exchange.export_to(store, learners, file)
    print_report(exported, as_json, exchange.show_exported)


@policy.command("import")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@options.json_option
def import_(file: Path, as_json: bool) -> None:
    """Learn from an exported FILE as well. What is known already is not added again.

    \b
    Example:
      scate policy import team.json
    """
    from scate.supervisor.drivers.sharing import exchange

    with _open_log(None) as (store, _):
        imported = exchange.import_from(store, file)
    print_report(imported, as_json, exchange.show_imported)


@policy.command()
@agent_option
@click.option("--yes", "-y", is_flag=True, help="Do not ask first. Only a terminal is asked.")
@options.json_option
def reset(agent: str | None, yes: bool, as_json: bool) -> None:
    """Forget what was learned, yours and imported. Runs and their reports stay.

    \b
    Example:
      scate policy reset --agent gemini
    """
    from scate.supervisor.drivers.sharing import exchange
    from scate.supervisor.model.quoting import printable

    with _open_log(agent) as (store, learners):
        if learners and not yes and sys.stdin and sys.stdin.isatty():
            question = f"Forget what was learned of {printable(', '.join(learners))}?"
            click.confirm(question, abort=True, err=True)
        forgotten = exchange.reset(store, learners)
    print_report(forgotten, as_json, exchange.show_forgotten)


@contextmanager
def _open_log(agent: str | None) -> Iterator[tuple["Store", list[str]]]:
    from scate.supervisor.drivers.lookup import open_store
    from scate.supervisor.drivers.sharing.exchange import select_learners

    with open_store() as store:
        yield store, select_learners(store, agent)
