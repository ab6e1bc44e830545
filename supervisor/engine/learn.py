"""Scoring a turn and recording it. The policies learn from that record."""

from collections import Counter
from dataclasses import replace

from scate.adapters.base import Outcome
from scate.policies.base import Result, reward_usd
from scate.supervisor.arms.add_mutants import equivalence_claims
from scate.supervisor.arms.base import Offer
from scate.supervisor.arms.planner.model import ARM as PLANNER
from scate.supervisor.engine.choose import Decision
from scate.supervisor.engine.instruct import Answer
from scate.supervisor.engine.plans import after_step
from scate.supervisor.engine.ranking import tidiness
from scate.supervisor.engine.reward import measured_gain, paid_bugs
from scate.supervisor.engine.run import Run
from scate.supervisor.engine.verify import Verified
from scate.supervisor.model.gain import Gain
from scate.supervisor.model.job import Job, JudgedTurn, Stop
from scate.supervisor.model.observation import Observation, figures_of, share
from scate.supervisor.model.results import function_of

BROKEN_OFF = (Outcome.CRASHED, Outcome.STALLED)


def learn(run: Run, job: Job, decision: Decision, answer: Answer, verified: Verified) -> Job:
    before, after = run.observe(job), run.observe(verified.job)
    kept = tuple(test for test in verified.job.own.tests if test not in job.own.tests)
    bugs = len(set(map(function_of, verified.job.own.bugs)))
    gain = replace(
        measured_gain(before, after),
        bugs=paid_bugs(job.most_bugs, bugs),
        tidiness=tidiness(job, verified.job, kept, verified.rejected),
    )
    old = figures_of(before.coverage)
    new = figures_of(after.coverage, after.mutants, after.requirements)
    result = Result(
        decision.choice.arm,
        gain.points,
        answer.cost_usd,
        lines=share(new.lines) - share(old.lines),
        branches=share(new.branches) - share(old.branches),
        kept=len(kept),
        rejected=len(verified.rejected),
    )
    turn = JudgedTurn(
        result,
        decision.choice.probability,
        reward_usd(result, run.settings.reward.worth_usd),
        answer.reply.outcome,
        kept,
        verified.rejected,
        lost=bool(answer.halt) or (answer.reply.outcome in BROKEN_OFF and result.idle),
        installed=answer.installed,
        continues=job.mid_plan,
    )
    is_a_step = result.arm == PLANNER and not turn.lost
    job = replace(
        verified.job,
        turns=(*job.turns, turn),
        session=answer.session,
        asked=dict(Counter(job.asked) + Counter(_asked_in_vain(decision.offer, after))),
        equivalent={
            **job.equivalent,
            **equivalence_claims(answer.reply.text, decision.offer.mutants),
        },
        most_bugs=max(job.most_bugs, bugs),
        plans=after_step(run, job, verified.job) if is_a_step else job.plans,
    )
    return _recorded(run, decision, _halted(job, answer), gain, vars(new))


def _asked_in_vain(offer: Offer, after: Observation) -> tuple[str, ...]:
    """An agent that is working through a list has not failed at the rest of it.

    Requirements count whatever else was done, since the agent is told to skip some.
    """
    has_progressed = (
        offer.lines & after.coverage.covered_lines
        or offer.branches & after.coverage.covered_branches
        or any(each.caught and each.mutant.id in offer.mutants for each in after.mutants)
    )
    return () if has_progressed else offer.items


def _halted(job: Job, answer: Answer) -> Job:
    halt = answer.halt
    if [turn.lost for turn in job.turns[-2:]] == [True, True] and not halt:
        halt = Stop.AGENT_FAILED, f"The agent failed twice running. {answer.reply.detail}".strip()
    return replace(job, stop=halt[0], stop_detail=halt[1]) if halt else job


def _recorded(
    run: Run, decision: Decision, job: Job, gain: Gain, figures: dict[str, object]
) -> Job:
    run.store.end_turn(run.id, decision.number, job, gain)
    turn = job.turns[-1]
    run.log.info(
        "turn",
        target=job.target.label,
        number=len(job.turns),
        outcome=turn.outcome,
        reward=turn.reward,
        **{name: getattr(turn.result, name) for name in ("arm", "kept", "rejected", "cost_usd")},
        **figures,
    )
    if turn.result.arm == PLANNER and (plan := job.plans[-1]).ending:
        facts = {"q": plan.score.q, "realised": plan.realised, "ending": plan.ending}
        run.log.info("plan ended", target=job.target.label, **facts)
    return job
