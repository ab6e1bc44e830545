"""A comparison on a terminal: what it may cost, how it goes, and what it found."""

from collections import defaultdict

from rich.console import Console
from rich.text import Text

from scate.supervisor.compare import tables
from scate.supervisor.compare.conduct import MOST_ATTEMPTS
from scate.supervisor.compare.plan import Plan
from scate.supervisor.compare.statistics import units_needed
from scate.supervisor.compare.summary import ComparisonReport
from scate.supervisor.observe.quoting import count, printable, some
from scate.supervisor.report.terminal import say, table
from scate.supervisor.report.words import dollars


def show_plan(out: Console, plan: Plan, done: int) -> None:
    cells = list(plan.cells())
    left = len(cells) - done
    if not left:
        say(
            out, f"Comparison {plan.id} has been run on this code. Give --fresh to pay for another."
        )
        return
    each = f"{count(left, 'cell')} with a budget of {dollars(plan.budget_usd)} each"
    turns = count(left * plan.max_turns, "turn")
    say(
        out,
        f"Worst-case cost: {dollars(left * plan.budget_usd)}, for {each} ({turns} at most).",
        "bold",
    )
    if done:
        say(out, f"Resuming comparison {plan.id}, with {done} of {len(cells)} cells done.")
    say(out, f"  Agents:   {', '.join(plan.agents)}\n  Policies: {', '.join(plan.policies)}")
    say(out, f"  Targets:  {some(plan.targets, 6)}\n  Seeds:    {some([*map(str, plan.seeds)], 6)}")
    if training := sum(cell.training for cell in cells):
        say(out, f"  Training: {some(plan.training, 6)} ({count(training, 'cell')})")
    say(
        out,
        "A cell's last turn can overrun its budget. A cell whose worker dies starts afresh, "
        f"{MOST_ATTEMPTS} attempts in all, and each attempt is paid for.",
    )
    if len(plan.targets) < units_needed(1):
        say(
            out,
            f"With under {units_needed(1)} targets, no difference can be significant.",
            "yellow",
        )


def show_comparison(out: Console, report: ComparisonReport) -> None:
    rows = table("Agent, policy", *tables.figure_titles())
    for each in report.standings:
        texts = (entry.text for entry in tables.figures(each))
        rows.add_row(_text(f"{each.agent}, {each.policy}"), *texts)
    out.print(rows)
    say(out, tables.STANDINGS_HINT, "dim")
    if report.differences:
        _show_differences(out, report)
    out.print()
    for finding in report.findings:
        say(out, finding, "bold")
    failed = defaultdict(list)
    for cell in report.cells:
        if cell.failure:
            failed[cell.failure].append(f"{cell.agent}, {cell.policy} on {cell.target}")
    for failure, cells in failed.items():
        say(out, f"Failed: {some(list(dict.fromkeys(cells)), 3, '; ')}\n  {failure}", "red")
    for note in report.notes:
        say(out, note)


def _show_differences(out: Console, report: ComparisonReport) -> None:
    for title, contrasts in tables.rivalries(report).items():
        rows = table(*tables.difference(contrasts[0]))
        for each in contrasts:
            rows.add_row(*map(_text, tables.difference(each).values()))
        say(out, f"\n{title}", "bold")
        rows.show_edge = False
        out.print(rows)
    say(out, f"\n{tables.DIFFERENCES_HINT}", "dim")


def _text(text: str) -> Text:
    return Text(printable(text))
