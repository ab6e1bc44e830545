"""From what the user named to parsed targets."""

import ast
import difflib
import importlib.util
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import PurePosixPath

from scate.supervisor.errors import ScateError, UsageError
from scate.supervisor.model.target import Target, TargetSpec
from scate.supervisor.workspace.copy import PrivateCopy
from scate.supervisor.workspace.project import PROJECT_MARKS, Project, is_within

LARGEST_SOURCE = 2 << 20
NOT_SOURCE_FOLDERS = {
    *("doc", "docs", "documentation", "example", "examples", "benchmarks", "build", "migrations")
}
NOT_SOURCE_FILES = {"setup.py", "noxfile.py", "manage.py"}
DEFINITIONS = (ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)


class Unmeasurable(ScateError):
    pass


def expand(project: Project, specs: Sequence[str]) -> list[TargetSpec]:
    wanted: dict[tuple[str, str | None], TargetSpec] = {}
    for spec in specs or [os.path.relpath(project.root, project.checkout.repo)]:
        for each in _expand_one(project, spec):
            if each.named or (each.path, each.name) not in wanted:
                wanted[each.path, each.name] = each
    return list(wanted.values())


def read_target(project: Project, copy: PrivateCopy, wanted: TargetSpec) -> Target:
    """As it was when the run began, whatever an agent has since done to the file."""
    text, tree = _parse(project, copy.original(wanted.path) or b"")
    span = range(1, text.count("\n") + 2)
    if wanted.name:
        span = _span(tree, wanted.name, project.shown(wanted.path))
    return Target(wanted.path, module_name(project, wanted.path), text, tree, span, wanted.name)


def source_root(project: Project, path: str) -> str:
    """The folder from which a file is imported."""
    for folder in PurePosixPath(path).parents:
        is_package = project.holds(f"{folder}/__init__.py")
        if (str(folder) in project.source_roots and not is_package) or (
            not folder.name.isidentifier()
        ):
            return str(folder)
    return "."


def module_name(project: Project, path: str) -> str:
    parts = PurePosixPath(path).relative_to(source_root(project, path)).with_suffix("").parts
    return ".".join(parts[:-1] if parts[-1] == "__init__" and len(parts) > 1 else parts)


def inner_projects(project: Project) -> list[str]:
    """The folders of a monorepo that are projects of their own."""
    marks = (PurePosixPath(path) for path in project.files if path.endswith(PROJECT_MARKS))
    folders = {
        str(mark.parent)
        for mark in marks
        if mark.name in PROJECT_MARKS
        and mark.parts[0] not in (mark.name, "..", *NOT_SOURCE_FOLDERS)
        and not project.is_test_side(str(mark))
    }
    return sorted(each for each in folders if not project.holds(f"{each}/__init__.py"))


def _expand_one(project: Project, spec: str) -> list[TargetSpec]:
    place, _, name = spec.partition("::")
    full = (project.checkout.repo / place).resolve()
    path = os.path.relpath(full, project.root)
    if not full.is_relative_to(project.checkout.repo):
        raise UsageError(f"{place} lies outside {project.checkout.repo}. Check --repo.")
    if full.is_dir() and not name:
        if found := list(_sources(project, path)):
            return [TargetSpec(each) for each in found]
        inner = [project.shown(each) for each in inner_projects(project) if is_within(each, path)]
        fix = f"one of its projects, such as {inner[0]}" if inner else "a module or a package"
        raise UsageError(f"{full} holds no Python source of its own. Name {fix}.")
    if not full.exists():
        sources = [project.shown(each) for each in project.files if each.endswith(".py")]
        alike = [each for each in sources if each.endswith("/" + place)]
        raise UsageError(
            f"There is no {place} in {project.checkout.repo}.{_hint(place, alike or sources)}"
        )
    if full.suffix != ".py" or project.is_test_side(path):
        raise UsageError(f"{place} is not a Python source file. Name the code to be tested.")
    if not project.holds(path):
        raise UsageError(f"{place} is left out of the private copy. List it in project.also_copy.")
    return [TargetSpec(path, name.replace("::", ".") or None, named=True)]


def _sources(project: Project, folder: str) -> Iterator[str]:
    @cache
    def is_entered(inner: str) -> bool:
        if inner in ("", folder):
            return True
        return is_entered(os.path.dirname(inner)) and not _is_aside(project, inner)

    for path in project.files:
        if not path.endswith(".py") or not is_within(path, folder) or project.is_test_side(path):
            continue
        parent, name = os.path.split(path)
        is_tooling = name in NOT_SOURCE_FILES and not project.holds(f"{parent}/__init__.py")
        if is_entered(parent) and not is_tooling and not os.path.islink(f"{project.root}/{path}"):
            yield path


def _is_aside(project: Project, folder: str) -> bool:
    """Documentation, generated code and projects of their own are targets only when named."""
    name = os.path.basename(folder)
    if os.path.lexists(project.root / folder / ".git"):  # a submodule
        return True
    if project.holds(f"{folder}/__init__.py"):
        return name == "migrations"
    is_project = any(project.holds(f"{folder}/{mark}") for mark in PROJECT_MARKS)
    return is_project or name in NOT_SOURCE_FOLDERS or name.startswith(".")


def _parse(project: Project, content: bytes) -> tuple[str, ast.Module]:
    try:
        if len(content) > LARGEST_SOURCE:
            raise Unmeasurable(f"it is larger than {LARGEST_SOURCE >> 20} MB")
        text = importlib.util.decode_source(content)
        with warnings.catch_warnings(action="ignore"):
            return text, ast.parse(text)
    except SyntaxError as error:
        reason = f"line {error.lineno or 1} does not parse ({error.msg})"
        if project.python.version[:2] > sys.version_info[:2]:
            reason += "; for newer syntax, install scate under the project's version of Python"
        raise Unmeasurable(reason) from None
    except (ValueError, RecursionError) as error:
        raise Unmeasurable(f"it cannot be read as Python ({error})") from None


def definition_spans(tree: ast.Module) -> dict[str, range]:
    """By dotted name. Of two definitions of one name, the later counts."""
    return dict(_definitions(tree, ""))


def _span(tree: ast.Module, name: str, shown: str) -> range:
    spans = definition_spans(tree)
    if name not in spans:
        raise UsageError(f"{shown} defines no {name}.{_hint(name, list(spans))}")
    return spans[name]


def _definitions(node: ast.AST, prefix: str) -> Iterator[tuple[str, range]]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, DEFINITIONS):
            first = min(each.lineno for each in (child, *child.decorator_list))
            yield prefix + child.name, range(first, (child.end_lineno or first) + 1)
            yield from _definitions(child, f"{prefix}{child.name}.")
        elif not isinstance(child, ast.expr):
            yield from _definitions(child, prefix)


def _hint(word: str, known: Sequence[str]) -> str:
    nearest = difflib.get_close_matches(word, known, n=1, cutoff=0.5)
    return f" Did you mean {nearest[0]}?" if nearest else " Check the spelling."
