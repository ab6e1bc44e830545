import json
from contextlib import closing
from dataclasses import fields, replace
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest

from scate.policies import base
from scate.supervisor.drivers.sharing import exchange
from scate.supervisor.errors import UsageError
from scate.supervisor.store.history import HISTORY, list_learners
from scate.supervisor.store.store import Store
from support.logs import gains, log_turn

VERSION_1 = Path(__file__).with_name("version-1.json")
FIRST = ("agents", "claude/haiku", 0)


@pytest.fixture
def mine(tmp_path):
    with closing(Store(tmp_path / "mine")) as store:
        yield store


@pytest.fixture
def theirs(tmp_path):
    with closing(Store(tmp_path / "theirs")) as store:
        yield store


@pytest.fixture
def export(tmp_path):
    def export(store):
        exchange.export_to(store, list_learners(store.db), tmp_path / "shared.json")
        return tmp_path / "shared.json"

    return export


def test_a_colleague_learns_exactly_what_i_did_with_a_plan_as_one_decision(mine, theirs, export):
    log_turn(mine, 4, part_of=log_turn(mine, 3))
    log_turn(mine, 5, arm="add_mutants")
    log_turn(mine, 6, target="other.py")
    log_turn(mine, 99, learnable=0)
    exchange.import_from(theirs, export(mine))

    ours, others = (
        [replace(each, age_days=0) for each in store.read_history("claude/haiku")]
        for store in (mine, theirs)
    )
    assert ours == others
    assert gains(theirs) == [7, 5, 6]
    assert others[0].episode == others[1].episode != others[2].episode


def test_imported_turns_take_their_place_in_time_and_age(mine, theirs, export):
    for hours in (72, 24):
        log_turn(mine, hours, hours_ago=hours)
    for hours in (96, 48, 12):
        log_turn(theirs, hours, hours_ago=hours, run="their run")
    exchange.import_from(mine, export(theirs))

    assert gains(mine) == [96, 72, 48, 24, 12]
    assert mine.read_history("claude/haiku")[0].age_days == pytest.approx(4, abs=0.01)


def test_old_imports_do_not_push_out_newer_turns(mine, theirs, export):
    with theirs.atomically():
        for _ in range(HISTORY):
            log_turn(theirs, 1, hours_ago=5, run="their run")
    log_turn(mine, 2, hours_ago=1)
    exchange.import_from(mine, export(theirs))
    assert gains(mine) == [1] * (HISTORY - 1) + [2]


def test_nothing_is_added_twice_even_when_it_comes_back_from_a_colleague(mine, theirs, export):
    log_turn(mine, 1)
    log_turn(theirs, 2, run="their run")
    first, again = (exchange.import_from(theirs, export(mine)) for _ in range(2))
    back = exchange.import_from(mine, export(theirs))

    assert [each.added["claude/haiku"] for each in (first, again, back)] == [1, 0, 1]
    assert (again.already_known, back.already_known) == (1, 1)
    assert gains(mine) == gains(theirs) == [1, 2]


def test_imported_turns_are_scored_with_the_readers_reward(mine, theirs, export, monkeypatch):
    log_turn(theirs, 3)
    exchange.import_from(mine, export(theirs))
    monkeypatch.setattr("scate.supervisor.model.gain.BRANCH", 2.0)
    assert gains(mine) == [6]


def test_a_model_that_is_a_path_is_hidden_and_still_matches(mine, theirs, export):
    learner = "openai//home/secret/model.gguf"
    log_turn(theirs, 3, learner=learner)
    log_turn(mine, 4, learner=learner, run="my run")
    file = export(theirs)
    exchange.import_from(mine, file)

    assert "secret" not in file.read_text()
    assert (list_learners(mine.db), gains(mine, learner)) == ([learner], [3, 4])


def test_reset_forgets_one_agent_and_its_own_export_brings_it_back(mine, theirs, export):
    log_turn(theirs, 1, run="their run")
    log_turn(mine, 2)
    log_turn(mine, 3, learner="gemini/default")
    exchange.import_from(mine, export(theirs))
    backup = export(mine)

    assert exchange.reset(mine, ["claude/haiku"]).forgotten == {"claude/haiku": 2}
    assert (gains(mine), gains(mine, "gemini/default")) == ([], [3])
    log_turn(mine, 4)
    assert gains(mine) == [4]
    exchange.import_from(mine, backup)
    assert gains(mine) == [1, 2, 4]


def test_a_turn_that_no_reader_would_take_is_left_out_of_the_export(mine, tmp_path):
    log_turn(mine, 1)
    log_turn(mine, 2, hours_ago=-100)
    exported = exchange.export_to(mine, ["claude/haiku"], tmp_path / "shared.json")
    assert (exported.decisions, exported.left_out) == ({"claude/haiku": 1}, 1)


def test_a_file_of_version_1_is_still_read(mine):
    exchange.import_from(mine, VERSION_1)
    assert gains(mine) == [3, 5]


@pytest.mark.parametrize("name", ["Option", "Result", "Situation"])
def test_the_format_holds_all_that_a_policy_sees(name):
    assert getattr(exchange, f"Shared{name}").model_fields.keys() == {
        f.name for f in fields(getattr(base, name))
    }


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (("format",), "other", "no whole file from"),
        (("version",), 2, "newer scate"),
        (("agents", "\x1b[2J"), [], "should match pattern"),
        ((*FIRST, "source"), "code", "Extra inputs"),
        ((*FIRST, "probability"), 0, "0.probability"),
        ((*FIRST, "probability"), 0.001, "does not follow from its weights"),
        ((*FIRST, "started"), 1e11, "in the future"),
        ((*FIRST, "steps"), [], "at least 1"),
        ((*FIRST, "steps", 0, "result", "arm"), "other", "not on offer"),
        ((*FIRST, "steps", 0, "result", "cost_usd"), -1, "cost_usd"),
        ((*FIRST, "steps", 0, "gain", "bugs"), 0.5, "valid integer"),
        ((*FIRST, "steps", 0, "gain", "fame"), 1, "knows no gain in fame"),
        ((*FIRST, "situation", "features", "loc"), float("nan"), "finite"),
        ((*FIRST, "situation", "features", "loc"), 1e300, "less than"),
        (("agents", "claude/haiku", 1, "id"), "1", "1.id"),
    ],
)
def test_a_file_with_one_fault_is_refused_whole(mine, tmp_path, place, value, message):
    values = json.loads(VERSION_1.read_text())
    reduce(getitem, place[:-1], values)[place[-1]] = value
    (tmp_path / "bad.json").write_text(json.dumps(values))

    with pytest.raises(UsageError, match=message):
        exchange.import_from(mine, tmp_path / "bad.json")
    assert list_learners(mine.db) == []


@pytest.mark.parametrize(
    "data", [b"", b"[]", b'{"format": "sca', b"\xff\xff\xff", b"[" * 5000], ids=len
)
def test_what_is_no_export_is_refused(mine, tmp_path, data):
    (tmp_path / "bad.json").write_bytes(data)
    with pytest.raises(UsageError, match="no whole file from"):
        exchange.import_from(mine, tmp_path / "bad.json")


def test_a_file_past_the_limit_is_refused(mine, tmp_path):
    with (tmp_path / "big.json").open("wb") as file:
        file.truncate(exchange.LARGEST_FILE + 1)
    with pytest.raises(UsageError, match="over 16 MB"):
        exchange.import_from(mine, tmp_path / "big.json")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_an_editor_has_saved_is_read(mine, tmp_path, encoding):
    (tmp_path / "saved.json").write_text(VERSION_1.read_text(), encoding, newline="\r\n")
    assert exchange.import_from(mine, tmp_path / "saved.json").added == {"claude/haiku": 2}
