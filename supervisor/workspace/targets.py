"""From what the user named to the files and definitions that are meant."""

import difflib
import os
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import PurePosixPath

from scate.supervisor.errors import UsageError
from scate.supervisor.model.target import TargetSpec
from scate.supervisor.workspace.project import NOT_SOURCE_FOLDERS, PROJECT_MARKS, Project, is_within

NOT_SOURCE_FILES = {"setup.py", "noxfile.py", "manage.py"}


def expand(project: Project, specs: Sequence[str]) -> list[TargetSpec]:
    """List the targets that files, folders and `file::Name`s stand for; by default, all."""
    found: dict[tuple[str, str | None], TargetSpec] = {}
    for spec in specs or [os.path.relpath(project.root, project.checkout.repo)]:
        for each in _expand_one(project, spec):
            if each.named or (each.path, each.name) not in found:
                found[each.path, each.name] = each
    return list(found.values())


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


def list_inner_projects(project: Project) -> list[str]:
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
        if found := list(_list_sources(project, path)):
            return [TargetSpec(each) for each in found]
        inner = [project.spell(e) for e in list_inner_projects(project) if is_within(e, path)]
        fix = f"one of its projects, such as {inner[0]}" if inner else "a module or a package"
        raise UsageError(f"{full} holds no Python source of its own. Name {fix}.")
    if not full.exists():
        sources = [project.spell(each) for each in project.files if each.endswith(".py")]
        alike = [each for each in sources if each.endswith("/" + place)]
        raise UsageError(
            f"There is no {place} in {project.checkout.repo}.{suggest(place, alike or sources)}"
        )
    if full.suffix != ".py" or project.is_test_side(path):
        raise UsageError(f"{place} is not a Python source file. Name the code to be tested.")
    if not project.holds(path):
        raise UsageError(f"{place} is left out of the private copy. List it in project.also_copy.")
    return [TargetSpec(path, name.replace("::", ".") or None, named=True)]


def _list_sources(project: Project, folder: str) -> Iterator[str]:
    @cache
    def is_entered(inner: str) -> bool:
        if inner in ("", folder):
            return True
        return is_entered(os.path.dirname(inner)) and not _is_aside(project, inner)

    for path in project.files:
        if not (is_within(path, folder) and project.is_source(path)):
            continue
        parent, name = os.path.split(path)
        is_tooling = name in NOT_SOURCE_FILES and not project.holds(f"{parent}/__init__.py")
        if is_entered(parent) and not is_tooling and not os.path.islink(f"{project.root}/{path}"):
            yield path


def _is_aside(project: Project, folder: str) -> bool:
    """Whether a folder is a target only when named: documents, generated code, other projects."""
    name = os.path.basename(folder)
    if os.path.lexists(project.root / folder / ".git"):  # a submodule
        return True
    if project.holds(f"{folder}/__init__.py"):
        return name == "migrations"
    is_project = any(project.holds(f"{folder}/{mark}") for mark in PROJECT_MARKS)
    # A member of a workspace is part of the project whose tests import it.
    is_member = is_project and any(is_within(each, folder) for each in project.plain_roots)
    return (is_project and not is_member) or name in NOT_SOURCE_FOLDERS or name.startswith(".")


def suggest(word: str, known: Sequence[str]) -> str:
    """End a message about a wrong name with the nearest right one."""
    nearest = difflib.get_close_matches(word, known, n=1, cutoff=0.5)
    return f" Did you mean {nearest[0]}?" if nearest else " Check the spelling."
