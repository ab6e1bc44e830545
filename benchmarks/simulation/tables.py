"""The benchmark: each policy with each agent, how fast the bandit learns, and a ladder."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from statistics import fmean

from scate.policies.base import Experience
from scate.policies.outlook import Outlook
from scate.supervisor.arms.registry import collect_priors
from scate.supervisor.drivers.compare.statistics import compare_paired
from scate.supervisor.settings.model import Settings
from simulation.characters import DEAR, LAZY, STRONG, Character
from simulation.replay import Agent, Episode
from simulation.trials import (
    FIXED,
    LEARNERS,
    POLICIES,
    Episodes,
    Modules,
    cost_usd,
    make_policy,
    net_usd,
    quality,
)

Score = Callable[[Episode], float]
Rows = Iterator[Sequence[str]]
TARGETS_SEEN = (1, 2, 4, 8, 16)


def write_table(title: str, rows: Iterable[Sequence[str]]) -> Iterator[str]:
    header, *body = rows
    yield f"\n### {title}\n"
    yield from (f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *body))


class Benchmark:
    """A policy that learns does so on `training`, and is then scored on `scored`."""

    def __init__(
        self, training: Modules, scored: Modules, cast: Sequence[Character], seeds: range
    ) -> None:
        self._training, self._scored, self._cast, self._seeds = training, scored, cast, seeds
        self._logs, self._play = cache(self._train), cache(self._score)

    def report(self) -> Iterator[str]:
        for title, rows in (
            ("Net reward for a module in dollars (quality, cost, turns)", self._list_standings),
            ("`bandit` minus each other policy, in dollars", self._list_leads),
            ("`bandit` against each agent's best fixed policy", self._list_shortfalls),
            ("Telling `strong` from `lazy`: the error of the forecast gain", self._list_errors),
            ("A ladder against each of its rungs, under `bandit`", self._list_ladder),
        ):
            yield from write_table(title, rows())

    def _train(self, name: str, agent: Agent) -> dict[int, list[tuple[Experience, ...]]]:
        return {seed: self._training.train(make_policy(name), agent, seed) for seed in self._seeds}

    def _score(self, name: str, *agent: Character) -> Episodes:
        print(f"{' under '.join(each.name for each in agent)}: {name}", file=sys.stderr)
        logs = dict.fromkeys(self._seeds, ())
        if name in LEARNERS:
            logs = {seed: each[-1] for seed, each in self._logs(name, agent).items()}
        return self._scored.play(make_policy(name), agent, logs)

    def _list_standings(self) -> Rows:
        def describe(of: Episodes) -> str:
            turns = _mean(of, lambda each: len(each.results))
            rest = f"{_mean(of, quality):.0f}%, {_mean(of, cost_usd):.2f}, {turns:.1f}"
            return f"{_mean(of, net_usd):.2f} ({rest})"

        yield "Policy", *(f"`{each.name}`" for each in self._cast)
        for name in POLICIES:
            yield f"`{name}`", *(describe(self._play(name, each)) for each in self._cast)

    def _list_leads(self) -> Rows:
        yield "Policy", *(f"`{each.name}`" for each in self._cast), "All"
        for name in POLICIES[:-1]:
            pairs = [(self._play("bandit", each), self._play(name, each)) for each in self._cast]
            cells = (_subtract(net_usd, pair) for pair in pairs)
            yield f"`{name}`", *cells, _subtract(net_usd, *pairs)

    def _list_shortfalls(self) -> Rows:
        yield "Agent", "Best fixed policy", "Net reward, in percent of that"
        for character in self._cast:
            scores = {name: _mean(self._play(name, character), net_usd) for name in FIXED}
            best = max(scores, key=scores.__getitem__)
            pair = self._play("bandit", character), self._play(best, character)
            lead = _subtract(net_usd, pair, scale=100 / scores[best])
            yield f"`{character.name}`", f"`{best}`", lead

    def _list_errors(self) -> Rows:
        """The two are told apart once an agent's own log forecasts its turns better."""
        yield "Targets seen", "With its own log", "With the other's", "Difference"
        for seen in TARGETS_SEEN:
            own, other = (
                [*self._find_errors(STRONG, one, seen), *self._find_errors(LAZY, two, seen)]
                for one, two in ((STRONG, LAZY), (LAZY, STRONG))
            )
            means = (f"{fmean(error for _, error in each):.2f}" for each in (own, other))
            lead = _describe((m, a - b) for (m, a), (_, b) in zip(own, other, strict=True))
            yield str(seen), *means, lead

    def _find_errors(
        self, agent: Character, teacher: Character, seen: int
    ) -> Iterator[tuple[str, float]]:
        """How far off the gain of each early turn under `random` is, in percent of its headroom."""
        for seed, logs in self._logs("bandit", (teacher,)).items():
            predictor = Outlook(logs[seen], Settings().learning, collect_priors()).predictor
            for (module, own), episode in self._play("random", agent).items():
                for turn in episode.experiences[:3] if own == seed else ():
                    gains = {e.arm: e.gain.mean for e in predictor.predict(turn.situation)}
                    error = abs(gains[turn.result.arm] - turn.result.gain)
                    yield module, 100 * error / (turn.situation.headroom + 1)

    def _list_ladder(self) -> Rows:
        scores, both = (cost_usd, quality, net_usd), self._play("bandit", LAZY, DEAR)
        high = fmean(turn.rung == DEAR.name for each in both.values() for turn in each.results)
        yield "Agent", "Cost", "Quality", "Net reward"
        title = f"`lazy` under `dear`, which takes {high:.0%} of the turns"
        yield title, *(f"{_mean(both, score):.2f}" for score in scores)
        for character in (LAZY, DEAR):
            alone = self._play("bandit", character)
            yield f"`{character.name}` alone", *(f"{_mean(alone, e):.2f}" for e in scores)
            yield "The ladder minus that", *(_subtract(score, (both, alone)) for score in scores)


def _subtract(score: Score, *pairs: tuple[Episodes, Episodes], scale: float = 1.0) -> str:
    return _describe(
        (module, scale * (score(episode) - score(other[module, seed])))
        for one, other in pairs
        for (module, seed), episode in one.items()
    )


def _describe(differences: Iterable[tuple[str, float]]) -> str:
    """The mean, with its interval over the modules."""
    found = compare_paired(differences)
    interval = " ({:+.2f} to {:+.2f})".format(*found.interval) if found.interval else ""
    return f"{found.mean:+.2f}{interval}"


def _mean(episodes: Episodes, score: Score) -> float:
    return fmean(map(score, episodes.values()))
