"""The code that a run is about: a module, or one class or function in it."""

import ast
from dataclasses import dataclass
from typing import Annotated

from pydantic import AliasChoices, Field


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
    """The lines that count: the whole file, or the named definition with its decorators."""
    name: str | None = None
    """The dotted name after `::`."""

    @property
    def label(self) -> str:
        return label_of(self.path, self.name)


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
