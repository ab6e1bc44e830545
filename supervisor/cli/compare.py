"""`scate compare`."""

from pathlib import Path
from typing import Any

import click

from scate.supervisor.cli import options

FILE = click.Path(dir_okay=False, writable=True, path_type=Path)
SOME = click.IntRange(min=1)


@click.command()
@options.project_options
@options.repeatable_option("--agent", "NAME[@MODEL]", "An agent, as for run.")
@options.repeatable_option("--agent-cmd", "CMD", "A command as an agent.")
@options.repeatable_option("--name", "LABEL", "What to call each --agent-cmd, in order.")
@options.repeatable_option("--model", "NAME", "A model for each agent without @MODEL.")
@options.repeatable_option(
    "--ladder", "MODEL[+EFFORT],...", "Models, cheapest first, as one contestant."
)
@options.repeatable_option("--policy", "NAME", "A policy, as for run.")
@options.repeatable_option("--train", "TARGET", "Learn on this first, and do not score it.")
@options.spec_option
@click.option("--seeds", type=SOME, default=1, metavar="N", help="Runs of each. Default: 1.")
@click.option("--seed", metavar="N", help="The first of the seeds.")
@click.option("--budget", metavar="USD", help="Dollars for each cell, not for the comparison.")
@click.option("--max-turns", metavar="N", help="Turns for each cell.")
@options.turn_timeout_option
@click.option("--keep", metavar="needed|all", help="Which sound tests are scored.")
@click.option("--workers", type=SOME, metavar="N", help="The most cells to run at once.")
@click.option("--scheduler", metavar="ADDRESS", help="Run the cells on this Dask cluster.")
@click.option("--send-env", is_flag=True, help="Send agents.NAME.env to the cluster, keys and all.")
@click.option("--dry-run", is_flag=True, help="Show the worst-case cost, and spend nothing.")
@click.option("--yes", "-y", is_flag=True, help="On a terminal, do not ask before spending.")
@click.option("--fresh", is_flag=True, help="Start anew, though this command has been run before.")
@click.option("--csv", type=FILE, metavar="FILE", help="Write the cells here.")
@click.option("--html", type=FILE, metavar="FILE", help="Write the page here.")
@options.json_option
def compare(targets: tuple[str, ...], **arguments: Any) -> None:
    """Find which agent and policy to pay for on your code.

    A cell is one agent, policy, target and seed. All start from the same tree, with the same
    budget. The worst-case cost is shown first. After an interruption, the same command carries on.

    \b
    Example:
      scate compare src/shop --agent claude --agent gemini \\
        --policy bandit --policy once --budget 0.50 --html compare.html
    """
    from dataclasses import fields

    from scate.supervisor.cli import compare_run
    from scate.supervisor.drivers.compare.request import read_request

    own = {each.name: arguments.pop(each.name) for each in fields(compare_run.CompareOptions)}
    compare_run.compare(read_request(targets, **arguments), compare_run.CompareOptions(**own))
