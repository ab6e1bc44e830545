"""New tests go beside those that the module has."""

from support.projects import suggest_test_file, workspace_of, write

MODULE = "\n" * 9
PROJECT = {
    "lib/__init__.py": "",
    **{f"lib/{name}.py": f"x = 1{MODULE}" for name in ("vcs", "util", "net/http", "net/ftp")},
    "tests/e2e/test_cli.py": "import lib",
    "tests/unit/test_basics.py": "from lib import net, util",
    "tests/vcs/test_clone.py": "",
    "tests/vcs/test_identify.py": "",
    "tests/protocols/test_http.py": "",
}
CLI, BASICS, CLONE, IDENTIFY, HTTP = (path for path in PROJECT if path.startswith("tests"))


def test_a_name_counts_most_then_an_import_then_the_siblings_then_mere_reach(tmp_path):
    workspace = workspace_of(write(tmp_path, PROJECT))

    def suggest(name, reach, **known):
        return suggest_test_file(workspace, f"lib/{name}.py", reach, **known)

    assert suggest("vcs", {CLI: 9, IDENTIFY: 5, CLONE: 3}) == IDENTIFY
    assert suggest("util", {CLI: 9, BASICS: 1}) == "tests/unit/test_util.py"
    assert suggest("net/ftp", {CLI: 9}) == "tests/protocols/test_ftp.py"
    assert suggest("util", {CLI: 9}) == "tests/e2e/test_util.py"
    assert suggest("util", {}) == "tests/test_util.py"
    assert suggest("net/http", {}) == HTTP
    assert (
        suggest("net/http", {}, broken={HTTP: "ImportError"}) == "tests/protocols/test_net_http.py"
    )


def test_the_users_folder_outranks_all_that(tmp_path):
    workspace = workspace_of(write(tmp_path, PROJECT), project={"test_folder": "tests/unit"})
    assert suggest_test_file(workspace, "lib/vcs.py", {CLONE: 3}) == "tests/unit/test_vcs.py"
