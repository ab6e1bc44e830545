"""Putting back what a project's modules hold, as the shared process does between runs."""

import random
import sys
import textwrap
from types import ModuleType

import pytest

from scate.supervisor.python.probe.mutation_state import ProjectState

LIB = """
    import collections, functools, random
    table, ordered = {"a": 1, "b": [2]}, collections.OrderedDict(a=1, b=2)
    items, queue, dice = {1, 2}, collections.deque([1, 2]), random.Random(0)
    class Box:
        size = 1
    class Slotted:
        __slots__ = ("size",)
    box, slotted = Box(), Slotted()
    @functools.cache
    def cached(): return []
    def remember(seen=[]): return seen
    def describe():
        held = table, ordered, sorted(items), queue, vars(box), Box.size, hasattr(Box, "more")
        return repr((held, cached(), remember(), dice.random(), "extra" in globals()))
"""
CHANGES = (
    *("table['a'] = True", "table['a'] = table.pop('a')", "table['b'].append(3)"),
    *("ordered.move_to_end('a')", "items.add(9)", "items.discard(1)", "queue.rotate()"),
    *("Box.size += 1", "Box.more = 1", "box.size = 5", "box = Box(); box.size = 6", "extra = 1"),
    *("cached().append(1)", "remember().append(1)", "dice.random()"),
)


@pytest.fixture
def load(tmp_path, monkeypatch):
    def load(more=""):
        module = ModuleType("held")
        module.__file__ = str(tmp_path / "held.py")
        monkeypatch.setitem(sys.modules, "held", module)
        exec(textwrap.dedent(LIB) + more, vars(module))
        return module, ProjectState(str(tmp_path))

    return load


def test_any_run_of_changes_is_put_back(load):
    module, state = load()
    at_first, chance = module.describe(), random.Random(0)
    for _ in range(100):
        exec("\n".join(chance.choices(CHANGES, k=3)), vars(module))
        assert state.restore()
        assert module.describe() == at_first


def test_a_change_that_cannot_be_put_back_is_noticed(load):
    module, state = load()
    module.slotted.size = 1
    assert not state.restore()


@pytest.mark.parametrize(
    "value",
    [
        *("iter([1])", "bytearray(1)", "(n for n in [1])", "iter('a').__next__"),
        "__import__('sqlite3').connect(':memory:')",
        "__import__('contextvars').ContextVar('a')",
    ],
)
def test_state_hidden_in_c_is_noticed_at_the_start(load, value):
    assert load()[1].can_be_restored
    assert not load(f"table['c'] = {value}")[1].can_be_restored
