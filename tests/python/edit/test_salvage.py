import pytest

from scate.supervisor.python.edit.salvage import MOST_BROKEN_PARTS, salvage

FIRST = 'def test_first():\n    assert """\ndef not_code(:\n"""\n\n\n'
LAST = "LIMIT = 3\n\n\ndef test_last():\n    assert LIMIT\n"


@pytest.mark.parametrize(
    "broken",
    [
        "def test_bad():\n    assert f(1\n",
        "def test_bad():\n    assert 'open\n",
        "def test_bad():\n    assert '''open\nstill open\n",
        "def test_bad(:\n    pass\n",
        "def test_bad():\n",
        "def test_bad():\n    await f()\n",
        "def test_bad():\n      x = 1\n    y = 2\n",
        "def test_bad():\n    x = '''\ntext\n'''\n    x +\n",
        "@mark([\n    1,\n)\ndef test_bad():\n    pass\n",
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_syntax_error_costs_only_its_own_test(broken, newline):
    text = f"{FIRST}{broken}\n\n{LAST}".replace("\n", newline)
    assert salvage(text) == ((FIRST + LAST).replace("\n", newline), ("test_bad",))


def test_a_broken_method_leaves_the_rest_of_its_class():
    good = "class TestX:\n    def test_a(self):\n        pass\n"
    text = (
        good
        + "\n    def helper(self):\n        (\n\n    def test_b(self):\n        self.helper()\n"
    )
    assert salvage(text) == (good, ("TestX::helper", "TestX::test_b"))


def test_a_broken_fixture_takes_the_tests_that_need_it():
    text = (
        "import pytest\n@pytest.fixture\ndef a():\n    return (\n"
        "@pytest.fixture\ndef b(a): ...\nclass TestX:\n    def test_b(self, b): ...\n"
    )
    assert salvage(text + LAST) == (LAST, ("a", "b", "TestX::test_b"))


def test_a_markdown_fence_goes():
    assert salvage(f"```python\n{LAST}```\n") == (LAST, ("```python", "```"))


def test_a_failing_import_takes_its_users_and_only_the_missing_name_if_that_is_known():
    text = "from pkg import good, bad\ndef test_good(): good()\ndef test_bad(): bad()\n" + LAST
    assert salvage(text, 1) == (LAST, ("good", "bad", "test_good", "test_bad"))
    kept = "from pkg import good\ndef test_good(): good()\n" + LAST
    error = "ImportError: cannot import name 'bad' from 'pkg'"
    assert salvage(text, 1, error=error) == (kept, ("bad", "test_bad"))


def test_a_decorator_that_raises_costs_one_method():
    kept = "class TestX:\n    def test_a(self): ...\n"
    text = kept + "    @boom()\n    def test_b(self): ...\n"
    assert salvage(text, 3) == (kept, ("TestX::test_b",))


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (LAST, None),
        (LAST, 99),
        ("def test_a(:\n", None),
        (LAST + "def test_a(:\n    pass\n" * (MOST_BROKEN_PARTS + 1), None),
    ],
)
def test_there_may_be_nothing_to_salvage(text, line):
    assert salvage(text, line) is None
