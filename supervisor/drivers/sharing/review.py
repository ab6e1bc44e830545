"""Reading the log: what was learned, and what other policies would have earned."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from scate.policies import offpolicy
from scate.policies.explain import Learned, explain
from scate.policies.offpolicy import BadAnswer, Decision, Evaluation, Replayed
from scate.policies.registry import FIXED
from scate.supervisor.arms.registry import collect_priors, load_arms
from scate.supervisor.engine.strategy import make_policy
from scate.supervisor.errors import ScateError, UsageError
from scate.supervisor.settings.model import Settings
from scate.supervisor.store import history, imported
from scate.supervisor.store.store import Store

SCOPE = (
    "This judges single decisions, each by its own turn's reward, in the situations that the "
    "logged runs met. It does not judge whole runs or when to stop: `scate compare` does."
)
Track = Callable[[Iterable[Replayed], int, str], Iterable[Replayed]]
"""Shows progress through so many decisions, under a title."""


@dataclass(frozen=True)
class Known:
    agent: str
    own: int
    imported: int
    learned: Learned


@dataclass(frozen=True)
class Shown:
    policy: str
    agents: tuple[Known, ...]


@dataclass(frozen=True)
class Judged:
    agent: str
    decisions: int
    policies: Mapping[str, Evaluation]


@dataclass(frozen=True)
class Evaluated:
    agents: tuple[Judged, ...]
    scope: str = SCOPE


def show(store: Store, learners: Sequence[str], settings: Settings) -> Shown:
    policy = make_policy(settings.policy, settings, collect_priors(load_arms(settings.arms)))

    def known(learner: str) -> Known:
        learned = explain(history.experiences(store.db, learner), policy, settings.learning)
        return Known(learner, *imported.sizes(store, learner), learned)

    return Shown(settings.policy, tuple(map(known, learners)))


def evaluate(
    store: Store,
    learners: Sequence[str],
    names: Sequence[str],
    settings: Settings,
    last: int,
    track: Track,
) -> Evaluated:
    priors = collect_priors(load_arms(settings.arms))
    policies = {name: make_policy(name, settings, priors) for name in names}
    logs = {each: _log(store, each, last + history.HISTORY) for each in learners}
    _refuse_unknown_arms(names, logs.values())

    def judge(learner: str, log: Sequence[Decision]) -> Judged:
        size, found = min(last, len(log)), {}
        for name, policy in policies.items():
            replayed = offpolicy.replay(policy, log, len(log) - size, history.HISTORY, priors)
            try:
                found[name] = offpolicy.evaluate(track(replayed, size, f"{learner}: {name}"))
            except BadAnswer as error:
                raise ScateError(f"The policy {name} {error}") from None
        return Judged(learner, size, found)

    return Evaluated(tuple(judge(*each) for each in logs.items()))


def _log(store: Store, learner: str, most: int) -> list[Decision]:
    now, logged = time.time(), history.decisions(store.db, learner, most)
    return [Decision(each.experience(now), each.weights) for each in logged]


def _refuse_unknown_arms(names: Sequence[str], logs: Iterable[Sequence[Decision]]) -> None:
    arms = {option.arm for log in logs for each in log for option in each.turn.situation.options}
    for name in names:
        if arms and name.startswith(FIXED) and name.removeprefix(FIXED) not in arms:
            raise UsageError(
                f"The policy {name} names no arm of the log. Use {', '.join(sorted(arms))}."
            )
