"""What the private copy holds, and what it leaves behind."""

import os

import pytest

from scate.supervisor.errors import ScateError
from scate.supervisor.workspace import checkout
from scate.supervisor.workspace.git import Git
from support.kinds import package
from support.projects import git, repository, snapshot, workspace_of, write

COMMANDS = {".scate/test", ".scate/python", ".scate/rm"}
BIG = b"x" * (checkout.LARGEST_UNTRACKED + 1)
IGNORE = {".gitignore": "data/\n*.bin\n*.so*\n_version.py\nbuild/\nlocal_settings.py\n"}
WANTED = {
    ".env.example": "",
    "notes.txt": "",
    "shop/secrets.py": "",
    "shop/_version.py": "",
    "shop/_fast.so": BIG,
    "shop/libfast.so.1": BIG,
    "shop/table.bin": "",
    "tests/fixture.pem": "",
}
UNWANTED = {
    **dict.fromkeys([".env", "shop/.env.local", "server.pem", ".aws/config", "secrets.yaml"], ""),
    **dict.fromkeys([".venv/pyvenv.cfg", ".venv/lib/a.py", "odd/pyvenv.cfg", "odd/a.py"], ""),
    **dict.fromkeys(["data/rows.csv", "build/lib/shop/sign.py", "node_modules/a.js"], ""),
    **dict.fromkeys(["shop/local_settings.py", ".opencode/plugin/a.js", "shop/a.pyc"], ""),
    **dict.fromkeys(["shop/weights.bin", "dump.sql"], BIG),
}


def copied(root, **settings):
    return set(snapshot(workspace_of(root, **settings).copy.root)) - COMMANDS


@pytest.mark.parametrize("make", [repository, write])
def test_secrets_environments_and_bulk_stay_out_and_build_products_come_in(tmp_path, make):
    write(make(tmp_path, package() | IGNORE), WANTED | UNWANTED)
    assert copied(tmp_path) == {*package(), *IGNORE, *WANTED}


def test_an_agents_instructions_come_in_even_if_git_ignores_them(tmp_path):
    rules = ["CLAUDE.md", "shop/AGENTS.md", "GEMINI.md", ".claude/rules/a/b.md", ".geminiignore"]
    ignored = {".gitignore": "*.md\n.claude/\n.geminiignore\n"}
    personal = [".claude/settings.local.json", "notes.md"]
    write(repository(tmp_path, package() | ignored), dict.fromkeys([*rules, *personal], "Text"))
    assert copied(tmp_path) == {*package(), *ignored, *rules}


def test_even_a_tracked_dotenv_stays_out_unless_it_is_asked_for(tmp_path):
    write(repository(tmp_path, package() | IGNORE | {".env": "KEY=1"}), {"data/rows.csv": ""})
    assert not {".env", "data/rows.csv"} & copied(tmp_path)
    asked = {"also_copy": [".env", "data/*.csv"]}
    assert {".env", "data/rows.csv"} <= copied(tmp_path, project=asked)


@pytest.mark.parametrize("pattern", ["data", "data/", "./data", "*.csv", "*/deep/*"])
def test_also_copy_reaches_into_an_ignored_folder(tmp_path, pattern):
    write(repository(tmp_path, package() | IGNORE), {"data/deep/rows.csv": "", "build/a.py": ""})
    found = copied(tmp_path, project={"also_copy": pattern})
    assert found == {*package(), *IGNORE, "data/deep/rows.csv"}


def test_uncommitted_work_is_copied_and_the_repository_is_untouched(tmp_path):
    repository(tmp_path, package() | {"gone.py": ""})
    write(tmp_path, {"shop/sign.py": "edited = True", "shop/new.py": ""})
    (tmp_path / "gone.py").unlink()
    index, files = (tmp_path / ".git/index").read_bytes(), snapshot(tmp_path)
    copy = workspace_of(tmp_path).copy
    assert snapshot(copy.root).items() - files.items() == {
        (name, (copy.root / name).read_bytes()) for name in COMMANDS
    }
    assert ((tmp_path / ".git/index").read_bytes(), snapshot(tmp_path)) == (index, files)
    assert git(copy.root, "status", "--porcelain") == ""


def test_no_link_leads_back_into_the_checkout(tmp_path):
    root = write(tmp_path / "shop", package() | {".env": "KEY=1"})
    outside = write(tmp_path / "shared", {"rows.csv": "1"})
    links = {
        "near": "shop",
        "far": root / "shop",
        "key": ".env",
        "out": "../shared",
        "loop": "loop",
    }
    for name, target in links.items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "pipe")
    workspace = workspace_of(root)
    copy = workspace.copy.root
    assert (copy / "near").resolve() == (copy / "far").resolve() == copy / "shop"
    assert (copy / "out").resolve() == outside
    assert not (copy / "key").exists()
    assert not (copy / "pipe").exists()
    workspace.discard()
    assert (copy.exists(), snapshot(outside)) == (False, {"rows.csv": b"1"})


def test_a_folder_swapped_for_a_link_is_restored_without_following_it(tmp_path):
    outside = write(tmp_path / "outside", {"test_sign.py": "mine"})
    copy = workspace_of(write(tmp_path / "shop", package())).copy
    (copy.root / "tests").rename(copy.root / "moved")
    (copy.root / "tests").symlink_to(outside)
    copy.stage({"tests/test_new.py": b"new"})
    assert copy.list_changed() == ["tests/test_new.py"]
    assert snapshot(outside) == {"test_sign.py": b"mine"}


def rewrite_unseen(file):
    """The same size and the same time of modification."""
    before = file.stat()
    file.write_bytes(file.read_bytes().swapcase())
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def swap_for(make):
    return lambda file: (file.unlink(), make(file))


DAMAGE = {
    "rewritten": rewrite_unseen,
    "deleted": os.unlink,
    "executable": lambda file: file.chmod(0o755),
    "link": swap_for(lambda file: file.symlink_to("__init__.py")),
    "folder": swap_for(os.mkdir),
    "pipe": swap_for(os.mkfifo),
}


@pytest.mark.parametrize("has_manifest", [True, False], ids=["new", "of an earlier release"])
def test_any_change_to_a_file_is_found_and_undone(tmp_path, has_manifest):
    copy = workspace_of(write(tmp_path, package())).copy
    start = snapshot(copy.root)
    for name, damage in DAMAGE.items():
        damage(copy.root / "shop/sign.py")
        if not has_manifest:
            (copy.history / "manifest").unlink()
        assert copy.list_changed() == ["shop/sign.py"], name
        copy.stage({})
        assert (copy.list_changed(), snapshot(copy.root)) == ([], start), name


def test_what_could_never_be_delivered_is_no_change_and_is_not_staged(tmp_path):
    copy = workspace_of(write(tmp_path, package())).copy
    before = set(copy.root.rglob("*"))
    write(copy.root, {"shop/__pycache__/a": "", "new/.git/HEAD": "", "tests/.coverage.1": ""})
    (copy.root / "empty/inner").mkdir(parents=True)
    assert copy.list_changed() == []
    copy.stage({})
    assert set(copy.root.rglob("*")) == before


def test_staging_new_tests_starts_no_process(tmp_path, monkeypatch):
    copy = workspace_of(write(tmp_path, package())).copy
    monkeypatch.setenv("PATH", "")
    copy.stage({"tests/test_new.py": b"new"})
    copy.stage({"tests/test_newer.py": b"newer"})
    assert copy.list_strays({}) == ["tests/test_newer.py"]


def edited_project(folder):
    """A copy with work in it, and the paths that the user has changed since it was made."""
    root = write(folder, package() | {"gone.py": "", "later.py": "1", "data": "a file"})
    copy = workspace_of(root).copy
    copy.stage({"tests/test_new.py": b"new"})
    rewrite_unseen(root / "shop/sign.py")
    (root / "gone.py").unlink()
    (root / "data").unlink()
    write(root, {"data/new.py": "new"})
    expected = snapshot(root)
    write(root, {"later.py": "2"})
    return copy, ["shop/sign.py", "gone.py", "data/new.py", "never.py"], expected


def assert_starts_from(copy, expected):
    assert copy.list_changed() == []
    assert git(copy.root, "status", "--porcelain") == ""
    assert (copy.original("gone.py"), copy.original("data/new.py")) == (None, b"new")
    write(copy.root, dict.fromkeys(expected, "spoilt"))
    copy.stage({})
    assert snapshot(copy.root) == expected | {name: copy.read(name) for name in COMMANDS}


def test_amending_makes_the_users_changes_part_of_the_start(tmp_path):
    copy, paths, expected = edited_project(tmp_path)
    copy.amend(tmp_path, paths)
    assert_starts_from(copy, expected)
    assert b"sign.py" not in copy.patch({"tests/test_new.py": b"new"})


@pytest.mark.parametrize("command", ["read-tree", "write-tree", "update-ref", "ls-tree", "init"])
def test_amending_can_be_repeated_after_a_kill(tmp_path, monkeypatch, command):
    copy, paths, expected = edited_project(tmp_path)
    real = Git.raw

    def die(git, *args, **options):
        if args[0] == command:
            (copy.history / "index.lock").touch()
            raise KeyboardInterrupt
        return real(git, *args, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Git, "raw", die)
        with pytest.raises(KeyboardInterrupt):
            copy.amend(tmp_path, paths)
    copy.amend(tmp_path, paths)
    assert_starts_from(copy, expected)


def test_scates_own_home_is_not_copied_from_inside_the_project(tmp_path, monkeypatch):
    monkeypatch.setenv("SCATE_HOME", str(tmp_path / "state"))
    write(tmp_path, package() | {"state/runs/old.py": ""})
    assert copied(tmp_path) == set(package())


@pytest.mark.parametrize("limit", ["MOST_FILES", "MOST_BYTES"])
def test_a_project_past_the_limits_is_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(checkout, limit, 1)
    with pytest.raises(ScateError, match="more than scate copies"):
        workspace_of(write(tmp_path, package()))
