from dataclasses import fields

import pytest

from scate.policies.base import Prior
from scate.policies.tuning import Tuning


@pytest.mark.parametrize("name", [field.name for field in fields(Tuning)])
@pytest.mark.parametrize("value", [-1, float("nan"), float("inf")])
def test_no_constant_may_be_negative_or_not_finite(name, value):
    with pytest.raises(ValueError, match=f"{name} must be"):
        Tuning(**{name: value})


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("exploration", 0),
        ("exploration", 1.5),
        ("half_life_turns", 0),
        ("half_life_days", 0),
        ("credit_discount", 1),
    ],
)
def test_a_constant_outside_its_range_is_refused(name, value):
    with pytest.raises(ValueError, match=f"{name} must be"):
        Tuning(**{name: value})


@pytest.mark.parametrize(
    "values",
    [{"usual_yield": 0}, {"opening_yield": -1}, {"usual_yield": float("nan")}, {"turns": 0}],
)
def test_a_prior_that_would_break_the_forecast_is_refused(values):
    with pytest.raises(ValueError, match="a prior needs"):
        Prior(**values)
