"""`scate campaign`."""

from functools import partial
from typing import TYPE_CHECKING, Any

import click

from scate.supervisor.cli import options
from scate.supervisor.cli.output import finish_run, print_report
from scate.supervisor.errors import UsageError

if TYPE_CHECKING:
    from scate.supervisor.drivers.campaign.detach import Daemon
    from scate.supervisor.store.campaigns import Campaign

OWN_SETTINGS = (
    *("until", "workers", "include", "exclude", "again", "fallbacks", "on_finish"),
    *("scheduler", "send_env"),
)

until_option = click.option(
    "--until", metavar="HH:MM", help="When the branch must be ready. Or a duration, such as 8h."
)
hook_option = click.option("--on-finish", metavar="CMD", help="A shell command to run at the end.")
foreground_option = click.option(
    "--foreground", is_flag=True, help="Stay in the foreground, as systemd, cron and CI need."
)
which_campaign = options.together(
    click.argument("name", required=False, metavar="[ID]"),
    click.option("--repo", metavar="DIR", shell_complete=options.FOLDER, help="The project."),
)


@click.group()
def campaign() -> None:
    """Spend a budget on a whole project, unattended, for one branch.

    A command's ID is either end of an id from `scate runs`. By default it is the latest campaign
    of the project that you are in.

    \b
    Example:
      scate campaign start --agent claude --budget 30 --until 07:00
    """


@campaign.command()
@options.project_options
@options.change_options
@options.spec_option
@options.agent_options
@options.ladder_option
@options.repeatable_option(
    "--fallback",
    "NAME[@MODEL]",
    "An agent for when those before it fail or reach a limit.",
    name="fallbacks",
)
@options.policy_option
@options.limit_options
@until_option
@click.option("--workers", metavar="N", help="Agent sessions at once. Default: 1.")
@options.repeatable_option("--include", "PATTERN", "Only these files.")
@options.repeatable_option("--exclude", "PATTERN", "Not these files or names.")
@click.option("--again", is_flag=True, help="Also what an earlier campaign finished.")
@options.afresh_option
@click.option(
    "--dry-run", is_flag=True, help="Show the ranked plan and its cost, and spend nothing."
)
@hook_option
@click.option("--scheduler", metavar="ADDRESS", help="Run the targets on this Dask cluster.")
@click.option("--send-env", is_flag=True, help="Send agents.NAME.env there, keys and all.")
@foreground_option
@options.apply_option
@options.json_option
def start(
    targets: tuple[str, ...],
    repo: str,
    config: str | None,
    apply: bool,
    dry_run: bool,
    foreground: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    """Survey the project, and start the work in the background.

    Each turn goes to the target that promises most for its cost. A TARGET is a file, a folder or
    file.py::Name, and by default the whole project. You may go on working in the checkout.

    \b
    Examples:
      scate campaign start --agent claude --budget 30 --dry-run
      scate campaign start --agent claude --budget 30 --until 07:00 --workers 4
    """
    from scate.supervisor.drivers.campaign import daemon, terminal
    from scate.supervisor.drivers.campaign.preview import preview
    from scate.supervisor.drivers.campaign.spec import make_spec

    own = {name: flags.pop(name) for name in OWN_SETTINGS}
    flags["campaign"] = {name: value for name, value in own.items() if value not in ((), False)}
    flags["exclude"] = ",".join(own["exclude"]) or None
    spec, settings = make_spec(targets, repo, config, apply, flags)
    if not dry_run:
        _launch(partial(daemon.start, spec, settings), foreground, as_json)
        return
    with terminal.show_progress() as listener:
        plan = preview(spec, settings, listener)
    print_report(plan, as_json, terminal.show_preview)


@campaign.command()
@which_campaign
@click.option("--watch", is_flag=True, help="Keep it up to date until the campaign ends.")
@options.json_option
def status(name: str | None, repo: str | None, watch: bool, as_json: bool) -> None:
    """Show what a campaign has spent, and what each worker is doing.

    \b
    Example:
      scate campaign status --watch
    """
    from scate.supervisor.drivers.campaign import terminal
    from scate.supervisor.report.terminal import console

    found = _find(name, repo)
    if watch:
        terminal.watch(console(stderr=as_json), found)
    if as_json or not watch:
        _show_status(found.id, as_json)


@campaign.command()
@which_campaign
@options.json_option
def pause(name: str | None, repo: str | None, as_json: bool) -> None:
    """Let the turns under way finish, and wait for `resume`.

    \b
    Example:
      scate campaign pause
    """
    from scate.supervisor.drivers.campaign.control import request
    from scate.supervisor.model.campaign import DesiredState

    found = _find(name, repo)
    request(found, DesiredState.PAUSE)
    _show_status(found.id, as_json)


@campaign.command()
@which_campaign
@click.option("--agent-cmd", metavar="CMD", help="The same command again, if it holds a key.")
@hook_option
@until_option
@foreground_option
@options.json_option
def resume(
    name: str | None, repo: str | None, foreground: bool, as_json: bool, **given: str | None
) -> None:
    """Go on after a pause, a kill, a reboot or a full disk.

    It starts from the last accepted turn.

    \b
    Example:
      scate campaign resume
    """
    from scate.supervisor.drivers.campaign import control, daemon, terminal
    from scate.supervisor.model.campaign import DesiredState

    found = _find(name, repo)
    if control.is_alive(found):
        if any(given.values()):
            raise UsageError(f"The campaign {found.id} is still running, so it takes no new flags.")
        control.request(found, DesiredState.RUN)
        if not foreground:
            _show_status(found.id, as_json)
            return
        with terminal.show_progress() as listener:
            for event in control.read_log(found, follow=True):
                listener(event)
    _launch(partial(daemon.resume, found.id, given), foreground, as_json)


@campaign.command()
@which_campaign
@options.json_option
def stop(name: str | None, repo: str | None, as_json: bool) -> None:
    """End the agents' turns now, and deliver what has been accepted.

    It waits for the delivery.

    \b
    Example:
      scate campaign stop
    """
    from scate.supervisor.drivers.campaign import control, daemon, terminal

    found = _find(name, repo)
    with terminal.show_progress() as listener:
        listener({"level": "debug", "event": "working", "doing": "Waiting for the delivery"})
        if not control.stop(found):
            daemon.resume(found.id, {}, listener, stop=True)
    _show_status(found.id, as_json)


@campaign.command()
@which_campaign
@click.option("--follow", "-f", is_flag=True, help="Go on until the campaign ends.")
@click.option("--json", "as_json", is_flag=True, help="Print the log as it is: lines of JSON.")
def logs(name: str | None, repo: str | None, follow: bool, as_json: bool) -> None:
    """Show a campaign's log.

    \b
    Example:
      scate campaign logs --follow
    """
    from scate.supervisor.drivers.campaign import control, terminal
    from scate.supervisor.report.terminal import console

    terminal.show_log(console(), control.read_log(_find(name, repo), follow=follow), as_json)


def _launch(work: "Daemon", foreground: bool, as_json: bool) -> None:
    from scate.supervisor.drivers.campaign import terminal
    from scate.supervisor.drivers.campaign.detach import detach

    with terminal.show_progress() as listener:
        outcome = work(listener) if foreground else detach(work, listener)
    if isinstance(outcome, str):
        _show_status(outcome, as_json)
    else:
        finish_run(outcome if as_json else terminal.abridge(outcome), as_json)


def _find(name: str | None, repo: str | None) -> "Campaign":
    from scate.supervisor.drivers.campaign.control import find_campaign

    return find_campaign(name, repo)


def _show_status(run: str, as_json: bool) -> None:
    from scate.supervisor.drivers.campaign.control import read_status
    from scate.supervisor.drivers.campaign.terminal import show_status

    print_report(read_status(run), as_json, show_status)
