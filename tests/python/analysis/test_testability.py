import pytest
from radon.metrics import mi_visit

from scate.supervisor.python.analysis.testability import measure_classes, measure_testability
from support.observed import observed, unrun

SHOP = '''
import time
from decimal import Decimal
from typing import Any

class Till:
    """Takes money."""

    def __init__(self, drawer, rate=1):
        # Nothing is owed yet.
        self.drawer = drawer
        self.owed = Decimal(0)

    def pay(self, coins: Any):
        for coin in coins:
            if self.owed > coin:
                self.owed -= coin
            elif coin:
                self.close()

    def close(self):
        return stamp(self.drawer.lock())

    class Receipt:
        def total(self):
            return 0

def stamp(value):
    return value, time.time()
'''


def measured(source, name=None):
    observation = unrun(source, name)
    return measure_testability(observation.target, observation.coverage)


def test_a_class_is_measured_by_the_documented_definitions():
    till = measured(SHOP, "Till")
    assert (till.loc, till.wmc, till.nesting) == (15, 7, 2)
    assert till.rfc == 4 + 3  # its functions; Decimal, stamp and self.drawer.lock
    assert till.coupling == 2  # Decimal and stamp
    assert till.lcom == 0.5
    assert till.setup_difficulty == 2  # one argument to supply, one attribute that steers


def test_a_module_adds_its_functions_and_what_they_depend_on():
    module = measured(SHOP)
    assert (module.wmc, module.setup_difficulty) == (8, 4)


def test_a_named_method_is_measured_alone():
    pay = measured(SHOP, "Till.pay")
    assert (pay.loc, pay.wmc, pay.missed_complexity) == (6, 4, 4)


def test_classes_lists_nested_ones_and_only_those_in_the_target():
    whole, function = unrun(SHOP), unrun(SHOP, "stamp")
    found = measure_classes(whole.target, whole.coverage)
    assert {name: each.wmc for name, each in found.items()} == {"Till": 7, "Till.Receipt": 1}
    assert measure_classes(function.target, function.coverage) == {}


def test_missed_complexity_falls_from_wmc_to_nothing(tmp_path):
    source = "def sign(n):\n    if n < 0:\n        return -1\n    return 1\n"
    runs = [observed(tmp_path, source, calls) for calls in ("", "sign(1)", "sign(1), sign(-1)")]
    missed = [measure_testability(run.target, run.coverage).missed_complexity for run in runs]
    assert missed == [2, pytest.approx(2 * 2 / 5), 0]


def test_maintainability_is_radons_on_plain_code():
    source = "def f(a, b):\n    if a > b:\n        return a - b\n    return a * 2\n"
    assert measured(source).maintainability == pytest.approx(mi_visit(source, multi=True))


@pytest.mark.parametrize("source", ["", "# only a comment\n", '"""Only a docstring."""\n'])
def test_a_module_without_code_has_nothing_to_test(source):
    empty = measured(source)
    assert (empty.loc, empty.wmc, empty.lcom, empty.maintainability) == (0, 0, 0, 100)
