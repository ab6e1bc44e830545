"""Scoring a verified turn, and what the job remembers of it."""

from dataclasses import replace
from datetime import datetime

from scate.adapters.base import Outcome, Reply
from scate.policies.base import Result, reward_usd
from scate.supervisor.engine.equivalents import read_equivalence_claims, read_impossible_paths
from scate.supervisor.engine.headroom import count_asked
from scate.supervisor.engine.ranking import score_tidiness
from scate.supervisor.engine.reward import measure_gain
from scate.supervisor.engine.verify import Verified
from scate.supervisor.model.bugs import BugVerdict, find_leaders
from scate.supervisor.model.gain import Gain
from scate.supervisor.model.job import Job, Stop
from scate.supervisor.model.observation import Observation, figures_of, share
from scate.supervisor.model.turn import LIMITS, NOT_THE_AGENTS_DOING, JudgedTurn
from scate.supervisor.settings.model import Settings

BROKEN_OFF = (Outcome.CRASHED, Outcome.STALLED)


def score_turn(
    job: Job,
    verified: Verified,
    observations: tuple[Observation, Observation],
    cost_usd: float,
    settings: Settings,
) -> tuple[Job, Gain]:
    """Turn the pending turn into a judged one. `observations` are from before it and after it."""
    turn, (before, after) = job.turn, observations
    assert turn.reply
    kept = tuple(test for test in verified.job.own.tests if test not in job.own.tests)
    tidiness = score_tidiness(job, verified.job, kept, len(verified.rejected))
    gain = replace(measure_gain(before, after), tidiness=tidiness).within(settings.goal)
    old, new = figures_of(before.coverage), figures_of(after.coverage)
    result = Result(
        turn.choice.arm,
        gain.points,
        cost_usd,
        lines=share(new.lines) - share(old.lines),
        branches=share(new.branches) - share(old.branches),
        kept=len(kept),
        rejected=len(verified.rejected),
        claims=sum(each not in job.claims and not each.unwanted for each in verified.job.claims),
        rung=turn.rung,
    )
    outcome = turn.reply.outcome
    judged = JudgedTurn(
        result,
        turn.choice.probability,
        reward_usd(result, settings.reward.worth_usd),
        outcome,
        kept,
        verified.rejected,
        lost=outcome in (*NOT_THE_AGENTS_DOING, Outcome.INTERRUPTED)
        or (outcome in BROKEN_OFF and result.idle),
        installed=turn.installed,
        continues=bool(job.continuing),
        denied=turn.reply.denied,
        allowance=turn.reply.allowance,
        figures=figures_of(after.coverage, after.mutants, after.requirements),
        rung_probability=turn.rung_probability,
        reason=turn.reason,
        failure=turn.reply.detail,
    )
    return replace(
        verified.job,
        turns=(*job.turns, judged),
        pending=None,
        passed=(),
        asked=job.asked if judged.lost else count_asked(job, judged, after),
        sent=job.sent if judged.lost else job.sent | {turn.digest},
        impossible=(*job.impossible, *read_impossible_paths(turn.reply.text, turn.offer)),
        equivalent={
            **job.equivalent,
            **read_equivalence_claims(turn.reply.text, turn.offer.mutants),
        },
    ), gain


def reward_bugs(job: Job, cost_usd: float, settings: Settings) -> tuple[Job, Gain]:
    """End a turn whose claims are checked: add what its bugs earn, and what checking cost."""
    *earlier, turn = job.turns
    leaders = find_leaders(job.standing_claims).values()
    score = sum(e.score for e in leaders if e.is_new and e.verdict is BugVerdict.CONFIRMED)
    score = max(score, job.paid_score)
    gain = replace(job.turn.gain, bug_points=(score - job.paid_score) * settings.reward.bug_points)
    gain = gain.within(settings.goal)
    result = replace(turn.result, gain=gain.points, cost_usd=cost_usd)
    turn = replace(turn, result=result, reward=reward_usd(result, settings.reward.worth_usd))
    return replace(job, turns=(*earlier, turn), pending=None, paid_score=score), gain


def stop_if_agent_failed(job: Job, reply: Reply) -> Job:
    """Stop the run, with words for the user, if the last turn shows that it cannot go on."""
    detail = reply.detail
    if reply.outcome in NOT_THE_AGENTS_DOING:
        if reply.retry_at:
            detail += f" It resets at {datetime.fromtimestamp(reply.retry_at):%H:%M on %d %b}."
        stop = Stop.USAGE_LIMIT if reply.outcome in LIMITS else Stop.AGENT_FAILED
        return replace(job, stop=stop, stop_detail=detail.strip() or reply.outcome)
    if [turn.lost for turn in job.turns[-2:]] == [True, True]:
        detail = f"The agent failed twice running. {detail}".strip()
        return replace(job, stop=Stop.AGENT_FAILED, stop_detail=detail)
    return job
