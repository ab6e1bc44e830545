"""Two tests have one form only if they do the same."""

import textwrap

import pytest

from scate.supervisor.python.analysis.sameness import FileForms
from scate.supervisor.python.source import read_source

FIRST = "from shop import f\ndef test_a():\n    assert f(1) == 2\n    assert f(3) == 4"


def forms(path, text, *names):
    file = FileForms(path, read_source(textwrap.dedent(text)))
    return list(file.describe([f"{path}::{name}" for name in names]).values())


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("test_b", "import shop\ndef test_b(): assert shop.f(3) == 4; assert 2 == shop.f((0x1))"),
        (
            "TestIt::test_b",
            """
            from shop import f as g
            TWO = 2
            class TestIt:
                def test_b(self):
                    "It doubles."
                    given = 1
                    result = g(given)  # a comment
                    assert result == TWO, "a message"
                    assert g(3) == 4
            """,
        ),
    ],
)
def test_names_and_layout_do_not_count(name, text):
    assert forms("b.py", text, name) == forms("a.py", FIRST, "test_a")


@pytest.mark.parametrize(
    "text",
    [
        FIRST.replace("2", "2.0"),
        FIRST.replace("shop", "shop.fast"),
        FIRST.replace("==", "is", 1),
        FIRST.replace("test_a()", "test_a(member)"),
        FIRST.replace("def", "@mock.patch('shop.RATE', 2)\ndef"),
        FIRST.replace("def", "async def"),
        FIRST + "\n    assert f(5) == 6",
        FIRST + "\ndef f(n): return n + 1",
        FIRST + "\ndef setup_module(): shop.configure()",
        FIRST + "\n@pytest.fixture(autouse=True)\ndef cheap(): shop.configure()",
    ],
)
def test_any_other_difference_does(text):
    assert forms("b.py", text, "test_a") != forms("a.py", FIRST, "test_a")


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("c = C(); c.add(); assert c.n", "cart = C(); cart.add(); assert cart.n", True),
        ("c = C(); assert c.a(); assert c.b()", "c = C(); assert c.b(); assert c.a()", False),
        ("a, b = C(), D(); assert a == b", "a, b = C(), D(); assert b == a", False),
        ("x = f(); assert x is x", "assert f() is f()", False),
        ("x = f()\n  with raises(E): g(x)", "with raises(E): g(f())", False),
        ("x = f(); g(lambda: x)", "g(lambda: f())", False),
        ("class K: x = 1\n  assert f(K)", "class K: y = 1\n  assert f(K)", False),
    ],
)
def test_steps_keep_their_order_and_their_sharing(one, other, is_same):
    text = f"def test_a():\n  {one}\ndef test_b():\n  {other}"
    assert (forms("a.py", text, "test_a") == forms("a.py", text, "test_b")) == is_same


def test_a_method_depends_on_its_class():
    text = """
        class Base:
            def test_it(self): assert self.f(1) == 2
        class TestA(Base): f = fast
        class TestB(Base): f = slow
    """
    assert forms("a.py", text, "TestA::test_it") != forms("a.py", text, "TestB::test_it")


def test_a_case_may_repeat_another_or_a_plain_test():
    text = """
        @pytest.mark.parametrize("n, m", [(1, 2), (3, 4), pytest.param(1, 2, id="again")])
        def test_many(n, m): assert f(n) == m
        def test_one(): assert f(3) == 4
        @pytest.mark.parametrize("backend", ["a", "b"])
        def test_by_fixture(backend, store): assert store.f()
    """
    first, second, third = forms("a.py", text, *(f"test_many[{n}]" for n in range(3)))
    assert first == third != second
    assert forms("a.py", text, "test_one") == [second]
    assert len(set(forms("a.py", text, "test_by_fixture[a]", "test_by_fixture[b]"))) == 2
