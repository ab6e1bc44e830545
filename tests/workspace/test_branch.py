"""A branch that cannot be made is found before the first turn."""

import pytest

from scate.supervisor.errors import ScateError
from scate.supervisor.workspace.branch import check_branch
from scate.supervisor.workspace.checkout import find_checkout
from support.campaign import make_tabled_shop, use_inline_workers
from support.engine import read_calls, script
from support.outside import invoke, invoke_json
from support.projects import git, repository, write
from support.shop import CART, IMPORTS, MEMBER, NEW

FIRST = {"files": {NEW: IMPORTS + MEMBER}, "cost_usd": 0.5}
STARTS = [["run"], ["step"], ["campaign", "start", "--foreground"]]


@pytest.fixture
def root(tmp_path, monkeypatch):
    replies = script(tmp_path, FIRST, {"outcome": "interrupted"}, FIRST)
    root = make_tabled_shop(tmp_path, monkeypatch, **replies)
    monkeypatch.chdir(root)
    for module in ("engine.setup", "drivers.campaign.daemon"):
        monkeypatch.setattr(f"scate.supervisor.{module}.new_run_id", lambda: "today")
    use_inline_workers(monkeypatch)
    return root


@pytest.mark.parametrize("start", STARTS, ids=" ".join)
@pytest.mark.parametrize("other", ["scate", "scate/today", "scate/today/mine"])
def test_a_branch_in_the_way_is_named_before_anything_is_paid(root, start, other):
    git(root, "branch", other)
    assert f"git branch -m {other} NAME" in invoke(*start, CART, status=1).stderr
    assert not read_calls(root.parent)


def test_a_resumed_run_minds_a_new_branch_in_the_way_but_not_its_own(root):
    invoke("run", CART, status=130)
    git(root, "branch", "-m", "scate/today", "scate")
    assert "git branch -m scate NAME" in invoke("run", "--resume", status=1).stderr
    assert len(read_calls(root.parent)) == 2
    git(root, "branch", "-m", "scate", "scate/today")
    assert invoke_json("run", "--resume", "--budget=0.6")["branch"] == "scate/today"


def test_a_repository_that_takes_no_branch_gets_a_warning_first_and_then_a_patch(root):
    write(root, {".git/refs/heads/scate/today.lock": ""})
    done = invoke("run", CART, "--max-turns=1")
    assert "no branch can be made" in done.stderr
    assert "tests.patch" in done.stdout


@pytest.mark.parametrize("name", ["scate/a b", "scate/a..b", "scate/a.lock", "scate/", "scate/\n"])
def test_an_invalid_name_is_refused(tmp_path, name):
    with pytest.raises(ScateError, match="git takes no branch named"):
        check_branch(find_checkout(repository(tmp_path, {"a.py": ""})), name)


def test_packed_branches_count_but_tags_and_like_names_do_not(tmp_path):
    root = repository(tmp_path, {"a.py": ""})
    for args in (["tag", "scate"], ["branch", "scate/1"], ["branch", "scate/12/a"]):
        git(root, *args)
    git(root, "pack-refs", "--all")
    assert check_branch(find_checkout(root), "scate/123") is None
    with pytest.raises(ScateError, match="your branch scate/12/a"):
        check_branch(find_checkout(root), "scate/12")
    assert "scate/123" not in git(root, "branch")


def test_the_branch_that_the_first_commit_will_make_counts(tmp_path):
    git(write(tmp_path, {"a.py": ""}), "init", "--initial-branch=scate")
    with pytest.raises(ScateError, match="git branch -m scate NAME"):
        check_branch(find_checkout(tmp_path), "scate/1")
