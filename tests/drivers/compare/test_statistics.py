import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scate.supervisor.drivers.compare.statistics import (
    ALPHA,
    compare_paired,
    correct_holm,
    units_needed,
)


def test_a_win_on_every_target_has_the_exact_p():
    assert compare_paired(enumerate([3, 1, 4, 1, 5, 9])).p == 2 / 2**6


def test_the_p_counts_every_flip_that_is_as_extreme():
    # Of the totals ±1 ±2 ±3, those of size 4 or more are 6, 4, -4 and -6.
    assert compare_paired(enumerate([-1, 2, 3])).p == 4 / 8


def test_many_seeds_on_one_target_are_one_piece_of_evidence():
    found = compare_paired(("cart.py", 0.1 + seed / 1000) for seed in range(50))
    assert (found.units, found.pairs, found.p, found.interval) == (1, 50, 1.0, None)


def test_a_target_with_more_seeds_weighs_no_more():
    assert compare_paired([("a", 1.0)] * 9 + [("b", 3.0)]).mean == 2.0


def test_no_difference_at_all_is_no_finding():
    found = compare_paired(enumerate([0.0] * 8))
    assert (found.p, found.interval) == (1.0, (0.0, 0.0))


def test_past_the_exact_test_p_is_small_but_never_zero():
    assert 0 < compare_paired(enumerate(range(1, 41))).p < 0.001


def test_when_nothing_differs_the_interval_and_the_test_keep_their_word():
    rng = np.random.default_rng(1)

    def trial():
        quirks = rng.normal(size=8)  # which all of a target's seeds share
        return compare_paired(
            (t, quirks[t] + rng.normal(scale=0.2)) for t in range(8) for _ in range(4)
        )

    trials = [trial() for _ in range(200)]
    assert np.mean([each.p <= ALPHA for each in trials]) <= 0.08
    assert 0.9 <= np.mean([each.interval[0] <= 0 <= each.interval[1] for each in trials]) < 1


def test_holm_steps_down_and_keeps_the_order():
    assert correct_holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])


@pytest.mark.parametrize("tests", [1, 3, 12, 100])
def test_the_units_needed_are_just_enough(tests):
    def best_p(units):
        return tests * compare_paired(enumerate([1.0] * units)).p

    assert best_p(units_needed(tests)) <= ALPHA < best_p(units_needed(tests) - 1)


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(st.integers(-100, 100), min_size=4, max_size=20))
def test_the_interval_holds_the_mean_and_the_order_of_targets_does_not_matter(values):
    found = compare_paired(enumerate(values))
    low, high = found.interval
    assert min(values) - 1e-9 <= low <= found.mean + 1e-9
    assert found.mean - 1e-9 <= high <= max(values) + 1e-9
    assert compare_paired(enumerate(reversed(values))) == found
