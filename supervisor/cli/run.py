"""`scate run` and `scate measure`."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from scate.supervisor.cli import options
from scate.supervisor.cli.export import (
    NO_CHANGE,
    STANDARD_OUTPUT,
    export,
    fail_on_findings,
    read_files,
)
from scate.supervisor.cli.output import finish_run, print_json
from scate.supervisor.errors import UsageError


@click.command()
@options.project_options
@options.change_options
@options.exclude_option
@options.spec_option
@options.agent_options
@options.ladder_option
@options.policy_option
@options.limit_options
@options.afresh_option
@options.apply_option
@click.option(
    "--resume",
    is_flag=False,
    flag_value="",
    metavar="[ID]",
    help="Go on with a run that was killed or interrupted. Default: this project's latest.",
)
@options.broken_option
@options.json_option
def run(
    targets: tuple[str, ...],
    resume: str | None,
    fail_on_broken: bool,
    as_json: bool,
    **arguments: Any,
) -> None:
    """Have an agent write tests, and put the sound ones on a branch.

    A TARGET is a file, a folder or file.py::Name, relative to the repo. By default it is the whole
    project. Your checkout is left as it is.

    \b
    Examples:
      scate run src/shop/cart.py --agent claude --budget 2
      scate run --since main --agent claude
      scate run --resume
    """
    from scate.supervisor import api
    from scate.supervisor.report.progress import live_progress
    from scate.supervisor.settings.load import load_settings

    is_checkable = not fail_on_broken or resume is not None or arguments["since"]
    if not (is_checkable or load_settings(arguments["repo"], arguments["config"], {}).since):
        raise UsageError(NO_CHANGE)
    with live_progress() as listener:
        begin = api.run if resume is None else partial(api.resume, resume)
        report = begin(*targets, listener=listener, **arguments)
    finish_run(report, as_json)
    fail_on_findings(report, fail_on_broken)


@click.command()
@options.project_options
@options.change_options
@options.exclude_option
@click.option("--requirements", "judge", is_flag=True, help="Judge and list the requirements.")
@options.spec_option
@options.agent_options
@click.option("--budget", metavar="USD", help="Dollars for judging.")
@options.report_options
def measure(
    targets: tuple[str, ...],
    repo: str,
    config: str | None,
    judge: bool,
    fail_under: tuple[str, ...],
    fail_on_broken: bool,
    as_json: bool,
    **arguments: Any,
) -> None:
    """Show what your own tests leave unchecked, at no cost.

    It lists the lines that no test runs, and the mutants (small faults put in on purpose) that no
    test catches. A TARGET is a file, a folder or file.py::Name. With --since it checks a change,
    and first names the tests that the change broke. A FILE of - is standard output.

    --requirements adds each documented requirement, with the tests that cover it. Judging them
    is paid for, and happens only if you name an agent, here or in the settings.

    \b
    Examples:
      scate measure src/shop --html report.html
      scate measure --since origin/main --fail-on-broken --fail-under lines=90
      scate measure src/shop/cart.py --requirements --agent claude --budget 1
    """
    paying = [name for name in ("agent", "agent_cmd", "model", "budget") if arguments[name]]
    if paying and not judge:
        flag = "--" + paying[0].replace("_", "-")
        raise UsageError(f"{flag} is for judging requirements. Add --requirements.")

    from scate.supervisor.drivers.measure import measure_in_detail, measure_project
    from scate.supervisor.report.measure_text import show_measure
    from scate.supervisor.report.progress import live_progress
    from scate.supervisor.report.terminal import console
    from scate.supervisor.report.thresholds import check_thresholds, read_thresholds
    from scate.supervisor.settings.load import load_settings

    files = read_files({name: arguments.pop(name) for name in options.FORMATS}, as_json)
    thresholds = read_thresholds(fail_under)
    settings = load_settings(repo, config, arguments | {"goal": "both"})
    if fail_on_broken and not settings.since:
        raise UsageError(NO_CHANGE)
    with live_progress() as listener:
        given = Path(repo), targets, settings, listener
        details = measure_in_detail(*given, is_judging=judge) if files or thresholds else None
        report = details.report if details else measure_project(*given, is_judging=judge)
    is_piped = STANDARD_OUTPUT in files.values()
    if as_json:
        print_json(report)
    elif not is_piped:
        show_measure(console(), report, with_requirements=judge or bool(arguments["requirements"]))
    if details:
        export(details, files, is_alone=is_piped)
    shortfalls = check_thresholds(details, thresholds) if details else ()
    fail_on_findings(report, fail_on_broken, shortfalls)
