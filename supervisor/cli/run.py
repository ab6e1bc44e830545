"""`scate run` and `scate measure`."""

from typing import Any

import click

from scate.supervisor.cli import options


@click.command()
@options.project_options
@options.agent_options
@options.policy_option
@options.limit_options
@click.option("--apply", is_flag=True, help="Also write the tests into the checkout.")
@options.json_option
def run(targets: tuple[str, ...], as_json: bool, **arguments: Any) -> None:
    """Have an agent write tests, and deliver the sound ones as a branch.

    A TARGET is a file, a folder or file.py::Name, relative to the repo. By default it is the whole
    project. Your checkout is left as it is.

    \b
    Example:
      scate run src/shop/cart.py --agent claude --budget 2
    """
    from scate.supervisor import api
    from scate.supervisor.cli.output import finish_run
    from scate.supervisor.report.progress import live_progress

    with live_progress() as listener:
        report = api.run(*targets, listener=listener, **arguments)
    finish_run(report, as_json)


@click.command()
@options.project_options
@options.json_option
def measure(targets: tuple[str, ...], as_json: bool, **arguments: Any) -> None:
    """Show coverage, killed mutants and testability, at no cost.

    \b
    Example:
      scate measure src/shop
    """
    from scate.supervisor import api
    from scate.supervisor.cli.output import print_json
    from scate.supervisor.report.progress import live_progress
    from scate.supervisor.report.terminal import console, show_measure

    with live_progress() as listener:
        report = api.measure(*targets, listener=listener, **arguments)
    if as_json:
        print_json(report)
    else:
        show_measure(console(), report)
