"""`scate step`, `scate hook` and `scate mcp`."""

import json
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from scate.supervisor.cli import options
from scate.supervisor.errors import ScateError

if TYPE_CHECKING:
    from scate.supervisor.drivers.step.tools import ToolSource

CLIS = ("claude", "gemini", "codex")
session_options = options.together(
    options.project_options,
    options.change_options,
    click.option("--model", metavar="NAME", help="Your agent's model, for what scate learns."),
    click.option("--ladder", hidden=True),  # so that its refusal can say why
    options.repeatable_option("--spec", "FILE", options.SPEC, join="\n".join),
    options.exclude_option,
    options.policy_option,
    options.limit_options,
)


@click.command()
@session_options
@click.option("--agent", metavar="NAME", help="Your agent, for what scate learns. None is started.")
@click.option("--finish", is_flag=True, help="Judge what is written, then end now and deliver.")
@click.option("--new", is_flag=True, help="Start again, after a session that is done.")
@click.option(
    "--reply",
    metavar="TEXT",
    help="An answer, a last message, or that there is nothing to add. - reads standard input.",
)
@click.option(
    "--questions/--no-questions",
    default=None,
    help="Let scate ask questions too. Default: yes, unless the first call has --json.",
)
@options.json_option
def step(
    targets: tuple[str, ...],
    repo: str,
    finish: bool,
    new: bool,
    reply: str | None,
    questions: bool | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Judge the tests just written, and print the next instruction.

    For an agent, a script or a person who writes tests in the checkout. The first call starts a
    session on a TARGET (a file, a folder or file.py::Name), and later ones need no arguments. Do
    what it prints and call it again, until it says that it is done. scate only reads your files.

    \b
    Example:
      scate step src/shop/cart.py
      scate step
      scate step --reply 'Nothing to add.'
    """
    from scate.supervisor.drivers.step import output, session
    from scate.supervisor.report.progress import live_progress

    words = sys.stdin.buffer.read().decode(errors="replace") if reply == "-" else reply or ""
    call = session.StepCall(
        Path(repo),
        targets,
        _drop_unset(given),
        finish=finish,
        new=new,
        words=words,
        is_reply=reply is not None,
        takes_questions=questions,
        is_program=as_json,
    )
    with ExitStack() as progress:

        def show(taken: session.StepOutput) -> None:
            progress.close()
            text = json.dumps(output.as_json(taken), indent=2) if as_json else output.as_text(taken)
            click.echo(text)

        taken = session.step(call, progress.enter_context(live_progress()), show)
    if taken.report and taken.report.error:
        raise ScateError(taken.report.error)


@click.group()
def hook() -> None:
    """Answer an agent's early stop with the next instruction.

    The hook works in this project only.

    \b
    Example:
      scate hook install claude src/shop/cart.py
    """


@hook.command()
@click.argument("cli", type=click.Choice(CLIS))
@session_options
def install(cli: str, targets: tuple[str, ...], repo: str, **given: Any) -> None:
    """Add the stop hook to the project's settings for this agent.

    At the agent's next stop it carries on with the session of `scate step`, or starts one with
    these targets and options. Once that is done it stays silent, until you install it again or,
    with --since, until the change is edited.

    \b
    Examples:
      scate hook install claude --since main
      scate hook install claude src/shop/cart.py --max-turns 4
    """
    from scate.supervisor.drivers.step import hook, hook_settings, session
    from scate.supervisor.model.quoting import printable

    file = hook.install(cli, session.StepCall(Path(repo), targets, _drop_unset(given)))
    click.echo(printable(f"The hook is in {file}. It names paths of yours, so don't commit it."))
    click.echo(hook_settings.CLIS[cli].trust)


@hook.command()
@click.argument("cli", type=click.Choice(CLIS))
@options.repo_option
def uninstall(cli: str, repo: str) -> None:
    """Take the stop hook out, and keep the other settings.

    \b
    Example:
      scate hook uninstall claude
    """
    from scate.supervisor.drivers.step import hook_settings
    from scate.supervisor.model.quoting import printable

    file = hook_settings.uninstall(hook_settings.CLIS[cli], Path(repo))
    absent = f"{Path(repo).resolve()} has no hook of scate's for {cli}."
    click.echo(printable(f"The hook is gone from {file}." if file else absent))


@hook.command(hidden=True)
@click.argument("agent", type=click.Choice(CLIS))
@session_options
@click.option("--seconds", type=click.IntRange(1), required=True)
def answer(targets: tuple[str, ...], repo: str, seconds: int, **given: Any) -> None:
    """What the installed hook runs. It reads the CLI's event on standard input."""
    from scate.supervisor.drivers.step import hook, session

    call = session.StepCall(Path(repo).resolve(), targets, _drop_unset(given))
    click.echo(json.dumps(hook.answer(call, sys.stdin.buffer.read(), seconds)))


@click.command()
@options.repo_option
@options.python_option
@options.config_option
@options.since_option
@click.option("--attach", nargs=2, metavar="HOME RUN", hidden=True)
def mcp(
    repo: str,
    python: str | None,
    config: str | None,
    since: str | None,
    attach: tuple[str, str] | None,
) -> None:
    """Serve the tools `analyze` and `check_test` over MCP.

    `analyze` lists what no test covers, and `check_test` tries a draft without saving it. The
    server speaks on standard input and output.

    \b
    Example:
      claude mcp add scate -- scate mcp
    """
    from scate.supervisor.engine.program import has_mcp

    if not has_mcp():
        raise ScateError(
            'This needs mcp 2.0 or later. In a clone of scate, run: pip install ".[mcp]"'
        )
    from scate.supervisor.drivers.step.mcp_server import serve

    def open_source() -> "ToolSource":
        from scate.supervisor.drivers.step.tools import CheckoutSource, RunSource

        if attach:
            return RunSource(Path(attach[0]), attach[1])
        return CheckoutSource(Path(repo), config, python, since)

    serve(open_source)


def _drop_unset(values: dict[str, Any]) -> dict[str, str]:
    return {name: value for name, value in values.items() if value is not None}
