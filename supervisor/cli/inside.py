"""`scate step`, `scate hook` and `scate mcp`."""

import json
from pathlib import Path
from typing import Any

import click

from scate.supervisor.cli import options


def session_options(function: options.F) -> options.F:
    return options.together(
        options.project_options,
        click.option("--model", metavar="NAME", help="The model to learn under."),
        options.policy_option,
        options.limit_options,
    )(function)


@click.command()
@session_options
@click.option("--agent", metavar="NAME", help="The name to learn under. No agent is started.")
@click.option("--finish", is_flag=True, help="Judge what is written, then end now and deliver.")
@click.option("--new", is_flag=True, help="Start again, after a session that is done.")
@options.json_option
def step(
    targets: tuple[str, ...], repo: str, finish: bool, new: bool, as_json: bool, **given: Any
) -> None:
    """Judge the tests written since the last call, and print the next instruction.

    For an agent, a script or a person who writes tests in the checkout. The first call starts a
    session, and later ones need no arguments. Do what it prints and call it again, until it says
    that it is done. scate only reads your files.

    \b
    Example:
      scate step src/shop/cart.py
      scate step
    """
    from scate.supervisor.errors import ScateError
    from scate.supervisor.inside import output, session
    from scate.supervisor.report.progress import live_progress

    call = session.Call(Path(repo), targets, _given(given), finish, new)
    with live_progress() as listener:
        taken = session.step(call, listener)
    click.echo(json.dumps(output.as_json(taken), indent=2) if as_json else output.as_text(taken))
    if taken.report and not taken.repeated:
        if taken.report.interrupted:
            raise KeyboardInterrupt
        if taken.report.error:
            raise ScateError(taken.report.error)


def _given(values: dict[str, Any]) -> dict[str, str]:
    return {name: value for name, value in values.items() if value is not None}
