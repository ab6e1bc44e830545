from itertools import pairwise

import pytest

from scate.supervisor.python.analysis.quality import Quality, rate_assertions


def score(body, top=""):
    return rate_assertions(f"{top}\ndef test_a(self):\n    {body}\n")["test_a"].score


def test_more_specific_and_more_varied_assertions_score_higher():
    bodies = [
        "f()",
        "assert f()",
        "assert isinstance(f(), int)",
        "assert f() > 1",
        "pytest.raises(KeyError, f)",
        "assert f() == 2",
        "assert f() == 2 and 1 in g(); pytest.raises(KeyError, f)",
    ]
    scores = [score(body) for body in bodies]
    assert all(lower < higher for lower, higher in pairwise(scores))
    assert scores[0] == 0
    assert scores[-1] <= 1


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("self.assertEqual(f(), 2)", "assert f() == 2"),
        ("self.assertIsNotNone(f())", "assert f()"),
        ("self.assertLessEqual(f(), 2)", "assert f() <= 2"),
        ("self.assertIn(1, f())", "assert 1 in f()"),
        ("self.assertRaisesRegex(KeyError, 'x')", "pytest.raises(KeyError, match='x')"),
        ("pytest.raises(KeyError, match='x')", "assert f() == 2"),
        ("pytest.raises(Exception)", "assert f()"),
    ],
)
def test_the_same_check_scores_the_same_in_any_style(one, other):
    assert score(one) == score(other)


def test_only_private_names_of_other_code_count_against_a_test():
    public = score("assert f().size == 2")
    assert score("assert f()._size == 2") < public
    assert score("assert _f() == 2", top="from pkg import _f") < public
    assert score("assert self._build().__name__ == 2") == public


def test_helpers_and_inherited_tests_count_and_decorators_add_no_lines():
    text = """
def same(a, b):
    assert a == b
class Base:
    @mark
    def test_a(self):
        same(f(), 2)
class TestX(Base): ...
"""
    assert rate_assertions(text)["TestX::test_a"] == Quality(score("assert f() == 2"), lines=2)


def test_a_file_that_does_not_parse_has_no_scores():
    assert rate_assertions("def test_a(:") == {}
