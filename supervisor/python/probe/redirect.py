"""Sends imports that would come from the user's checkout to the same file in the private copy.

PYTHONPATH is not enough: some editable installs add a finder that goes first or renames a folder.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location

TYPE_CHECKING = False  # every child interpreter imports this module, so it spares them `typing`
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import ModuleType


class Redirect:
    def __init__(self, checkout: str, copy: str) -> None:
        self.checkout, self.copy = os.path.join(checkout, ""), copy

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if self not in sys.meta_path:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if not hasattr(finder, "find_spec"):
                return None  # of the old kind, which only the import system knows how to ask
            if spec := finder.find_spec(name, path, target):
                return self._moved(spec)
        return None

    def _moved(self, spec: ModuleSpec) -> ModuleSpec:
        origin = spec.origin and self._in_copy(spec.origin)
        if not origin:
            return spec
        folders = spec.submodule_search_locations
        folders = folders and [self._in_copy(each) or each for each in folders]
        return (
            spec_from_file_location(spec.name, origin, submodule_search_locations=folders) or spec
        )

    def _in_copy(self, path: str) -> str | None:
        if not path.startswith(self.checkout):
            return None
        moved = os.path.join(self.copy, path[len(self.checkout) :])
        return moved if os.path.exists(moved) else None
