"""The `continue` arm: ask for all that is left, say where it lies, and leave the how open."""

from collections import defaultdict
from collections.abc import Sequence

from scate.policies.base import Prior
from scate.supervisor.arms.base import Context, Offer
from scate.supervisor.arms.listing import ANYTHING, PATIENCE, key, list_survivors
from scate.supervisor.model.coverage import IMPORT, FileCoverage, Item
from scate.supervisor.model.mutants import Mutant
from scate.supervisor.model.quoting import code, count, list_ranges, some
from scate.supervisor.python.analysis.definitions import Outline
from scate.supervisor.python.analysis.gaps import Gaps, Shortfall, describe_missed

_MOST_FUNCTIONS = 15
_LINES_A_FUNCTION = 16
_KINDS = {
    "argument": "an argument lost",
    "arithmetic": "wrong arithmetic",
    "assignment": "a wrong value stored",
    "boolean": "logic turned round",
    "boundary": "a boundary moved",
    "call": "a call left out",
    "comparison": "a comparison reversed",
    "condition": "a condition ignored",
    "constant": "a number changed",
    "exception": "an error not raised or not caught",
    "return": "a result lost",
    "statement": "a statement dropped or changed",
    "string": "a string changed",
}


class Continue:
    name = "continue"
    title = "Write more tests"
    description = "Asks for thorough tests, and names what is left."
    prior = Prior(0.2, opening_yield=0.45)

    def offer(self, context: Context) -> Offer | None:
        coverage, in_vain = context.observation.coverage, context.asked.get(ANYTHING, 0)
        gaps = Gaps(context.observation)
        shortfalls = gaps.list_shortfalls()
        survivors = list_survivors(context) if in_vain < PATIENCE else []
        if not (shortfalls or survivors or context.hidden_survivors):
            return None
        tests = sum(test != IMPORT and bool(mask) for test, mask in coverage.reach.items())
        # At first all is missed, so a list would say nothing.
        listed = shortfalls[:_MOST_FUNCTIONS] if tests or in_vain else []
        named = [_name_misses(each, coverage) for each in listed]
        names = dict.fromkeys(code(s.function.name, 60) for s in shortfalls if s.function)
        values = {
            "untested": not tests,
            "thin": len(coverage.covered_lines) < len(coverage.missed_lines),
            "tests": count(tests, "test"),
            "in_vain": min(in_vain, PATIENCE),
            "standing": describe_missed(coverage) if shortfalls else "no path is left to reach",
            "functions": some(list(names), 5),
            "missed": [words for words, _ in named],
            "more_missed": len(shortfalls) - len(listed),
            "survivors": bool(survivors or context.hidden_survivors),
            "weak": _name_survivors(survivors),
            "least_tested": "" if shortfalls else _name_least_tested(gaps.outline, coverage),
        }
        return Offer(
            "continue.j2",
            values,
            coverage.missed_lines,
            coverage.missed_branches,
            frozenset(mutant.id for mutant in survivors),
            tuple(key(item) for _, items in named for item in items),
            aims_at_all=True,
        )


def _name_misses(shortfall: Shortfall, coverage: FileCoverage) -> tuple[str, list[Item]]:
    """Say where a function is missed, and return the items that this covers."""
    lines = [item for item in shortfall.items if isinstance(item, int)]
    title = code(shortfall.function.name, 60) if shortfall.function else "Module level"
    if shortfall.function and not shortfall.entered and lines:
        span = f"line {lines[0]}" if len(lines) == 1 else f"lines {lines[0]}-{lines[-1]}"
        return f"{title}: never run, {span}", list(shortfall.items)
    branches = [item for item in shortfall.items if isinstance(item, tuple)]
    # A branch to or from a missed line goes without saying.
    alone = [each for each in branches if coverage.missed_lines.isdisjoint(each)]
    lines, alone = lines[:_LINES_A_FUNCTION], alone[:_LINES_A_FUNCTION]
    parts = [f"{'lines' if lines[1:] else 'line'} {', '.join(list_ranges(lines))}"] if lines else []
    if alone:
        starts = ", ".join(dict.fromkeys(str(start) for start, _ in alone))
        parts.append(f"the other way from line {starts}")
    implied = [each for each in branches if not set(lines).isdisjoint(each)]
    return f"{title}: {'; '.join(parts) or 'a branch'}", [*lines, *alone, *implied]


def _name_survivors(survivors: Sequence[Mutant]) -> list[str]:
    """The functions with most survivors, each with their kinds. The faults stay unsaid."""
    kinds: dict[str, list[str]] = defaultdict(list)
    for mutant in survivors:
        kinds[mutant.function].append(_KINDS.get(mutant.operator, mutant.operator))
    weakest = sorted(kinds, key=lambda name: -len(kinds[name]))[:_MOST_FUNCTIONS]
    return [
        f"{code(name, 60) if name else 'Module level'}: {some(sorted(set(kinds[name])), 5)}"
        for name in weakest
    ]


def _name_least_tested(outline: Outline, coverage: FileCoverage) -> str:
    """The functions with the fewest tests for their length."""
    masks: dict[str, int] = defaultdict(int)
    for bit, line in enumerate(coverage.lines):
        if function := outline.function_at(line):
            masks[function.name] |= 1 << bit
    density = {
        name: sum(bool(mask & reach) for reach in coverage.reach.values()) / mask.bit_count()
        for name, mask in masks.items()
    }
    least = sorted(density, key=density.__getitem__)[: min(5, len(density) // 2)]
    return ", ".join(code(name, 60) for name in least)
