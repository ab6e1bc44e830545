"""`scate compare`, from the request to the files that it writes."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import click

from scate.supervisor.cli.export import is_target
from scate.supervisor.cli.output import print_json
from scate.supervisor.drivers.compare.assemble import assemble_comparison
from scate.supervisor.drivers.compare.cells import run_cells
from scate.supervisor.drivers.compare.files import render_comparison, render_csv
from scate.supervisor.drivers.compare.prepare import PreparedComparison, prepare
from scate.supervisor.drivers.compare.request import ComparisonRequest
from scate.supervisor.drivers.compare.summary import ComparisonReport
from scate.supervisor.drivers.compare.terminal import show_comparison, show_plan
from scate.supervisor.drivers.lookup import open_store
from scate.supervisor.drivers.remote.pool import open_pool
from scate.supervisor.drivers.remote.task import check_sendable
from scate.supervisor.errors import ScateError, UsageError
from scate.supervisor.report.progress import live_progress
from scate.supervisor.report.terminal import console, say
from scate.supervisor.settings.home import comparison_folder
from scate.supervisor.store.comparisons import ComparisonLedger


@dataclass(frozen=True)
class CompareOptions:
    """The options that change nothing in the results."""

    workers: int | None
    scheduler: str | None
    send_env: bool
    dry_run: bool
    yes: bool
    fresh: bool
    csv: Path | None
    html: Path | None
    as_json: bool


def compare(request: ComparisonRequest, options: CompareOptions) -> None:
    _check(request, options)
    with open_store() as store:
        store.db.check()
        with live_progress() as listener:
            is_local = options.scheduler is None
            prepared = prepare(request, store, listener, fresh=options.fresh, is_local=is_local)
        ledger = ComparisonLedger(store, prepared.plan)
        done = len(ledger.find_done())
        show_plan(console(stderr=options.as_json), prepared.plan, done)
        was_interrupted = False
        if not options.dry_run and done < len(list(prepared.plan.cells())):
            was_interrupted = _run(request, prepared, ledger, options)
        report = assemble_comparison(prepared.plan, ledger.list_attempts())
    if options.as_json:
        print_json(report)
    if options.dry_run:
        return
    _show_and_write(report, comparison_folder(prepared.plan.id), options)
    if was_interrupted:
        raise KeyboardInterrupt
    if not any(each.scored for each in report.standings):
        reason = next(filter(None, (cell.failure for cell in report.cells)), "")
        raise ScateError(f"No cell could be scored. {reason}")


def _check(request: ComparisonRequest, options: CompareOptions) -> None:
    if options.csv and options.html and options.csv.resolve() == options.html.resolve():
        raise UsageError("--csv and --html would go to the same place. Give each a file.")
    for file in filter(None, [options.csv, options.html]):
        if is_target(str(file)):
            raise UsageError(f"{file} is code. --csv and --html each need a report's file name.")
        if not file.parent.is_dir():
            raise UsageError(f"There is no folder {file.parent} for {file.name}. Create it.")
    if options.scheduler is not None and not options.send_env:
        for settings in request.agents.values():
            check_sendable(settings)


def _run(
    request: ComparisonRequest,
    prepared: PreparedComparison,
    ledger: ComparisonLedger,
    options: CompareOptions,
) -> bool:
    """Run the cells that are left, and return whether that was interrupted."""
    if not options.yes and sys.stdin and sys.stdin.isatty() and sys.stderr.isatty():
        click.confirm("Go on?", abort=True, err=True)
    with (
        open_pool(options.scheduler, options.workers, options.send_env) as pool,
        live_progress() as listener,
        _defer_first_interrupt() as is_interrupted,
    ):
        run_cells(request, prepared, ledger, pool, listener, is_interrupted)
    return is_interrupted()


def _show_and_write(report: ComparisonReport, folder: Path, options: CompareOptions) -> None:
    out = console(stderr=options.as_json)
    if not options.as_json:
        show_comparison(out, report)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    page, cells = options.html or folder / "comparison.html", options.csv or folder / "cells.csv"
    page.write_text(render_comparison(report), encoding="utf-8")
    cells.write_text(render_csv(report), encoding="utf-8", newline="")
    say(out, f"Page: {page}\nCSV:  {cells}")


@contextmanager
def _defer_first_interrupt() -> Iterator[Callable[[], bool]]:
    """Note the first Ctrl-C and raise the second, so none parts a result from its record."""
    noted = threading.Event()

    def note(*_: object) -> None:
        if noted.is_set():
            raise KeyboardInterrupt
        noted.set()

    kinds = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    raising = [each for each in kinds if signal.getsignal(each) is signal.default_int_handler]
    for each in raising:
        signal.signal(each, note)
    try:
        yield noted.is_set
    finally:
        for each in raising:
            signal.signal(each, signal.default_int_handler)
