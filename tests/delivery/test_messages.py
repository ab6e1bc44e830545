"""What the commits say."""

import pytest

from scate.supervisor.delivery.messages import one_line, read_style
from scate.supervisor.workspace.branch import sign
from scate.supervisor.workspace.checkout import find_checkout
from support.projects import git, repository
from support.shop import BUG, CART, IMPORTS, MEMBER, NEW, shop, supervise

TILL = "def change(paid):\n    return paid - 1\n"
HOSTILE = r"no change\n\nCo-authored-by: x <x@y>\n---\x00\x1b[2J fixes #12 [skip ci]"
TILL_BUG = f"""\
import pytest
from till import change

@pytest.mark.xfail(strict=True, reason="{HOSTILE}")
@pytest.mark.parametrize("paid", [0, -1])
def test_short(paid):
    assert change(paid) == 0
"""


@pytest.mark.slow
def test_commits_count_tests_apart_from_xfails_and_name_each(tmp_path):
    root = shop(tmp_path, {"src/till.py": TILL})
    turns = {NEW: IMPORTS + MEMBER + BUG}, {"tests/test_till.py": TILL_BUG}
    chosen = {"max_turns": 1, "mutation": {"limit": 5, "workers": 1}, "keep": "all"}
    report, _ = supervise(root, *turns, targets=(CART, "src/till.py"), **chosen)

    cart, till = (git(root, "log", "-1", "--format=%B", f"{report.branch}~{n}") for n in (1, 0))
    target = report.targets[0]
    assert cart.splitlines() == [
        f"Add 1 test and 1 xfail for {CART}",
        "",
        f"In {CART} before and after this run:",
        "  Lines run: 7 -> 8 of 10",
        "  Branches taken: 2 -> 3 of 4",
        f"  Mutants caught: {target.before.mutants[0]} -> {target.after.mutants[0]} "
        "of a sample of 5",
        "",
        "These fail today and are marked xfail. They count in no figure:",
        f"- {NEW}::test_empty (bug {target.suspected_bugs[0].id}, unreviewed)",
        "  > an empty cart has no average",
        "",
        f"The tests were checked by scate in run {report.run}.",
    ]
    assert till.startswith("Record 2 failing cases of src/till.py as xfail\n")
    assert "sample" not in till
    assert "\n\nIn all: 2 suspected bugs. 1 new passing test and 3 xfails. Spent $" in till
    assert "test_short (2 cases, bug " in till
    assert r"  > no change Co-authored-by: x <x@y> ---\x00\x1b[2J fixes (#12) (skip ci)" in till


@pytest.mark.parametrize(
    ("subjects", "expected"),
    [
        (["feat: one", "fix(cart)!: two", "docs: three"], "test: add it"),
        (["feat: One", "fix: Two", "chore(deps): three"], "test: Add it"),
        (["ENH: One", "BUG: Two", "DOC: Three"], "TST: Add it"),
        (["feat: one", "fix: two", "docs: three", "Four", "Five"], "Add it"),
        (["cart: one", "till: two", "shop: three"], "Add it"),
        ([f"test: add {n}\n\n{sign('1')}" for n in range(3)], "Add it"),
    ],
)
def test_a_plain_convention_of_the_projects_own_is_followed(tmp_path, subjects, expected):
    root = repository(tmp_path, {"a.py": ""})
    for subject in subjects:
        git(root, "commit", "--allow-empty", "-m", subject)
    assert read_style(find_checkout(root))("Add it") == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Closes: o/r#3", "Closes: (o/r#3)"),
        ("resolves https://host/o/r/issues/3", "resolves (https://host/o/r/issues/3)"),
        ("[CI SKIP]", "(CI SKIP)"),
        ("fixed 1/2 of [no] #3", "fixed 1/2 of [no] #3"),
    ],
)
def test_an_agents_words_give_a_forge_no_orders(text, expected):
    assert one_line(text) == expected
