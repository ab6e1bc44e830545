"""A run's changes of behaviour, for a terminal and in Markdown. The page has a template."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from scate.supervisor.model.bugs import Intent
from scate.supervisor.model.quoting import clip, code, count
from scate.supervisor.model.reports import BehaviourChange, RunReport

MEANING = (
    "Each is a new test that passes at the merge base and fails now. A second opinion weighs it "
    "against what the change says it does. Unless it is intended or harmless, the test is "
    "delivered as an xfail."
)
SETTLED = (Intent.INTENDED, Intent.HARMLESS)
MOST_SHOWN = 10
MOST_INPUT_LINES = 8


def group_changes(report: RunReport) -> list[list[BehaviourChange]]:
    """Gather the tests that show one change, and keep the report's order."""
    groups = defaultdict(list)
    for each in report.behaviour_changes:
        groups[each.id or each.test, each.intent].append(each)
    return list(groups.values())


def tally_changes(groups: Sequence[Sequence[BehaviourChange]]) -> str:
    intents = Counter(cases[0].intent for cases in groups)
    listed = ", ".join(f"{number} {intent}" for intent, number in intents.items())
    return f"{count(len(groups), 'change')} of behaviour ({listed})"


def list_terminal_lines(report: RunReport) -> Iterator[tuple[str, str]]:
    """Yield each line with its style. What is settled takes one line."""
    if groups := group_changes(report):
        yield f"{tally_changes(groups)}:", "bold"
    for first, *others in groups[:MOST_SHOWN]:
        title = f"{first.intent.capitalize()}: {clip(' '.join(first.reason.split()), 300)}"
        if first.intent in SETTLED:
            yield f"  {title}", "dim"
            continue
        yield f"  {title}", "bold red" if first.intent is Intent.UNINTENDED else "bold"
        given = first.input.splitlines()
        shown = given[:MOST_INPUT_LINES] + ["…"] * (len(given) > MOST_INPUT_LINES)
        for number, line in enumerate(shown):
            yield f"    {'' if number else 'Input:':8}{clip(line, 200)}".rstrip(), ""
        yield f"    Before: {first.old}", ""
        yield f"    Now:    {first.new}", ""
        if first.opinion:
            yield f"    {first.opinion}", ""
        yield f"    {first.test}{_count_others(others)}", "dim"
        if first.id:
            yield f"    At {first.where}. More: scate bugs show {first.id}", "dim"
    if groups[MOST_SHOWN:]:
        yield f"  The rest: scate report {report.run} --markdown -", ""


def format_change(cases: Sequence[BehaviourChange]) -> str:
    """Write one item of a Markdown list."""
    first, *others = cases
    given = "; ".join(filter(str.strip, first.input.splitlines()))
    facts = [f"Input: {code(given, 400)}"]
    facts += [f"Before: {code(first.old, 300)}", f"Now: {code(first.new, 300)}"]
    facts += [f"Second opinion: {code(first.opinion, 400)}"] * bool(first.opinion)
    facts += [f"Test: {code(first.test, 200)}{_count_others(others)}"]
    facts += [f"{code(first.id)}, at {code(first.where, 200)}"] if first.id else []
    return "\n  - ".join([f"- **{first.intent.capitalize()}:** {code(first.reason, 300)}", *facts])


def _count_others(others: Sequence[BehaviourChange]) -> str:
    return f", and {count(len(others), 'more case')}" if others else ""
