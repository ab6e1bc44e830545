"""What stops counting as headroom, and what does not."""

from dataclasses import replace

import pytest

from scate.policies.base import Choice, Result
from scate.supervisor.arms.base import Offer
from scate.supervisor.arms.listing import ANYTHING, key
from scate.supervisor.arms.registry import load_arms
from scate.supervisor.engine import choose
from scate.supervisor.engine.equivalents import read_impossible_paths
from scate.supervisor.engine.headroom import count_asked, keep_reachable
from scate.supervisor.model.coverage import FileCoverage
from scate.supervisor.model.job import ImpossiblePath, Job
from scate.supervisor.model.mutants import Fate, Judgement, Mutant, Share
from scate.supervisor.model.serial import from_plain, to_plain
from scate.supervisor.model.turn import JudgedTurn, Turn
from scate.supervisor.settings.model import Settings
from support.observed import job_of, observed, said, unrun

ARMS = load_arms(["continue", "target_branch", "deepen_setup", "add_mutants", "covqvalue"])
GATE = """
class Gate:
    def __init__(self):
        self.key = 1
    def lose(self):
        self.key = None
    def open(self):
        if self.key is None:
            self.key = 2
            return "forced"
        return "open"
"""


def hidden(line, fate):
    return Judgement(Mutant(f"h{line}", line, "Gate.open", "string", "a", "b", Share.HIDDEN), fate)


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    """All is reached but lines 8 and 9, and the branch to them."""
    seen = observed(tmp_path_factory.mktemp("gate"), GATE, "Gate().open(); Gate().lose()")
    return replace(seen, mutants=(hidden(9, Fate.UNCOVERED), hidden(10, Fate.SURVIVED)))


def weigh(observation, root, **remembered):
    job = from_plain(Job, to_plain(job_of(observation, **remembered)))
    reachable = keep_reachable(job, observation)
    offers = choose.collect_offers(ARMS, job, choose.make_context(job, reachable, root, ()))
    return offers, choose.measure_headroom(job, reachable, offers, Settings())


@pytest.mark.parametrize(
    "remembered",
    [
        {"settled": {7: False}},
        {"impossible": (ImpossiblePath(8, "no"),)},
        {"impossible": (ImpossiblePath((7, 8), "no"),)},
        {"asked": dict.fromkeys(map(key, [8, 9, (7, 8)]), 2)},
    ],
)
def test_a_closed_path_leaves_every_arm_and_takes_its_mutants_along(gate, tmp_path, remembered):
    offers, whole = weigh(gate, tmp_path)
    assert set(offers) == {"continue", "target_branch", "deepen_setup", "covqvalue"}
    offers, left = weigh(gate, tmp_path, **remembered)
    assert list(offers) == ["continue"]
    assert "Not reached" not in said(offers["continue"], gate)
    assert (left["continue"].lines, left["continue"].branches) == (0, 0)
    assert left["continue"].hidden_kills == whole["continue"].hidden_kills / 2


def test_hidden_survivors_count_until_two_general_requests_in_a_row_kill_none(gate, tmp_path):
    job = job_of(gate, pending=pending(Offer("", {}, aims_at_all=True)), asked={ANYTHING: 1})
    killed = replace(gate, mutants=(hidden(10, Fate.KILLED),))
    assert count_asked(job, judged(5), killed) == {}
    asked = count_asked(job, judged(5), gate)
    assert weigh(gate, tmp_path, settled={7: False}, asked=job.asked)[0]
    assert not weigh(gate, tmp_path, settled={7: False}, asked=asked)[0]


def test_a_request_that_was_made_is_not_on_offer_again(gate, tmp_path):
    first, _ = weigh(gate, tmp_path)
    sent = frozenset(each.digest for each in first.values())
    assert weigh(gate, tmp_path, sent=sent)[0] == {}
    again, _ = weigh(gate, tmp_path, sent=sent, asked={ANYTHING: 1})
    assert list(again) == ["continue"]
    assert said(again["continue"], gate) != said(first["continue"], gate)


def pending(offer):
    return Turn(Choice("arm", 1.0), "agent", offer=offer)


def judged(tests):
    kept = tuple(f"test_it.py::test_{n}" for n in range(tests))
    return JudgedTurn(Result("arm", 1.0, 0.1), 1.0, 0.0, "done", kept)


@pytest.mark.parametrize(
    ("closed", "tests", "earlier", "refused"),
    [(10, 10, [], 0), (10, 10, [10], 0), (10, 10, [80], 30), (35, 35, [], 5), (0, 10, [], 40)],
)
def test_only_what_an_agent_had_room_for_was_asked_in_vain(closed, tests, earlier, refused):
    lines = tuple(range(1, 41))
    offer = Offer("", {}, frozenset(lines), items=tuple(map(key, lines)))
    before = unrun("x = 1\n" * 40)
    job = job_of(before, pending=pending(offer), turns=tuple(map(judged, earlier)))
    after = replace(before, coverage=FileCoverage(lines, (), {"test": (1 << closed) - 1}))
    assert count_asked(job, judged(tests), after) == dict.fromkeys(offer.items[40 - refused :], 1)


@pytest.mark.parametrize(
    ("reply", "items"),
    [
        ("IMPOSSIBLE 8: 3 is no key", [8]),
        ("- **IMPOSSIBLE line 8:** 3 is no key", [8]),
        ("`IMPOSSIBLE src/mod.py:8: 3 is no key`", [8]),
        ("IMPOSSIBLE line 8 `x = {1: 2}`: 3 is no key", [8]),
        ("IMPOSSIBLE lines 7-9 and 12 - 3 is no key", [8, 9, 12]),
        ("IMPOSSIBLE 20: 3 is no key", [(20, 24)]),
        ("IMPOSSIBLE past line 12: 3 is no key", [(12, -5)]),
        ("IMPOSSIBLE 80: 3 is no key", []),
        ("IMPOSSIBLE 1-9999: it needs a network", []),
        ("IMPOSSIBLE 8", []),
        ("IMPOSSIBLE <line number>: <why>", []),
        ("It is not IMPOSSIBLE 8: 3 is no key", []),
    ],
)
def test_impossible_paths_are_read_as_models_write_them(reply, items):
    offer = Offer("", {}, frozenset([8, 9, 12]), frozenset([(12, 13), (12, -5), (20, 24)]))
    assert read_impossible_paths(reply, offer) == [ImpossiblePath(e, "3 is no key") for e in items]
