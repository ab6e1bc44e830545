"""`scate run` and `scate measure`."""

from functools import partial
from typing import Any

import click

from scate.supervisor.cli import options


@click.command()
@options.project_options
@options.change_options
@options.spec_option
@options.agent_options
@options.policy_option
@options.limit_options
@click.option("--apply", is_flag=True, help="Also write the tests into the checkout.")
@click.option(
    "--resume",
    is_flag=False,
    flag_value="",
    metavar="[ID]",
    help="Go on with a run that was killed or interrupted. Default: this project's latest.",
)
@options.json_option
def run(targets: tuple[str, ...], resume: str | None, as_json: bool, **arguments: Any) -> None:
    """Have an agent write tests, and deliver the sound ones as a branch.

    A TARGET is a file, a folder or file.py::Name, relative to the repo. By default it is the whole
    project. Your checkout is left as it is.

    \b
    Examples:
      scate run src/shop/cart.py --agent claude --budget 2
      scate run --resume
    """
    from scate.supervisor import api
    from scate.supervisor.cli.output import finish_run
    from scate.supervisor.report.progress import live_progress

    with live_progress() as listener:
        begin = api.run if resume is None else partial(api.resume, resume)
        report = begin(*targets, listener=listener, **arguments)
    finish_run(report, as_json)


@click.command()
@options.project_options
@options.change_options
@click.option("--requirements", "judge", is_flag=True, help="Judge and list the requirements.")
@options.spec_option
@options.agent_options
@click.option("--budget", metavar="USD", help="Dollars for judging.")
@options.json_option
def measure(targets: tuple[str, ...], judge: bool, as_json: bool, **arguments: Any) -> None:
    """Show coverage, killed mutants and testability, at no cost.

    --requirements adds each documented requirement, with the tests that cover it. Judging them
    is paid for, and happens only if you name an agent, here or in the settings.

    \b
    Examples:
      scate measure src/shop
      scate measure src/shop/cart.py --requirements --agent claude --budget 1
    """
    paying = [name for name in ("agent", "agent_cmd", "model", "budget") if arguments[name]]
    if paying and not judge:
        flag = "--" + paying[0].replace("_", "-")
        raise click.UsageError(f"{flag} is for judging requirements. Add --requirements.")

    from scate.supervisor import api
    from scate.supervisor.cli.output import print_json
    from scate.supervisor.report.progress import live_progress
    from scate.supervisor.report.terminal import console, show_measure, show_requirements

    with live_progress() as listener:
        report = api.measure(*targets, listener=listener, judge=judge, **arguments)
    if as_json:
        print_json(report)
        return
    if judge or arguments["requirements"]:
        show_requirements(console(), [e for each in report.targets for e in each.requirements])
    show_measure(console(), report)
