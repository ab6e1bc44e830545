"""A session's last words. The checkout holds the driver's own version, so a merge would fail."""

import io
from collections.abc import Iterator, Sequence

from rich.console import Console

from scate.supervisor.drivers.step import written
from scate.supervisor.model.quoting import code, count, printable
from scate.supervisor.model.reports import CHECKOUT_PATCH, RunReport
from scate.supervisor.model.turn import JudgedTurn
from scate.supervisor.model.work import Rejection
from scate.supervisor.report.terminal import show_findings
from scate.supervisor.workspace.git import GitError
from scate.supervisor.workspace.workspace import Workspace

MOST_REJECTIONS = 10


def write_closing(workspace: Workspace, report: RunReport, last: JudgedTurn | None) -> str:
    table = io.StringIO()
    show_findings(Console(file=table, width=120, markup=False, emoji=False), report)
    findings = [line.rstrip() for line in table.getvalue().splitlines()]
    lines = [
        "scate is done: there is no further instruction.",
        *_say_last_rejections(workspace, last.rejected if last else ()),
        *findings,
    ]
    return printable("\n".join([*lines, *_advise(workspace, report)]))


def _say_last_rejections(workspace: Workspace, rejected: Sequence[Rejection]) -> Iterator[str]:
    if rejected:
        yield "From the last turn, these are not delivered:"
    for each in rejected[:MOST_REJECTIONS]:
        yield f"- {code(workspace.project.shown(each.what), 160)}: {code(each.reason, 240)}"
    if len(rejected) > MOST_REJECTIONS:
        yield f"- {len(rejected) - MOST_REJECTIONS} more"


def _advise(workspace: Workspace, report: RunReport) -> Iterator[str]:
    if report.dropped:
        dropped = count(report.dropped, "sound test")
        yield f"Left out for adding nothing: {dropped}. {report.all_tests_patch} has them all."
    if not report.patch:
        yield "No new test was delivered. scate has changed nothing in your checkout."
        return
    place = f"on the branch {report.branch} and " if report.branch else ""
    yield f"Delivered: {count(len(report.tests), 'new test')}, {place}in {report.patch}"
    try:
        patch = written.diff_to_delivered(workspace, report.patch)
    except GitError as error:
        yield f"They could not be compared with the tests in your checkout ({error})."
        return
    if not patch:
        yield "Your checkout holds exactly these tests, so there is nothing to take."
        return
    (workspace.folder / CHECKOUT_PATCH).write_bytes(patch)
    yield "Your checkout still holds the tests as they were written, needless or rejected ones too."
    yield "To replace them with the delivered ones (add -R to go back):"
    yield f"  {report.checkout_command}"
