"""`scate compare`, from the request to the files that it writes."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import click

from scate.supervisor.cli.output import print_json
from scate.supervisor.drivers.compare.assemble import assemble
from scate.supervisor.drivers.compare.conduct import conduct
from scate.supervisor.drivers.compare.page import as_page
from scate.supervisor.drivers.compare.prepare import Prepared, prepare
from scate.supervisor.drivers.compare.request import Request
from scate.supervisor.drivers.compare.spreadsheet import as_csv
from scate.supervisor.drivers.compare.summary import ComparisonReport
from scate.supervisor.drivers.compare.terminal import show_comparison, show_plan
from scate.supervisor.drivers.remote.keys import check_sendable
from scate.supervisor.drivers.remote.pool import open_pool
from scate.supervisor.errors import ScateError, UsageError
from scate.supervisor.report.progress import live_progress
from scate.supervisor.report.terminal import console, say
from scate.supervisor.settings.home import comparison_folder, scate_home
from scate.supervisor.store.comparisons import ComparisonLedger
from scate.supervisor.store.store import Store


@dataclass(frozen=True)
class Manner:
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


def compare(request: Request, manner: Manner) -> None:
    _check(request, manner)
    with closing(Store(scate_home())) as store:
        with live_progress() as listener:
            is_local = manner.scheduler is None
            prepared = prepare(request, store, listener, fresh=manner.fresh, is_local=is_local)
        ledger = ComparisonLedger(store, prepared.plan)
        done = len(ledger.done())
        show_plan(console(stderr=manner.as_json), prepared.plan, done)
        was_interrupted = False
        if not manner.dry_run and done < len(list(prepared.plan.cells())):
            was_interrupted = _run(request, prepared, ledger, manner)
        report = assemble(prepared.plan, ledger.attempts())
    if manner.as_json:
        print_json(report)
    if manner.dry_run:
        return
    _show_and_write(report, comparison_folder(prepared.plan.id), manner)
    if was_interrupted:
        raise KeyboardInterrupt
    if not any(each.scored for each in report.standings):
        reason = next(filter(None, (cell.failure for cell in report.cells)), "")
        raise ScateError(f"No cell could be scored. {reason}")


def _check(request: Request, manner: Manner) -> None:
    for file in filter(None, [manner.csv, manner.html]):
        if not file.parent.is_dir():
            raise UsageError(f"There is no folder {file.parent} for {file.name}. Create it.")
    if manner.scheduler is not None and not manner.send_env:
        for settings in request.agents.values():
            check_sendable(settings)


def _run(request: Request, prepared: Prepared, ledger: ComparisonLedger, manner: Manner) -> bool:
    """Returns whether it was interrupted."""
    if not manner.yes and sys.stdin and sys.stdin.isatty() and sys.stderr.isatty():
        click.confirm("Go on?", abort=True, err=True)
    with (
        open_pool(manner.scheduler, manner.workers, manner.send_env) as pool,
        live_progress() as listener,
        _first_interruption_noted() as is_interrupted,
    ):
        conduct(request, prepared, ledger, pool, listener, is_interrupted)
    return is_interrupted()


def _show_and_write(report: ComparisonReport, folder: Path, manner: Manner) -> None:
    out = console(stderr=manner.as_json)
    if not manner.as_json:
        show_comparison(out, report)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    page, cells = manner.html or folder / "comparison.html", manner.csv or folder / "cells.csv"
    page.write_text(as_page(report), encoding="utf-8")
    cells.write_text(as_csv(report), encoding="utf-8", newline="")
    say(out, f"Page: {page}\nCSV:  {cells}")


@contextmanager
def _first_interruption_noted() -> Iterator[Callable[[], bool]]:
    """So that it cannot fall between a receipt and its record. A second one is raised at once."""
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
