"""`scate report`, `scate runs` and `scate clean`: what past runs have left."""

import gc
from functools import partial
from pathlib import Path

import click

from scate.supervisor.cli import options
from scate.supervisor.cli.export import export, fail_on_findings, read_files
from scate.supervisor.cli.output import print_json, print_report
from scate.supervisor.errors import ScateError


@click.command()
@click.argument("run", metavar="[ID]", required=False)
@options.repo_option
@options.report_options
def report(
    run: str | None,
    repo: str,
    fail_under: tuple[str, ...],
    fail_on_broken: bool,
    as_json: bool,
    **formats: str | None,
) -> None:
    """Report on a run or a campaign, finished or not.

    ID is either end of an id from `scate runs`. By default it is this project's latest. A FILE of -
    is standard output.

    \b
    Examples:
      scate report --html report.html
      scate report --markdown - | gh pr create --title "Add tests" --body-file -
      scate report b1ac --cobertura coverage.xml --fail-under branches=80
    """
    from scate.supervisor.drivers.lookup import find_latest, open_store
    from scate.supervisor.report.details import load_details
    from scate.supervisor.report.overview import dump_details, show_details
    from scate.supervisor.report.terminal import console
    from scate.supervisor.report.thresholds import check_thresholds, read_thresholds
    from scate.supervisor.store.reading import find_run

    files, thresholds = read_files(formats, as_json), read_thresholds(fail_under)
    # A campaign is millions of objects, and searching them for cycles would double the time.
    gc.disable()
    click.get_current_context().call_on_close(gc.enable)
    with open_store() as store:
        found = find_latest(store, Path(repo)) if run is None else find_run(store, run)
        details = load_details(store, found)
    export(details, files, is_alone=not as_json)
    if as_json:
        print_json(dump_details(details))
    elif not files:
        show_details(console(), details)
    if thresholds and not details.state.has_ended:
        raise ScateError("The run is unfinished, so it cannot pass --fail-under.")
    fail_on_findings(details.report, fail_on_broken, check_thresholds(details, thresholds))


@click.command()
@click.option(
    "--limit", type=click.IntRange(1), default=20, metavar="N", help="How many. Default: 20."
)
@options.json_option
def runs(limit: int, as_json: bool) -> None:
    """List past runs and campaigns, the latest first.

    \b
    Example:
      scate runs --limit 5
    """
    from scate.supervisor.drivers.lookup import open_store
    from scate.supervisor.report.overview import dump_listing, show_runs
    from scate.supervisor.report.terminal import console
    from scate.supervisor.store.reading import list_run_ids

    with open_store() as store:
        ids = list_run_ids(store)
        listed = [dump_listing(store, run) for run in ids[:limit]]
    if as_json:
        print_json({"runs": listed})
    else:
        show_runs(console(), listed, older=len(ids) - len(listed))


@click.command()
@click.option(
    "--days",
    type=click.FloatRange(0, 36500),
    default=7,
    metavar="N",
    help="Keep the transcripts of runs that ended within this time. Default: 7.",
)
@click.option("--dry-run", is_flag=True, help="Only say what would go.")
@options.json_option
def clean(days: float, dry_run: bool, as_json: bool) -> None:
    """Remove old copies and transcripts. What was learned, delivered and reported stays.

    \b
    Example:
      scate clean --days 0
    """
    from scate.supervisor.drivers.clean import clean, show_cleaned

    print_report(
        clean(days, dry_run=dry_run), as_json, partial(show_cleaned, days=days, dry_run=dry_run)
    )
