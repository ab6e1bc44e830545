import json
import random

import pytest

from scate.supervisor.engine.bugs.opinions import ReviewAnswer, read_answers
from scate.supervisor.model.bugs import BugVerdict, Claim, Opinion, Replacement, TrialFix
from scate.supervisor.python.edit.marks import remove_xfail
from scate.supervisor.python.excerpt import (
    digest_excerpt,
    excerpt_test,
    find_private_names,
    write_excerpt,
)
from scate.supervisor.python.fixing import Misfit, apply_edits
from scate.supervisor.workspace.dismissals import FILE, Dismissal, add_dismissal, read_above
from support.reviewing import opinion

MODULE = '''\
import os, pytest
from shop import cart, till

LIMIT = 3

@pytest.fixture
def full():
    cart._CACHE.clear()
    return cart.fill(LIMIT)

class TestCart:
    def test_other(self):
        assert till.is_open(os.name)

    @pytest.mark.xfail(strict=True, reason="secret")
    @pytest.mark.parametrize("n", [pytest.param(1, marks=pytest.mark.xfail(reason="secret"))])
    def test_it(self, full, n):
        """A secret."""
        assert full._items == n, "secret"  # secret
'''


def test_an_excerpt_stands_alone_and_keeps_no_argument():
    excerpt = excerpt_test(MODULE, "TestCart::test_it[1]")
    text = write_excerpt(excerpt)
    assert text.startswith("import pytest\nfrom shop import cart\n\n\nLIMIT = 3")
    assert "cart.fill(LIMIT)" in text
    assert not any(word in text for word in ("secret", "xfail", "test_other"))
    assert find_private_names(excerpt) == ["_items"]


@pytest.mark.parametrize(
    ("other", "is_same"),
    [
        (
            "from shop import cart\ndef test_b():\n    got = cart.total(2)\n    assert got == 5",
            True,
        ),
        (
            "import shop.cart as c\nN = 2\nclass TestB:\n def test_b(s): assert c.total(N) == 5",
            True,
        ),
        ("from shop.cart import total\ndef test_b():\n    assert total(2) == 6", False),
        ("from shop.cart import total\ndef test_b():\n    assert total(2) != 5", False),
        ("from shop.till import total\ndef test_b():\n    assert total(2) == 5", False),
    ],
)
def test_a_test_is_known_by_what_it_does(other, is_same):
    first = excerpt_test(
        "from shop.cart import total\ndef test_a(): assert total(2) == 5", "test_a"
    )
    second = excerpt_test(other, "TestB::test_b" if "TestB" in other else "test_b")
    assert (digest_excerpt(first) == digest_excerpt(second)) == is_same


@pytest.mark.parametrize(
    "pair",
    [
        ("f(1, 0) == 1", "f(0, 1) == 0"),
        ("f([]) == 0", "f({}) == 0"),
        ("f(g(1))", "g(f(1))"),
        ("empty.total()", "refunded.total()"),
        ("f(1)", "f(1.0)"),
    ],
)
def test_tests_that_are_made_of_the_same_parts_are_told_apart(pair):
    texts = (f"from shop import *\ndef test_a(empty, refunded): assert {each}" for each in pair)
    first, second = (excerpt_test(text, "test_a") for text in texts)
    assert digest_excerpt(first) != digest_excerpt(second)
    assert "import *" in write_excerpt(first)


def test_only_the_marks_of_the_fixed_bug_are_removed():
    marks = ", ".join(f"pytest.param({n}, marks=pytest.mark.xfail(reason='{n}'))" for n in (1, 2))
    text = f"import pytest\n\n@pytest.mark.parametrize('n', [{marks}])\ndef test_a(n): ...\n"
    expected = text.replace(", marks=pytest.mark.xfail(reason='1')", "")
    assert remove_xfail(text, "test_a", "1") == expected
    text = "import os\r\nimport pytest\r\n\r\n@pytest.mark.xfail(\r\n reason='1')\r\n"
    text += "def test_a(): os\r\n"
    assert remove_xfail(text, "test_a", "1") == "import os\r\n\r\ndef test_a(): os\r\n"


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf", b"# coding: latin-1 \xe9\r\n"])
def test_an_edit_keeps_the_files_encoding_and_line_ends(start):
    files = {"a.py": start + b"x = 1\r\ny = 2\r\n"}
    edited = apply_edits([Replacement("a.py", "1\ny", "1\nz = 0\ny")], files.get)
    assert edited == {"a.py": start + b"x = 1\r\nz = 0\r\ny = 2\r\n"}
    for path, old in (("a.py", " = "), ("a.py", "w"), ("a.py", ""), ("b.py", "x")):
        with pytest.raises(Misfit):
            apply_edits([Replacement(path, old, "")], files.get)


def test_a_damaged_answer_loses_only_itself():
    rng, junk = random.Random(0), [None, -1, 1e9, "high", [], {"a": 1}, float("nan"), [[1]]]
    for _ in range(200):
        sound, damaged = {"claim": 1, **opinion()}, {"claim": 2, **opinion()}
        damaged[rng.choice(sorted(damaged))] = rng.choice(junk)
        reply = json.dumps({"claims": rng.sample([sound, damaged, rng.choice(junk)], 3)})
        answers = read_answers(ReviewAnswer, reply)
        assert answers[1].verdict == "confirmed"
        assert 2 in answers or damaged["claim"] != 2 or damaged["verdict"] != "confirmed"
        assert all(0 <= each.accepted <= 100 for each in answers.values())


def test_whatever_speaks_against_a_claim_lowers_its_score():
    rng = random.Random(0)
    for _ in range(100):
        marks = [rng.randint(1, 4) for _ in range(3)]
        said = Opinion(BugVerdict.CONFIRMED, *marks, rng.uniform(0.1, 1))

        def score(fix, objections=(), said=said):
            return Claim("a", "t", "r", ("k",), "", "", objections, said, fix).score

        lowered = [score(None), score(TrialFix((), "no")), score(TrialFix((), breaks=("t",)))]
        assert 0 < max(*lowered, score(TrialFix(()), ("private",))) < score(TrialFix(())) <= 1


@pytest.mark.parametrize("saved", ["{}", "\ufeff{}", "{}\n\n# a comment"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_dismissals_are_read_as_people_save_them(tmp_path, saved, line_end):
    first = Dismissal("0012e45", "t.py::test_é", "no: #1\n'quoted'", keys=("123456789012",))
    add_dismissal(file := tmp_path / FILE, first)
    file.write_text(saved.format(file.read_text()), newline=line_end)
    add_dismissal(file, second := Dismissal(test="t.py::test_b", keys=("1e5",)))
    assert read_above(tmp_path, tmp_path) == [first, second]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(
    "saved",
    [
        "[{test: é}]  # Ann",
        "[\n  {test: é},  # Ann\n]",
        "  - test: é  # Ann",
        "---\n- test: é\n...\n# Ann",
    ],
)
def test_a_dismissal_joins_a_list_in_any_layout(tmp_path, saved, encoding):
    (file := tmp_path / FILE).write_text(saved, encoding)
    add_dismissal(file, entry := Dismissal(test="t.py::test_b", why="a, b]\nc", keys=("1e5",)))
    assert read_above(tmp_path, tmp_path) == [Dismissal(test="é"), entry]
    assert "# Ann" in file.read_text("utf-8")


@pytest.mark.parametrize("empty", ["", "[]\n"])
def test_comments_outlive_the_last_dismissal(tmp_path, empty):
    (file := tmp_path / FILE).write_text(f"# Ask Ann first.\n{empty}")
    add_dismissal(file, entry := Dismissal(test="t.py::test_b"))
    assert file.read_text().startswith("# Ask Ann first.\n")
    assert read_above(tmp_path, tmp_path) == [entry]
