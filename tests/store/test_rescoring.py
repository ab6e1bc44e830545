"""The log is scored afresh when the points or their worth change."""

from contextlib import closing

import pytest

from scate.policies.base import Result
from scate.supervisor.model import gain
from scate.supervisor.model.gain import Gain
from scate.supervisor.model.serial import to_json
from scate.supervisor.store.store import Store
from support.logs import log_turn
from support.toy_agents import WORTH, situation


@pytest.fixture
def store(home):
    with closing(Store(home)) as store:
        yield store


def headrooms(turn):
    return [option.headroom for option in turn.situation.options]


def test_headroom_follows_its_logged_parts(store, monkeypatch):
    parts = {"continue": Gain(lines=40, branches=90), "add_mutants": Gain(shown_kills=200)}
    log_turn(store, 0, situation=to_json(situation(100, arms=parts)), headroom=to_json(parts))
    assert headrooms(*store.read_history("claude/haiku")) == [100, 40]
    monkeypatch.setattr(gain, "BRANCH", 2.0)
    assert headrooms(*store.read_history("claude/haiku")) == [190, 40]


def test_an_older_log_keeps_its_yields_and_rescores_the_earlier_turns(store, monkeypatch):
    first = Result("continue", 30, 0.1, kept=1)
    log_turn(store, 30, situation=to_json(situation(100)))
    log_turn(store, 0, situation=to_json(situation(70, [first])))
    as_logged = [turn.situation for turn in store.read_history("claude/haiku")]
    assert as_logged == [situation(100), situation(70, [first])]
    monkeypatch.setattr(gain, "BRANCH", 2.0)
    opening, later = store.read_history("claude/haiku")
    assert (opening.result.gain, opening.situation.headroom) == (60, 200)
    assert (later.situation.earlier, later.situation.headroom) == ((opening.result,), 70)


def test_the_log_is_read_at_todays_worth(store):
    log_turn(store, 10)
    worths = [
        store.read_history("claude/haiku", each)[0].situation.worth_usd for each in (None, 0, 2)
    ]
    assert worths == [WORTH, 0, 2]


def test_a_turn_ages_by_whole_days_so_that_a_slow_run_decides_as_a_quick_one(store):
    for hours in (49, 3, 0):
        log_turn(store, 10, hours_ago=hours)
    assert [each.age_days for each in store.read_history("claude/haiku")] == [2, 0, 0]
