"""Marking a change of behaviour, reading its results, and taking a change back in pieces."""

import random
from types import SimpleNamespace

import pytest

from scate.supervisor.engine.bugs.opinions import ChangeAnswer, make_opinion
from scate.supervisor.model.bugs import Claim
from scate.supervisor.model.change import Change, ChangedFile
from scate.supervisor.model.results import Difference, Failure
from scate.supervisor.python.contrast import contrast
from scate.supervisor.python.edit.append import append_module
from scate.supervisor.python.edit.marks import add_xfail, remove_xfail
from scate.supervisor.python.fixing import apply_edits
from scate.supervisor.python.reverting import _forgive, _list_hunks, revert, write_edits

MARK = 'pytest.mark.xfail(strict=True, reason="why")'


def list_marked(text, name="test_a"):
    """Give each case's values, and whether it has a mark, as pytest reads them."""
    exec(text, module := {})
    (mark,) = module[name].pytestmark
    return [(getattr(e, "values", e), bool(getattr(e, "marks", ()))) for e in mark.args[1]]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_method_is_marked_and_pytest_is_imported_after_the_standard_library(end):
    text = '"""Doc."""\nimport os\nimport shop\n\n\nclass TestA:\n    def test_a(self): ...\n'
    marked = add_xfail(text.replace("\n", end), ["TestA::test_a"], ["TestA::test_a"], "why")
    expected = text.replace("import shop", "import pytest\n\nimport shop")
    assert marked == expected.replace("    def", f"    @{MARK}\n    def").replace("\n", end)
    assert "xfail" not in remove_xfail(marked, "TestA::test_a", "why")


@pytest.mark.parametrize(
    ("names", "values", "expected"),
    [
        ('"x"', "[1, (2, 3)]", [(1, False), (((2, 3),), True)]),
        ('["x"]', "[(1,), (2,)]", [((1,), False), ((2,), True)]),
        ('"x, y"', "[\n    (1, 2),\n    PAIR,\n]", [((1, 2), False), ((3, 4), True)]),
        ('"x"', '(1, pytest.param(2, id="two"))', [(1, False), ((2,), True)]),
        ('"x"', "PAIR", [(3, False), (4, False)]),
    ],
)
def test_one_case_is_marked_where_the_function_lists_them(names, values, expected):
    text = f"import pytest\nPAIR = 3, 4\n@pytest.mark.parametrize({names}, {values})\n"
    marked = add_xfail(f"{text}def test_a(x): ...\n", ["test_a[b]"], ["test_a[a]", "test_a[b]"], "")
    assert list_marked(marked) == expected


@pytest.mark.parametrize(
    ("body", "kind", "message", "expected"),
    [
        ("x = 2; assert 5 == f(x)", "AssertionError", "assert 5 == 4", ("x = 2\nf(x)", "5", "4")),
        ("assert f() == g()", "AssertionError", "AssertionError: assert 1 == 2", ("f()", "2", "1")),
        ("t.assertEqual(f(), 2)", "AssertionError", "AssertionError: 1 != 2", ("f()", "2", "1")),
        ("f()", "KeyError", "KeyError: 1", ("f()", "no error", "raises KeyError: 1")),
        ("assert f() is None", "KeyError", "KeyError: 1", ("f()", "None", "raises KeyError: 1")),
        (
            "assert f()",
            "AssertionError",
            "assert 0",
            ("f()", "true", "false: assert 0"),
        ),
    ],
)
def test_the_input_and_both_results_are_read_off_a_failure(body, kind, message, expected):
    failure = Failure(kind, "t.py:2", f"{message}\n + where")
    assert contrast(f"def test_a():\n    {body}\n", "t.py::test_a", failure) == Difference(
        *expected
    )


@pytest.mark.parametrize(
    ("verdict", "chance", "intent"),
    [("Unintended", 20, "unclear"), ("unintended", "?", "unintended"), ("harmless", 0, "harmless")],
)
def test_a_side_effect_that_its_author_would_keep_is_not_unintended(verdict, chance, intent):
    answer = ChangeAnswer(claim=1, verdict=verdict, accepted=chance)
    opinion = make_opinion(None, answer, is_step=False)
    assert Claim("", "", "", (), "", opinion=opinion, is_change=True).intent == intent


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_reviewers_test_goes_last_and_its_imports_first(end):
    text = 'from a import b\nimport c\n\n\ndef test_a(): ...\n\n\nif __name__ == "__main__": ...\n'
    module = "import c, os\nfrom a import b, d\ndef test_new():\n    assert d\n"
    expected = text.replace("import c\n", "from a import d\nimport c\nimport os\n")
    expected = expected.replace("(): ...\n", "(): ...\n\n\ndef test_new():\n    assert d\n")
    joined = append_module(text.replace("\n", end), module)
    assert joined == expected.replace("\n", end) == append_module(joined, module)


def test_a_name_that_is_missing_costs_only_what_uses_it():
    text = 'from os import nothing, sep\nA = nothing\n@nothing\ndef f(): ...\nB = """\nx""" + sep\n'
    exec(_forgive(f"from __future__ import annotations\n{text}"), module := {})
    assert (module["B"], module.keys() & {"A", "f"}) == ("\nx/", set())


@pytest.mark.parametrize("seed", range(40))
def test_any_hunks_make_the_same_file_as_their_edits_and_all_make_the_old_one(seed):
    rng, lines = random.Random(seed), ["\n", "a = 1\n", "a = 2\n", "total += f(a)\n", "del b\n"]
    old, new = ("".join(["top\n", *rng.choices(lines, k=9)]).encode() for _ in range(2))
    observer = SimpleNamespace(
        survey=SimpleNamespace(change=Change("", "", (ChangedFile("a.py", "a.py", old, ""),))),
        old_side={"a.py": old},
        workspace=SimpleNamespace(copy=SimpleNamespace(original={"a.py": new}.get)),
    )
    hunks = [each for group in _list_hunks(observer) for each in group]
    assert revert(observer, hunks) == {"a.py": old}
    some = [each for each in hunks if rng.random() < 0.6]
    assert apply_edits(write_edits(observer, some), {"a.py": new}.get) == revert(observer, some)
