"""How each simulated agent behaves. Nothing here may be changed to suit a policy."""

from dataclasses import dataclass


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


LAZY = Character(
    "lazy",
    opening=8,
    later=2,
    beside_a_list=0,
    insight=0.1,
    stamina=5,
    follows=0.6,
    depth=0.3,
    usd_a_turn=0.08,
    usd_a_test=0.004,
)
STRONG = Character(
    "strong",
    opening=40,
    later=12,
    beside_a_list=3,
    insight=0.7,
    stamina=24,
    follows=0.9,
    depth=0.9,
    usd_a_turn=0.4,
    usd_a_test=0.025,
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

TUNING = (LAZY, STRONG, LITERAL)
HELD_OUT = (SLOPPY,)
CHARACTERS = {character.name: character for character in (*TUNING, *HELD_OUT)}
