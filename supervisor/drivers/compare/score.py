"""What one cell achieved, from its result."""

from collections import Counter

from scate.supervisor.model.comparison import CellScore, Point
from scate.supervisor.model.job import Stop
from scate.supervisor.model.remote import RemoteResult
from scate.supervisor.model.requirements import RequirementStatus
from scate.supervisor.model.results import function_of

CUT_SHORT = (Stop.USAGE_LIMIT, Stop.AGENT_FAILED, Stop.ERROR)


def failure_of(result: RemoteResult) -> str | None:
    """A run that its agent's limit cut short says nothing of the policy, so it fails too."""
    if result.failure or not result.report:
        return result.failure
    stopped = (job for job in result.jobs if job.stop in CUT_SHORT)
    return next((job.stop_detail or str(job.stop) for job in stopped), None)


def score_of(result: RemoteResult) -> CellScore | None:
    report = result.report
    if not report or report.interrupted or failure_of(result):
        return None
    (target,), (job,) = report.targets, result.jobs
    cost = report.cost_usd - report.cost_sources.get("estimated", 0.0)  # no fault of its policy
    curve = [Point(0.0, target.before)]
    for turn in job.turns[:-1]:
        assert turn.figures
        curve.append(Point(curve[-1].cost_usd + turn.result.cost_usd, turn.figures))
    return CellScore(
        target.before,
        target.after,
        sum(each.status is not RequirementStatus.UNJUDGED for each in target.requirements),
        len(report.tests),
        len({function_of(each.test) for each in target.suspected_bugs}),
        len(target.turns),
        cost,
        report.cost_sources,
        sum(turn.result.gain for turn in job.turns),
        target.stop_reason,
        dict(Counter(turn.arm for turn in target.turns)),
        (*curve, Point(cost, target.after)),
        report.rungs,
    )
