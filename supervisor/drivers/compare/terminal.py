"""A comparison on a terminal: what it may cost, how it goes, and what it found."""

import math
from collections import defaultdict
from collections.abc import Iterable
from itertools import compress

from rich.console import Console
from rich.text import Text

from scate.supervisor.drivers.compare import tables
from scate.supervisor.drivers.compare.cells import MOST_ATTEMPTS
from scate.supervisor.drivers.compare.statistics import units_needed
from scate.supervisor.drivers.compare.summary import NOT_MEASURED, ComparisonReport
from scate.supervisor.model.comparison import ComparisonPlan
from scate.supervisor.model.quoting import count, printable, some
from scate.supervisor.report.terminal import say, table
from scate.supervisor.report.words import dollars

USUAL_MEASURES = 3
"""Branches, evaluation mutants and cost."""


def show_plan(out: Console, plan: ComparisonPlan, done: int) -> None:
    cells = list(plan.cells())
    left = len(cells) - done
    if not left:
        again = "Give --fresh to pay for another."
        say(out, f"Comparison {plan.id} has been run on this code. {again}")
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
        "A cell's last turn can overrun its budget. A cell whose worker dies goes on "
        f"from its last turn, in {MOST_ATTEMPTS} attempts at most.",
    )
    agents, policies = len(plan.agents), len(plan.policies)
    rivalries = agents * math.comb(policies, 2) + policies * math.comb(agents, 2)
    if rivalries and len(plan.targets) < (needed := units_needed(USUAL_MEASURES * rivalries)):
        warning = f"A difference will need about {needed} targets to be significant"
        say(out, f"{warning}, and this has {len(plan.targets)}.", "yellow")


def show_comparison(out: Console, report: ComparisonReport) -> None:
    _show_standings(out, report)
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


def _show_standings(out: Console, report: ComparisonReport) -> None:
    named = tables.name_standings(report)
    rows = [[tables.BASELINE, *tables.format_baseline(report)]]
    rows += ([name, *(e.text for e in tables.format_means(each))] for name, each in named.items())
    titles = ["", *(each.replace(" ", "\n") for each in tables.figure_titles())]
    # The names need the room of any column that has no figure.
    filled = [set(column) - {"", NOT_MEASURED} for column in zip(*rows, strict=True)]
    name, first = next(iter(named.items()))
    shared = {first.agent: f", with {first.policy}", first.policy: f", with {first.agent}"}
    heading = f"Results{shared.get(name, '')}"
    _show_table(out, heading, compress(titles, filled), (compress(row, filled) for row in rows))
    say(out, f"\n{tables.STANDINGS_HINT}", "dim")


def _show_differences(out: Console, report: ComparisonReport) -> None:
    for heading, contrasts in tables.group_contrasts(report).items():
        rows = [tables.format_contrast(each) for each in contrasts]
        _show_table(out, heading, rows[0].keys(), (row.values() for row in rows))
    say(out, f"\n{tables.DIFFERENCES_HINT}", "dim")


def _show_table(
    out: Console, heading: str, titles: Iterable[str], rows: Iterable[Iterable[str]]
) -> None:
    """Print a table, set tightly to fit 80 columns."""
    made = table(*titles)
    made.show_edge, made.padding = False, (0, 0, 0, 1)
    for column in made.columns:
        column.overflow, column.no_wrap = "fold", column.header == "Cost"
    for row in rows:
        made.add_row(*(Text(printable(each)) for each in row))
    say(out, f"\n{heading}", "bold")
    out.print(made)
