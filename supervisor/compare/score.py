"""What one cell achieved, from its receipt."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, fields

from scate.supervisor.job import Stop
from scate.supervisor.observe.figures import Figures
from scate.supervisor.observe.requirements.model import Status
from scate.supervisor.observe.results import function_of
from scate.supervisor.remote.errand import Receipt

CUT_SHORT = (Stop.USAGE_LIMIT, Stop.AGENT_FAILED, Stop.ERROR)


@dataclass(frozen=True)
class Point:
    cost_usd: float
    """So far."""
    figures: Figures


@dataclass(frozen=True)
class Score:
    before: Figures
    after: Figures
    """With the delivered tests."""
    judged: int
    """How many of the requirements got a verdict."""
    tests: int
    suspected_bugs: int
    turns: int
    cost_usd: float
    cost_sources: Mapping[str, float]
    gain: float
    """In the reward's points."""
    stop_reason: str
    arms: Mapping[str, int]
    """How many turns each took."""
    curve: tuple[Point, ...]
    """The start, and then each turn. The last is for the delivered tests."""


def failure_of(receipt: Receipt) -> str | None:
    """A run that its agent's limit cut short says nothing of the policy, so it fails too."""
    if receipt.failure or not receipt.report:
        return receipt.failure
    stopped = (job for job in receipt.jobs if job.stop in CUT_SHORT)
    return next((job.stop_detail or str(job.stop) for job in stopped), None)


def score_of(receipt: Receipt) -> Score | None:
    report = receipt.report
    if not report or report.interrupted or failure_of(receipt):
        return None
    (target,), (job,) = report.targets, receipt.jobs
    curve = [Point(0.0, target.before)]
    for turn in [each for each in receipt.events if each["event"] == "turn"][:-1]:
        figures = Figures(**{each.name: tuple(turn[each.name]) for each in fields(Figures)})
        curve.append(Point(curve[-1].cost_usd + turn["cost_usd"], figures))
    return Score(
        target.before,
        target.after,
        sum(each.status is not Status.UNJUDGED for each in target.requirements),
        len(report.tests),
        len({function_of(each.test) for each in target.suspected_bugs}),
        len(target.turns),
        report.cost_usd,
        report.cost_sources,
        sum(turn.result.gain for turn in job.turns),
        target.stop_reason,
        dict(Counter(turn.arm for turn in target.turns)),
        (*curve, Point(report.cost_usd, target.after)),
    )
