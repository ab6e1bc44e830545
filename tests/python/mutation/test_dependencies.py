import pytest

from scate.supervisor.python.mutation.fingerprint import Dependencies, FileDigests
from support.projects import write

FILES = {
    "tests/conftest.py": """
        import pytest
        @pytest.fixture(name="number")
        def make_number(): return 1
        @pytest.fixture(autouse=True)
        def everywhere(): return 2
        @pytest.fixture
        def unused(): return 3
    """,
    "tests/helpers.py": """
        def check(a): assert a != 4
        class Mixin:
            def test_inherited(self): assert 5
    """,
    "tests/data/input.txt": "6",
    "tests/test_a.py": """
        from .helpers import Mixin, check
        LIMIT = 7
        class TestIt(Mixin):
            def setup_method(self): self.size = 8

            def test_mine(self, number):
                check(open("input.txt").read() + LIMIT + 9)
            def test_neighbour(self): assert 10
        # more
    """,
}
MINE = "tests/test_a.py::TestIt::test_mine"


def key(root, test=MINE, old="", new="", added=None):
    assert any(old in text for text in FILES.values())
    write(root, {path: text.replace(old, new) for path, text in FILES.items()} | (added or {}))
    return Dependencies(root, FileDigests().under(root)).key_of(test)


@pytest.mark.parametrize("used", ["return 1", "return 2", "!= 4", "6", "= 7", "= 8", "+ 9"])
def test_a_key_changes_with_whatever_the_test_uses(tmp_path, used):
    assert key(tmp_path / "a") != key(tmp_path / "b", old=used, new=used + "0")


def test_a_key_changes_with_an_inherited_body(tmp_path):
    test = "tests/test_a.py::TestIt::test_inherited"
    assert key(tmp_path / "a", test) != key(tmp_path / "b", test, "assert 5", "pass")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("return 3", "return 30"),
        ("assert 10", "assert 100"),
        ('open("input.txt").read() + LIMIT', "open( 'input.txt' ).read()+LIMIT"),
        ("Mixin, check", "Mixin, check, other"),
        ("# more", "import os\n        def test_new(): assert os"),
        ("# more", "\n            def test_new(self): assert self"),
    ],
)
def test_a_key_outlives_changes_to_its_neighbours(tmp_path, old, new):
    assert key(tmp_path / "a") == key(tmp_path / "b", old=old, new=new)


def test_a_key_outlives_a_new_test_file(tmp_path):
    assert key(tmp_path / "a") == key(tmp_path / "b", added={"tests/test_b.py": "X = 1"})
