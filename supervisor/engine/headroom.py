"""What is still worth asking for: not what is out of reach, nor what was asked for in vain."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from scate.supervisor.arms.listing import ANYTHING, PATIENCE, key
from scate.supervisor.model.job import Job
from scate.supervisor.model.mutants import Fate, Judgement, Share
from scate.supervisor.model.observation import Observation
from scate.supervisor.model.results import function_of
from scate.supervisor.model.turn import JudgedTurn
from scate.supervisor.python.analysis.definitions import Outline
from scate.supervisor.python.analysis.unreachable import find_unreachable

NEARLY_ALL = 0.75
"""An agent that does this share of a list has left the rest on purpose."""
EFFORT_TO_SPARE = 0.5
"""So has one that writes this share, or less, of the tests of its longest turn."""


def keep_reachable(job: Job, observation: Observation) -> Observation:
    """Leave out the misses and the survivors that no instruction should be spent on."""
    target, coverage = observation.target, observation.coverage
    outline = Outline(target.tree, target.text)
    uncalled = {n for each in outline.definitions if each.name in job.uncalled for n in each.span}
    target = replace(target, excluded=target.excluded | uncalled) if uncalled else target
    claimed = [each.item for each in job.impossible]
    missed = coverage.missed_lines | coverage.missed_branches
    closed = find_unreachable(outline, job.coverage, job.settled, claimed).union(
        item for item in missed if job.asked.get(key(item), 0) >= PATIENCE
    )
    # Where a condition can go only one way, no test tells it from a constant.
    one_way = job.settled.keys() & {item[0] for item in closed if isinstance(item, tuple)}
    is_exhausted = job.asked.get(ANYTHING, 0) >= PATIENCE

    def counts(each: Judgement) -> bool:
        mutant = each.mutant
        line = mutant.site.line if mutant.site else mutant.line
        is_given_up = is_exhausted and mutant.share is Share.HIDDEN
        return each.caught or not (
            any(line in lines for lines in (closed, uncalled, one_way))
            or (is_given_up and each.fate is not Fate.UNCOVERED)
        )

    return replace(
        observation,
        target=target,
        coverage=coverage.within(target.lines).leave_out(closed),
        mutants=tuple(filter(counts, observation.mutants)),
    )


def count_asked(job: Job, turn: JudgedTurn, after: Observation) -> dict[str, int]:
    """Add what the pending turn asked for in vain to the job's counts."""
    offer, coverage = job.turn.offer, after.coverage
    caught = {each.mutant.id for each in job.mutants if each.caught}
    kills = [
        each.mutant
        for each in after.mutants
        if each.caught and each.mutant.id not in caught
        if each.mutant.share is not Share.EVALUATION
    ]
    reached = (offer.lines & coverage.covered_lines) | (offer.branches & coverage.covered_branches)
    done = {*map(key, reached)}
    done |= {each.id for each in kills if offer.aims_at_all or each.id in offer.mutants}
    left = [item for item in offer.items if item not in done]
    asked = Counter(job.asked)
    # An agent that is working through a long list has not refused the rest of it.
    is_nearly_done = len(left) <= (1 - NEARLY_ALL) * len(offer.items)
    if not done or is_nearly_done or _had_effort_to_spare(turn, job.turns):
        asked.update(left)
    if offer.aims_at_all:
        has_paid = any(each.share is Share.HIDDEN for each in kills)
        asked[ANYTHING] = 0 if has_paid else asked[ANYTHING] + 1
    return dict(+asked)


def _had_effort_to_spare(turn: JudgedTurn, earlier: Iterable[JudgedTurn]) -> bool:
    def count_written(each: JudgedTurn) -> int:
        return len(set(map(function_of, (*each.kept, *(r.what for r in each.rejected)))))

    own = (each for each in earlier if each.result.rung == turn.result.rung)
    most = max(map(count_written, own), default=0)
    return 0 < count_written(turn) <= EFFORT_TO_SPARE * most
