"""Under --since: tests on both sides, the arm for differences, and what is withdrawn."""

import sys
from contextlib import closing

import pytest

from scate.supervisor.drivers.step.session import StepCall, step
from scate.supervisor.report.details import load_details
from scate.supervisor.report.markdown import markdown
from scate.supervisor.report.page.run import render_html
from scate.supervisor.store.store import Store
from support.agents import scate
from support.engine import read_calls
from support.projects import git, write
from support.reviewing import claim, hunt, opinion
from support.shop import CART, EXISTING, IMPORTS, NEW, SOURCE, shop, supervise

OLD = "tests/test_old.py"
DISCOUNT = "\n\ndef test_discount():\n    assert price(2, member=True) == 15\n"
# A regression with a feature right beside it, a check that is gone, and a new function.
CHANGED = (
    SOURCE.replace("total -= 5\n", "total -= 6\n    if coupon:\n        total -= 1\n")
    .replace("member=False", "member=False, coupon=False")
    .replace('    if count < 0:\n        raise ValueError("negative count")\n', "")
    .replace(
        "def average(prices):\n    return sum(prices) / len(prices)",
        "def tax(total):\n    return total // 5",
    )
)
WRITTEN = """\
from shop.cart import price, tax


def test_tax():
    assert tax(10) == 2


def test_coupon():
    assert price(1, coupon=True) == 9


def test_pins_the_discount():
    assert price(3, member=True) == 24


def test_pins_the_refund():
    assert price(-2) == -20


def test_wrong_on_both_sides():
    assert price(1) == 12


def test_negative_counts_are_refused():
    import pytest

    with pytest.raises(ValueError):
        price(-1)
"""
CASES = """\
import pytest

from shop.cart import average, price


@pytest.mark.parametrize("member, expected", [(False, 40), (True, 35)])
def test_four(member, expected):
    assert price(4, member) == expected


@pytest.mark.xfail
def test_loosely_marked():
    assert price(5, True) == 45


def test_average():
    assert average([2, 6]) == 4
"""


def change(root, source, message="Tidy the cart"):
    write(root, {CART: source})
    git(root, "commit", "-qam", message)
    return root


def names(tests):
    return {test.partition("::")[2] for test in tests}


@pytest.mark.slow
def test_what_differs_is_reported_and_what_pins_it_is_withdrawn(tmp_path, home):
    root = change(shop(tmp_path, {OLD: EXISTING + DISCOUNT}), CHANGED)
    files = {NEW: WRITTEN, "tests/test_cases.py": CASES}
    report, _ = supervise(root, files, since="HEAD~1", keep="all")

    found = {each.test.partition("::")[2]: each for each in report.behaviour_changes}
    assert {name: (each.old, each.new) for name, each in found.items()} == {
        "test_negative_counts_are_refused": ("raises ValueError", "raises nothing"),
        "test_four[True-35]": ("35", "34"),
        "test_loosely_marked": ("45", "44"),
        "test_average": ("4", found["test_average"].new),
    }
    assert found["test_average"].new.startswith("raises ImportError: cannot import name 'average'")
    assert found["test_loosely_marked"].input == "price(5, True)"
    assert {each.intent for each in found.values()} == {"unreviewed"}
    with open(found["test_loosely_marked"].fix) as patch:
        edited = [line for line in patch if line[:2] in ("- ", "+ ")]
    assert edited == ["-        total -= 6\n", "+        total -= 5\n"]

    (target,) = report.targets
    refused = found["test_negative_counts_are_refused"].id
    assert {each.what.partition("::")[2]: each.reason for each in target.withdrawn} == {
        "test_pins_the_discount": f"it contradicts the broken test {OLD}::test_discount",
        "test_pins_the_refund": f"it pins the unreviewed change of behaviour {refused} as right",
    }
    sound = {"test_tax", "test_coupon", "test_four[False-40]"}
    assert names(report.tests) == sound | found.keys() - {"test_average"}
    (note,) = (each for each in report.notes if "only after the change" in each)
    assert ("test_tax" in note, "test_four" in note) == (True, False)
    rejected = {each.what.partition("::")[2]: each.reason for each in target.turns[0].rejected}
    assert rejected.keys() == {"test_average", "test_wrong_on_both_sides"}
    assert rejected["test_average"].startswith("it passed before the change")

    with closing(Store(home)) as store:
        details = load_details(store, report.run)
    for text in (markdown(details), render_html(details), scate("report", cwd=root).stdout):
        assert "changes of behaviour" in text
        assert "price(-1)" in text
        assert "Suspected bug" not in text.partition("<noscript")[0]


def test_a_second_opinion_sorts_the_unintended_from_the_intended(tmp_path):
    source = SOURCE.replace("total -= 5", "total -= 6").replace(" / len", " // len")
    root = change(shop(tmp_path), source.replace("negative", "bad"), "Give members 6 off")
    written = [
        claim("old_discount", "price(2, member=True) == 15"),
        claim("fraction", "average([1, 2]) == 1.5"),
        claim("message", "'negative' in str(pytest.raises(ValueError, price, -1).value)"),
        "\n\ndef test_pins_the_floor():\n    assert average([2, 3]) == 2\n",
    ]
    new = "from shop.cart import price\n\n\ndef test_six_off():\n    assert price(2, True) == 14\n"
    opinions = {
        "== 15": opinion("intended", test=new),
        "== 1.5": opinion("unintended", [{"path": CART, "old": "//", "new": "/"}]),
        "'negative'": opinion("harmless"),
    }
    files = {NEW: IMPORTS + "".join(written)}
    policy = "fixed:find_differences"
    report, agent = hunt(
        root, files, opinions=opinions, since="HEAD~1", policy=policy, goal="tests"
    )

    assert [(each.test.partition("::")[2], each.intent) for each in report.behaviour_changes] == [
        ("test_fraction", "unintended"),
        ("test_old_discount", "intended"),
        ("test_message", "harmless"),
    ]
    ((bug,),) = report.bugs
    assert (bug.id, bug.verdict, bug.score) == (report.behaviour_changes[0].id, "confirmed", 0.9)
    assert names(report.tests) == {"test_fraction", "test_six_off"}
    assert git(root, "show", f"{report.branch}:{NEW}").count("xfail") == 1
    (question,) = (each["text"] for each in read_calls(agent, "ask"))
    assert "Give members 6 off" in question
    assert "+        total -= 6" in question


@pytest.mark.slow
def test_a_caller_of_step_is_told_and_cannot_rewrite_the_finding_away(tmp_path, home):
    (home / "config.yaml").write_text("mutation: {limit: 0}\n")
    root = change(shop(tmp_path, {OLD: EXISTING + DISCOUNT}), SOURCE.replace("-= 5", "-= 6"))
    options = {"python": sys.executable, "since": "HEAD~1", "policy": "random"}
    test = IMPORTS + "\n\ndef test_three():\n    assert price(3, member=True) == {}\n"
    first = step(StepCall(root, (), options, takes_questions=False))
    write(root, {NEW: test.format(25)})
    second = step(StepCall(root, takes_questions=False))
    assert "behaves differently" in first.text + second.text
    assert "`25` before, and `24` now" in second.text
    write(root, {NEW: test.format(24)})
    report = step(StepCall(root, finish=True)).report
    assert [(each.old, each.new, each.id) for each in report.behaviour_changes] == [
        ("25", "24", None)
    ]
    assert report.tests == ()
    assert "contradicts the broken test" in report.targets[0].withdrawn[0].reason


@pytest.mark.parametrize(
    ("source", "arms"),
    [
        (
            SOURCE.replace("SEEN = []\n", "SEEN = []\n\n\ndef tax():\n    return 2\n"),
            [False, False],
        ),
        (SOURCE.replace("total -= 5", "total -= 6"), [False, True]),
        (SOURCE.replace("    if member:\n        total -= 5\n", ""), [True, False]),
    ],
    ids=["only adds", "untested edit", "only deletes"],
)
def test_the_default_policy_gets_to_the_differences_and_the_old_code_runs(tmp_path, source, arms):
    root, log = change(shop(tmp_path), source), tmp_path / "log"
    both = "for side in --old -u; do ./.scate/python $side try.py; done"
    turn = {"try.py": "from shop.cart import price\nprint(price(1, True))\n"}
    turn["$"] = f"({both}) > {log}.new && [ $(wc -l < {log}.new) = 2 ] && mv {log}.new {log}; true"
    report, _ = supervise(root, turn, turn, since="HEAD~1", policy="bandit", patience=1)
    taken = [each.arm == "find_differences" for each in report.targets[0].turns]
    assert [*taken, False][:2] == arms
    assert report.behaviour_changes == ()
    if any(arms):
        old, new = log.read_text().split()
        assert old == "5" != new


@pytest.mark.slow
def test_pins_go_also_if_the_broken_test_was_edited_or_the_finding_is_rewritten(tmp_path):
    root = shop(tmp_path, {OLD: EXISTING + DISCOUNT})
    write(root, {OLD: EXISTING + DISCOUNT.replace("member=", "club=")})
    source = SOURCE.replace("member", "club").replace("-= 5", "-= 6").replace(" / len", " // len")
    tests = IMPORTS + (
        "\n\ndef test_pin():\n    assert price(3, club=True) == 24\n"
        "\n\nclass TestAverage:\n    def test_small_input(self):\n"
        "        assert average([1, 2]) == {}\n"
        "\n\nclass TestPrice:\n    def test_small_input(self):\n"
        "        assert price(1, True) == 5\n"
    )
    turns = {NEW: tests.format(1.5)}, {NEW: tests.format(1)}
    report, _ = supervise(change(root, source), *turns, since="HEAD~1", keep="all")
    assert {e.what.partition("::")[2]: e.reason for e in report.targets[0].withdrawn} == {
        "test_pin": f"it may contradict the broken test {OLD}::test_discount",
        "TestAverage::test_small_input": "it was rewritten to pin a change of behaviour as right",
    }
    assert names(report.tests) == {"TestPrice::test_small_input"}
    assert len(report.behaviour_changes) == 2
