"""The three targets that the bandit is held to, as Markdown."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from scate.supervisor.drivers.compare.statistics import compare_paired
from scate.supervisor.model.observation import share
from simulation.replay import Episode
from simulation.trials import (
    BASELINES,
    DECISIONS,
    Episodes,
    cost_to_match,
    cost_usd,
    net_usd,
    quality,
)

COLD, TRAINED = "bandit, no history", "bandit"
EIGHT = "eight `continue` turns"
Score = Callable[[Episode], float]
Table = Mapping[str, Mapping[str, Episodes]]
"""By policy, then by character."""


@dataclass(frozen=True)
class Outcomes:
    bare: Table
    """On modules with no tests."""
    finished: Table
    """On modules to which no withheld test adds anything."""

    @property
    def characters(self) -> list[str]:
        return list(self.bare[TRAINED])


def report(outcomes: Outcomes) -> Iterator[str]:
    for title, part in (
        ("The characters under `continue` alone", _characters),
        ("Net reward in dollars (quality, cost)", _standings),
        ("With no history: `bandit` minus `rule`", _cold),
        (f"After {DECISIONS} decisions: `bandit` minus each character's best baseline", _each),
        (f"After {DECISIONS} decisions: `bandit` minus each baseline, over all characters", _all),
        ("Cost of the quality of eight `continue` turns, as a share of theirs", _thrift),
        ("Turns on a finished module: mean (most)", _waste),
    ):
        header, *rows = part(outcomes)
        yield f"\n### {title}\n"
        yield from (f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def _characters(outcomes: Outcomes) -> Iterator[Sequence[str]]:
    yield "Character", "Branches after one", "After eight", "Cost of one", "Of eight"
    for name, episodes in outcomes.bare[EIGHT].items():
        yield (
            name,
            f"{_mean(episodes, lambda e: share(e.figures[1].branches)):.0%}",
            f"{_mean(episodes, lambda e: share(e.figures[-1].branches)):.0%}",
            f"${_mean(episodes, lambda e: cost_usd(e, 1)):.2f}",
            f"${_mean(episodes, cost_usd):.2f}",
        )


def _standings(outcomes: Outcomes) -> Iterator[Sequence[str]]:
    def cell(of: Episodes) -> str:
        return f"{_mean(of, net_usd):.2f} ({_mean(of, _quality):.0%}, {_mean(of, cost_usd):.2f})"

    yield "Policy", *outcomes.characters
    for policy in (*BASELINES, COLD, TRAINED):
        yield policy, *map(cell, outcomes.bare[policy].values())


def _cold(outcomes: Outcomes) -> Iterator[Sequence[str]]:
    yield "Character", *_COMPARED
    for name in outcomes.characters:
        yield name, *_compared(outcomes.bare, COLD, "rule", [name])
    yield "all", *_compared(outcomes.bare, COLD, "rule", outcomes.characters)


def _each(outcomes: Outcomes) -> Iterator[Sequence[str]]:
    yield "Character", "Best baseline", *_COMPARED
    for name in outcomes.characters:
        scores = {policy: _mean(outcomes.bare[policy][name], net_usd) for policy in BASELINES}
        best = max(scores, key=scores.__getitem__)
        yield name, best, *_compared(outcomes.bare, TRAINED, best, [name])


def _all(outcomes: Outcomes) -> Iterator[Sequence[str]]:
    yield "Baseline", *_COMPARED
    for baseline in BASELINES:
        yield baseline, *_compared(outcomes.bare, TRAINED, baseline, outcomes.characters)


def _thrift(outcomes: Outcomes) -> Iterator[Sequence[str]]:
    yield "Policy", *outcomes.characters
    for policy in ("rule", "linucb", COLD, TRAINED):
        shares = (
            cost_to_match(episodes, outcomes.bare[EIGHT][name])
            for name, episodes in outcomes.bare[policy].items()
        )
        yield policy, *("not reached" if each is None else f"{each:.0%}" for each in shares)


def _waste(outcomes: Outcomes) -> Iterator[Sequence[str]]:
    yield "Policy", *outcomes.characters
    for policy, row in outcomes.finished.items():
        turns = ([len(each.results) for each in episodes.values()] for episodes in row.values())
        yield policy, *(f"{fmean(each):.2f} ({max(each)})" for each in turns)


_COMPARED = ("Dollars", "As a share", "Points of quality")


def _compared(table: Table, policy: str, other: str, names: Sequence[str]) -> tuple[str, ...]:
    def differences(score: Score) -> list[tuple[str, float]]:
        return [
            (module, score(episode) - score(table[other][name][module, seed]))
            for name in names
            for (module, seed), episode in table[policy][name].items()
        ]

    dollars, theirs = differences(net_usd), fmean(_mean(table[other][n], net_usd) for n in names)
    points = differences(lambda episode: 100 * _quality(episode))
    return (
        _with_interval(dollars),
        f"{compare_paired(dollars).mean / theirs:+.1%}",
        _with_interval(points),
    )


def _with_interval(differences: Iterable[tuple[str, float]]) -> str:
    found = compare_paired(differences)
    interval = " ({:+.2f} to {:+.2f})".format(*found.interval) if found.interval else ""
    return f"{found.mean:+.2f}{interval}"


def _quality(episode: Episode) -> float:
    return quality(episode.figures[-1])


def _mean(episodes: Episodes, score: Score) -> float:
    return fmean(map(score, episodes.values()))
