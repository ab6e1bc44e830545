"""`scate policy show` and `evaluate`: what was learned, and what another policy would earn."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from rich import progress
from rich.console import Console
from rich.markup import escape
from rich.text import Text

from scate.policies import offpolicy
from scate.policies.base import BadWeights, Prior
from scate.policies.estimate import FEWEST_EPISODES, Estimate
from scate.policies.explain import Learned, explain, format_usd
from scate.policies.offpolicy import (
    FEWEST_EFFECTIVE,
    Conclusion,
    Evaluation,
    LoggedChoice,
    ReplayedChoice,
)
from scate.policies.registry import FIXED
from scate.supervisor.arms.base import Arm
from scate.supervisor.arms.registry import collect_priors, load_arms
from scate.supervisor.engine.strategy import make_policy
from scate.supervisor.errors import ScateError, UsageError
from scate.supervisor.model.quoting import count, printable
from scate.supervisor.report.terminal import console, say, table
from scate.supervisor.settings.model import Settings
from scate.supervisor.store import history, imported
from scate.supervisor.store.store import Store

SCOPE = (
    "This judges single decisions, each by its own turn's reward, in the situations that the "
    "logged runs met. It does not judge whole runs or when to stop: `scate compare` does."
)
NOTHING = "Nothing has been learned yet. `scate run` and `scate policy import` add to the log."
VERDICTS = {
    Conclusion.BETTER: "better than the logged choices",
    Conclusion.WORSE: "worse than the logged choices",
    Conclusion.UNCLEAR: "not clearly better or worse than the logged choices",
    Conclusion.SAME: "it chooses as the logged policy did",
    Conclusion.TOO_LITTLE: (
        f"too little data. A verdict needs {FEWEST_EPISODES} targets and an effective sample of "
        f"{FEWEST_EFFECTIVE}, which runs with `--policy random` gather fastest"
    ),
    Conclusion.NO_SUPPORT: (
        "the log gives no support, since the logged policy left nothing to chance where they "
        "differ. Log some runs with `--policy bandit` or `random`"
    ),
}


@dataclass(frozen=True)
class AgentLearning:
    agent: str
    own: int
    imported: int
    learned: Learned


@dataclass(frozen=True)
class LearningReport:
    policy: str
    agents: tuple[AgentLearning, ...]


@dataclass(frozen=True)
class AgentEvaluation:
    agent: str
    decisions: int
    policies: Mapping[str, Evaluation]


@dataclass(frozen=True)
class EvaluationReport:
    agents: tuple[AgentEvaluation, ...]
    scope: str = SCOPE


def summarise(store: Store, learners: Sequence[str], settings: Settings) -> LearningReport:
    policy = make_policy(settings.policy, settings, _load_priors(settings))

    def known(learner: str) -> AgentLearning:
        learned = explain(
            store.read_history(learner, settings.reward.worth_usd), policy, settings.learning
        )
        return AgentLearning(learner, *imported.count_decisions(store, learner), learned)

    try:
        return LearningReport(settings.policy, tuple(map(known, learners)))
    except BadWeights as error:
        raise ScateError(f"The policy {settings.policy} {error}") from None


def evaluate(
    store: Store,
    learners: Sequence[str],
    names: Sequence[str],
    settings: Settings,
    last: int,
) -> EvaluationReport:
    priors = _load_priors(settings)
    policies = {name: make_policy(name, settings, priors) for name in names}
    logs = {
        each: _read_log(store, each, last + history.HISTORY, settings.reward.worth_usd)
        for each in learners
    }
    _refuse_unknown_arms(names, logs.values())

    def judge(learner: str, log: Sequence[LoggedChoice]) -> AgentEvaluation:
        size, found = min(last, len(log)), {}
        for name, policy in policies.items():
            replayed = offpolicy.replay(policy, log, len(log) - size, history.HISTORY, priors)
            try:
                found[name] = offpolicy.evaluate(_track(replayed, size, f"{learner}: {name}"))
            except BadWeights as error:
                raise ScateError(f"The policy {name} {error}") from None
        return AgentEvaluation(learner, size, found)

    return EvaluationReport(tuple(judge(*each) for each in logs.items()))


def _load_priors(settings: Settings) -> dict[str, Prior]:
    """Collect the arms' priors. A log can be read without its plugins, so one may be missing."""
    arms: list[Arm] = []
    for name in settings.arms:
        try:
            arms += load_arms([name])
        except UsageError as error:
            say(console(stderr=True), f"{error} It gets the default prior.", "yellow")
    return collect_priors(arms)


def _read_log(store: Store, learner: str, most: int, worth_usd: float) -> list[LoggedChoice]:
    logged = history.read_decisions(store.db, learner, most)
    turns = history.rescore(logged, worth_usd)
    return [LoggedChoice(turn, each.weights) for turn, each in zip(turns, logged, strict=True)]


def _refuse_unknown_arms(names: Sequence[str], logs: Iterable[Sequence[LoggedChoice]]) -> None:
    arms = {option.arm for log in logs for each in log for option in each.turn.situation.options}
    for name in names:
        if arms and name.startswith(FIXED) and name.removeprefix(FIXED) not in arms:
            raise UsageError(
                f"The policy {name} names no arm of the log. Use {', '.join(sorted(arms))}."
            )


def _track(replayed: Iterable[ReplayedChoice], total: int, title: str) -> Iterable[ReplayedChoice]:
    out = console(stderr=True)
    if not out.is_terminal:
        return replayed
    return progress.track(replayed, escape(printable(title)), total, console=out, transient=True)


def show_learned(out: Console, shown: LearningReport) -> None:
    for each in shown.agents:
        say(
            out,
            f"{each.agent}: {count(each.own, 'decision')} of yours, {each.imported} imported",
            "bold",
        )
        for sentence in each.learned.words:
            say(out, f"  {sentence}")
        rows = table("Arm", "When", "Turns", "Points", "Cost", "Reward (95%)")
        for arm in each.learned.arms:
            rows.add_row(
                Text(printable(arm.arm)),
                "first" if arm.opening else "later",
                *(str(arm.turns), f"{arm.gain:.1f}", format_usd(arm.cost_usd)),
                _format_estimate(arm.reward_usd),
            )
        out.print(rows if each.learned.arms else "")
    caveat = (
        f"The policy is {shown.policy}. Arms were chosen in different situations, so their means "
        "are no fair contest: `scate policy evaluate` corrects for that."
    )
    say(out, caveat if shown.agents else NOTHING)


def show_evaluated(out: Console, evaluated: EvaluationReport) -> None:
    for each in evaluated.agents:
        say(out, f"{each.agent}: reward a decision, over the latest {each.decisions} (95%)", "bold")
        rows = table(
            "Policy", "Judged", "Effective", "Logged", "Inverse propensity", "Doubly robust"
        )
        for name, found in each.policies.items():
            effective = min(found.effective_sample_size, found.expected_sample_size)
            rows.add_row(
                Text(printable(name)),
                *(str(found.judged), f"{effective:.0f}"),
                format_usd(found.logged.value) if found.logged else "-",
                *map(_format_estimate, (found.inverse_propensity, found.doubly_robust)),
            )
        out.print(rows)
        for name, found in each.policies.items():
            say(out, f"{name}: {_describe_verdict(found)}")
        out.print()
    say(out, evaluated.scope if evaluated.agents else NOTHING)


def _describe_verdict(found: Evaluation) -> str:
    words = VERDICTS[found.verdict]
    if found.verdict in (Conclusion.BETTER, Conclusion.WORSE, Conclusion.UNCLEAR):
        words += f". The difference is {_format_estimate(found.difference)}"
    reasons = {
        "it would have stopped": found.would_stop,
        "the log gives no support": found.unsupported,
    }
    left_out = " and ".join(f"{n} where {why}" for why, n in reasons.items() if n)
    if left_out and found.verdict is not Conclusion.NO_SUPPORT:
        words += f". Left out: {left_out}"
    return f"{words}."


def _format_estimate(estimate: Estimate | None) -> str:
    if not estimate:
        return "-"
    span = " to ".join(map(format_usd, estimate.interval)) if estimate.interval else "no interval"
    return f"{format_usd(estimate.value)} ({span})"
