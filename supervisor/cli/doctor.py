"""`scate doctor` and `scate init`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from scate.supervisor.cli import options
from scate.supervisor.cli.output import print_report
from scate.supervisor.errors import ScateError

if TYPE_CHECKING:
    from rich.console import Console

    from scate.supervisor.drivers.doctor import Diagnosis

STYLES = {"ok": "green", "warning": "yellow", "failed": "bold red", "not checked": "dim"}


@click.command()
@options.project_options
@options.agent_options
@options.ladder_option
@options.json_option
def doctor(
    targets: tuple[str, ...], repo: str, config: str | None, as_json: bool, **flags: Any
) -> None:
    """Check, at no cost, that a run could work.

    It runs the project's tests once in a private copy, and asks the agent only for its version.

    \b
    Example:
      scate doctor src/shop --agent claude
    """
    from scate.supervisor.drivers.doctor import CheckState, diagnose
    from scate.supervisor.report.progress import live_progress
    from scate.supervisor.settings.load import load_settings

    settings = load_settings(repo, config, flags)
    with live_progress() as listener:
        diagnosis = diagnose(Path(repo), targets, settings, listener)
    print_report(diagnosis, as_json, _show)
    if failed := [each.name for each in diagnosis.checks if each.state is CheckState.FAILED]:
        raise ScateError(f"A run could not work. Fix these first: {', '.join(failed)}.")


@click.command()
@options.repo_option
@options.python_option
@options.agent_options
@options.ladder_option
def init(repo: str, **flags: Any) -> None:
    """Write a first few settings, from what is found.

    They are added to pyproject.toml, as [tool.scate]. Without one they go in config.yaml, or in
    scate.yaml if the project has a config.yaml of its own. Nothing is overwritten.

    \b
    Example:
      scate init --agent claude
    """
    from scate.supervisor.drivers.init import write_settings
    from scate.supervisor.report.terminal import console, say

    file, text = write_settings(Path(repo), flags)
    say(console(), f"{text}\nWrote that to {file}. Next: scate doctor")


def _show(out: "Console", diagnosis: "Diagnosis") -> None:
    from rich.table import Column
    from rich.text import Text

    from scate.supervisor.model.quoting import printable
    from scate.supervisor.report.terminal import TrimmedTable, say

    labels = (Column(no_wrap=True), Column(no_wrap=True, style="bold"))
    rows = TrimmedTable.grid(*labels, Column(overflow="fold"), padding=(0, 2))
    for each in diagnosis.checks:
        rows.add_row(Text(each.state, STYLES[each.state]), each.name, Text(printable(each.finding)))
    out.print(rows)
    if diagnosis.ok:
        say(out, "\nA run can start. Next: scate run", "bold")
