"""The modules that the simulated agents write tests for, and which are kept out of the tuning."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from releases import PYTEST, Release, fetch

PACKAGES = {
    "marshmallow": ("3.23.1", ("simplejson==3.19.3",)),
    "more-itertools": ("10.5.0", ()),
    "schedule": ("1.2.2", ("pytz==2024.2",)),
    "sqlparse": ("0.5.3", ()),
    "click": ("8.1.8", ()),
    "jinja2": ("3.1.6", ()),
    "tomlkit": ("0.13.3", ("pyyaml==6.0.2",)),
}
"""Each one's version, and what its tests need beside pytest."""


def cache() -> Path:
    return platformdirs.user_cache_path("scate-benchmarks") / "simulation"


@dataclass(frozen=True)
class Subject:
    package: str
    path: str
    suites: str
    """The withheld test files, as `test_<word>.py` for each word."""

    @property
    def name(self) -> str:
        return self.path.removeprefix("src/").removesuffix(".py").replace("/", ".")

    def release(self) -> Release:
        version, needs = PACKAGES[self.package]
        return fetch(self.package, version, (PYTEST, *needs))

    def withheld(self) -> dict[str, str]:
        """The text of each withheld file, by the path that an agent would give it."""
        root = self.release().root
        names = [f"test_{word}.py" for word in self.suites.split()]
        return {f"tests/{name}": next(root.rglob(name)).read_text() for name in names}

    def bare(self) -> Path:
        """The release without its tests. Their fixtures, helpers and data stay."""
        folder = cache() / self.package
        if not folder.exists():
            unwanted = shutil.ignore_patterns("test_*.py", "__pycache__", "docs")
            shutil.copytree(self.release().root, folder, ignore=unwanted)
            (folder / "tests").mkdir(exist_ok=True)
        return folder


TUNING = (
    Subject("marshmallow", "src/marshmallow/validate.py", "validate"),
    Subject("marshmallow", "src/marshmallow/utils.py", "utils deserialization"),
    Subject("marshmallow", "src/marshmallow/schema.py", "schema decorators options"),
    Subject("more-itertools", "more_itertools/recipes.py", "recipes"),
    Subject("schedule", "schedule/__init__.py", "schedule"),
    Subject("sqlparse", "sqlparse/sql.py", "parse grouping tokenize"),
    Subject("sqlparse", "sqlparse/filters/others.py", "format"),
    Subject("sqlparse", "sqlparse/filters/reindent.py", "format"),
)
HELD_OUT = (
    Subject("click", "src/click/parser.py", "parser arguments options"),
    Subject("click", "src/click/types.py", "types basic"),
    Subject("click", "src/click/shell_completion.py", "shell_completion"),
    Subject("jinja2", "src/jinja2/utils.py", "utils filters"),
    Subject("jinja2", "src/jinja2/loaders.py", "loader"),
    Subject("jinja2", "src/jinja2/ext.py", "ext"),
    Subject("tomlkit", "tomlkit/container.py", "toml_document items"),
    Subject("tomlkit", "tomlkit/items.py", "items api"),
)
SUBJECTS = {subject.name: subject for subject in (*TUNING, *HELD_OUT)}
