"""The code that the user has excluded by name."""

import ast
from collections.abc import Collection
from fnmatch import fnmatchcase

from scate.supervisor.model.target import Target
from scate.supervisor.python.analysis.definitions import Outline
from scate.supervisor.workspace.project import matches_path


def find_excluded(
    tree: ast.Module, text: str, path: str, module: str, patterns: Collection[str]
) -> frozenset[int]:
    """Find the lines of a file that these patterns name. `path` is as the user knows it."""
    names = []
    for pattern in patterns:
        place, has_name, name = pattern.partition("::")
        if has_name:
            names += [name.replace("::", ".")] if matches_path(path, place) else []
        elif "/" not in place and not place.endswith(".py"):
            names.append(pattern)
        elif matches_path(path, place):
            return frozenset(range(1, text.count("\n") + 2))
    if any(f"{module}.".startswith(f"{name}.") for name in names):
        return frozenset(range(1, text.count("\n") + 2))

    def is_named(definition: str) -> bool:
        parts = f"{module}.{definition}".split(".")
        endings = [".".join(parts[start:]) for start in range(len(parts))]
        # Without a dot, a pattern is for the name itself, and not for a module that it lies in.
        return any(
            fnmatchcase(each, name)
            for name in names
            for each in endings[0 if "." in name else -1 :]
        )

    definitions = Outline(tree, text).definitions if names else []
    return frozenset(line for each in definitions if is_named(each.name) for line in each.span)


def name_excluded(target: Target) -> list[str]:
    """Name the outermost definitions of a target that are excluded."""
    definitions = Outline(target.tree, target.text).definitions if target.excluded else []
    inside = [e for e in definitions if e.span[0] in target.excluded and e.span[0] in target.span]
    return list(dict.fromkeys(each.name for each in inside if each.parent not in inside))
