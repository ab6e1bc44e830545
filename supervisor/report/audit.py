"""An audit in the terminal."""

from collections import defaultdict
from itertools import groupby

from rich.console import Console

from scate.supervisor.model.audit import FAILURE, AuditKind, AuditReport
from scate.supervisor.model.quoting import count
from scate.supervisor.report.terminal import say

TITLES = {
    AuditKind.CANNOT_FAIL: "Cannot fail",
    AuditKind.FLAKY: "Flaky",
    AuditKind.ORDER_DEPENDENT: "Dependent on order",
    AuditKind.NOT_PORTABLE: "Not portable",
    AuditKind.REDUNDANT: "Redundant",
}


def show_audit(out: Console, report: AuditReport) -> None:
    for kind, group in groupby(report.findings, lambda each: each.kind):
        findings = list(group)
        say(out, f"{TITLES[kind]} ({len(findings)})", "bold")
        by_cause = defaultdict(list)
        for each in findings:
            by_cause[each.why.partition(FAILURE)[0]].append(each)
        for same in by_cause.values():
            why = same[0].why.replace(FAILURE, " The first failure: ") if same[1:] else same[0].why
            say(out, "\n".join(f"  {each.test}" for each in same))
            say(out, f"    {why}", "dim")
        out.print()
    for note in report.notes:
        say(out, note, "yellow")
    found = count(len(report.findings), "finding") if report.findings else "No finding"
    say(out, f"{found} in {count(report.audited, 'test')}.", "bold")
