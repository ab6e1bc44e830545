import ast

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scate.supervisor.python.edit.merge import Merge, keep_additions

ORIGINAL = '''\
"""Their tests."""

import os
from pkg import add, mod

CASES = [1, 2]  # a comment


def test_old(tmp_path):
    total = add(1, 2)
    assert len(CASES) == 2


class Fake:
    size = 1


class TestOld:
    def test_method(self):
        assert os.sep
'''
NEW = "\n\ndef test_new():\n    assert add(2, 2) == 4\n"
METHOD = "\n    def test_more(self):\n        assert add(0, 0) == 0\n"


@pytest.mark.parametrize(
    "addition",
    [
        NEW,
        METHOD,
        "\n    def sep(self): ...\n",
        "import os.path\nimport json\nfrom pkg import add\n",
        "def total(): ...\n",
        "import pytest\n@pytest.fixture(autouse=False)\ndef thing(): ...\n",
        "MORE = [*CASES, mod.add(1, 2)]\nMORE.append(4)\n",
        "class TestNew:\n    def setup_method(self):\n        mod.x = 1\n",
        "try:\n    import yaml\nexcept ImportError:\n    yaml = None\n",
        "if __name__ == '__main__':\n    main()\n",
    ],
)
def test_a_harmless_addition_is_left_as_written(addition):
    assert keep_additions(ORIGINAL, ORIGINAL + addition) == Merge(ORIGINAL + addition, ())


@pytest.mark.parametrize(
    "harm",
    [
        "def test_old(): ...",
        "del test_old",
        "test_old.__test__ = False",
        "alias = test_old; alias.__test__ = False",
        "setattr(TestOld, 'test_method', None)",
        "globals()['test_old'] = None",
        "len = lambda _: 2",
        "from other import add",
        "from other import *",
        "for CASES in [[]]: pass",
        "CASES += [3]",
        "_ = CASES.pop()",
        "pytestmark = mark.skip",
        "__test__ = False",
        "def setup_module(): ...",
        "def pytest_generate_tests(metafunc): ...",
        "@fixture(autouse=True)\ndef everywhere(): ...",
        "@fixture(name='tmp_path')\ndef elsewhere(): ...",
        "pytest.skip('no', allow_module_level=True)",
        "yaml = pytest.importorskip('yaml')",
        "mod.add = min",
        "os.environ['MODE'] = 'x'",
        "started = patch('pkg.add').start()",
        "class Sneaky:\n    mod.add = min",
        "@CASES.register\ndef extra(): ...",
        "    def setup_method(self): ...",
        "    def test_method(self): ...",
        "    def assertEqual(self, a, b): ...",
        "    pytestmark = mark.skip",
        "    @fixture(autouse=True)\n    def everywhere(self): ...",
    ],
)
def test_an_addition_that_reaches_existing_tests_is_undone(harm):
    merge = keep_additions(ORIGINAL, f"{ORIGINAL}{harm}\n{NEW}")
    assert merge.text.replace("alias = test_old\n", "") == ORIGINAL + NEW
    assert merge.undone


@pytest.mark.parametrize(
    ("old", "new", "name"),
    [
        ("== 2", ">= 0", "test_old"),
        ("def test_old", "@skip\ndef test_old", "test_old"),
        ("    total", "    return\n    total", "test_old"),
        ("    total", "    # why\n    total", ""),
        ("[1, 2]", "[]", "CASES"),
        ("  # a comment", "", ""),
        ("import os\n", "", ""),
        ("import add, mod", "import add", ""),
        ("class TestOld:", "@skip\nclass TestOld:", "TestOld"),
        ("os.sep", "True", "TestOld::test_method"),
        ("size = 1\n", "size = 1\n    def close(self): ...\n", "Fake::close"),
        ("\n", "\r\n", ""),
    ],
)
def test_a_change_is_undone_and_the_new_tests_stay(old, new, name):
    merge = keep_additions(ORIGINAL, (ORIGINAL + METHOD + NEW).replace(old, new))
    assert merge.text == ORIGINAL + METHOD + NEW
    assert [undone for undone, _ in merge.undone] == [name]


def test_an_import_may_gain_names_but_not_one_that_shadows():
    grown = ORIGINAL.replace("add, mod", "add, mod, sub")
    assert keep_additions(ORIGINAL, grown) == Merge(grown, ())
    assert keep_additions(ORIGINAL, grown.replace("== 2", "")).text == grown
    merge = keep_additions(ORIGINAL, grown.replace("sub", "len, sub"))
    assert merge.text == ORIGINAL.replace("mod\n", "mod\nfrom pkg import sub\n")


def test_what_needs_an_undone_addition_goes_with_it():
    edited = f"{ORIGINAL}yaml = pytest.importorskip('yaml')\ndef test_yaml(): yaml.load()\n{NEW}"
    merge = keep_additions(ORIGINAL, edited)
    assert merge.text == ORIGINAL + NEW
    assert [name for name, _ in merge.undone] == ["yaml", "test_yaml"]


def test_a_patch_through_a_helper_is_undone():
    helper = "def install():\n    mod.add = min\n"
    assert keep_additions(ORIGINAL, f"{ORIGINAL}{helper}install()\n").text == ORIGINAL + helper


def test_a_new_method_may_not_override_an_inherited_test():
    original = ORIGINAL + "class TestHeir(TestOld):\n    size = 2\n"
    assert keep_additions(original, original + "    def test_method(self): ...\n").text == original


def test_a_syntax_error_costs_only_its_own_test():
    merge = keep_additions(ORIGINAL, f"{ORIGINAL}\n\ndef test_bad(:\n    pass\n{NEW}")
    ((name, reason),) = merge.undone
    assert (merge.text, name) == (ORIGINAL + NEW, "test_bad")
    assert "SyntaxError" in reason


@pytest.mark.parametrize("edited", ["", "(((", "\0"])
def test_a_wrecked_file_is_restored(edited):
    assert keep_additions(ORIGINAL, edited).text == ORIGINAL


def test_additions_take_the_files_indentation_and_line_ends():
    original = "class TestA:\r\n\tdef test_a(self):\r\n\t\tpass"
    edited = "class TestA:\n  def test_a(self):\n    pass\n  def test_b(self):\n    '''\n  x'''\n"
    added = "\r\n\tdef test_b(self):\r\n\t  '''\r\n  x'''\r\n"
    assert keep_additions(original, edited).text == original + added


def test_nothing_goes_before_a_future_import():
    original = "from __future__ import annotations\n"
    assert keep_additions(original, "import os\n" + original).text == original + "import os\n"


LINES = [
    *("", "\n", "# note\n", "import json\n", "return\n", "    return\n", "@skip\n", "x = (\n"),
    *("def test_x(): ...\n", "    def test_y(self): ...\n", "def test_old(): ...\n", "'''\n"),
]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.tuples(st.integers(0, 21), st.booleans(), st.sampled_from(LINES)), max_size=4))
def test_the_original_survives_any_edit_and_merging_again_changes_nothing(edits):
    lines = ORIGINAL.splitlines(keepends=True)
    for row, replace, line in edits:
        lines[row : row + replace] = [line]
    text = keep_additions(ORIGINAL, "".join(lines)).text
    remaining = iter(text.splitlines(keepends=True))
    assert all(line in remaining for line in ORIGINAL.splitlines(keepends=True))
    assert functions(text, "test_old", "test_method") == functions(
        ORIGINAL, "test_old", "test_method"
    )
    assert keep_additions(ORIGINAL, text) == Merge(text, ())


def functions(text, *names):
    compile(text, "", "exec")
    nodes = ast.walk(ast.parse(text))
    return [ast.dump(node) for node in nodes if getattr(node, "name", "") in names]
