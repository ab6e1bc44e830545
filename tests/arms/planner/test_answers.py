import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scate.supervisor.arms.planner.answers import PlanForecast, read_forecast, read_steps
from scate.supervisor.model.questions import find_json_objects

seeded = settings(derandomize=True, max_examples=150, deadline=None)


@pytest.mark.parametrize(
    "reply",
    [
        '{"steps": ["build", "use"]}',
        'I would use {x} here.\n```json\n{"steps": ["build", "use"],}\n```\nGood luck {really}.',
        "{'Steps': ['build', 'use']}",
        '{steps: ["build", "use"',
        '{"plan": {"steps": [{"step": 1, "description": "build"}, {"text": "use"}]}}',
        '[{"action": "build"}, {"action": "use"}]',
        'The form is {"steps": ["a"]}, so: {"steps": ["build", "", null, "use"]}',
        "Here you are:\n1. build\n2) use",
        "**Step 1:** build\n### Step 2 - use",
    ],
)
def test_a_plan_is_found_however_it_is_wrapped(reply):
    assert read_steps(reply, 3) == ("build", "use")


@pytest.mark.parametrize("reply", ["", "I cannot help.", '{"steps": []}', '{"steps": 3}', "{{{{"])
def test_a_reply_without_steps_is_no_plan(reply):
    assert read_steps(reply, 3) is None


def test_half_a_surrogate_pair_stays_an_escape():
    assert read_steps('{"steps": ["Encode \\ud800."]}', 1) == ("Encode \\ud800.",)


def test_steps_past_the_limit_join_the_last():
    assert read_steps('{"steps": ["a", "b", "c"]}', 2) == ("a", "b\nc")


@pytest.mark.parametrize(
    ("reply", "immediate", "future"),
    [
        ('{"immediate": 7, "future": "about 12 branches"}', 7, 12),
        ('{"Immediate gain": 900, "future_value": -4}', 50, 0),
        ("Immediate gain: 3\n**Future reach:** 8.5", 3, 8.5),
        ('{"immediate": 0}', 0, None),
        ('{"immediate": "high", "future": true}', None, None),
        ('{"immediate": NaN, "future": null}', None, None),
        ("", None, None),
    ],
)
def test_an_estimate_is_repaired_or_missing_but_never_made_zero(reply, immediate, future):
    assert read_forecast(reply) == PlanForecast(None, None, immediate, future)


def test_names_come_as_a_list_or_as_text():
    forecast = read_forecast('{"runs": "a, b", "opens": [{"name": "c"}, 4, " "]}')
    assert (forecast.runs, forecast.opens) == (("a", "b"), ("c",))


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["steps", "runs", "immediate", "text"]), inner)
    ),
    max_leaves=8,
)


@seeded
@given(values, st.integers(0, 60), st.text('{}[]"\\:,1a \n', max_size=12))
def test_whatever_is_read_is_within_its_bounds(value, length, noise):
    for reply in (json.dumps(value), noise + json.dumps(value)[:length] + noise):
        steps, immediate = read_steps(reply, 2), read_forecast(reply).immediate
        assert steps is None or (1 <= len(steps) <= 2 and all(steps))
        assert immediate is None or 0 <= immediate <= 50


@seeded
@given(st.dictionaries(st.text(min_size=1), st.text() | st.integers(), min_size=1))
def test_sound_json_in_prose_comes_back_unchanged(value):
    assert list(find_json_objects(f"So:\n```json\n{json.dumps(value)}\n```\nDone.")) == [value]
