"""How each simulated agent behaves. Nothing here may be changed to suit a policy."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

from scate.supervisor.model.serial import from_plain

FITTED = Path(__file__).with_name("fitted.json")
"""Written by `simulate.py fit`."""


@dataclass(frozen=True)
class Character:
    name: str
    opening: int
    """Tests that it thinks of by itself when it is first asked for a module's tests."""
    later: int
    """The same, when it is told to continue."""
    beside_a_list: int
    """The same, on top of what an instruction lists."""
    insight: float
    """The chance that such a test is the one that adds most, and not just any."""
    stamina: int
    """The most items of a list that it attempts in a turn."""
    follows: float
    """The chance that an attempt at a listed item succeeds, if any withheld test can."""
    depth: float
    """The chance that it manages one of the longest tests without being told of the set-up."""
    usd_a_turn: float
    usd_a_test: float
    """For each attempt, also one that comes to nothing."""
    fails: float = 0.0
    """The chance that a test has a wrong assertion."""
    flakes: float = 0.0
    """The chance that a test's result depends on the hash seed."""
    repairs: float = 1.0
    """The chance that it rewrites a failing test that is sent back."""
    written: tuple[float, float] | None = None
    """How many tests a replay counts for a turn, and for each withheld test that it takes. One of
    a model's tests may do the work of several. None counts the withheld tests' cases."""


_FIT = json.loads(FITTED.read_text())
BEYOND: float = _FIT["beyond"]
"""The share of what no withheld test reaches or kills that stays in a module."""
STRONG, LAZY = (from_plain(Character, _FIT["characters"][name]) for name in ("strong", "lazy"))

# The rest is invented.
DEAR = replace(
    STRONG, name="dear", usd_a_turn=10 * STRONG.usd_a_turn, usd_a_test=10 * STRONG.usd_a_test
)
LITERAL = Character(
    "literal",
    opening=5,
    later=1,
    beside_a_list=0,
    insight=0.0,
    stamina=40,
    follows=0.95,
    depth=0.5,
    usd_a_turn=0.15,
    usd_a_test=0.008,
)
SLOPPY = Character(
    "sloppy",
    opening=18,
    later=9,
    beside_a_list=2,
    insight=0.2,
    stamina=12,
    follows=0.6,
    depth=0.6,
    usd_a_turn=0.15,
    usd_a_test=0.01,
    fails=0.3,
    flakes=0.15,
    repairs=0.6,
)

TUNING = (LAZY, STRONG, DEAR, LITERAL)
HELD_OUT = (SLOPPY,)
CHARACTERS = {character.name: character for character in (*TUNING, *HELD_OUT)}
