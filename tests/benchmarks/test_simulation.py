import os
import sys
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import pytest

from scate.supervisor import api
from scate.supervisor.arms.instruction import render
from scate.supervisor.arms.sample import make_sample_briefs, make_sample_offers
from support.projects import write
from support.toy_agents import make_policy

sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))

from simulation import characters, live, subjects
from simulation.measure import SETTINGS, measure, observing
from simulation.memo import remembering
from simulation.reading import Item, read
from simulation.replay import Replay

TILL = """
    class Till:
        def __init__(self):
            self.open = False

        def unlock(self):
            self.open = True

        def sell(self, price):
            if not self.open:
                raise ValueError("locked")
            if price > 100:
                return price - 10
            return price

    def sign(number):
        if number < 0:
            return -1
        return 1
"""
WITHHELD = """
import pytest
from till import Till, sign

def test_locked():
    with pytest.raises(ValueError):
        Till().sell(1)

@pytest.mark.parametrize("price, paid", [(100, 100), (101, 91)])
def test_sold(price, paid):
    till = Till()
    till.unlock()
    assert till.sell(price) == paid

def test_negative():
    assert sign(-1) == -1

def test_zero():
    assert sign(0) == 1

def test_positive():
    assert sign(7) == 1

def test_nothing():
    sign(3)
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    files = {"till.py": TILL, "pyproject.toml": "", "tests/conftest.py": ""}
    return write(tmp_path_factory.mktemp("till"), files)


@pytest.fixture(scope="module")
def pool(project, tmp_path_factory, shared_cache):
    home = tmp_path_factory.mktemp("home")
    (home / "cache").symlink_to(shared_cache)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(os.environ, "SCATE_HOME", str(home))
        with observing(project, "till.py", Path(sys.executable)) as site:
            return measure(*site, {"tests/test_till.py": WITHHELD})


def test_a_pool_holds_only_tests_that_pass_the_gates(pool):
    assert len(pool.findings) == 5
    assert "test_nothing" not in pool.files["tests/test_till.py"]


def test_a_pool_knows_every_killer_of_a_mutant(pool):
    killers = {tuple(case.partition("::")[2] for case in each) for each in pool.killers.values()}
    assert {("test_zero",), ("test_zero", "test_positive")} <= killers


@pytest.mark.slow
def test_a_replay_goes_as_a_real_run_does(pool, project, monkeypatch):
    monkeypatch.setattr(live, "pool_for", lambda path: pool)
    options = {"python": sys.executable, "policy": "rule", "max_turns": 2, **SETTINGS}
    (real,) = api.run("till.py", repo=project, agent="simulation.live:sloppy", **options).targets
    replay = Replay(pool, project, max_turns=2)
    results = replay.play(make_policy("rule"), [characters.SLOPPY], seed=0).results
    assert any(result.rejected for result in results)
    assert [(turn.arm, len(turn.kept), len(turn.rejected)) for turn in real.turns] == [
        (result.arm, result.kept, result.rejected) for result in results
    ]
    rewards = [0.05 * result.gain - result.cost_usd for result in results]
    assert [turn.reward for turn in real.turns] == pytest.approx(rewards, abs=0.05)


def test_remembering_changes_no_episode(pool, project):
    def turns():
        replay, slow = Replay(pool, project), replace(characters.LITERAL, opening=1, stamina=1)
        episodes = (replay.play(make_policy("random"), [slow], seed) for seed in range(4))
        return [turn for episode in episodes for turn in episode.experiences]

    with remembering():
        remembered = turns()
    for one, other in zip(remembered, turns(), strict=True):
        assert (one.result, one.situation.options) == (other.result, other.situation.options)
        assert one.situation.features == pytest.approx(other.situation.features)


def test_a_ladder_is_climbed_where_the_lower_rung_gets_nowhere(pool, project):
    idle = replace(characters.LITERAL, name="idle", opening=0, later=0, stamina=0, usd_a_turn=0.01)
    able = replace(characters.LITERAL, usd_a_turn=0.01)
    results = Replay(pool, project).play(make_policy("rule"), [idle, able], seed=0).results
    assert [rung for rung, _ in groupby(each.rung for each in results)] == ["idle", "literal"]
    assert {each.rung for each in results if each.gain} == {"literal"}


def test_trimming_drops_only_what_no_withheld_test_reaches(pool):
    kept = [case for case in pool.cases if "locked" in case or "zero" in case]
    thin = replace(pool, coverage=pool.coverage.without(set(pool.cases) - set(kept)))
    assert thin.coverage.missed_lines
    assert thin.trim(1.0) == thin
    left = thin.trim(0.0).coverage
    assert (left.lines, left.missed_branches) == (tuple(sorted(thin.coverage.covered_lines)), set())


def test_the_agents_understand_the_templates():
    offers = {offer.template.removesuffix(".j2"): offer for offer in make_sample_offers()}
    untested = replace(offers["continue"], values={**offers["continue"].values, "untested": True})
    later = replace(make_sample_briefs()[0], first=False, failing=(("t.py::test_a", "Error", ""),))
    got = {arm: read(render(offers[arm], later)) for arm in SETTINGS["arms"]}
    assert {(each.path, each.failing) for each in got.values()} == {("door.py", ("t.py::test_a",))}
    assert read(render(untested, make_sample_briefs()[0])).opening
    assert (got["continue"].carry_on, got["continue"].functions) == (
        True,
        ("Door.push", "Door.lock"),
    )
    assert set(got["target_branch"].items) == {Item(7), Item(6, past=True)}
    assert [arm for arm in got if got[arm].explains_setup] == ["deepen_setup"]
    assert got["add_mutants"].items == (Item(4, mutant="a1"),)


def test_no_package_is_both_tuned_on_and_held_out():
    tuned = {subject.package for subject in subjects.TUNING}
    assert tuned.isdisjoint(subject.package for subject in subjects.HELD_OUT)
