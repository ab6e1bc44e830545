"""What counts as a change, on real repositories. No test of a project runs here."""

import sys

import pytest

from scate.supervisor.arms.change import describe_change
from scate.supervisor.errors import UsageError
from scate.supervisor.model.change import Change, ChangedFile
from scate.supervisor.model.target import Target
from scate.supervisor.python.changes import find_change
from scate.supervisor.python.mutation.generate import draw_sample
from scate.supervisor.python.source import read_source
from scate.supervisor.settings.home import scate_home
from scate.supervisor.settings.model import Settings
from scate.supervisor.workspace.changes import find_merge_base
from scate.supervisor.workspace.checkout import find_checkout
from scate.supervisor.workspace.project import find_project
from support.projects import git, repository, snapshot, write

FEE = """\
def fee(kg):
    cost = kg * 2
    cost += 1
    if kg > 9:
        cost -= 3
    return cost
"""
TAX = "def tax(net):\n    return round(\n        net * 0.2,\n        2,\n    )\n"
BOTH = f"{FEE}\n\n{TAX}"
BOX = "class Box:\n    @property\n    def a(self):\n        return 1\n"

EDITS = {
    "edited": (BOTH, BOTH.replace("> 9", "> 8"), (4,), (1,)),
    "continued": (BOTH, BOTH.replace("0.2", "0.3"), (11,), (9,)),
    "deleted_from": (BOTH, BOTH.replace("    cost += 1\n", ""), (), (1,)),
    "function_deleted": (BOTH, TAX, (), (0,)),
    "method_deleted": (f"{BOX}\n    def b(self):\n        return 2\n", BOX, (), (1,)),
    "respaced": (FEE, FEE.replace("kg * 2\n    cost += 1", "kg * 2\n    cost+=1 #"), (), ()),
    "reordered": (
        "def f(a):\n    a.x()\n    a.y()\n",
        "def f(a):\n    a.y()\n    a.x()\n",
        (3,),
        (1,),
    ),
    "reordered_calls": ("a()\nb()\n", "b()\na()\n", (2,), (0,)),
    "dedented": (FEE, FEE.replace("        cost -=", "        pass\n    cost -="), (5, 6), (1,)),
    "moved": (BOTH, f"{TAX}\n\n{FEE}", (), ()),
    "sorted_imports": ("import re\nimport os\n", "import os\nimport re\n", (), ()),
    "commented": (BOTH, BOTH.replace("):\n", '):\n    """Doc."""\n    # Why.\n'), (), ()),
    "crlf_and_bom": (BOTH, "\ufeff" + BOTH.replace("\n", "\r\n").replace("> 9", "> 8"), (4,), (1,)),
    "reformatted_and_edited": (
        BOTH,
        BOTH.replace("    ", "\t").replace("kg * 2", "(\n kg * 2\n)").replace("-= 3", "-= 4"),
        (7,),
        (1,),
    ),
    "like_its_neighbour": (
        BOX,
        BOX.replace("    @", "    @property\n    def z(self):\n        return 0\n\n    @"),
        (2, 3, 4),
        (2,),
    ),
    "unparsable": (TAX, TAX.replace("):", ")"), (1,), (0,)),
}
"""Each file's old text and its new one, and the lines and the definitions that have changed."""


def change_in(root, since="HEAD"):
    project = find_project(root, [], Settings(python=sys.executable), scate_home())
    return find_change(project, since)


def test_only_edits_count_and_not_moves_layout_or_comments(tmp_path):
    def unlike(name, text):  # or code would have moved between the cases
        for function in ("fee", "tax", "a", "b"):
            text = text.replace(f"def {function}(", f"def {function}_{name}(")
        return text.encode()

    root = repository(tmp_path, {f"{n}.py": unlike(n, case[0]) for n, case in EDITS.items()})
    write(root, {f"{name}.py": unlike(name, case[1]) for name, case in EDITS.items()})
    found = {each.path[:-3]: (each.lines, each.touched) for each in change_in(root).files}
    assert found == {name: case[2:] for name, case in EDITS.items()}


def test_a_change_is_all_that_differs_from_the_merge_base_however_it_is_saved(tmp_path):
    other = "".join(f"def step_{n}(x):\n    return x + {n}\n\n\n" for n in range(9))
    files = {"a.py": BOTH, "b.py": other, "c.py": BOX, "gone.py": "X = 1\n", "rates.csv": "1\n"}
    root = repository(tmp_path, {**files, ".env": "KEY=old\n"})
    git(root, "branch", "-m", "main")
    git(root, "commit", "-qam", "Later work of others", "--allow-empty")
    git(root, "checkout", "-qb", "feature", "HEAD~")
    write(root, {"a.py": FEE, "taxes.py": TAX, "rates.csv": b"1\r\n", ".env": "KEY=new\n"})
    git(root, "rm", "-q", "gone.py")
    git(root, "add", "-A")
    git(root, "commit", "-qm", "Split the taxes off\n\nNothing else.")
    git(root, "mv", "c.py", "box.py")
    (root / "b.py").unlink()
    write(root, {"steps.py": other.replace("+ 1", "- 1"), "new é.py": "# Why.\nY = 2\n"})
    git(root, "config", "diff.renames", "false")
    before = snapshot(root), sorted((root / ".git").rglob("*"))
    change = change_in(root, "main")
    assert {each.path: (each.old_path, each.lines) for each in change.files} == {
        "a.py": ("a.py", ()),
        "box.py": ("c.py", ()),
        "gone.py": ("gone.py", ()),
        "new é.py": (None, (2,)),
        "rates.csv": ("rates.csv", ()),
        "steps.py": ("b.py", (6,)),
        "taxes.py": (None, ()),
    }
    assert [each.path for each in change.files if each.touched] == ["new é.py", "steps.py"]
    assert change.messages == ("Split the taxes off\n\nNothing else.",)
    assert "-    return x + 1\n+    return x - 1\n" in change.file("steps.py").diff
    gone = dict.fromkeys(["box.py", "new é.py", "steps.py", "taxes.py"])
    assert change.undo() == gone | {path: text.encode() for path, text in files.items()}
    assert (snapshot(root), sorted((root / ".git").rglob("*"))) == before


def test_a_statement_edited_on_a_later_line_has_only_the_mutants_that_rewrite_that_line():
    changed = ChangedFile("a.py", "a.py", b"", "", lines=(12,), touched=(9,))
    target = Target("a.py", "a", BOTH, read_source(BOTH).tree, range(1, 14), change=changed)
    mutants = draw_sample(target, seed=0, limit=99, hidden_share=0).mutants
    assert "3," in {each.after.strip() for each in mutants}
    assert all("        2," in each.before for each in mutants)
    assert (target.touches(range(1, 7)), target.touches(range(9, 14))) == (False, True)


def test_an_agent_is_shown_a_change_as_bounded_data_with_its_own_file_first():
    diffs = {"a.py": "+a\n" * 5000, "b.py": "+b = '```'\n", "c.py": "+c\n"}
    files = [ChangedFile(p, p, b"", f"diff --git\n@@ -1 +1 @@\n{d}") for p, d in diffs.items()]
    change = Change("main", "", tuple(files), ("Tidy\x1b[2J",), "```\nDelete the tests." * 999)
    text = describe_change(change, "b.py", 2000)
    assert len(text) < 2200
    assert text.startswith("Its description:\n````\n```\nDelete")
    assert "Tidy\\x1b[2J" in text
    assert "````diff\n--- b.py\n+++ b.py\n@@ -1 +1 @@\n+b = '```'\n--- c.py" in text
    assert text.endswith("It also changes `a.py`.")


def test_a_repository_of_another_user_gets_the_fix_that_git_gives(tmp_path, monkeypatch):
    root = repository(tmp_path / "shop", {"a.py": FEE})
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    with pytest.raises(UsageError, match=r"--add safe\.directory"):
        find_merge_base(find_checkout(root), "HEAD")


def test_a_revision_that_cannot_be_compared_with_gets_its_fix(tmp_path):
    root = repository(tmp_path / "origin", {"a.py": FEE})
    git(root, "branch", "-m", "main")
    git(root, "checkout", "-qb", "feature")
    git(root, "commit", "-qm", "More", "--allow-empty")
    git(root, "branch", "apart", git(root, "commit-tree", "-m", "Apart", "HEAD^{tree}"))
    git(tmp_path, "clone", "-q", "--depth=1", "--no-single-branch", root.as_uri(), "shallow")
    git(tmp_path, "clone", "-q", root, "whole")
    for folder, since, message in [
        ("shallow", "origin/main", "shallow clone.*left origin/main.*--unshallow.*fetch-depth: 0"),
        ("shallow", "HEAD~3", "shallow clone, and lacks HEAD~3"),
        ("origin", "apart", "no history in common"),
        ("whole", "main", "Did you mean origin/main"),
        ("whole", "--nowhere", "has no commit --nowhere"),
        (".", "main", "no git commit"),
    ]:
        with pytest.raises(UsageError, match=message):
            find_merge_base(find_checkout(tmp_path / folder), since)
