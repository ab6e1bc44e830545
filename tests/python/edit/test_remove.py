import json
import os
import subprocess
import sys
from itertools import product
from textwrap import dedent

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scate.supervisor.python.edit.names import find_identifiers
from scate.supervisor.python.edit.prune import prune_unused
from scate.supervisor.python.edit.remove import (
    extract_test,
    has_tests,
    remove_tests,
)


def code(text):
    return dedent(text).lstrip("\n")


def cases(*ids, function="test_a"):
    return [f"{function}[{case}]" for case in ids]


def test_a_function_goes_with_its_comment_and_what_only_it_used():
    text = code("""
        # Licence.
        import os
        from json import dumps, loads

        import pytest

        LIMIT = 3


        def helper():
            return dumps(LIMIT)


        @pytest.fixture(name="data")
        def data_fixture():
            return helper()


        @pytest.fixture(autouse=True)
        def quiet():
            pass


        # Dumping


        # A comment on test_a.
        @pytest.mark.slow
        def test_a(data):
            assert data
            # A trailing thought.


        # Loading


        def test_b():
            dumps = loads("1")  # a local variable, not the import
            assert dumps
    """)
    assert remove_tests(text, ["test_a"], ["test_a", "test_b"]).text == code("""
        # Licence.
        import os
        from json import loads

        import pytest


        @pytest.fixture(autouse=True)
        def quiet():
            pass


        # Loading


        def test_b():
            dumps = loads("1")  # a local variable, not the import
            assert dumps
    """)


def test_an_emptied_class_goes_and_another_loses_its_unused_helper():
    text = code("""
        class TestX:
            def setup_method(self):
                self.x = 1

            def test_a(self):
                assert self.x


        class TestY:
            def build(self):
                return 1

            def test_a(self):
                assert self.build()

            def test_b(self):
                assert 2
    """)
    names = ["TestX::test_a", "TestY::test_a", "TestY::test_b"]
    removal = remove_tests(text, names[:2], names)
    assert removal.text == "class TestY:\n    def test_b(self):\n        assert 2\n"
    assert removal.removed == set(names[:2])


def marked(arguments, top=""):
    return f'import pytest\n{top}\n@pytest.mark.parametrize("x", {arguments})\ndef test_a(x): ...\n'


@pytest.mark.parametrize(
    ("before", "doomed", "after"),
    [
        ("[1, 2, 3]", "1", "[2, 3]"),
        ("[1, 2, 3]", "2", "[1, 3]"),
        ("[1, 2, 3]", "23", "[1]"),
        ("(1, 2, 3)", "13", "(2,)"),
        ("[(1), (2), (3)]", "13", "[(2)]"),
        ("[\n  1,  # one (1), ok\n  2,  # two\n  3,\n]", "2", "[\n  1,  # one (1), ok\n  3,\n]"),
        ("[\n  # odd\n  1,\n  # rest\n  2,\n  3\n]", "12", "[\n  # rest\n  3\n]"),
        ("[\n  1, 2,\n  3,\n]", "2", "[\n  1,\n  3,\n]"),
        ("[1,\n  2,\n  3]", "13", "[2]"),
        ("[1,  # one\n  2,  # two\n  3]", "3", "[1,  # one\n  2,  # two\n  ]"),
        ("['é', 'ü', 'ß'], ids=['1', '2', '3']", "2", "['é', 'ß'], ids=['1', '3']"),
        ("[1, pytest.param(9, id='2'), 3]", "2", "[1, 3]"),
        ("[1, 2, 3], ids=str", "2", "[1, 3], ids=str"),
        ("range(1, 4)", "2", "[1, 3]"),
        ("'1 2 3'.split()", "2", "['1', '3']"),
        ("[1, 2] + [3]", "1", "[2, 3]"),
    ],
)
def test_single_cases_are_cut_from_the_list(before, doomed, after):
    removal = remove_tests(marked(before), cases(*doomed), cases(1, 2, 3))
    assert removal.text == marked(after)
    assert removal.removed == set(cases(*doomed))


@pytest.mark.parametrize(
    ("arguments", "top"),
    [
        ("load()", ""),
        ("[*A, 3]", "A = [1, 2]"),
        ("A", "A = [1]\nA.extend([2, 3])"),
        ("[1, 2, 3], ids=names()", ""),
        ("[1, 2, 3], scope='module'", ""),
        ("[3, 1, 2]", ""),  # not in the order of collection
    ],
)
def test_cases_that_cannot_be_placed_stay_unless_all_go(arguments, top):
    text, names = marked(arguments, top), cases(1, 2, 3)
    assert remove_tests(text, names[:1], names).text == text
    assert not remove_tests(text, names[:1], names).removed
    assert "test_a" not in remove_tests(text, names, names).text


def test_a_list_is_cut_where_it_stands_unless_something_else_needs_it():
    own, shared = "A = [1, 2, 3]", "A = [1, 2, 3]\nprint(A)"
    doomed, names = cases(2), cases(1, 2, 3)
    assert remove_tests(marked("A", own), doomed, names).text == marked("A", "A = [1, 3]")
    assert remove_tests(marked("A", shared), doomed, names).text == marked("[1, 3]", shared)
    assert remove_tests(marked("A", own), doomed, names, own).text == marked("[1, 3]", own)


INHERITED = code("""
    class Base:
        def test_a(self): ...
        def test_b(self): ...


    class TestX(Base):
        kind = 1


    class TestY(Base):
        def test_b(self): ...
""")
HEIRS = ["TestX::test_a", "TestX::test_b", "TestY::test_a", "TestY::test_b"]


def test_an_inherited_test_that_another_class_needs_is_hidden_or_left():
    hidden = remove_tests(INHERITED, ["TestX::test_a"], HEIRS)
    assert hidden.text == INHERITED.replace("    kind", "    test_a = None\n    kind")
    assert not remove_tests(INHERITED, ["TestX::test_a"], HEIRS, hide_inherited=False).removed


def test_a_test_that_another_one_calls_stays():
    text = "def test_a(): ...\ndef test_b(): test_a()\n"
    assert not remove_tests(text, ["test_a"], ["test_a", "test_b"]).removed
    assert remove_tests(text, ["test_a", "test_b"], ["test_a", "test_b"]).text == ""


def test_nothing_of_the_original_is_touched():
    original = "import os\n\n\ndef helper(): ...\ndef test_old(): ...\n# The end.\n"
    new = "def test_a():\n    helper(os, re)\n\n\ndef test_b(): ...\n"
    text, names = f"import re\n{original}{new}", ["test_old", "test_a", "test_b"]
    removal = remove_tests(text, names[:2], names, original)
    assert removal.text == f"{original}\n\ndef test_b(): ...\n"
    assert removal.removed == {"test_a"}
    assert remove_tests(text, names, names, original).text == original


def test_a_byte_order_mark_line_ends_and_form_feeds_survive():
    text = "\ufeffdef test_a(): ...\r\n\r\ndef test_b():\r\n    '\f\u2028'\r\ndef test_c(): ..."
    removal = remove_tests(text, ["test_a", "test_c"], ["test_a", "test_b", "test_c"])
    assert removal.text == "\ufeffdef test_b():\r\n    '\f\u2028'\r\n"


def test_a_block_that_loses_its_only_test_gets_a_pass():
    text = "if FAST:\n    @slow\n    def test_a(): ...\n"
    assert remove_tests(text, ["test_a"], ["test_a"]).text == "if FAST:\n    pass\n"


def test_fixtures_that_are_asked_for_by_a_string_stay():
    text = code("""
        import pytest
        @pytest.fixture
        def one(): ...
        @pytest.fixture
        def two(): ...
        def test_a(one, two): ...
        @pytest.mark.usefixtures("one")
        @pytest.mark.parametrize("name", ["two"])
        def test_b(request, name): request.getfixturevalue(name)
    """)
    removal = remove_tests(text, ["test_a"], ["test_a", "test_b[two]"])
    assert removal.text == text.replace("def test_a(one, two): ...\n", "")


def test_a_conftest_keeps_what_is_used_or_implicit_or_the_users():
    original = "def theirs(): ...\n"
    unused = "@pytest.fixture\ndef spare(): return json\n"
    text = original + code("""
        import json
        import pytest
        import registers_things
        def build(): ...
        @pytest.fixture
        def used(): return build()
        @pytest.fixture
        def anyio_backend(): ...
        def pytest_configure(config): ...
    """)
    pruned = prune_unused(text + unused, original, find_identifiers("def test_a(used): ..."))
    assert pruned == text.replace("import json\n", "")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("def test_a(): ...", True),
        ("class Cases(unittest.TestCase):\n  def test_a(self): ...", True),
        ("from base import Base\nclass TestX(Base): ...", True),
        ("import pytest\n@pytest.fixture\ndef test_data(): ...", False),
        ("class Fake:\n  def test_connection(self): ...", False),
        ("def test_a(:", False),
    ],
)
def test_has_tests(text, expected):
    assert has_tests(text) is expected


def test_the_source_of_a_case_or_an_inherited_test_is_its_function():
    assert extract_test(INHERITED, "TestX::test_a[1::2]") == "def test_a(self): ...\n"
    assert extract_test(marked("[1]"), "test_a[1]").startswith("@pytest.mark.parametrize")
    assert extract_test(INHERITED, "TestZ::test_a") == ""


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.lists(st.sampled_from([",", ", ", ",\n ", ",  # a, (b\n ", ",\n\n # c\n "]), min_size=4),
    st.sampled_from(["[{}]", "({})", "[\n {},\n]", "[ # d\n {} # e\n]"]),
    st.sampled_from(["{}", "({})", "(\n {}\n)"]),
    st.sampled_from(["\n", "\r\n"]),
    st.sets(st.integers(0, 4), min_size=1, max_size=4),
)
def test_exactly_the_other_values_remain_whatever_the_layout(gaps, outer, item, newline, doomed):
    values = "".join(item.format(n) + gap for n, gap in enumerate([*gaps[:4], ""]))
    text = marked(outer.format(values)).replace("\n", newline)
    removal = remove_tests(text, cases(*doomed), cases(*range(5)))
    module = {}
    exec(removal.text, module)
    assert list(module["test_a"].pytestmark[0].args[1]) == sorted(set(range(5)) - doomed)
    assert removal.text.count("\n") == removal.text.count(newline)


LAYERED = code("""
    import pytest

    cases = pytest.mark.parametrize
    both = cases("flag", [True, False])

    @pytest.fixture(params=["p", "q"], scope="module")
    def mode(request): ...

    @cases("x", [1, 2, 3])
    @cases("y", ["a", "b"], ids=["A", "B"])
    def test_stacked(mode, x, y): ...

    @cases("k", [7, 8])
    class TestMarked:
        @both
        @cases("x", range(3))
        def test_a(self, k, x, flag): ...

""")


def collect(folder, texts):
    folder.mkdir()
    for index, text in enumerate(texts):
        (folder / f"test_{index:03}.py").write_text(text)
    (folder / "conftest.py").write_text(
        "import json\ndef pytest_collection_finish(session):\n"
        "    json.dump([item.nodeid for item in session.items], open('ids.json', 'w'))\n"
    )
    command = [sys.executable, "-m", "pytest", "--collect-only", "--assert=plain", "--rootdir=."]
    environment = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
    ids = [name.split("::", 1) for name in json.loads((folder / "ids.json").read_text())]
    return [[name for path, name in ids if path == f"test_{n:03}.py"] for n in range(len(texts))]


def test_pytest_collects_exactly_what_was_not_removed(tmp_path):
    text = LAYERED + INHERITED
    (names,) = collect(tmp_path / "before", [text])
    whole_values = [{n for n in names if part in n} for part in ("-2]", "-A-", "[1-")]
    heirs = [
        {n for n, on in zip(HEIRS, bits, strict=True) if on} for bits in product([0, 1], repeat=4)
    ]
    partial = [set(names[::2]), set(names[1:]), set(names[:-5])]
    removals = [remove_tests(text, doomed, names) for doomed in (*whole_values, *heirs, *partial)]
    after = collect(tmp_path / "after", [removal.text for removal in removals])
    for removal, remaining in zip(removals, after, strict=True):
        assert sorted(remaining) == sorted(set(names) - removal.removed)
    assert [removal.removed for removal in removals[:-3]] == [*whole_values, *heirs]
