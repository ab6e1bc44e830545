import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scate.supervisor.delivery.set_cover import pick_cover, pick_second_witnesses
from scate.supervisor.engine.ranking import Candidate, adjust_turn, reward_each_test


def candidate(name, items, quality=0.8, lines=3):
    return Candidate(name, frozenset(items), frozenset(items), quality, lines)


def adjustment(useful=0, redundant=0, failed=0):
    tests = [candidate("useful", [f"{n}a", f"{n}b"]) for n in range(useful)]
    tests += [candidate("redundant", "")] * redundant
    return adjust_turn(reward_each_test(tests, ()), failed)


def test_a_test_earns_only_for_kills_that_no_earlier_test_made():
    tests = [
        candidate("idle", "z"),
        candidate("first", "abz", quality=1),
        candidate("last", "bc", quality=0),
    ]
    assert reward_each_test(tests, {"z"}) == [-0.05, 2.5, 1]


def test_the_penalty_for_redundancy_grows_and_levels_off():
    rewards = reward_each_test([candidate("idle", "")] * 20_000, ())
    assert 0 > rewards[0] > rewards[10] > rewards[-1] == -1


def test_a_long_turn_in_which_few_tests_make_every_kill_is_still_excellent():
    assert adjustment(useful=25) > adjustment(useful=25, redundant=257) > 0.7


def test_failing_is_worse_than_redundant_and_both_are_worse_than_nothing():
    assert adjustment(failed=5) < adjustment(redundant=5) < adjustment() == 0
    assert adjustment(useful=5, failed=5) < adjustment(useful=5, redundant=5)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.floats(-1e6, 1e6)), st.integers(0, 50))
def test_the_adjustment_is_bounded(rewards, failures):
    assert -1 <= adjust_turn(rewards, failures) <= 1


@pytest.mark.parametrize("worse", [{"quality": 0.2}, {"lines": 30}])
def test_of_two_tests_that_add_the_same_the_better_one_is_kept(worse):
    tests = [candidate("worse", "ab", **worse), candidate("better", "ab")]
    assert pick_cover(tests) == ["better"]


def test_a_pick_that_later_picks_make_redundant_is_dropped():
    tests = [candidate("wide", "abcd"), candidate("left", "abx"), candidate("right", "cdy")]
    assert pick_cover(tests) == ["left", "right"]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.text("abcdefgh"), st.floats(0, 1))))
def test_the_selection_keeps_every_item_and_needs_every_test(specs):
    tests = {str(n): candidate(str(n), *spec) for n, spec in enumerate(specs)}
    kept = pick_cover(list(tests.values()))
    wanted = {item for test in tests.values() for item in test.items}
    assert {item for name in kept for item in tests[name].items} == wanted
    for name in kept:
        assert wanted - {item for other in kept if other != name for item in tests[other].items}


def test_second_witnesses_go_where_the_kept_tests_are_thinnest_and_take_new_paths():
    kept = {"one": "abc", "two": "abd", "three": "abxy"}
    others = {"well_trodden": "ab", "same_path": "abc", "thin": "xy", "thin_again": "xy"}
    tests = [candidate(name, items) for name, items in (kept | others).items()]
    assert pick_second_witnesses(tests, kept, 9) == ["thin", "well_trodden"]
    assert pick_second_witnesses(tests, kept, 1) == ["thin"]
    assert pick_second_witnesses(tests, kept, -3) == []
