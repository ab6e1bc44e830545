"""Printing a report, and the exit status that goes with it."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from scate.supervisor.errors import ScateError
from scate.supervisor.model.reports import RunReport
from scate.supervisor.report.terminal import console, show_run

if TYPE_CHECKING:
    from _typeshed import DataclassInstance


def print_json(report: "DataclassInstance | dict[str, Any]") -> None:
    click.echo(json.dumps(report if isinstance(report, dict) else asdict(report), indent=2))


def finish_run(report: RunReport, as_json: bool) -> None:
    if as_json:
        print_json(report)
    else:
        show_run(console(), report)
    if report.interrupted:
        raise KeyboardInterrupt
    if report.error:
        raise ScateError(report.error)
