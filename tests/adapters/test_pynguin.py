import subprocess
import sys
import textwrap
from dataclasses import replace

import pytest

from scate.adapters.base import AgentOptions, AgentUnavailable, Command, Outcome
from scate.adapters.new_file import write_beside
from scate.adapters.pynguin import VERSION, PynguinAgent
from scate.adapters.pynguin_output import tidy
from support.projects import snapshot, workspace_of
from support.turns import FOCUS, SOURCE, stock_workplace, turn

HEADER = """\
import pytest
import sys
import shop.stock
stock_ = sys.modules['shop.stock']
"""


def tidied(tests):
    return tidy(HEADER + textwrap.dedent(tests), "shop.stock", SOURCE)


def test_constants_are_written_in_place_and_tests_are_named_for_what_they_call():
    assert tidied("""
        def test_0():
            var_0 = -3
            assert var_0 == -3
            assert stock_.LIMIT == 10
            var_1 = stock_.Shelf(size = var_0, kind = stock_.Kind.WIDE)
            assert isinstance(var_1, stock_.Shelf)
            var_2 = var_1.count()
            assert var_2 == 0
            var_3 = var_1.empty()
    """).endswith(
        "from shop.stock import Kind, Shelf\n\n\n"
        "def test_count():\n"
        "    shelf = Shelf(size=-3, kind=Kind.WIDE)\n"
        "    result = shelf.count()\n"
        "    assert result == 0\n"
    )


def test_exceptions_that_the_module_raises_are_kept_and_random_crashes_are_cut_off():
    tests = tidied("""
        def test_0():
            with pytest.raises(ValueError):
                stock_.clamp(number = -1)
        def test_1():
            var_0 = stock_.clamp(number = 11)
            assert var_0 == 10
            with pytest.raises(TypeError):
                stock_.clamp(number = None)
    """)
    assert "def test_clamp_raises_value_error():" in tests
    assert "assert result == 10" in tests
    assert "None" not in tests


@pytest.mark.parametrize(
    "body",
    [
        "stock_.clamp(number = 1)",
        "var_0 = 5; assert var_0 == 5",
        "var_0 = stock_.Shelf(); var_1 = var_0.__hash__(); assert var_1 == 8791",
        "var_0 = stock_.Shelf().__repr__(); assert var_0 == '<Shelf object at 0x7f3a>'",
        "var_0 = stock_.Shelf(); assert isinstance(var_0, stock_.Shelf)",
        "pass",
    ],
)
def test_a_test_that_checks_nothing_lasting_is_dropped(body):
    assert tidied(f"def test_0(): {body}") is None


def test_an_xfail_is_not_passed_on_as_a_bug_report():
    marked = "@pytest.mark.xfail(strict=True)\ndef test_0(): var_0 = stock_.f(); assert var_0"
    assert tidied(marked) is None


def test_a_change_to_an_argument_counts_as_a_check():
    tests = tidied("""
        def test_0():
            var_0 = [1]
            assert var_0 == [1]
            stock_.refill(shelves = var_0)
            assert var_0 == [1, 2]
    """)
    assert tests.count("assert") == 1
    assert "assert value == [1, 2]" in tests


def test_a_test_that_only_begins_another_is_dropped():
    start = "var_0 = stock_.clamp(number = 1); assert var_0 == 1"
    more = "var_1 = stock_.clamp(number = 2); assert var_1 == 2"
    assert tidied(f"def test_0(): {start}\ndef test_1(): {start}; {more}").count("def ") == 1


def test_random_is_seeded_without_being_patched_and_floats_are_checked_closely():
    tests = tidied("""
        import random as _pynguin_random
        _pynguin_random.Random.seed = _pynguin_deterministic_seed
        @pytest.fixture(autouse=True)
        def _pynguin_seed_random():
            _pynguin_random.seed(7)
        def test_0():
            var_0 = stock_.sample()
            assert var_0 == pytest.approx(0.5, abs=0.01, rel=0.01)
    """)
    assert "_pynguin" not in tests
    assert "    random.seed(7)\n" in tests
    assert "pytest.approx(0.5)" in tests


def test_pytest_does_not_collect_what_is_imported():
    tests = tidied("def test_0(): var_0 = stock_.test_shelf(); assert var_0")
    assert "import test_shelf as _test_shelf" in tests


@pytest.mark.parametrize(
    ("beside", "names"),
    [("test_a.py", ["test_a_x_1.py", "test_a_x_2.py"]), ("a_test.py", ["a_x_1_test.py"])],
)
def test_each_file_is_new_and_named_as_the_project_names_them(tmp_path, beside, names):
    assert [write_beside(tmp_path / beside, "x", "").name for _ in names] == names


def test_an_unsupported_python_is_named_before_anything_is_installed(tmp_path):
    def python(requirements):
        assert not requirements
        return Command(("/bin/sh", "-c", "echo 3 9 18 final 0"), {}, tmp_path)

    agent = PynguinAgent(AgentOptions(), replace(stock_workplace(tmp_path), python=python))
    with pytest.raises(AgentUnavailable, match=r"project's is 3\.9\. .*--python"):
        agent.check()


@pytest.mark.parametrize("extra", [{"search_seconds": "soon"}, {"search_secs": 3}])
def test_a_wrong_option_is_refused(tmp_path, extra):
    with pytest.raises(AgentUnavailable, match="search_seconds"):
        PynguinAgent(AgentOptions(extra=extra), stock_workplace(tmp_path))


@pytest.fixture
def real(tmp_path):
    """The real Pynguin, in the sandbox that scate gives it."""
    workplace = stock_workplace(tmp_path)
    workspace = workspace_of(workplace.root)
    workplace = replace(workplace, root=workspace.copy.root, python=workspace.python_with)
    agent = PynguinAgent(AgentOptions(extra={"search_seconds": 30}), workplace)
    assert agent.check() == VERSION
    return agent, workplace


@pytest.mark.slow
def test_pynguin_writes_a_new_passing_file_each_turn_and_nothing_else(real):
    agent, workplace = real
    before = snapshot(workplace.root)
    first = agent.send(turn(workplace, ""))
    aimed = replace(FOCUS, lines=frozenset({8}))
    second = agent.send(turn(workplace, "", session=first.session, focus=aimed))

    assert (first.outcome, second.outcome) == (Outcome.DONE, Outcome.DONE)
    new = {path: text for path, text in snapshot(workplace.root).items() if path not in before}
    assert sorted(new) == ["tests/test_stock_pynguin_1.py", "tests/test_stock_pynguin_2.py"]
    assert b"pytest.raises(ValueError)" in new["tests/test_stock_pynguin_1.py"]
    assert b"== 10" in new["tests/test_stock_pynguin_2.py"]
    without_pynguin = [sys.executable, "-m", "pytest", "-c", "/dev/null", "--rootdir=.", "tests"]
    subprocess.run(without_pynguin, cwd=workplace.root, env={"PYTHONPATH": "src"}, check=True)


@pytest.mark.slow
def test_a_module_that_pynguin_cannot_import_is_explained(real):
    agent, workplace = real
    (workplace.root / FOCUS.path).write_text("import absent_library\n")
    reply = agent.send(turn(workplace, ""))
    assert reply.outcome is Outcome.CRASHED
    assert "absent_library" in reply.detail
