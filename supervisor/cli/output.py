"""Printing a command's result, and the exit status that goes with it."""

import json
from collections.abc import Callable
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, TypeVar

import click

from scate.supervisor.errors import ScateError

if TYPE_CHECKING:
    from _typeshed import DataclassInstance
    from rich.console import Console

    from scate.supervisor.model.reports import RunReport

Report = TypeVar("Report", bound="DataclassInstance")


def print_json(report: "DataclassInstance | dict[str, Any]") -> None:
    click.echo(json.dumps(report if isinstance(report, dict) else asdict(report), indent=2))


def print_report(report: Report, as_json: bool, show: "Callable[[Console, Report], None]") -> None:
    from scate.supervisor.report.terminal import console

    if as_json:
        print_json(report)
    else:
        show(console(), report)


def finish_run(report: "RunReport", as_json: bool) -> None:
    from scate.supervisor.report.headline import dump_report
    from scate.supervisor.report.run_text import show_run
    from scate.supervisor.report.terminal import console

    if as_json:
        print_json(dump_report(report))
    else:
        show_run(console(), report)
    if report.interrupted:
        raise KeyboardInterrupt
    if report.error:
        raise ScateError(report.error)
