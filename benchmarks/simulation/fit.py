"""Fits `strong` and `lazy` to the real turns of the training packages.

Both sides draw their arms at random and never stop, so no policy has a say in the fit.
"""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from statistics import fmean

import numpy as np
from real_turns.log import read_log
from real_turns.play import SIDES, Explore

from scate.policies.base import CONTINUE, Experience
from simulation.characters import FITTED, Character
from simulation.measure import SETTINGS
from simulation.subjects import TUNING
from simulation.tables import write_table
from simulation.trials import Modules

MODELS = {"strong": "strong", "lazy": "held"}
"""Which agent of the log each character is fitted to."""
CHOICES = {
    "beyond": (0.0, 0.1, 0.25, 0.5, 1.0),
    "opening": (8, 12, 18, 27, 40, 70),
    "later": (1, 2, 4, 8, 16, 32),
    "beside_a_list": (0, 1, 2, 4, 8, 16),
    "stamina": (5, 10, 20, 40),
    "insight": (0.0, 0.3, 0.6, 1.0),
}
SEEDS = range(200, 203)
LEAST_HEADROOM = 2.0
"""A share of fewer points is noise."""
NEAR_ZERO = 0.05
"""What is left is compared as a ratio, once this is added."""

Values = Mapping[str, float]


@dataclass(frozen=True)
class Statistics:
    """Of one kind of turn."""

    turns: int
    gained: float
    """The yield: the gain as a share of the most that any arm aimed at."""
    left: float
    """That headroom, as a share of itself and all that the target has gained before."""
    tests: float
    cost_usd: float


Summary = Mapping[str, Statistics]
NEVER = Statistics(0, 0.0, 0.0, 0.0, 0.0)


def summarise(turns: Iterable[Experience]) -> Summary:
    kinds = defaultdict(list)
    for turn in turns:
        result, headroom = turn.result, turn.situation.headroom
        if result.arm in SETTINGS["arms"] and headroom >= LEAST_HEADROOM:
            left = headroom / (headroom + sum(each.gain for each in turn.situation.earlier))
            row = result.gain / headroom, left, result.kept, result.cost_usd
            kinds[_classify(turn)].append(row)
    return {
        kind: Statistics(len(rows), *map(fmean, zip(*rows, strict=True)))
        for kind, rows in sorted(kinds.items())
    }


def _classify(turn: Experience) -> str:
    arm, situation = turn.result.arm, turn.situation
    if situation.earlier:
        return f"Later, `{arm}`"
    if situation.features["branch_coverage"] > 0 and situation.features["mutation_score"] > 0.2:
        return "First, with a suite"
    return "First, `continue`" if arm == CONTINUE else "First, a list"


def fit() -> Iterator[str]:
    """Write the fitted values, and return tables of how well they fit."""
    log = [e for e in read_log() if e.side == "explore" and not e.subject.is_set_aside]
    modules = cache(partial(Modules, TUNING, max_turns=SIDES["explore"]["max_turns"]))
    fitted, choices = {}, CHOICES

    def simulate(character: Character, beyond: float) -> Summary:
        episodes = modules(beyond).play(Explore(), [character], dict.fromkeys(SEEDS, ()))
        return summarise(turn for each in episodes.values() for turn in each.experiences)

    for name, model in MODELS.items():
        real = summarise(each.turn for each in log if each.model == model)
        misfit = partial(_measure_misfit, real, lambda v, n=name: simulate(*_make(n, v)))
        character, beyond = _make(name, _descend(misfit, choices))
        character = _price(character, real, simulate(character, beyond))
        # What is out of reach belongs to the modules, and a strong agent shows it best.
        fitted, choices = fitted | {name: vars(character)}, CHOICES | {"beyond": (beyond,)}
        yield from write_table(
            f"`{name}`: real, then simulated", _compare(real, simulate(character, beyond))
        )
    FITTED.write_text(json.dumps({"beyond": beyond, "characters": fitted}, indent=2) + "\n")


def _make(name: str, values: Values) -> tuple[Character, float]:
    """Both are one model, which can do all that it tries. A try costs 1 until it is priced."""
    habits = {key: value for key, value in values.items() if key != "beyond"}
    character = Character(
        name, **habits, follows=1.0, depth=1.0, usd_a_turn=0.0, usd_a_test=1.0, written=(0, 1)
    )
    return character, values["beyond"]


def _descend(misfit: Callable[[Values], float], choices: Mapping[str, Sequence[float]]) -> Values:
    """From the middle, move one value at a time for as long as that fits better."""

    @cache
    def measure(places: tuple[int, ...]) -> float:
        return misfit({key: choices[key][n] for key, n in zip(choices, places, strict=True)})

    best, before = tuple(len(each) // 2 for each in choices.values()), None
    while best != before:
        before = best
        for axis, values in enumerate(choices.values()):
            for step in (1, -1):
                while 0 <= best[axis] + step < len(values):
                    moved = (*best[:axis], best[axis] + step, *best[axis + 1 :])
                    if measure(moved) > 0.97 * measure(best):  # less would be chasing the dice
                        break
                    best = moved
    return {key: choices[key][n] for key, n in zip(choices, best, strict=True)}


def _measure_misfit(real: Summary, simulate: Callable[[Values], Summary], values: Values) -> float:
    found, total = simulate(values), 0.0
    for kind, one in real.items():
        other = found.get(kind, NEVER)
        left = math.log((one.left + NEAR_ZERO) / (other.left + NEAR_ZERO))
        total += one.turns * ((one.gained - other.gained) ** 2 + left**2 / 10)
    return total


def _price(character: Character, real: Summary, found: Summary) -> Character:
    """Fit the cost to the tries, and the count of tests to the withheld tests that were taken."""
    both = [(real[kind], found[kind]) for kind in real if kind in found]
    turn, test = _fit_line([(f.cost_usd, r.cost_usd, r.turns) for r, f in both])
    written = _fit_line([(f.tests, r.tests, r.turns) for r, f in both])
    return replace(character, usd_a_turn=turn, usd_a_test=test, written=written)


def _fit_line(points: Sequence[tuple[float, float, int]]) -> tuple[float, float]:
    """Weighted least squares, with neither the intercept nor the slope below 0."""
    xs, ys, weights = np.transpose(points)
    x, y = np.average(xs, weights=weights), np.average(ys, weights=weights)
    slope = np.clip(np.polyfit(xs, ys, 1, w=np.sqrt(weights))[0], 0, y / x)
    return round(float(y - slope * x), 4), round(float(slope), 4)


def _compare(real: Summary, found: Summary) -> Iterator[Sequence[str]]:
    yield "Turn", "Real turns", "Yield", "Headroom left", "Tests kept", "Cost"
    for kind, one in real.items():
        other = found.get(kind, NEVER)
        yield (
            kind,
            str(one.turns),
            f"{one.gained:.2f}, {other.gained:.2f}",
            f"{one.left:.0%}, {other.left:.0%}",
            f"{one.tests:.0f}, {other.tests:.0f}",
            f"${one.cost_usd:.2f}, ${other.cost_usd:.2f}",
        )
