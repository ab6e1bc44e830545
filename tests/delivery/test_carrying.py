"""Tomorrow's run knows yesterday's branch."""

import json
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import pytest

from scate.supervisor.delivery.unmerged import list_tests, merge_earlier
from scate.supervisor.model.reports import RunReport
from scate.supervisor.model.serial import from_plain
from scate.supervisor.settings.model import Settings
from scate.supervisor.store.store import Store
from scate.supervisor.workspace.branch import sign
from scate.supervisor.workspace.checkout import find_checkout
from scate.supervisor.workspace.project import find_project
from support.campaign import use_inline_workers
from support.engine import read_calls, script
from support.outside import invoke, invoke_json
from support.projects import git, write
from support.reviewing import claim, hunt
from support.shop import (
    AVERAGE,
    BUG,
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

OLD, YESTERDAY = "tests/test_old.py", "scate/1"
GONE = "from shop.cart import gone\n\n\ndef test_gone():\n    assert gone()\n"
QUICK = {"sandbox": {"mode": "off"}, "keep": "all"}


def commit(root, files, message="Mine", on=None):
    """Commit to the current branch, or to another, which is made if need be."""
    if on:
        git(root, "switch", *([] if git(root, "branch", "--list", on) else ["-c"]), on)
    git(write(root, files), "add", "-A")
    git(root, "commit", "-qm", message)
    if on:
        git(root, "switch", "-")


def deliver(root, files, name=YESTERDAY, target=CART):
    commit(root, files, f"Add tests for {target}\n\n{sign(name.partition('/')[2])}", on=name)


@pytest.fixture
def root(tmp_path):
    root = shop(tmp_path, {"src/shop/till.py": "def change():\n    return 1\n"})
    deliver(root, {NEW: IMPORTS + MEMBER + NEGATIVE})
    return root


@pytest.fixture
def find(root, home):
    """What a run would carry: its branches, the copied ones, and the tests of each file."""
    found = find_project(root, [], Settings(python=sys.executable), home)

    def find(target=CART):
        merged = merge_earlier(replace(found, checkout=find_checkout(root)), store, [target])
        files = {path: {n[5:] for n in list_tests(text)} for path, text in merged.files.items()}
        return [e.name for e in merged.branches], [e.name for e in merged.copied], files

    with closing(Store(home)) as store:
        yield find


NOTHING = [], [], {}


def test_a_branch_counts_as_it_is_now_until_it_is_merged_or_deleted(root, find):
    assert find() == ([YESTERDAY], [], {NEW: {"member", "negative"}})
    assert find("src/shop/till.py") == NOTHING
    commit(root, {NEW: IMPORTS + MEMBER + AVERAGE, "README": "x"}, on=YESTERDAY)
    commit(root, {"notes": ""})
    git(root, "rebase", main := git(root, "branch", "--show-current"), YESTERDAY)
    git(root, "switch", main)
    assert find() == ([YESTERDAY], [], {NEW: {"member", "average"}, "README": set()})
    git(root, "branch", "-m", YESTERDAY, "mine")
    assert find() == NOTHING
    git(root, "branch", YESTERDAY, "mine")
    git(root, "merge", YESTERDAY)
    assert find() == NOTHING


def test_what_was_squashed_in_and_then_deleted_does_not_come_back(root, find):
    git(root, "merge", "--squash", YESTERDAY)
    git(root, "commit", "-qm", "Squashed")
    assert find() == NOTHING
    commit(root, {NEW: IMPORTS + MEMBER})
    assert find() == NOTHING
    commit(root, {NEW: IMPORTS + MEMBER + NEGATIVE + AVERAGE}, on=YESTERDAY)
    assert find()[2] == {NEW: {"member", "average"}}
    git(root, "rm", "-q", NEW)
    commit(root, {})
    assert find()[2] == {NEW: {"average"}}


def test_several_branches_are_joined_and_a_chained_one_stands_for_its_base(root, find):
    git(root, "branch", "scate/2", YESTERDAY)
    deliver(root, {NEW: IMPORTS + MEMBER + NEGATIVE + BUG}, "scate/2")
    assert find()[0] == ["scate/2"]
    deliver(root, {NEW: IMPORTS + AVERAGE}, "scate/3")
    assert find() == (["scate/2", "scate/3"], [], {NEW: {"member", "negative", "empty", "average"}})
    commit(root, {NEW: IMPORTS + NEGATIVE}, on=YESTERDAY)
    assert find()[2] == {NEW: {"negative", "empty", "average"}}


def test_only_the_tests_come_from_a_branch_that_lies_on_other_work(root, find):
    git(root, "branch", "-D", YESTERDAY)
    commit(root, {CART: SOURCE + "FEATURE = 1\n", "tests/test_feature.py": MEMBER}, on=YESTERDAY)
    deliver(root, {NEW: IMPORTS + AVERAGE})
    assert find() == ([YESTERDAY], [YESTERDAY], {NEW: {"average"}})


def test_the_tests_of_another_branchs_work_stay_there_until_that_is_rebased(root, find):
    git(root, "branch", "-D", YESTERDAY)
    commit(root, {CART: SOURCE + "FEATURE = 1\n"}, on="feature")
    git(root, "branch", YESTERDAY, "feature")
    deliver(root, {NEW: IMPORTS + AVERAGE})
    assert find() == NOTHING
    git(root, "switch", "feature")
    git(root, "commit", "--amend", "-qm", "Reworded")
    assert find() == ([YESTERDAY], [YESTERDAY], {NEW: {"average"}})


def test_only_the_tests_come_from_a_branch_whose_source_conflicts(root, find):
    commit(root, {CART: SOURCE.replace("* 10", "* 11")}, on=YESTERDAY)
    commit(root, {CART: SOURCE.replace("* 10", "* 12")})
    assert find() == ([YESTERDAY], [YESTERDAY], {NEW: {"member", "negative"}})


def test_a_branch_for_another_target_counts_if_it_adds_to_this_ones_test_file(root, find):
    git(root, "branch", "-D", YESTERDAY)
    deliver(root, {OLD: EXISTING + MEMBER}, target="src/shop/till.py")
    git(root, "mv", OLD, "tests/test_moved.py")
    commit(root, {})
    assert find("src/shop/till.py")[2] == {"tests/test_moved.py": {"one", "member"}}
    git(root, "reset", "--hard", "HEAD~")
    assert find()[2] == {OLD: {"one", "member"}}


def assert_mergeable(root, report, expected):
    """Either order of merges, and either patch, gives the same file."""
    start, added = git(root, "rev-parse", "HEAD"), report.patch.replace("tests.p", "added.p")
    old, new = (["merge", "--no-edit", name] for name in (YESTERDAY, report.branch))
    for steps in ([new], [old, new], [["apply", report.patch]], [old, ["apply", added]]):
        for step in steps:
            git(root, *step)
        assert (root / NEW).read_text() == expected
        git(root, "reset", "--hard", start)
        git(root, "clean", "-fdq")


def test_a_run_adds_to_the_branch_after_head_has_moved(root):
    commit(root, {"notes": ""})
    tip, events = git(root, "rev-parse", YESTERDAY), []
    everything = IMPORTS + MEMBER + NEGATIVE + AVERAGE
    report, agent = supervise(root, {NEW: everything}, listener=events.append, **QUICK)

    said = [each.get("text", each["event"]) for each in events if each["level"] != "debug"]
    assert f"builds on the unmerged {YESTERDAY}, from which it carries 2 tests" in said[0]
    assert (report.built_on, report.tests) == ((YESTERDAY,), (f"{NEW}::test_average",))
    assert report.carried_tests == (f"{NEW}::test_member", f"{NEW}::test_negative")
    assert (report.targets[0].before.lines, len(agent.prompts)) == ((9, 10), 1)
    assert git(root, "rev-parse", YESTERDAY) == tip
    assert_mergeable(root, report, everything)


def test_tests_that_no_longer_hold_are_mended_in_a_commit_of_their_own(root, table):
    mine = "\n\ndef test_mine():\n    assert price(3) == 0\n"
    deliver(root, {NEW: IMPORTS + MEMBER + NEGATIVE + BUG, "tests/test_gone.py": GONE})
    commit(root, {NEW: IMPORTS + MEMBER + NEGATIVE + BUG + mine}, on=YESTERDAY)
    commit(
        root, {CART: SOURCE.replace("-= 5", "-= 6").replace("len(prices)", "(len(prices) or 1)")}
    )
    report, _ = supervise(root, {}, **QUICK)

    assert (report.tests, len(report.carried_tests)) == ((), 3)
    notes, message = "\n".join(report.notes), git(root, "log", "-1", "--format=%B", report.branch)
    for text in (notes, message):
        assert all(each in text for each in ("14 == 15", "bug is fixed", "test_gone.py"))
    unmarked = "\n\ndef test_empty():\n    assert average([]) == 0\n"
    assert_mergeable(root, report, IMPORTS + NEGATIVE + unmarked + mine)


def test_a_branch_that_no_longer_merges_is_resolved_beside_uncommitted_work(root, table):
    deliver(root, {OLD: EXISTING + MEMBER})
    commit(root, {OLD: EXISTING + (mine := MEMBER.replace("test_member", "test_mine"))})
    draft = EXISTING + mine + MEMBER.replace("test_member", "test_draft")
    report, _ = supervise(
        write(root, {OLD: draft}), {"tests/test_b.py": IMPORTS + AVERAGE}, **QUICK
    )

    assert any(f"conflicts in {OLD}" in note for note in report.notes)
    subprocess.run(report.apply_command, shell=True, check=True)
    assert len(list_tests((root / OLD).read_bytes())) == 4
    git(root, "stash", "--include-untracked")
    git(root, "merge", "--ff-only", report.branch)
    assert list_tests((root / OLD).read_bytes()) == {"test_one", "test_mine", "test_member"}


@pytest.mark.slow
def test_a_finished_target_gets_no_second_turn_and_each_driver_says_why(root, monkeypatch):
    git(root, "branch", "-D", YESTERDAY)
    turns = [{"files": {NEW: IMPORTS + MEMBER + NEGATIVE + AVERAGE}}, *[{}] * 9]
    settings = script(root.parent, *turns, policy="bandit", arms=["continue", "hunt_bugs"])
    monkeypatch.chdir(write(root, {"scate.yaml": json.dumps(settings)}))
    first, paid = invoke_json("run", CART), len(read_calls(root.parent))

    second = invoke_json("run", CART)
    assert (second["branch"], second["cost_usd"], len(read_calls(root.parent))) == (None, 0, paid)
    assert second["headline"]["next_steps"][0]["command"].endswith(f"merge {first['branch']}")
    assert first["branch"] in invoke_json("campaign", "start", CART, "--dry-run")["notes"][-1]
    assert f"merge {first['branch']}" in invoke("step", CART).stdout


def test_a_run_that_starts_afresh_names_the_conflict_to_come(root, table):
    report, _ = supervise(root, {NEW: IMPORTS + AVERAGE}, afresh=True, **QUICK)
    assert (report.built_on, git(root, "rev-list", "--count", report.branch)) == ((), "2")
    assert report.notes[0].startswith(f"The unmerged {YESTERDAY} also changes {NEW}.")


@pytest.mark.slow
def test_a_bug_on_the_branch_is_not_new_nor_one_that_the_user_took_off_it(root):
    git(root, "branch", "-D", YESTERDAY)
    free = claim("free", "price(0, member=True) == 0")
    first, _ = hunt(root, {NEW: IMPORTS + BUG + free})
    git(root, "switch", first.branch)
    git(write(root, {NEW: IMPORTS + BUG}), "commit", "-a", "--amend", "-m", "Reworded")
    git(root, "switch", "-")

    again = BUG + BUG.replace("test_empty", "test_again") + free
    second, agent = hunt(root, {NEW: IMPORTS + again})
    assert (second.built_on, second.bugs, second.branch) == ((first.branch,), [], None)
    assert not read_calls(agent, "ask")


@pytest.mark.slow
@pytest.mark.parametrize("start", [["run"], ["campaign", "start", "--foreground"]], ids=" ".join)
def test_what_is_carried_outlasts_an_interruption(root, table, monkeypatch, start):
    everything = IMPORTS + MEMBER + NEGATIVE + AVERAGE
    turns = {"outcome": "interrupted"}, {"files": {NEW: everything}}
    settings = script(root.parent, *turns, max_turns=2)
    commit(root, {"scate.yaml": json.dumps(settings)})
    monkeypatch.chdir(root)
    use_inline_workers(monkeypatch)
    invoke(*start, CART, status=130)
    resume = ["run", "--resume"] if start == ["run"] else ["campaign", "resume", "--foreground"]
    report = from_plain(RunReport, invoke_json(*resume))
    assert report.built_on == (YESTERDAY,)
    assert_mergeable(root, report, everything)


@pytest.mark.slow
def test_a_carried_test_that_a_change_breaks_is_broken_and_nothing_may_contradict_it(root):
    write(root, {CART: SOURCE.replace("-= 5", "-= 6")})
    pin = IMPORTS + "\n\ndef test_pin():\n    assert price(3, member=True) == 24\n"
    settings = QUICK | {"since": "HEAD", "policy": "fixed:find_differences"}
    report, _ = supervise(root, {"tests/test_pin.py": pin}, **settings)
    assert (report.broken_tests, report.tests) == ((f"{NEW}::test_member",), ())
    assert "contradicts the broken test" in report.targets[0].withdrawn[0].reason
