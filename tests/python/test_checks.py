"""Which tools a project applies to its tests, as its hooks, commands and settings show."""

import pytest

from scate.supervisor.python.checks.discovery import find_uses, list_other_hooks
from scate.supervisor.python.checks.plan import plan_checks
from scate.supervisor.python.checks.project_files import ProjectFolder
from support.projects import workspace_of, write

LAYOUT = {"src/lib/__init__.py": "", "tests/test_a.py": "", "tests/typing/api.py": ""}
HOOKS = ".pre-commit-config.yaml"
CI = ".github/workflows/ci.yml"
MYPY = "[tool.mypy]\nstrict = true\n"


def hooks(*entries, top=""):
    return {HOOKS: f"{top}\nrepos:\n- repo: x\n  rev: v1.2.3\n  hooks: [{', '.join(entries)}]"}


def applied(tmp_path, files):
    """Each tool that gets `tests/test_a.py`, with its options. A guess ends in `?`."""
    uses = find_uses([ProjectFolder(write(tmp_path, LAYOUT | files))])
    return [
        " ".join([use.tool.name, *use.options]) + "?" * use.is_guess
        for use in uses
        if use.scope.holds("tests/test_a.py")
    ]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, []),
        ({"requirements.txt": "black\nmypy"}, []),
        ({"ruff.toml": ""}, ["ruff format?", "ruff?"]),
        ({"ruff.toml": "[format]"}, ["ruff?", "ruff format?"]),
        ({"pyproject.toml": "[tool.ruff]\n[tool.black]"}, ["ruff?", "black?"]),
        ({"ruff.toml": "", "Makefile": "lint:\n\truff check ."}, ["ruff"]),
        ({"pyproject.toml": "[tool.black]", **hooks("{id: ruff-format}")}, ["ruff format"]),
        ({"setup.cfg": b"\xef\xbb\xbf[flake8]\r\n[isort]\r\n"}, ["isort?", "flake8?"]),
        ({".flake8": "[flake8]\nexclude = .git,\n  tests"}, []),
        ({"pyproject.toml": "[tool.black]\nexclude = '''/(\n  tests\n)/'''"}, []),
        ({".pylintrc": "[MAIN]\nignore-paths=^tests/"}, []),
        ({"tox.ini": "[pylint.format]\nmax-line-length=99"}, ["pylint?"]),
        ({"pyrightconfig.json": '{"include": ["src"], // only\n}'}, []),
        ({"pyproject.toml": MYPY}, ["mypy?"]),
        ({"pyproject.toml": MYPY + "files = ['src', 'tests']"}, ["mypy"]),
        ({"pyproject.toml": MYPY + "packages = ['lib']"}, []),
        ({"pyproject.toml": MYPY + "exclude = ['^tests/']"}, []),
        ({"pyproject.toml": MYPY, "tox.ini": "[testenv]\ncommands = mypy src tests/typing"}, []),
        ({"pyproject.toml": MYPY, "justfile": "types:\n  uv run mypy -p lib"}, []),
        ({"pyproject.toml": MYPY, **hooks("{id: mypy, files: ^src/}")}, []),
        (hooks("{id: flake8}", top="exclude: ^tests/"), []),
        (hooks("{id: pylint, stages: [manual]}"), []),
        (hooks("{id: mypy}"), ["mypy --ignore-missing-imports --scripts-are-modules"]),
        (hooks("{id: ruff, args: [--fix, --select, I]}"), ["ruff --select I"]),
        (hooks("{id: types, entry: uv run mypy src, pass_filenames: false}"), []),
        (
            {"tox.ini": "[v]\nall = src tests\n[t]\ndeps = ruff\ncommands =\n a: mypy {[v]all}"},
            ["mypy"],
        ),
        (
            {"tox.toml": "[env.a]\ncommands = [['black', '--check', '-l', '79', '{posargs:.}']]"},
            ["black -l 79"],
        ),
        (
            {"pyproject.toml": "[tool.hatch.envs.a.scripts]\nb = ['mypy --strict tests gone']"},
            ["mypy --strict"],
        ),
        (
            {"Makefile": "all = src tests\n.PHONY: mypy\nlint: mypy\n\t@$(BIN)/pylint $(all)"},
            ["pylint"],
        ),
        ({"noxfile.py": "def a(s):\n s.install('ruff')\n s.run('mypy', *places)"}, ["mypy?"]),
        (
            {
                CI: """
                jobs:
                  a:
                    steps:
                    - name: mypy
                      run: |
                        pip install black mypy && flake8 . --count --select=E9 --format github
                        flake8 . --exit-zero --max-complexity=10
                        uv run --with isort --frozen isort --check --diff tests > out
                    - uses: astral-sh/ruff-action@v3
                """
            },
            ["isort", "ruff", "flake8 --select=E9"],
        ),
    ],
)
def test_a_tool_is_applied_to_tests_only_where_the_project_does_so(tmp_path, files, expected):
    assert applied(tmp_path, files) == expected


def test_a_hook_gives_its_version_and_plugins_and_unknown_hooks_are_named(tmp_path):
    files = hooks("{id: flake8, additional_dependencies: [flake8-bugbear==24.1]}", "{id: typos}")
    folder = ProjectFolder(write(tmp_path, files))
    (use,) = find_uses([folder])
    assert (use.version, use.extras) == ("1.2.3", ("flake8-bugbear==24.1",))
    assert list_other_hooks(folder) == ["typos"]


def test_only_declared_packages_count_as_requirements_and_a_lock_pins_them(tmp_path):
    files = {
        "pyproject.toml": """
            [dependency-groups]
            lint = ["ruff>=0.5", "x @ https://example.invalid/x", {include-group = "more"}]
            [tool.ruff.lint.flake8-quotes]
            [tool.poetry.group.dev.dependencies]
            pep8-naming = "^1"
        """,
        "tox.ini": "[tox]\nenvlist = flake8-tests\n[testenv]\ndeps =\n  a: flake8==7.0\n  -r a.txt",
        "requirements-dev.txt": "flake8\nTypes_PyYAML==6.0 ; python_version > '3'  # why",
        "uv.lock": "[[package]]\nname = 'ruff'\nversion = '0.9.1'",
    }
    assert ProjectFolder(write(tmp_path, files)).requirements == {
        "ruff": "ruff==0.9.1",
        "pep8-naming": "pep8-naming",
        "flake8": "flake8==7.0",
        "types-pyyaml": "Types_PyYAML==6.0",
    }


def test_what_cannot_be_read_or_fetched_is_noted_and_the_rest_goes_on(tmp_path, monkeypatch):
    monkeypatch.setenv("UV_OFFLINE", "1")
    files = {
        **hooks("{id: flake8}"),
        "Makefile": "lint:\n\truff check .\n\tmypy src\n\tisort .",
        CI: "a: [",
    }
    plan = plan_checks(
        workspace_of(write(tmp_path, LAYOUT | files), tests={"skip_checks": "isort"})
    )
    assert ([each.name for each in plan.checks], plan.spared) == (["ruff"], ("mypy",))
    unfetched, unread = plan.notes
    assert "flake8 is not run" in unfetched
    assert "flake8==1.2.3" in unfetched
    assert "ci.yml cannot be read" in unread
