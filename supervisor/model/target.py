"""The code that a run is about: a module, a definition, or the changed lines of either."""

import ast
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

from pydantic import AliasChoices, Field

from scate.supervisor.model.change import ChangedFile


@dataclass(frozen=True)
class Target:
    path: str
    """Relative to the project's root, with forward slashes."""
    module: str
    """The dotted name that it is imported by."""
    text: str
    """The whole file, decoded, with its line ends made `\\n`."""
    tree: ast.Module
    span: range
    """The whole file, or the named definition with its decorators."""
    name: str | None = None
    """The dotted name after `::`."""
    change: ChangedFile | None = None
    """What has changed in the file, if the run is about that alone."""
    excluded: frozenset[int] = frozenset()
    """The file's lines that are left alone."""

    @property
    def label(self) -> str:
        return label_of(self.path, self.name)

    @property
    def is_change(self) -> bool:
        return self.change is not None

    @cached_property
    def lines(self) -> Collection[int]:
        """The lines that count: all of `span` or its changed lines, less the excluded ones."""
        lines = self.change.narrow(self.span) if self.change else self.span
        return frozenset(lines) - self.excluded if self.excluded else lines

    def touches(self, definition: range) -> bool:
        """Whether a definition is among what counts. A deletion in it is enough."""
        is_inside = definition[0] in self.span and definition[0] not in self.excluded
        return is_inside and (not self.change or self.change.touches(definition))


def label_of(path: str, name: str | None) -> str:
    return f"{path}::{name}" if name else path


@dataclass(frozen=True)
class TargetSpec:
    """A target before it is read. Syntax trees are large, so they are made one at a time."""

    path: str
    name: str | None = None
    named: bool = False
    """Named by the user, so it is an error, not a skip, if it cannot be measured."""

    @property
    def label(self) -> str:
        return label_of(self.path, self.name)


StoredTarget = Annotated[TargetSpec, Field(validation_alias=AliasChoices("target", "wanted"))]
"""Formats 1 and 2 stored it as `wanted`."""
