"""`scate report` and `scate runs`."""

import gc
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from scate.supervisor.cli import options
from scate.supervisor.cli.output import print_json
from scate.supervisor.errors import ScateError, UsageError

if TYPE_CHECKING:
    from scate.supervisor.report.details import RunDetails

STANDARD_OUTPUT = "-"
FILE = click.Path(dir_okay=False, allow_dash=True, readable=False)


@click.command()
@click.argument("run", metavar="[ID]", required=False)
@click.option("--html", type=FILE, help="Write one page that works offline.")
@click.option("--markdown", type=FILE, help="Write the body of a pull request.")
@click.option("--cobertura", type=FILE, help="Write coverage as Cobertura XML.")
@click.option("--lcov", type=FILE, help="Write coverage as LCOV.")
@click.option("--mutation-json", type=FILE, help="Write mutants for mutation-testing-elements.")
@click.option(
    "--fail-under",
    metavar="[MEASURE=]PERCENT",
    multiple=True,
    help="Exit with 1 below this. MEASURE is lines, branches, mutants or requirements; "
    "with none, lines and branches count together. May be repeated.",
)
@options.json_option
def report(
    run: str | None, fail_under: tuple[str, ...], as_json: bool, **formats: str | None
) -> None:
    """Report on a run or a campaign, finished or not.

    ID is either end of an id from `scate runs`. By default it is the latest. A FILE of - is
    standard output.

    \b
    Examples:
      scate report --html report.html
      scate report --markdown - | gh pr create --title "Add tests" --body-file -
      scate report b1ac --cobertura coverage.xml --fail-under branches=80
    """
    from scate.supervisor.report.details import load_details
    from scate.supervisor.report.overview import dump_details, show_details
    from scate.supervisor.report.terminal import console
    from scate.supervisor.report.thresholds import find_shortfalls, read_thresholds
    from scate.supervisor.settings.home import scate_home
    from scate.supervisor.store.reading import find_run
    from scate.supervisor.store.store import Store

    files = {name: file for name, file in formats.items() if file is not None}
    _refuse_clashes([*files.values(), *[STANDARD_OUTPUT] * as_json])
    thresholds = read_thresholds(fail_under)
    # A campaign is millions of objects, and searching them for cycles would double the time.
    gc.disable()
    click.get_current_context().call_on_close(gc.enable)
    with closing(Store(scate_home())) as store:
        details = load_details(store, find_run(store, run))
    _export(details, files)
    if as_json:
        print_json(dump_details(details))
    elif not files:
        show_details(console(), details)
    if thresholds and not details.state.has_ended:
        raise ScateError("The run is unfinished, so it cannot pass --fail-under.")
    if missed := list(find_shortfalls(details.after, thresholds, details.not_begun)):
        raise ScateError(f"--fail-under is not met: {'; '.join(missed)}.")


@click.command()
@click.option("--limit", type=click.IntRange(1), default=20, metavar="N", help="Default: 20.")
@options.json_option
def runs(limit: int, as_json: bool) -> None:
    """List past runs and campaigns, the latest first.

    \b
    Example:
      scate runs --limit 5
    """
    from scate.supervisor.report.overview import dump_listing, show_runs
    from scate.supervisor.settings.home import scate_home
    from scate.supervisor.store.reading import run_ids
    from scate.supervisor.store.store import Store

    with closing(Store(scate_home())) as store:
        ids = run_ids(store)
        listed = [dump_listing(store, run) for run in ids[:limit]]
    if as_json:
        print_json({"runs": listed})
    else:
        show_runs(listed, older=len(ids) - len(listed))


def _refuse_clashes(files: list[str]) -> None:
    if "" in files:
        raise UsageError("A report needs a file's name, or - for standard output.")
    places = [each if each == STANDARD_OUTPUT else Path(each).absolute() for each in files]
    if len(set(places)) < len(places):
        raise UsageError("Two reports would go to the same place. Give each a file of its own.")


def _export(details: "RunDetails", files: Mapping[str, str]) -> None:
    from scate.supervisor.report.formats import FORMATS, write_caveat
    from scate.supervisor.report.terminal import console, say

    for name, file in files.items():
        content = FORMATS[name](details).encode()
        if file == STANDARD_OUTPUT:
            click.echo(content, nl=False)
            continue
        Path(file).parent.mkdir(parents=True, exist_ok=True)
        Path(file).write_bytes(content)
        say(console(stderr=True), f"Wrote {file}")
    if files and (warning := write_caveat(details)):
        say(console(stderr=True), warning, "yellow")
