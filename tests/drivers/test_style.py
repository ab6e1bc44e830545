"""Whole runs on projects with checks and a house style of their own."""

import subprocess
import sys

import pytest

from scate.supervisor.python.mutation.generate import draw_sample
from support.engine import run_script
from support.observed import target_of
from support.outside import invoke_json
from support.projects import git, write
from support.shop import (
    AVERAGE,
    CART,
    EXISTING,
    IMPORTS,
    MEMBER,
    NEGATIVE,
    NEW,
    SOURCE,
    shop,
    supervise,
)

OLD = "tests/test_old.py"
RUFF = "[format]\n[lint]\nselect = ['E', 'F', 'I', 'T20', 'PT011']\n"


def names(report):
    return sorted(test.rpartition("::")[2] for test in report.tests)


def test_findings_go_back_once_and_what_is_not_mended_is_left_out(tmp_path):
    untidy = EXISTING.replace("price(1) == 10", "price( 1 )==10") + "    print('old')\n"
    root = shop(tmp_path, {"ruff.toml": RUFF, OLD: untidy})
    loud = "def test_member(): print('new'); assert price( 2,True )==15\n"
    vague = NEGATIVE.replace(', match="negative count"', "")
    first = {OLD: untidy + loud, NEW: "import os\n" + IMPORTS + vague + AVERAGE}
    said = tmp_path / "said"
    mended = {
        OLD: untidy + loud.replace("print('new'); ", ""),
        "$": f".scate/check {NEW} >{said}; :",
    }
    report, agent = supervise(root, first, mended, policy="once", max_turns=5)

    assert [turn.arm for turn in report.targets[0].turns] == ["continue", "mend"]
    opening, feedback = (prompt.partition("Mend those")[0] for prompt in agent.prompts)
    assert "`./.scate/check FILE...`" in opening
    assert '[T201] `print` found ``, at `print("new")` in `test_member`' in feedback
    assert ("PT011" in feedback, "'old'" in feedback, "F401" in feedback) == (True, False, False)
    assert "PT011" in said.read_text()
    assert names(report) == ["test_average", "test_member"]
    assert any("PT011" in note and "test_negative" in note for note in report.notes)
    old, new = (git(root, "show", f"{report.branch}:{path}") for path in (OLD, NEW))
    assert old == untidy + "\n\ndef test_member():\n    assert price(2, True) == 15"
    assert new == "from shop.cart import average\n" + AVERAGE.rstrip()


def test_the_users_commands_are_tied_to_tests_whatever_they_print(tmp_path):
    checks = [
        "! grep -q member=True {files}",
        "grep -rn 'price(-1)' tests; exit 1",
        "no-such-linter",
    ]
    turn = {NEW: IMPORTS + MEMBER + NEGATIVE + AVERAGE}
    report, _ = supervise(shop(tmp_path), turn, tests={"checks": checks})
    assert names(report) == ["test_average"]
    for words in (
        ("grep -q", "exit status 1", "test_member"),
        ("grep -rn", "already fails"),
        ("grep -rn", "objects", "test_negative"),
        ("no-such-linter", "is not run", "not found"),
        ("No turn was left", "max_turns"),
    ):
        assert sum(all(word in note for word in words) for note in report.notes) == 1


@pytest.mark.slow
def test_a_type_checker_is_applied_where_the_projects_tests_pass_it(tmp_path):
    typed = SOURCE.replace("(count, member=False)", "(count: int, member: bool = False) -> int")
    root = shop(tmp_path, {"mypy.ini": "[mypy]\ndisallow_untyped_defs = true", CART: typed})

    def diagnose():
        found = invoke_json(
            "doctor", "--repo", root, "--python", sys.executable, "--agent-cmd", ":"
        )
        return next(each["finding"] for each in found["checks"] if each["name"] == "Own checks")

    assert "does not hold its tests to mypy" in diagnose()
    write(root, {OLD: EXISTING.replace("():", "() -> None:")})
    assert "must pass mypy" in diagnose()
    tests = "from shop.cart import price\n" + MEMBER + MEMBER.replace("member(", "float(")
    tests = tests.replace("():", "() -> None:").replace("2, member=True", "2.0, True", 1)
    report, _ = supervise(root, {NEW: tests})
    assert names(report) == ["test_float"]
    assert any("arg-type" in note and "test_member" in note for note in report.notes)
    assert not subprocess.check_output(["git", "ls-files", "--others"], cwd=root)


def test_the_instruction_shows_the_house_style_and_the_users_rules(tmp_path, table):
    guide = """
        # Tests
        - Run them with `tox`.
        - Always write a docstring that names the behaviour.
        # Releases
        - Always write the changelog first.
    """
    fixture = 'import pytest\n@pytest.fixture\ndef basket():\n    """Two items."""\n'
    root = shop(tmp_path, {"CONTRIBUTING.md": guide, "tests/conftest.py": fixture})
    turn = {"files": {NEW: IMPORTS + MEMBER}}
    _, (first, second) = run_script(
        root, turn, {}, max_turns=2, rules=["No {{ mocks }}.", "Be brief."]
    )
    assert "from shop.cart import SEEN, price\n\n\ndef test_one():" in first["text"]
    assert "`basket` in `tests/conftest.py`: `Two items.`" in first["text"]
    assert "```text\n- Always write a docstring that names the behaviour.\n```" in first["text"]
    assert "docstring" not in second["text"]
    assert all("No {{ mocks }}.\nBe brief." in each["text"] for each in (first, second))


def test_excluded_and_uncalled_code_is_not_asked_for(tmp_path):
    source = SOURCE + "\n\ndef _spare(n):\n    return n + 1\n"
    files = {CART: source, "tests/cart/test_pricing.py": EXISTING.replace("one", "first")}
    report, agent = supervise(
        *(shop(tmp_path, files), {}),
        policy="fixed:target_branch",
        exclude="cart.aver*, __repr__",
        mutation={"limit": 40},
    )
    request, _, rules = agent.prompts[0].partition("Rules (")
    assert ("`price`" in request, "average" in request, "_spare" in request) == (True, False, False)
    assert "Write no tests for `average`" in rules
    assert "tests in `tests/cart/test_pricing.py`;" in rules
    assert "- `tests/cart/test_pricing.py`, for `price`\n- `tests/test_old.py`\n" in request
    (target,) = report.targets
    every = draw_sample(target_of(source, path=CART), seed=0, limit=40, hidden_share=0).mutants
    counted = [each for each in every if each.function != "average"]
    assert (target.before.lines[1], target.before.mutants[1]) == (10, len(counted))
    assert len(counted) < len(every)
