"""The committed log of real turns, and the prior that scate ships."""

import sys
from pathlib import Path

import pytest

from scate.policies.predictor import load_fit
from scate.supervisor.plugins import BUILT_IN_ARMS

sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))

from real_turns.fit import fit_prior
from real_turns.log import read_log


def test_the_prior_is_what_the_log_gives_without_the_packages_set_aside():
    fitted = fit_prior([each.turn for each in read_log() if not each.subject.is_set_aside])
    shipped = load_fit()
    for ours, theirs in zip(fitted.gain + fitted.cost, shipped.gain + shipped.cost, strict=True):
        assert ours == pytest.approx(theirs, abs=0.01)
    assert fitted.turns.keys() == BUILT_IN_ARMS.keys() - {"find_differences"}
