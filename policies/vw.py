"""Vowpal Wabbit's Poisson regression, behind one face for its two Python packages."""

from collections.abc import Callable, Mapping, Sequence
from importlib.util import find_spec
from typing import cast

Features = Mapping[str, float]

_BITS = 15
"""The default table of 2^18 weights would be allocated for every decision."""
_FLAGS = [
    *("--quiet", "--loss_function", "poisson", "--noconstant", "--bit_precision", str(_BITS)),
    # An example's importance is the whole size of its step, and no step overshoots its label.
    *("--invariant", "--power_t", "0", "--learning_rate", "1"),
    *("--min_prediction", "-30", "--max_prediction", "30"),
]


class Ensemble:
    """Several models of the logarithm of a mean, which see the same examples."""

    def __init__(self, members: int) -> None:
        self._indices: dict[str, int] = {}
        # VW takes a namespace or a feature that is a number for its place in the table.
        self._spaces = [f"|{member * 2**_BITS // members}" for member in range(members)]
        self._learn, self._predict = (_open_next if find_spec("vowpal_wabbit_next") else _open)()

    def learn(
        self,
        features: Features,
        label: float,
        importances: Sequence[float],
        offsets: Sequence[float],
    ) -> None:
        """Move each member's offset plus its prediction towards the logarithm of `label`."""
        text = self._write(features)
        for space, importance, offset in zip(self._spaces, importances, offsets, strict=True):
            self._learn(f"{label:.6g} {importance:.6g} {offset:.6g} {space} {text}")

    def predict(self, features: Features) -> list[float]:
        text = self._write(features)
        return [self._predict(f"{space} {text}") for space in self._spaces]

    def _write(self, features: Features) -> str:
        """Names become numbers, so none can be taken for VW's syntax or collide with another."""
        known = self._indices
        return " ".join([f"{known.setdefault(n, len(known))}:{x:.5g}" for n, x in features.items()])


_Calls = tuple[Callable[[str], object], Callable[[str], float]]


def _open_next() -> _Calls:
    import vowpal_wabbit_next as vw

    model = vw.Workspace(_FLAGS)
    parse = vw.TextFormatParser(model).parse_line
    return (
        lambda line: model.learn_one(parse(line)),
        lambda line: cast(float, model.predict_one(parse(line))),
    )


def _open() -> _Calls:
    """For where `vowpal-wabbit-next` has no wheel, such as Python 3.13 and later."""
    import vowpalwabbit as vw

    model = vw.Workspace(arg_list=_FLAGS)
    return model.learn, model.predict
