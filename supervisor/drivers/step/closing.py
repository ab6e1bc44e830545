"""A session's last words. The checkout holds the driver's own version, so a merge would fail."""

import io
from collections.abc import Iterator
from pathlib import Path

from rich.console import Console

from scate.supervisor.delivery.handover import apply_command
from scate.supervisor.drivers.step import written
from scate.supervisor.drivers.step.turns import last_turn
from scate.supervisor.engine.run import Run
from scate.supervisor.model.quoting import code, count, printable
from scate.supervisor.model.reports import RunReport
from scate.supervisor.report.terminal import show_findings
from scate.supervisor.workspace.git import GitError

MOST_REJECTIONS = 10
CHECKOUT_PATCH = "checkout.patch"


def closing_words(run: Run, report: RunReport) -> str:
    table = io.StringIO()
    show_findings(Console(file=table, width=120, markup=False, emoji=False), report)
    findings = [line.rstrip() for line in table.getvalue().splitlines()]
    lines = ["scate is done: there is no further instruction.", *_rejections(run), *findings]
    return printable("\n".join([*lines, *_advice(run, report)]))


def checkout_patch(report: RunReport) -> Path | None:
    """What turns the tests in the checkout into the delivered ones, if they differ."""
    file = Path(report.patch).with_name(CHECKOUT_PATCH) if report.patch else None
    return file if file and file.exists() else None


def _rejections(run: Run) -> Iterator[str]:
    rejected = turn.rejected if (turn := last_turn(run)) else ()
    if rejected:
        yield "From the last turn, these are not delivered:"
    for each in rejected[:MOST_REJECTIONS]:
        yield f"- {code(run.workspace.project.shown(each.what), 160)}: {code(each.reason, 240)}"
    if len(rejected) > MOST_REJECTIONS:
        yield f"- {len(rejected) - MOST_REJECTIONS} more"


def _advice(run: Run, report: RunReport) -> Iterator[str]:
    if report.dropped:
        dropped = count(report.dropped, "sound test")
        yield f"Left out for adding nothing: {dropped}. {report.all_tests_patch} has them all."
    if not report.patch:
        yield "No new test was delivered. scate has changed nothing in your checkout."
        return
    place = f"on the branch {report.branch} and " if report.branch else ""
    yield f"Delivered: {count(len(report.tests), 'new test')}, {place}in {report.patch}"
    try:
        patch = written.patch_to_delivered(run.workspace, report.patch)
    except GitError as error:
        yield f"They could not be compared with the tests in your checkout ({error})."
        return
    if not patch:
        yield "Your checkout holds exactly these tests, so there is nothing to take."
        return
    file = run.workspace.folder / CHECKOUT_PATCH
    file.write_bytes(patch)
    yield "Your checkout still holds the tests as they were written, needless or rejected ones too."
    yield "To replace them with the delivered ones (add -R to go back):"
    yield f"  {apply_command(run.workspace.project.checkout, str(file))}"
