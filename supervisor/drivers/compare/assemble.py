"""From a comparison's attempts to its report."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from operator import attrgetter

from scate.supervisor.drivers.compare.conduct import patch_name
from scate.supervisor.drivers.compare.contrasts import contrasts, findings
from scate.supervisor.drivers.compare.measures import MEASURES, evaluated, mean
from scate.supervisor.drivers.compare.summary import (
    AttemptReport,
    CellReport,
    ComparisonReport,
    Standing,
)
from scate.supervisor.model.comparison import Cell, ComparisonPlan
from scate.supervisor.model.quoting import count
from scate.supervisor.report.words import cost_sources, dollars
from scate.supervisor.settings.home import comparison_folder
from scate.supervisor.store.comparisons import CellAttempt, CellState

PENDING = "pending"


def assemble(plan: ComparisonPlan, attempts: Sequence[CellAttempt]) -> ComparisonReport:
    by_cell = defaultdict(list)
    for attempt in attempts:
        by_cell[attempt.cell].append(attempt)
    reports: dict[Cell, CellReport] = {}
    for cell in plan.cells():
        reports[cell] = _cell(plan, cell, by_cell[cell], reports)
    cells = tuple(reports.values())
    differences = contrasts(plan, cells)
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
        tuple(_standing(cells, *each) for each in product(plan.agents, plan.policies)),
        differences,
        findings(plan, differences),
        (*plan.notes, *_notes(cells), _spending(cells)),
        cells,
    )


def _cell(
    plan: ComparisonPlan,
    cell: Cell,
    attempts: Sequence[CellAttempt],
    earlier: Mapping[Cell, CellReport],
) -> CellReport:
    state, failure, score, patch = PENDING, None, None, None
    last, teacher = attempts[-1] if attempts else None, plan.teacher(cell)
    if last and last.score:
        state, score, file = (
            CellState.DONE,
            last.score,
            comparison_folder(plan.id) / patch_name(last.number),
        )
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


def _standing(cells: Sequence[CellReport], agent: str, policy: str) -> Standing:
    own = evaluated(cells, agent, policy)
    means = {name: mean(own, measure.of) for name, measure in MEASURES.items()}
    means |= {name: mean(own, attrgetter(name)) for name in ("tests", "suspected_bugs", "turns")}
    gain, cost = mean(own, attrgetter("gain")), means["cost_usd"]
    return Standing(
        agent,
        policy,
        scored=sum(each.state == CellState.DONE for each in own),
        failed=sum(each.state == CellState.FAILED for each in own),
        cells=len(own),
        **means,
        gain_per_dollar=gain / cost if gain is not None and cost else None,
        arms=dict(sum((Counter(each.score.arms) for each in own if each.score), Counter())),
    )


def _notes(cells: Sequence[CellReport]) -> Iterator[str]:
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


def _spending(cells: Sequence[CellReport]) -> str:
    sources = {source for each in cells if each.score for source in each.score.cost_sources}
    said = f"Spent {dollars(sum(each.spent_usd for each in cells))} in all"
    said += f" ({cost_sources(sorted(sources))})." if sources else "."
    if training := sum(each.score.cost_usd for each in cells if each.training and each.score):
        said += f" Training took {dollars(training)}, which the means leave out."
    if vain := [a for each in cells for a in each.attempts if a.state != CellState.DONE]:
        amount = dollars(sum(each.spent_usd for each in vain))
        said += f" {count(len(vain), 'attempt')} gave no score and took {amount}."
    if unknown := sum(each.mid_turn for each in vain):
        said += f" {unknown} of them ended during a turn, whose cost may be missing here."
    return said
