"""Vowpal Wabbit's contextual bandit, behind one face for its two Python packages."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from typing import cast

Features = Mapping[str, Mapping[str, float]]
"""Values by namespace and name. VW tells namespaces apart by their first letter."""


@dataclass(frozen=True)
class TrainingExample:
    """An arm that was played, and its reward."""

    features: Features
    reward: float
    weight: float
    """1 for a fresh turn, and at least `LEAST_WEIGHT`."""


LEAST_WEIGHT = 0.01
# The default table of 2^18 weights would be allocated for every decision.
_FLAGS = ("--cb_explore_adf", "--cb_type", "mtr", "--quiet", "--bit_precision", "16")


def explore(
    flags: Sequence[str], examples: Iterable[TrainingExample], arms: Sequence[Features]
) -> list[float]:
    """Trains a fresh model on the examples, and gives its probability for each arm."""
    labelled = ([f"{_label(example)} {_line(example.features)}"] for example in examples)
    run = _run_next if find_spec("vowpal_wabbit_next") else _run_classic
    return run([*_FLAGS, *flags], labelled, [_line(arm) for arm in arms])


def _label(example: TrainingExample) -> str:
    # VW minimises cost. Its labels have no weight, but it divides by their probability.
    return f"0:{-example.reward:.6g}:{LEAST_WEIGHT / example.weight:.6g}"


def _line(features: Features) -> str:
    return " ".join(
        f"|{space} " + " ".join([f"{_token(name)}:{value:.5g}" for name, value in values.items()])
        for space, values in features.items()
    )


@lru_cache(maxsize=1024)
def _token(name: str) -> str:
    """Spaces, colons and bars are syntax to VW, and digits alone are a weight's index."""
    return "x" + name.encode(errors="backslashreplace").hex()


def _run_next(flags: list[str], examples: Iterable[list[str]], arms: list[str]) -> list[float]:
    import vowpal_wabbit_next as vw

    model = vw.Workspace(flags)
    parse = vw.TextFormatParser(model).parse_line
    for lines in examples:
        model.learn_one([parse(line) for line in lines])
    ranked = cast(list[tuple[int, float]], model.predict_one([parse(line) for line in arms]))
    return [probability for _, probability in sorted(ranked)]


def _run_classic(flags: list[str], examples: Iterable[list[str]], arms: list[str]) -> list[float]:
    """For where `vowpal-wabbit-next` has no wheel, such as Python 3.13 and later."""
    import vowpalwabbit as vw

    model = vw.Workspace(arg_list=flags)
    try:
        for lines in examples:
            model.learn(lines)
        return list(model.predict(arms))
    finally:
        model.finish()
