"""What one cell achieved, from its receipt."""

from collections import Counter
from dataclasses import fields

from scate.supervisor.model.comparison import CellScore, Point
from scate.supervisor.model.job import Stop
from scate.supervisor.model.observation import Figures
from scate.supervisor.model.remote import RemoteResult
from scate.supervisor.model.requirements import RequirementStatus
from scate.supervisor.model.results import function_of

CUT_SHORT = (Stop.USAGE_LIMIT, Stop.AGENT_FAILED, Stop.ERROR)


def failure_of(receipt: RemoteResult) -> str | None:
    """A run that its agent's limit cut short says nothing of the policy, so it fails too."""
    if receipt.failure or not receipt.report:
        return receipt.failure
    stopped = (job for job in receipt.jobs if job.stop in CUT_SHORT)
    return next((job.stop_detail or str(job.stop) for job in stopped), None)


def score_of(receipt: RemoteResult) -> CellScore | None:
    report = receipt.report
    if not report or report.interrupted or failure_of(receipt):
        return None
    (target,), (job,) = report.targets, receipt.jobs
    curve = [Point(0.0, target.before)]
    for turn in [each for each in receipt.events if each["event"] == "turn"][:-1]:
        figures = Figures(**{each.name: tuple(turn[each.name]) for each in fields(Figures)})
        curve.append(Point(curve[-1].cost_usd + turn["cost_usd"], figures))
    return CellScore(
        target.before,
        target.after,
        sum(each.status is not RequirementStatus.UNJUDGED for each in target.requirements),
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
