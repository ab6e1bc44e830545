"""The tools that scate knows: where each keeps its settings, and how it is run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tool:
    name: str
    sections: tuple[str, ...]
    """Where its settings may be, in the order in which it looks: `file` or `file:section`."""
    fix: str | None = None
    """The options with which it mends files."""
    find: str | None = None
    """The options with which it prints `path:line: message`, and changes nothing."""
    plugins: str = "(?!)"
    """A pattern for the names of the packages that extend it."""
    includes: tuple[str, ...] = ()
    """The settings that say which paths it checks."""
    exclude_globs: tuple[str, ...] = ()
    exclude_patterns: tuple[str, ...] = ()
    """These two say which it leaves out, but not when it is handed a file, as it is here."""
    spares_tests: bool = False
    """Many projects apply it to their source alone, so its settings prove little."""
    crashes_from: int = 2
    """The lowest exit status that means that it could not do its work."""

    @property
    def package(self) -> str:
        return self.name.split()[0]


_RUFF = (".ruff.toml", "ruff.toml", "pyproject.toml:tool.ruff")

ISORT = Tool(
    "isort",
    (".isort.cfg", "pyproject.toml:tool.isort", "setup.cfg:isort", "tox.ini:isort"),
    fix="--filter-files",
)
RUFF = Tool(
    "ruff",
    _RUFF,
    fix="check --force-exclude --fix --exit-zero",
    find="check --force-exclude --no-fix",
)
BLACK = Tool(
    "black",
    ("pyproject.toml:tool.black",),
    fix="--quiet",
    exclude_patterns=("exclude", "extend_exclude"),
)
RUFF_FORMAT = Tool("ruff format", _RUFF, fix="format --force-exclude")
FLAKE8 = Tool(
    "flake8",
    ("setup.cfg:flake8", "tox.ini:flake8", ".flake8:flake8", "pyproject.toml:tool.flake8"),
    find="--format=default --jobs=1",
    plugins=r"flake8-.+|pep8-naming",
    exclude_globs=("exclude", "extend_exclude"),
)
PYLINT = Tool(
    "pylint",
    ("pylintrc", ".pylintrc", "pyproject.toml:tool.pylint", "setup.cfg:pylint", "tox.ini:pylint"),
    find="--output-format=text '--msg-template={path}:{line}: {msg_id} {msg} ({symbol})'",
    plugins=r"pylint-.+",
    exclude_globs=("ignore",),
    exclude_patterns=("ignore_paths",),
    spares_tests=True,
    crashes_from=32,
)
MYPY = Tool(
    "mypy",
    ("mypy.ini:mypy", ".mypy.ini:mypy", "pyproject.toml:tool.mypy", "setup.cfg:mypy"),
    find="--no-pretty --no-color-output --show-error-codes",
    plugins=r"types-.+|.+-stubs",
    includes=("files", "packages", "modules"),
    exclude_patterns=("exclude",),
    spares_tests=True,
)
PYRIGHT = Tool(
    "pyright",
    ("pyrightconfig.json", "pyproject.toml:tool.pyright"),
    find="",
    includes=("include",),
    exclude_globs=("exclude", "ignore"),
    spares_tests=True,
)

TOOLS = {
    tool.name: tool for tool in (ISORT, RUFF, BLACK, RUFF_FORMAT, FLAKE8, PYLINT, MYPY, PYRIGHT)
}
"""In the order in which they run."""
