"""One small project, and tests for it, shared by the tests of the gates and of whole runs."""

import sys

from scate.supervisor import api
from support.agents import scripted
from support.projects import repository

SOURCE = """\
SEEN = []


def price(count, member=False):
    if count < 0:
        raise ValueError("negative count")
    total = count * 10
    if member:
        total -= 5
    return total


def average(prices):
    return sum(prices) / len(prices)
"""
EXISTING = """\
from shop.cart import SEEN, price


def test_one():
    assert price(1) == 10
    assert not SEEN
"""
FILES = {
    # scate's own pytest plugins would add a third to each of the many runs.
    "pyproject.toml": "[tool.pytest.ini_options]\naddopts = '--disable-plugin-autoload'\n",
    "src/shop/__init__.py": "",
    "src/shop/cart.py": SOURCE,
    "tests/test_old.py": EXISTING,
}
CART = "src/shop/cart.py"
NEW = "tests/test_new.py"
IMPORTS = "import pytest\n\nfrom shop.cart import average, price\n"
MEMBER = "\n\ndef test_member():\n    assert price(2, member=True) == 15\n"
NEGATIVE = """

def test_negative():
    with pytest.raises(ValueError, match="negative count"):
        price(-1)
"""
AVERAGE = "\n\ndef test_average():\n    assert average([2, 6]) == 4\n"
BUG = """

@pytest.mark.xfail(strict=True, reason="an empty cart has no average")
def test_empty():
    assert average([]) == 0
"""


def shop(tmp_path, extra=None):
    return repository(tmp_path / "shop", FILES | (extra or {}))


def supervise(root, *turns, targets=(CART,), **settings):
    """Runs scate with an agent that takes these turns. Mutation is off unless it is asked for."""
    agent = scripted(root.parent / f"agent-{len(list(root.parent.glob('agent-*')))}", *turns)
    defaults = {"policy": "fixed:continue", "max_turns": len(turns), "mutation": {"limit": 0}}
    chosen = defaults | {"agent_cmd": agent.command, "python": sys.executable} | settings
    return api.run(*targets, repo=root, **chosen), agent
