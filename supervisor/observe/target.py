"""The code that a run is about: a module, or one class or function in it."""

import ast
from dataclasses import dataclass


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
