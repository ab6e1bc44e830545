"""From a comparison's attempts to its report: the means, and the differences that hold up."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, product
from operator import attrgetter

from scate.supervisor.drivers.compare.cells import name_patch
from scate.supervisor.drivers.compare.statistics import (
    ALPHA,
    PairedDifference,
    compare_paired,
    correct_holm,
    units_needed,
)
from scate.supervisor.drivers.compare.summary import (
    MEASURES,
    QUALITIES,
    AttemptReport,
    CellReport,
    ComparisonReport,
    Contrast,
    Measure,
    PolicyMeans,
    average,
    select_cells,
)
from scate.supervisor.model.comparison import Cell, ComparisonPlan
from scate.supervisor.model.quoting import count, some
from scate.supervisor.model.reports import RungReport
from scate.supervisor.report.words import by_rung, cost_sources, dollars
from scate.supervisor.settings.home import comparison_folder
from scate.supervisor.store.comparisons import CellAttempt, CellState

PENDING = "pending"
TOO_LITTLE_DATA = "too_little_data"
UNCLEAR = "no_clear_difference"

Side = Sequence[CellReport]


def assemble_comparison(plan: ComparisonPlan, attempts: Sequence[CellAttempt]) -> ComparisonReport:
    by_cell = defaultdict(list)
    for attempt in attempts:
        by_cell[attempt.cell].append(attempt)
    reports: dict[Cell, CellReport] = {}
    for cell in plan.cells():
        reports[cell] = _report_cell(plan, cell, by_cell[cell], reports)
    cells = tuple(reports.values())
    differences = _list_differences(plan, cells)
    standings = tuple(_average_cells(cells, *each) for each in product(plan.agents, plan.policies))
    ladders = (f"{e.agent}, {e.policy}. {by_rung(e.rungs)}" for e in standings if e.rungs)
    return ComparisonReport(
        plan.id,
        plan.repo,
        plan.targets,
        plan.training,
        plan.seeds,
        plan.budget_usd,
        len(cells) * plan.budget_usd,
        sum((each.spent_usd for each in attempts), 0.0),
        all(each.state != PENDING for each in cells),
        standings,
        differences,
        _state_findings(plan, differences),
        (*plan.notes, *ladders, *_write_notes(cells), _describe_spending(cells)),
        cells,
    )


def _report_cell(
    plan: ComparisonPlan,
    cell: Cell,
    attempts: Sequence[CellAttempt],
    earlier: Mapping[Cell, CellReport],
) -> CellReport:
    state, failure, score, patch = PENDING, None, None, None
    last, teacher = attempts[-1] if attempts else None, plan.teacher(cell)
    if last and last.score:
        state, score = CellState.DONE, last.score
        file = comparison_folder(plan.id) / name_patch(last.number)
        patch = str(file) if file.exists() else None
    elif last and last.state in (CellState.FAILED, CellState.LOST):
        state, failure = CellState.FAILED, last.failure
    elif teacher and earlier[teacher].state == CellState.FAILED:
        state, failure = CellState.FAILED, "Its training failed, so it was not run."
    return CellReport(
        **vars(cell),
        state=str(state),
        failure=failure,
        score=score,
        patch=patch,
        attempts=tuple(
            AttemptReport(a.state, a.spent_usd, a.mid_turn, a.failure) for a in attempts
        ),
    )


def _average_cells(cells: Sequence[CellReport], agent: str, policy: str) -> PolicyMeans:
    own = select_cells(cells, agent, policy)
    means = {name: average(own, measure.of) for name, measure in MEASURES.items()}
    means |= {name: average(own, attrgetter(name)) for name in ("tests", "suspected_bugs", "turns")}
    gain, cost = average(own, attrgetter("gain")), means["cost_usd"]
    return PolicyMeans(
        agent,
        policy,
        scored=sum(each.state == CellState.DONE for each in own),
        failed=sum(each.state == CellState.FAILED for each in own),
        cells=len(own),
        **means,
        gain_per_dollar=gain / cost if gain is not None and cost else None,
        arms=dict(sum((Counter(each.score.arms) for each in own if each.score), Counter())),
        rungs=_add_up_rungs([each.score.rungs for each in own if each.score]),
    )


def _add_up_rungs(cells: Sequence[Sequence[RungReport]]) -> tuple[RungReport, ...]:
    return tuple(
        RungReport(same[0].name, sum(e.turns for e in same), sum(e.cost_usd for e in same))
        for same in zip(*cells, strict=True)
    )


def _write_notes(cells: Sequence[CellReport]) -> Iterator[str]:
    yield from _note_empty_targets(cells)
    if any(c.score.judged < c.score.after.requirements[1] for c in cells if c.score):
        yield (
            "A requirement is judged only when a policy chooses to test requirements. "
            "One that was not judged counts as uncovered. A cell that judged none has no figure."
        )
    states = Counter(each.state for each in cells)
    if states[CellState.FAILED]:
        yield (
            f"{count(states[CellState.FAILED], 'cell')} of {len(cells)} failed, and no figure "
            "counts a failed cell, so the means may be over different targets. The differences use "
            "only whole pairs. Run the same command to try again what failed."
        )
    if states[PENDING]:
        yield (
            f"{count(states[PENDING], 'cell')} of {len(cells)} did not finish. "
            "Run the same command, without --fresh, to carry on."
        )


def _note_empty_targets(cells: Sequence[CellReport]) -> Iterator[str]:
    """Name the targets that a mean leaves out, as they have nothing for it to count."""
    scores = [(each.target, each.score) for each in cells if each.score and not each.training]
    targets, lacking = dict.fromkeys(target for target, _ in scores), defaultdict(list)
    for measure in QUALITIES:
        counted = {target for target, score in scores if getattr(score.after, measure.name)[1]}
        empty = tuple(target for target in targets if target not in counted)
        if empty and any(measure.of(score) is not None for _, score in scores):
            lacking[empty].append(measure.title)
    for empty, titles in lacking.items():
        yield (
            f"The means of {' and '.join(titles)} leave out {count(len(empty), 'target')} "
            f"of {len(targets)}, with nothing to count: {some(empty, 3)}."
        )


def _describe_spending(cells: Sequence[CellReport]) -> str:
    sources = {source for each in cells if each.score for source in each.score.cost_sources}
    said = f"Spent {dollars(sum(each.spent_usd for each in cells))} in all"
    said += f" ({cost_sources(sorted(sources))})." if sources else "."
    if training := sum(each.score.cost_usd for each in cells if each.training and each.score):
        said += f" Training took {dollars(training)}, which the means leave out."
    if vain := [a for each in cells for a in each.attempts if a.state != CellState.DONE]:
        amount = dollars(sum(each.spent_usd for each in vain))
        said += f" {count(len(vain), 'attempt')} ended early and took {amount}."
    if unknown := sum(each.mid_turn for each in vain):
        said += f" {unknown} of them ended during a turn, whose cost is an estimate."
    return said


def _list_differences(plan: ComparisonPlan, cells: Sequence[CellReport]) -> tuple[Contrast, ...]:
    """Test every difference, corrected as one family, since a reader picks from all of them."""
    found = [
        (names, measure, difference)
        for (names, first, second), measure in product(_pair_rivals(plan, cells), MEASURES.values())
        if (difference := _subtract(measure, first, second))
    ]
    corrected = correct_holm([difference.p for _, _, difference in found])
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
            _judge_difference(measure, each, p, units_needed(len(found))),
        )
        for (names, measure, each), p in zip(found, corrected, strict=True)
    )


def _state_findings(plan: ComparisonPlan, differences: Sequence[Contrast]) -> tuple[str, ...]:
    if len(plan.agents) * len(plan.policies) == 1:
        return ("There is nothing to compare it with. Repeat --policy or --agent.",)
    if not differences:
        return ("Too little data: no two cells that share a target and a seed have both finished.",)
    wins = defaultdict(list)
    for each in differences:
        if better := find_winner(each):
            worse, measure = ({each.first, each.second} - {better}).pop(), MEASURES[each.measure]
            size = measure.signed(abs(each.difference)).removeprefix("+")
            margin = f"{size} a target" if measure.is_cost else f"{size} points"
            wins[each.within, better, worse].append(f"{measure.title} (by {margin})")
    said = [f"With {w}, {a} beats {b} on {' and '.join(on)}." for (w, a, b), on in wins.items()]
    if scant := [each for each in differences if each.verdict == TOO_LITTLE_DATA]:
        which = "any difference" if len(scant) == len(differences) else "some differences"
        fewest, most = min(e.targets for e in scant), max(e.targets for e in scant)
        paired = f"{count(most, 'target')} had paired results"
        if fewest < most:
            paired = f"{fewest} to {paired}, depending on what is compared"
        said.append(
            f"Too little data to tell {which} from chance: {paired}, and "
            f"testing {count(len(differences), 'difference')} takes at least "
            f"{units_needed(len(differences))}. Add targets: more seeds cannot stand in for them."
        )
    return tuple(said) or ("No difference is significant. That does not show them to be equal.",)


def find_winner(contrast: Contrast) -> str | None:
    return {"first": contrast.first, "second": contrast.second}.get(contrast.verdict)


def _pair_rivals(
    plan: ComparisonPlan, cells: Side
) -> Iterator[tuple[tuple[str, str, str], Side, Side]]:
    """Each two sides between which only the agent or only the policy differs."""
    for agent, (a, b) in product(plan.agents, combinations(plan.policies, 2)):
        yield (agent, a, b), select_cells(cells, agent, a), select_cells(cells, agent, b)
    for policy, (a, b) in product(plan.policies, combinations(plan.agents, 2)):
        yield (policy, a, b), select_cells(cells, a, policy), select_cells(cells, b, policy)


def _subtract(measure: Measure, first: Side, second: Side) -> PairedDifference | None:
    def values(side: Side) -> dict[tuple[str, int], float]:
        read = ((cell, measure.of(cell.score)) for cell in side if cell.score)
        return {(cell.target, cell.seed): value for cell, value in read if value is not None}

    a, b = values(first), values(second)
    shared = sorted(a.keys() & b.keys())
    return compare_paired((key[0], a[key] - b[key]) for key in shared) if shared else None


def _judge_difference(
    measure: Measure, difference: PairedDifference, corrected_p: float, needed: int
) -> str:
    if corrected_p <= ALPHA:
        return "first" if (difference.mean > 0) != measure.is_cost else "second"
    return TOO_LITTLE_DATA if difference.units < needed else UNCLEAR
