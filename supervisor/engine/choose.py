"""Choosing among the arms that have something to say, or to stop."""

import random
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace

from scate.policies import base as policies
from scate.policies.base import CONTINUE, STOP, Choice, Option, Situation
from scate.supervisor.arms.base import Context, Offer
from scate.supervisor.arms.planner.model import ARM as PLANNER
from scate.supervisor.engine import reward
from scate.supervisor.engine.run import Run
from scate.supervisor.errors import ScateError
from scate.supervisor.model.gain import BUG
from scate.supervisor.model.job import Job, Stop
from scate.supervisor.model.mutants import Fate, Share
from scate.supervisor.model.observation import Observation, figures_of, share
from scate.supervisor.model.results import function_of
from scate.supervisor.model.work import Rejection
from scate.supervisor.python.analysis.testability import testability


@dataclass(frozen=True)
class Decision:
    number: int
    """The turn's row in the store."""
    choice: Choice
    offer: Offer


def choose(run: Run, job: Job, observation: Observation) -> Decision | Stop:
    if isinstance(found := _on_offer(run, job, observation), Stop):
        return found
    situation, offers = found
    history = run.store.history(run.header.learner)
    weights = {PLANNER: 1.0} if job.mid_plan else run.policy.weigh(situation, history)
    if not sum(weights.values()) > 0 or weights.keys() - {STOP, *offers}:
        raise ScateError(
            f"The policy {run.settings.policy} answered {dict(weights)}. "
            f"It must give probabilities to some of {', '.join([*offers, STOP])}."
        )
    rng = random.Random(f"{run.settings.seed} {job.target.label} {len(job.turns)} {len(history)}")
    choice = policies.choose(weights, rng)
    number = run.store.begin_turn(run.id, job, run.header.learner, situation, weights, choice)
    return Stop.POLICY if choice.arm == STOP else Decision(number, choice, offers[choice.arm])


def prospect(run: Run, job: Job) -> Situation | Stop:
    """What the policy would be shown. Nothing is chosen or recorded."""
    found = _on_offer(run, job, run.observe(job))
    return found if isinstance(found, Stop) else found[0]


def features(observation: Observation) -> dict[str, float]:
    figures = figures_of(observation.coverage, observation.mutants, observation.requirements)
    return asdict(testability(observation.target, observation.coverage)) | {
        "line_coverage": share(figures.lines),
        "branch_coverage": share(figures.branches),
        "mutation_score": share(figures.mutants),
        "requirement_coverage": share(figures.requirements),
    }


def sent_back(job: Job) -> list[Rejection]:
    """The last turn's failing tests, unless they have been back once already."""
    seen = {function_of(each.what) for t in job.turns[:-1] for each in t.rejected if each.source}
    failing = [each for turn in job.turns[-1:] for each in turn.rejected if each.source]
    first = {function_of(each.what): each for each in reversed(failing)}
    return [each for name, each in reversed(first.items()) if name not in seen]


def _on_offer(
    run: Run, job: Job, observation: Observation
) -> tuple[Situation, dict[str, Offer]] | Stop:
    visible = tuple(each for each in observation.mutants if each.mutant.share != Share.EVALUATION)
    observation = replace(observation, mutants=visible)
    offers = _offers(run, job, observation)
    if reason := Stop.NOTHING_LEFT if not offers else _limit_reached(run, job):
        return reason
    return _situation(run, job, observation, offers), offers


def _offers(run: Run, job: Job, observation: Observation) -> dict[str, Offer]:
    shown = tuple(each for each in observation.mutants if each.mutant.share is Share.SHOWN)
    hidden = [each for each in observation.mutants if each.mutant.share is Share.HIDDEN]
    run.workspace.copy.stage(job.work.files)
    context = Context(
        replace(observation, mutants=shown),
        run.workspace.copy.root,
        run.workspace.project.test_folders,
        job.asked,
        frozenset(job.equivalent),
        hidden_survivors=sum(each.fate is Fate.SURVIVED for each in hidden),
        plans=job.plans,
    )
    arms = [arm for arm in run.arms if arm.name == PLANNER or not job.mid_plan]
    offers = {arm.name: offer for arm in arms if (offer := arm.offer(context))}
    return {CONTINUE: Offer("repair.j2", {})} if sent_back(job) and not offers else offers


def _limit_reached(run: Run, job: Job) -> Stop | None:
    recent = () if job.mid_plan else job.results[-run.settings.patience :]
    if len(job.turns) >= run.settings.max_turns:
        return Stop.MAX_TURNS
    if len(recent) == run.settings.patience and all(result.gain <= 0 for result in recent):
        return Stop.NO_PROGRESS
    return None if run.can_afford_a_turn else Stop.BUDGET


def _situation(
    run: Run, job: Job, observation: Observation, offers: Mapping[str, Offer]
) -> Situation:
    # Whichever arm speaks next also sends the failing tests back, and each may be a bug.
    bugs = BUG * reward.paid_bugs(job.most_bugs, job.most_bugs + len(sent_back(job)))
    headroom = reward.headroom(observation, offers)
    return Situation(
        features(observation),
        tuple(Option(arm, points + bugs) for arm, points in headroom.items()),
        job.results,
        run.settings.reward.worth_usd,
    )
