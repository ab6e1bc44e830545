"""A session's last words. The checkout holds the driver's own version, so a merge would fail."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import replace

from rich.console import Console

from scate.supervisor.drivers.step import written
from scate.supervisor.model.quoting import code, printable
from scate.supervisor.model.reports import CHECKOUT_PATCH, RunReport
from scate.supervisor.model.turn import JudgedTurn
from scate.supervisor.model.work import Rejection
from scate.supervisor.report.failures import split_failure
from scate.supervisor.report.run_text import show_run
from scate.supervisor.workspace.git import GitError
from scate.supervisor.workspace.workspace import Workspace

MOST_REJECTIONS = 10


def write_closing(workspace: Workspace, report: RunReport, last: JudgedTurn | None) -> str:
    if problem := _write_checkout_patch(workspace, report):
        report = replace(report, notes=(*report.notes, problem))
    shown = io.StringIO()
    show_run(Console(file=shown, width=120, force_terminal=False), report)
    lines = [
        "scate is done: there is no further instruction.",
        shown.getvalue().rstrip(),
        *_say_last_rejections(workspace, last.rejected if last else ()),
    ]
    return printable("\n".join(lines))


def _say_last_rejections(workspace: Workspace, rejected: Sequence[Rejection]) -> Iterator[str]:
    if rejected:
        yield "From the last turn, these are not delivered:"
    for each in rejected[:MOST_REJECTIONS]:
        reason, _ = split_failure(each.reason)
        yield f"- {code(workspace.project.spell(each.what), 160)}: {code(reason, 240)}"
    if len(rejected) > MOST_REJECTIONS:
        yield f"- {len(rejected) - MOST_REJECTIONS} more"


def _write_checkout_patch(workspace: Workspace, report: RunReport) -> str:
    """Write what turns the checkout's tests into the delivered ones. Return any problem."""
    try:
        if report.patch and (patch := written.diff_to_delivered(workspace, report.patch)):
            (workspace.folder / CHECKOUT_PATCH).write_bytes(patch)
    except GitError as error:
        return f"The delivered tests could not be compared with those in your checkout ({error})."
    return ""
