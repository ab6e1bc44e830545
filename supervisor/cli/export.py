"""What `report`, `measure` and `run` share: writing files, and the options that begin `--fail-`."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import click

from scate.supervisor.errors import ScateError, UsageError

if TYPE_CHECKING:
    from scate.supervisor.model.reports import MeasureReport, RunReport
    from scate.supervisor.report.details import AnyDetails

STANDARD_OUTPUT = "-"
NO_CHANGE = "--fail-on-broken is about a change, so the run or the measurement needs --since REF."


def is_target(file: str) -> bool:
    """Whether a report's option was taken for a flag, and would overwrite the target after it."""
    return file.partition("::")[0].endswith(".py")


def read_files(formats: Mapping[str, str | None], as_json: bool) -> dict[str, str]:
    """Check where each format that is asked for will go."""
    files = {name: file for name, file in formats.items() if file is not None}
    for name, file in files.items():
        if not file or is_target(file):
            flag = "--" + name.replace("_", "-")
            raise UsageError(
                f"{flag} needs a file's name for its report, or - for standard output."
            )
    named = [*files.values(), *[STANDARD_OUTPUT] * as_json]
    places = [each if each == STANDARD_OUTPUT else Path(each).absolute() for each in named]
    if len(set(places)) < len(places):
        raise UsageError("Two reports would go to the same place. Give each a file of its own.")
    return files


def export(details: "AnyDetails", files: Mapping[str, str], *, is_alone: bool) -> None:
    """Write the files. Some cannot name broken tests, so that is done here if they are alone."""
    from scate.supervisor.report.formats import FORMATS, write_caveat
    from scate.supervisor.report.terminal import console, list_broken, say, say_all

    if files and is_alone:
        say_all(console(stderr=True), list_broken(details.report))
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


def fail_on_findings(
    report: "RunReport | MeasureReport", fail_on_broken: bool, shortfalls: Iterable[str] = ()
) -> None:
    from scate.supervisor.report.words import breakage

    if fail_on_broken and not report.change:
        raise UsageError(NO_CHANGE)
    reasons = [breakage(report)] if fail_on_broken and report.broken_tests else []
    if missed := "; ".join(shortfalls):
        reasons.append(f"--fail-under is not met: {missed}.")
    if reasons:
        raise ScateError(" ".join(reasons))
