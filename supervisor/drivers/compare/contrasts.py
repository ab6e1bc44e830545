"""Which differences hold up, and what may be said of them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, product

from scate.supervisor.drivers.compare.measures import MEASURES, Measure, evaluated
from scate.supervisor.drivers.compare.statistics import (
    ALPHA,
    Difference,
    holm,
    paired,
    units_needed,
)
from scate.supervisor.drivers.compare.summary import CellReport, Contrast
from scate.supervisor.model.comparison import ComparisonPlan
from scate.supervisor.model.quoting import count

TOO_LITTLE_DATA = "too_little_data"
UNCLEAR = "no_clear_difference"

Side = Sequence[CellReport]


def contrasts(plan: ComparisonPlan, cells: Sequence[CellReport]) -> tuple[Contrast, ...]:
    """They are corrected as one family, since a reader will pick from all of them."""
    found = [
        (names, measure, difference)
        for (names, first, second), measure in product(_rivals(plan, cells), MEASURES.values())
        if (difference := _difference(measure, first, second))
    ]
    corrected = holm([difference.p for _, _, difference in found])
    return tuple(
        Contrast(
            *names,
            measure.name,
            each.mean,
            each.interval,
            each.p,
            p,
            each.units,
            each.pairs,
            _verdict(measure, each, p, units_needed(len(found))),
        )
        for (names, measure, each), p in zip(found, corrected, strict=True)
    )


def findings(plan: ComparisonPlan, differences: Sequence[Contrast]) -> tuple[str, ...]:
    if len(plan.agents) * len(plan.policies) == 1:
        return ("There is nothing to compare it with. Repeat --policy or --agent.",)
    if not differences:
        return ("Too little data: no two cells that share a target and a seed have both finished.",)
    wins = defaultdict(list)
    for each in differences:
        if better := winner(each):
            worse, measure = ({each.first, each.second} - {better}).pop(), MEASURES[each.measure]
            size = measure.signed(abs(each.difference)).removeprefix("+")
            margin = f"{size} a target" if measure.is_cost else f"{size} points"
            wins[each.within, better, worse].append(f"{measure.title} (by {margin})")
    said = [f"With {w}, {a} beats {b} on {' and '.join(on)}." for (w, a, b), on in wins.items()]
    if scant := [each for each in differences if each.verdict == TOO_LITTLE_DATA]:
        which = "any difference" if len(scant) == len(differences) else "some differences"
        said.append(
            f"Too little data to tell {which} from chance: "
            f"{count(max(each.targets for each in scant), 'target')} had paired results, and "
            f"testing {count(len(differences), 'difference')} takes at least "
            f"{units_needed(len(differences))}. Add targets: more seeds cannot stand in for them."
        )
    return tuple(said) or ("No difference is significant. That does not show them to be equal.",)


def winner(contrast: Contrast) -> str | None:
    return {"first": contrast.first, "second": contrast.second}.get(contrast.verdict)


def _rivals(plan: ComparisonPlan, cells: Side) -> Iterator[tuple[tuple[str, str, str], Side, Side]]:
    """Only one thing differs between the two sides."""
    for agent, (a, b) in product(plan.agents, combinations(plan.policies, 2)):
        yield (agent, a, b), evaluated(cells, agent, a), evaluated(cells, agent, b)
    for policy, (a, b) in product(plan.policies, combinations(plan.agents, 2)):
        yield (policy, a, b), evaluated(cells, a, policy), evaluated(cells, b, policy)


def _difference(measure: Measure, first: Side, second: Side) -> Difference | None:
    def values(side: Side) -> dict[tuple[str, int], float]:
        read = ((cell, measure.of(cell.score)) for cell in side if cell.score)
        return {(cell.target, cell.seed): value for cell, value in read if value is not None}

    a, b = values(first), values(second)
    shared = sorted(a.keys() & b.keys())
    return paired((key[0], a[key] - b[key]) for key in shared) if shared else None


def _verdict(measure: Measure, difference: Difference, corrected_p: float, needed: int) -> str:
    if corrected_p <= ALPHA:
        return "first" if (difference.mean > 0) != measure.is_cost else "second"
    return TOO_LITTLE_DATA if difference.units < needed else UNCLEAR
