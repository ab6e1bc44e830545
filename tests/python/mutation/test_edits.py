"""What an edit to the source can affect, and which files could import a target."""

import textwrap

import pytest

from scate.supervisor.python.mutation.cache_folder import Importers
from scate.supervisor.python.mutation.edits import trace_edit

LIB = textwrap.dedent("""
    LIMIT = 1
    def leaf(): return 2
    def caller(): return leaf()
    def listed(): return 3
    TABLE = {"a": listed}
    def dispatch(key): return TABLE[key]()
    def early(): return 4
    VALUE = early()
    @route
    def routed(): return 5
    def apart(size): return size + 6
    class Box:
        def __len__(self): return 7
        def size(self): return 8
    def make(): return Box()
""")
VISITOR = "from lib import leaf, make\ndef build(): return make()\n"
VISITOR += "def visit(kind): return globals()['visit_' + kind]()\ndef visit_a(): return 9\n"


def affected(old, new):
    before = {"lib.py": LIB, "visitor.py": VISITOR}
    edit = trace_edit(before, {path: text.replace(old, new) for path, text in before.items()})
    return {name.partition("::")[2] or name for name in edit.by_name.functions}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("+ 6", "+   6  # as before", set()),
        ("+ 6", "+ 60", {"apart"}),
        ("return 2", "return 20", {"leaf", "caller"}),
        ("return 3", "return 30", {"listed", "dispatch"}),
        ("return 8", "return 80", {"size", "Box.size"}),
        ("return 7", "return 70", {"__len__", "Box.__len__", "make", "build", "visit"}),
        ("return 9", "return 90", {"visit_a", "visit"}),
        ("def apart", "def new(): pass\ndef apart", {"new"}),
    ],
)
def test_an_edit_spreads_to_whatever_may_call_it(old, new, expected):
    assert affected(old, new) == expected


@pytest.mark.parametrize(
    "old", ["LIMIT = 1", "return 4", "return 5", "def apart"], ids=["value", "run", "route", "gone"]
)
def test_an_edit_to_what_import_does_affects_the_whole_file(old):
    assert "lib.py" in affected(old, old + "0")


def test_a_test_is_affected_by_what_it_calls_or_names_or_if_that_is_unknown():
    edit = trace_edit({"lib.py": LIB}, {"lib.py": LIB.replace("return 2", "return 20")})
    assert not edit.affects({"lib.py::apart"}, {"lib", "apart"})
    assert edit.affects({"lib.py::caller"}, set())
    assert edit.affects(set(), {"leaf"})
    assert edit.affects(set(), {"getattr", "lib"})
    assert edit.affects(None, set())


def test_a_method_is_out_of_reach_of_a_test_that_never_comes_to_its_class():
    lib = LIB + "def measure(thing): return thing.size()\n"
    edit = trace_edit({"lib.py": lib}, {"lib.py": lib.replace("return 8", "return 80")})
    assert not edit.affects({"lib.py::measure"}, set())
    assert not edit.affects({"lib.py::make"}, set())
    assert edit.affects({"lib.py::measure", "lib.py::make"}, set())


def test_a_new_file_may_affect_anything():
    assert trace_edit({"lib.py": LIB}, {"lib.py": LIB, "plugin.py": ""}) is None


FILES = {
    "shop/__init__.py": "",
    "shop/rates.py": "",
    "shop/till.py": "from . import (\n    rates,\n)",
    "shop/door.py": "",
    "tests/test_till.py": "from shop import till",
    "tests/test_door.py": "from shop import door",
    "tests/test_cli.py": "import subprocess",
}


def list_importers(target, added):
    found = Importers(FILES | added).find(target)
    return found and {path[11:-3] for path in found if path.startswith("tests/test_")}


@pytest.mark.parametrize(
    ("added", "expected"),
    [
        ({}, {"till", "cli"}),
        ({"shop/__init__.py": "from . import rates"}, {"till", "cli", "door"}),
        ({"tests/conftest.py": "import shop.till"}, {"till", "cli", "door"}),
        ({"shop/plugin.py": "import pytest, shop.rates"}, None),
    ],
)
def test_the_files_that_could_import_a_target_are_found(added, expected):
    assert list_importers("shop/rates.py", added) == expected
