"""What the log says of one agent, in figures and in words."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from scate.policies.base import STOP, Experience, Policy, check_weights, list_allowed, reward_usd
from scate.policies.estimate import FEWEST_EPISODES, Estimate, estimate_mean
from scate.policies.evidence import WeightedTurn, fade_history
from scate.policies.tuning import Tuning

RECENT = 20
"""How many of the latest situations are put to the policy again."""


@dataclass(frozen=True)
class ArmRecord:
    """Means for one arm, in which a turn counts for less as it fades."""

    arm: str
    opening: bool
    """A target's first turn takes the easy part, so it stands apart from the later ones."""
    turns: int
    gain: float
    cost_usd: float
    reward_usd: Estimate


@dataclass(frozen=True)
class Learned:
    turns: int
    """Those that have not faded away."""
    episodes: int
    fresh_turns: float
    """What they are worth after fading."""
    arms: tuple[ArmRecord, ...]
    """Opening turns first, and then the best paid first."""
    choices: Mapping[str, float]
    """The policy's mean probability for each arm and for stopping, in the latest situations."""
    words: tuple[str, ...]


def explain(history: Sequence[Experience], policy: Policy, tuning: Tuning) -> Learned:
    evidence = fade_history(history, tuning)
    if not evidence:
        return Learned(0, 0, 0.0, (), {}, ("Its turns have all faded, so it starts afresh.",))
    groups = defaultdict[tuple[str, bool], list[WeightedTurn]](list)
    for logged in evidence:
        groups[logged.result.arm, not logged.situation.earlier].append(logged)
    records = (_summarise_arm(*key, group) for key, group in groups.items())
    arms = tuple(sorted(records, key=lambda each: (not each.opening, -each.reward_usd.value)))
    episodes = len({each.episode for each in evidence})
    fresh = sum(each.weight for each in evidence)
    choices = _ask_policy(policy, history)
    words = (
        f"Turns that still count: {len(evidence)} ({fresh:.0f} after fading). Targets: {episodes}.",
        *_describe_arms("On a target's first turn", [each for each in arms if each.opening]),
        *_describe_arms("On later turns", [each for each in arms if not each.opening]),
        *_describe_habits(evidence),
        _describe_choices(choices, min(len(history), RECENT)),
    )
    return Learned(len(evidence), episodes, fresh, arms, choices, words)


def format_usd(amount: float) -> str:
    return f"{'-' * (round(amount, 3) < 0)}${abs(amount):.3f}"


def _summarise_arm(arm: str, opening: bool, evidence: Sequence[WeightedTurn]) -> ArmRecord:
    weights = [each.weight for each in evidence]
    rewards = [
        reward_usd(each.result, each.situation.worth_usd) / each.result.turns for each in evidence
    ]
    return ArmRecord(
        arm,
        opening,
        len(evidence),
        fmean([each.result.gain / each.result.turns for each in evidence], weights),
        fmean([each.result.cost_usd / each.result.turns for each in evidence], weights),
        estimate_mean(rewards, [each.episode for each in evidence], weights),
    )


def _ask_policy(policy: Policy, history: Sequence[Experience]) -> dict[str, float]:
    recent, shares = history[-RECENT:], Counter[str]()
    for turn in recent:
        weights = check_weights(policy.weigh(turn.situation, history), list_allowed(turn.situation))
        shares.update({arm: each / sum(weights.values()) for arm, each in weights.items()})
    return {arm: share / len(recent) for arm, share in shares.most_common()}


def _describe_arms(when: str, arms: Sequence[ArmRecord]) -> Iterator[str]:
    known = [each for each in arms if each.reward_usd.interval]
    if known:
        yield f"{when}, {_describe_leader(*known)}."
    for each in known:
        if each.reward_usd.sign < 0:
            yield f"{when}, {each.arm} clearly costs more than it gains."
    if barely := [each.arm for each in arms if each not in known]:
        names = ", ".join(barely)
        yield f"{when}, too little is known of {names}: fewer than {FEWEST_EPISODES} targets."


def _describe_leader(best: ArmRecord, *others: ArmRecord) -> str:
    paid = f"{format_usd(best.reward_usd.value)} a turn after its cost"
    if not others:
        doubt = "" if best.reward_usd.sign else ", which chance could explain"
        return f"{best.arm} has earned {paid}{doubt}"
    rivals = [each.arm for each in others if _overlap(best.reward_usd, each.reward_usd)]
    lead = f"but not clearly more than {', '.join(rivals)}" if rivals else "with a clear lead"
    return f"{best.arm} has earned most, {paid}, {lead}"


def _overlap(higher: Estimate, lower: Estimate) -> bool:
    return not (higher.interval and lower.interval and higher.interval[0] > lower.interval[1])


def _describe_habits(evidence: Sequence[WeightedTurn]) -> Iterator[str]:
    results = [each.result for each in evidence]
    rejected = sum(each.rejected for each in results)
    if judged := rejected + sum(each.kept for each in results):
        yield f"The gates rejected {rejected / judged:.0%} of what it wrote."
    if idle := sum(each.idle for each in results):
        yield f"It wrote nothing in {idle / len(results):.0%} of its turns."


def _describe_choices(choices: Mapping[str, float], situations: int) -> str:
    shares = (
        f"{'stopping' if arm == STOP else arm} {share:.0%}"
        for arm, share in choices.items()
        if share >= 0.005
    )
    return (
        f"In its latest situations ({situations}), the policy would now pick: {', '.join(shares)}."
    )
