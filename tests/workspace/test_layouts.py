"""Where a project keeps its code and its tests, and how it is kept in git."""

import json
import os
import subprocess
import sys

import pytest

from scate.supervisor.errors import ScateError, UsageError
from scate.supervisor.settings.model import Settings
from scate.supervisor.workspace.project import find_project
from scate.supervisor.workspace.targets import expand, module_name
from support.agents import scate, scripted
from support.kinds import HALF, SIGN, complete, figures, measure, negative, package, positive
from support.projects import (
    git,
    repository,
    snapshot,
    suggest_test_file,
    workspace_of,
    write,
)

NEW = {"tests/test_more.py": negative("shop.sign")}
MONOREPO = {
    "libs/a shop/pyproject.toml": "[tool.pytest.ini_options]\npythonpath = ['src']",
    **package("libs/a shop/src/shop", "libs/a shop/tests"),
    "libs/other/pyproject.toml": "[project]\nname = 'other'",
    "libs/other/other.py": SIGN,
    "libs/other/tests/test_sign.py": "raise RuntimeError('not this project')",
}


def project_of(root, home, *targets, **settings):
    chosen = Settings.model_validate({"python": sys.executable, **settings})
    return find_project(root, targets, chosen, home)


@pytest.mark.parametrize(
    ("source", "others", "module"),
    [
        ("shop/sign.py", {}, "shop.sign"),
        ("src/shop/sign.py", {"src/shop/__init__.py": ""}, "shop.sign"),
        ("src/acme/shop/sign.py", {"test_a.py": "import acme.shop"}, "acme.shop.sign"),
        ("src/sign.py", {"test_a.py": "from src import sign"}, "src.sign"),
        ("src/sign.py", {"test_a.py": "import sign"}, "sign"),
        (
            "acme/shop/sign.py",
            {"acme/shop/__init__.py": "", "test_a.py": "import acme"},
            "acme.shop.sign",
        ),
        ("tools/random.py", {"test_a.py": "import random"}, "tools.random"),
        ("code/shop/sign.py", {"pytest.ini": "[pytest]\npythonpath = code"}, "shop.sign"),
        ("my-tools/sign.py", {}, "sign"),
    ],
)
def test_a_file_is_named_as_the_project_imports_it(tmp_path, home, source, others, module):
    write(tmp_path, {source: SIGN, **others})
    assert module_name(project_of(tmp_path, home), source) == module


@pytest.mark.parametrize(
    ("tests", "settings", "folder"),
    [
        ([], "", "tests"),
        (["test/test_a.py"], "", "test"),
        (["shop/tests/test_a.py"], "", "shop/tests"),
        (["a/tests/test_a.py", "b/tests/test_b.py"], "", "tests"),
        (["checks/test_a.py"], "testpaths = checks", "checks"),
        (["shop/test_a.py", "tests/test_live.py"], "testpaths = shop", "shop/tests"),
    ],
)
def test_new_tests_go_where_the_project_keeps_them(tmp_path, home, tests, settings, folder):
    files = {"shop/sign.py": SIGN, "pytest.ini": f"[pytest]\n{settings}"}
    write(tmp_path, files | dict.fromkeys(tests, ""))
    assert project_of(tmp_path, home).test_folders[0] == folder


@pytest.mark.parametrize("chosen", [{"source_roots": "scr"}, {"test_folder": "../tests"}])
def test_a_folder_in_the_settings_must_be_the_projects(tmp_path, home, chosen):
    with pytest.raises(UsageError, match=f"project.{next(iter(chosen))}"):
        project_of(write(tmp_path, package()), home, project=chosen)


def test_a_src_layout_with_no_git_gets_a_patch_that_applies(tmp_path):
    root = write(tmp_path / "shop", package("src/shop"))
    before = snapshot(root)
    report = complete(root, "src/shop/sign.py", NEW, agent=tmp_path / "agent")
    assert (report.branch, snapshot(root)) == (None, before)
    git(root, "apply", report.patch)
    assert (root / "tests/test_more.py").read_text() == NEW["tests/test_more.py"]


@pytest.mark.slow
def test_a_project_with_no_commit_and_no_tests_gets_a_branch(tmp_path):
    root = write(tmp_path / "shop", {"shop/__init__.py": "", "shop/sign.py": SIGN})
    git(root, "init", "-q")
    tests = NEW | {"tests/test_sign.py": positive("shop.sign")}
    report = complete(root, "shop", tests, agent=tmp_path / "agent")
    assert report.targets[0].before.branches == (0, 2)
    assert git(root, "ls-tree", "-r", "--name-only", report.branch).split() == sorted(tests)


def test_a_namespace_package_counts_unimported_files_and_takes_mutants(tmp_path):
    files = {"src/acme/shop/sign.py": SIGN, "src/acme/commands/unused.py": SIGN}
    write(tmp_path, files | {"tests/test_sign.py": positive("acme.shop.sign")})
    report = measure(tmp_path, mutants=50)
    assert figures(report) == {
        "src/acme/commands/unused.py": ((0, 4), (0, 2)),
        "src/acme/shop/sign.py": HALF,
    }
    unused, used = (each.mutants for each in report.targets)
    assert unused[0] == 0 < used[0] < used[1]


@pytest.mark.parametrize(
    ("repo", "target"),
    [
        (".", "libs/a shop/src/shop/sign.py"),
        pytest.param("libs/a shop", "src/shop/sign.py", marks=pytest.mark.slow),
    ],
)
def test_a_project_in_a_monorepo_is_run_alone_and_its_patch_applies(tmp_path, repo, target):
    top = repository(tmp_path / "top", MONOREPO)
    report = complete(top / repo, target, NEW, agent=tmp_path / "agent", mutants=50)
    (result,) = report.targets
    assert (result.path, report.notes) == (target, ())
    assert 0 < result.before.mutants[0] < result.after.mutants[0]
    git(top / repo, "apply", report.patch)
    added = "libs/a shop/tests/test_more.py"
    assert (top / added).is_file()
    assert git(top, "diff", "--name-only", "HEAD", report.branch) == added


def test_targets_in_two_projects_of_a_monorepo_are_refused(tmp_path):
    with pytest.raises(UsageError, match="separate projects"):
        measure(write(tmp_path, MONOREPO), "libs/other/other.py", "libs/a shop/src")


def test_the_top_of_a_monorepo_names_the_projects_in_it(tmp_path):
    with pytest.raises(UsageError, match="such as libs/a shop"):
        measure(write(tmp_path, MONOREPO))


def with_submodule(tmp_path, files, inner_files):
    inner, root = repository(tmp_path / "inner", inner_files), repository(tmp_path / "shop", files)
    git(root, "-c", "protocol.file.allow=always", "submodule", "add", "-q", str(inner), "vendor")
    git(root, "commit", "-qm", "Add a submodule")
    return root


def test_a_submodule_can_be_imported_and_is_no_target_unless_named(tmp_path, home):
    files = package() | {"shop/sign.py": "from vendor.sign import sign"}
    root = with_submodule(tmp_path, files, {"sign.py": SIGN})
    report = measure(root)
    assert (figures(report), report.notes) == ({"shop/sign.py": ((1, 1), (0, 0))}, ())
    assert [each.path for each in expand(project_of(root, home), ["vendor"])] == ["vendor/sign.py"]


def test_a_project_that_is_a_submodule_is_refused_from_outside_it(tmp_path):
    root = with_submodule(tmp_path, {"README": ""}, package() | {"pyproject.toml": ""})
    with pytest.raises(UsageError, match=r"repository of its own.*--repo"):
        measure(root, "vendor/shop/sign.py")


def test_an_ignored_version_file_is_copied(tmp_path):
    files = package("src/shop") | {
        ".gitignore": "_version.py",
        "src/shop/_version.py": "version = '1.0'",
        "src/shop/__init__.py": "from ._version import version",
    }
    assert figures(measure(repository(tmp_path, files), "src/shop/sign.py")).popitem()[1] == HALF


def test_a_missing_build_product_is_refused_with_the_fix(tmp_path):
    write(tmp_path, package() | {"shop/__init__.py": "from ._version import version"})
    with pytest.raises(ScateError, match=r"shop\._version.*Build the project in place"):
        measure(tmp_path, "shop/sign.py")


def test_files_that_cannot_be_measured_are_skipped_and_listed(tmp_path):
    bad = {
        "shop/old.py": "print 'hello'",
        "shop/undeclared.py": b"name = '\xe9'\n",
        "shop/binary.py": b"\0\1\2",
        "shop/needy.py": "import no_such_dependency",
    }
    report = measure(write(tmp_path, package() | bad))
    assert figures(report) == {"shop/sign.py": HALF}
    reasons = {each.path: each.reason for each in report.skipped}
    assert reasons.keys() == bad.keys()
    assert "line 1 does not parse" in reasons["shop/old.py"]
    assert "no_such_dependency" in reasons["shop/needy.py"]


def test_a_script_is_measured_and_never_run_by_scate_itself(tmp_path):
    mark = tmp_path / "deployed"
    files = {
        "tools/deploy.py": f"open({str(mark)!r}, 'w').close()",
        "tools/show-sign.py": f"import sys\n{SIGN}print(sign(int(sys.argv[1])))",
        "tests/test_show.py": """
            import subprocess, sys
            def test_shows():
                assert subprocess.check_output([sys.executable, "tools/show-sign.py", "0"])
        """,
    }
    report = measure(write(tmp_path / "shop", files), sandbox={"mode": "off"})
    assert figures(report) == {
        "tools/deploy.py": ((0, 1), (0, 0)),
        "tools/show-sign.py": ((5, 6), (1, 2)),
    }
    assert not mark.exists()


ENCODED = {
    "shop/latin.py": b"# -*- coding: latin-1 -*-\nNAME = '\xe9'\n" + SIGN.encode(),
    "shop/bom.py": b"\xef\xbb\xbfNAME = '\xc3\xa9'\n" + SIGN.encode(),
    "shop/crlf.py": f"NAME = 'é'\n{SIGN}".replace("\n", "\r\n").encode(),
}


def test_every_encoding_gives_the_same_figures_and_kills(tmp_path):
    test = "from shop.{} import *\ndef test_it(): assert (NAME, sign(0)) == ('é', 1)"
    tests = {f"tests/test_{name}.py": test.format(name) for name in ("latin", "bom", "crlf")}
    report = measure(write(tmp_path, ENCODED | tests), mutants=50)
    assert figures(report) == dict.fromkeys(ENCODED, ((4, 5), (1, 2)))
    (mutants,) = {each.mutants for each in report.targets}
    assert 0 < mutants[0] < mutants[1]


@pytest.mark.slow
def test_the_command_works_with_odd_paths_and_crlf_tests(tmp_path, shared_cache):
    old = positive("shop.sign").replace("\n", "\r\n")
    files = package("src/shop") | {"tests/test_sign.py": old.encode(), "données/l'été.txt": ""}
    root, home = repository(tmp_path / "mon café [1]", files), tmp_path / "l'état de scate"
    home.mkdir()
    (home / "cache").symlink_to(shared_cache)
    new = old + "\r\n\r\ndef test_negative():\r\n    assert sign(-1) == -1\r\n"
    agent = scripted(tmp_path / "agent", {"tests/test_sign.py": new, "$": "./.scate/test -q"})
    options = ["--python", sys.executable, "--agent-cmd", agent.command, "--policy", "once"]
    done = scate("run", "--json", *options, cwd=root, env=os.environ | {"SCATE_HOME": str(home)})
    report = json.loads(done.stdout)
    (result,) = report["targets"]
    assert (result["after"]["branches"], result["turns"][0]["outcome"]) == ([2, 2], "done")
    assert result["after"]["mutants"][0] > result["before"]["mutants"][0] > 0
    subprocess.run(["git", "apply", report["patch"]], cwd=root, check=True)
    assert (root / "tests/test_sign.py").read_bytes() == new.encode()


def test_a_workspace_is_one_project_where_pytests_settings_and_tests_are_at_its_top(tmp_path, home):
    files = {
        "pytest.ini": "[pytest]\ntestpaths = tests libs/*/tests\npythonpath = libs/a/src libs/b",
        "tests/test_all.py": "",
        "libs/a/pyproject.toml": "",
        "libs/a/src/a.py": SIGN,
        "libs/a/tests/test_own.py": "",
        "libs/b/pyproject.toml": "",
        "libs/b/b.py": SIGN,
    }
    workspace = workspace_of(write(tmp_path, files))
    project = project_of(tmp_path, home, "libs/a/src/a.py", "libs/b/b.py")
    assert project.root == tmp_path
    places = [suggest_test_file(workspace, each.path) for each in expand(project, [])]
    assert places == ["libs/a/tests/test_a.py", "tests/test_b.py"]
    assert project_of(tmp_path / "libs/a", home).root == tmp_path / "libs/a"
    named = {"source_roots": ["src", "libs/b"], "test_folder": "tests"}
    project = project_of(tmp_path, home, "libs/a/src/a.py", project=named)
    assert (project.source_roots, project.test_folders[0]) == (
        ("libs/a/src", "libs/b"),
        "libs/a/tests",
    )


@pytest.mark.parametrize(
    ("patterns", "sources"),
    [
        ("check_*.py", ["shop.py"]),
        ("checks/*.py", ["shop.py"]),
        ("*.py", ["checks/check_a.py", "shop.py"]),
    ],
)
def test_files_that_pytest_sets_apart_as_tests_are_no_targets(tmp_path, home, patterns, sources):
    settings = f"[pytest]\npython_files = {patterns}"
    write(tmp_path, {"shop.py": SIGN, "checks/check_a.py": "", "pytest.ini": settings})
    assert [each.path for each in expand(project_of(tmp_path, home), [])] == sources


def test_a_module_that_is_only_named_like_a_test_is_source(tmp_path, home):
    files = {"shop/__init__.py": "", "shop/ab_test.py": SIGN, "shop/test_ab.py": positive("ab")}
    targets = expand(project_of(write(tmp_path, files), home), ["shop"])
    assert [each.path for each in targets] == ["shop/__init__.py", "shop/ab_test.py"]
