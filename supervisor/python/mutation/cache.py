"""What is known of each mutant against each test, kept on disk by content."""

import json
import os
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from scate.supervisor.model.coverage import IMPORT
from scate.supervisor.model.mutants import Fate
from scate.supervisor.python.mutation.trials import Kill

MOST_BYTES = 200 << 20
MOST_FILES = 2000
MOST_STALE_TESTS = 20_000
KILLS_KEPT = 4


class MutantCache:
    """One file for a target in one state of the source. Sets of tests are bit masks.

    A save replaces the file whole, so of two at once one is lost, which costs only time.
    """

    def __init__(self, file: Path, keys: Mapping[str, str]) -> None:
        """`keys` gives the key of each current test."""
        self._file = file
        stored = _read(file)
        if len(stored["tests"]) > len(keys) + MOST_STALE_TESTS:
            stored = _empty()
        self._slots = {key: n for n, key in enumerate(stored["tests"])}
        self._spared = {name: int(mask, 16) for name, mask in stored["spared"].items()}
        self._kills: dict[str, list[list[str]]] = stored["kills"]
        self._bits = {
            test: 1 << self._slots.setdefault(key, len(self._slots)) for test, key in keys.items()
        }
        self._current = self._mask(keys)

    def kills_of(self, mutant: str) -> list[Kill]:
        """A mutant's kills that still stand, the latest first."""
        return [
            Kill(test, Fate(fate), ())
            for test, fate, needs in self._kills.get(mutant, ())
            if not int(needs, 16) & ~self._current and (test == IMPORT or test in self._bits)
        ]

    def list_untried(self, mutant: str) -> set[str]:
        """The current tests that are not known to pass with this mutant."""
        left = self._current & ~self._spared.get(mutant, 0)
        return {test for test, bit in self._bits.items() if left & bit} if left else set()

    def add_spared(self, mutant: str, tests: Iterable[str]) -> None:
        self._spared[mutant] = self._spared.get(mutant, 0) | self._mask(tests)

    def add_kill(self, mutant: str, kill: Kill) -> None:
        entry = [kill.test, kill.fate.value, hex(self._mask(kill.needs))]
        self._kills[mutant] = [entry, *self._kills.get(mutant, ())][:KILLS_KEPT]

    def save(self) -> None:
        spared = {name: hex(mask) for name, mask in self._spared.items()}
        content = {"tests": list(self._slots), "spared": spared, "kills": self._kills}
        folder = self._file.parent
        with suppress(OSError):  # a full disk must not cost the verdicts
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile("w", dir=folder, delete=False) as partial:
                partial.write(json.dumps(content))
            os.replace(partial.name, self._file)
            _prune(folder)

    def _mask(self, tests: Iterable[str]) -> int:
        return sum(self._bits[test] for test in set(tests))


def _empty() -> dict[str, Any]:
    return {"tests": [], "spared": {}, "kills": {}}


def _read(file: Path) -> dict[str, Any]:
    try:
        os.utime(file)
        stored = json.loads(file.read_bytes())
    except (OSError, ValueError):
        return _empty()
    return stored if isinstance(stored, dict) and stored.keys() == _empty().keys() else _empty()


def _prune(folder: Path) -> None:
    """Drop the files that have gone longest unused."""
    files = sorted(os.scandir(folder), key=lambda entry: -entry.stat().st_mtime)
    size = 0
    for count, entry in enumerate(files):
        size += entry.stat().st_size
        if count >= MOST_FILES or (count and size > MOST_BYTES):
            os.unlink(entry)
