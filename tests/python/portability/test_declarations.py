"""What a project declares: its dependencies, and its oldest Python."""

import textwrap
from dataclasses import replace

import pytest

from scate.supervisor.python.portability.dependencies import Package, find_undeclared
from scate.supervisor.python.portability.versions import find_novelties, find_oldest_python
from support.projects import repository, workspace_of, write

DECLARING = {
    "pyproject.toml": """
        [build-system]
        requires = ["builder"]
        [project]
        name = "shop"
        keywords = ["stray"]  # commented
        dependencies = ["Main.One[fast] >= 1; python_version < '3.99'"]
        optional-dependencies = {test = ["extra"]}
        [dependency-groups]
        dev = ["grouped", {include-group = "stray"}]
        [tool.poetry.group.dev.dependencies]
        poetic = {version = "*", extras = ["fast"]}
        [tool.stray]
        plug = true
    """,
    "requirements/dev.txt": b"\xef\xbb\xbflisted==1 \\\r\n --hash=x\r\n# commented\r\n-r stray",
    "setup.cfg": "[options.extras_require]\ntest =\n  configured>=1",
    "setup.py": "setup(tests_require=['coded'], description='stray words')",
    "tox.ini": "[testenv]\ndeps =\n  py39,py310: toxic\ncommands = stray",
    ".github/workflows/ci.yml": "- run: pip install -U 'flowing>=1'\n- run: stray",
    "shop.py": "try: import os, used.part as part\nexcept ImportError: pass\nfrom space.a import b",
    "tests/fixture/pyproject.toml": "[broken",
}
DECLARED = "main_one extra grouped poetic listed configured coded toxic flowing used_dist"
NEEDS = {
    "main_one": ["deep", "quick; extra == 'fast'", "slow; extra == 'other'"],
    "poetic": ["rhyme; extra == 'fast'"],
    "used_dist": ["under (>=1)"],
}


def test_a_package_is_declared_in_any_usual_way_or_imported_or_needed_by_one_that_is(tmp_path):
    site = tmp_path / "site-packages"
    for name in f"{DECLARED} deep quick rhyme under slow stray commented builder plug".split():
        needs = "".join(f"Requires-Dist: {each}\n" for each in NEEDS.get(name, ()))
        record = f"{name.removesuffix('_dist')}/__init__.py,,\nspace/{name}.py,,\n"
        record = record if name == "under" else record.partition("\n")[0]
        write(
            site / f"{name}-1.dist-info", {"METADATA": f"Name: {name}\n{needs}", "RECORD": record}
        )
    write(site, {"plug-1.dist-info/entry_points.txt": "[pytest11]\nplugged = plug", "bare.py": ""})
    workspace = workspace_of(repository(tmp_path / "shop", DECLARING))
    python = replace(workspace.project.python, path=(str(site),))

    found = find_undeclared(replace(workspace, project=replace(workspace.project, python=python)))

    names = ("bare", "builder", "commented", "plug", "slow", "stray")
    assert found == [Package(name, (name,), ("plugged",) * (name == "plug")) for name in names]


def test_the_oldest_python_is_read_from_any_usual_declaration(tmp_path):
    workspace = workspace_of(repository(tmp_path / "shop", {"shop.py": ""}))
    for path, text, oldest in [
        ("shop.py", "", None),
        ("setup.py", "setup(python_requires='>=2.7, !=3.0.*')", 6),
        ("setup.cfg", "[options]\r\npython_requires = >= 3.8\r\n", 8),
        ("pyproject.toml", '[tool.poetry.dependencies]\npython = "^3.10"', 10),
        ("pyproject.toml", '\ufeff[project]\nrequires-python = "<3.14,!=3.9.1,>=3.9.0"', 9),
    ]:
        workspace.copy.amend(write(tmp_path / "shop", {path: text}), [path])
        assert find_oldest_python(workspace) == oldest


USES = """
    import sys, datetime, itertools, pytest
    import tomllib  # 11
    from typing import Self  # 11
    from mine import anext, Flag
    try:
        from enum import StrEnum
    except ImportError:
        StrEnum = None
    if sys.version_info >= (3, 11):
        from typing import Never
    ZONE = datetime.UTC if hasattr(datetime, "UTC") else None
    def test_a():
        assert datetime.UTC  # 11
        assert datetime.UTC.tzname(None)  # 11
        assert list(zip("a", "b", strict=True))  # 10
        assert isinstance(1, int | str)  # 10
        local: int | None = anext(Flag.A | Flag.B)
        with (open("a") as a, open("b") as b):
            assert "ab".removeprefix("a") and {} | {}
        with pytest.raises(ExceptionGroup):  # 11
            pass
    def helper(a: int | None): pass  # 10
    @pytest.mark.skipif(sys.version_info < (3, 10), reason="new")
    def test_b():
        assert itertools.pairwise("ab")
        match 1:  # 10
            case 1: pass
    def test_c():
        if sys.version_info < (3, 10):
            pytest.skip("new")
        assert itertools.pairwise("ab")
    def test_d():
        pytest.importorskip("tomllib")
        import tomllib
    class TestE:
        def test_e(self):
            pytest.importorskip("yaml")
            assert itertools.pairwise("ab")  # 10
"""


def test_what_is_newer_than_the_oldest_python_is_found_unless_it_is_guarded():
    text = textwrap.dedent(USES)
    lines = enumerate(text.split("\n"), 1)
    marked = {(number, int(line[-2:])) for number, line in lines if "  # " in line}
    assert {(each.line, each.minor) for each in find_novelties(text, 9)} == marked
    assert not find_novelties(text, 11)


@pytest.mark.parametrize(
    "guard",
    ["from __future__ import annotations", "pytestmark = pytest.mark.skipif(OLD, reason='')"],
)
def test_a_whole_file_may_be_guarded(guard):
    assert not find_novelties(f"{guard}\ndef test_a(a: int | None): pass", 9)
