"""What is known of each mutant against each test, kept on disk by content."""

import fcntl
import json
import os
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from scate.supervisor.model.coverage import IMPORT
from scate.supervisor.model.mutants import Fate
from scate.supervisor.python.mutation.controls import Quirk
from scate.supervisor.python.mutation.trials import Kill
from scate.supervisor.workspace.copy import write_whole

MOST_BYTES = 200 << 20
MOST_FILES = 10_000
MOST_STALE_TESTS = 20_000
KILLS_KEPT = 4
FIELDS = ("tests", "spared", "kills", "quirks")


class MutantCache:
    """One file for a target in one state of the source. Sets of tests are bit masks."""

    def __init__(self, file: Path, keys: Mapping[str, str]) -> None:
        """`keys` gives the key of each current test."""
        self._file, self._keys = file, keys
        self._slots: dict[str, int] = {}
        self._quirks: dict[str, str] = {}
        """For each key that has been checked, its quirk, or nothing."""
        self._load(file)

    def kills_of(self, mutant: str) -> list[Kill]:
        """A mutant's kills that still stand, the latest first."""
        return [
            Kill(test, Fate(fate), ())
            for test, fate, needs in self._kills.get(mutant, ())
            if not int(needs, 16) & ~self._current and (test == IMPORT or test in self._able)
        ]

    def list_untried(self, mutant: str) -> set[str]:
        """The tests that may kill, and are not known to pass with this mutant."""
        left = self._current & ~self._spared.get(mutant, 0)
        if left not in self._lists:  # most survivors have the same ones left
            self._lists[left] = {test for test in self._able if left & self._bits[test]}
        return self._lists[left]

    def list_quirks(self) -> dict[str, Quirk]:
        keys = self._keys.items()
        return {test: Quirk(self._quirks[key]) for test, key in keys if self._quirks.get(key)}

    def is_new(self, test: str) -> bool:
        """Whether the test has yet to be checked for quirks."""
        return self._keys[test] not in self._quirks

    @contextmanager
    def update(self) -> Iterator[None]:
        """Take in what other processes have saved, and save what the block adds."""
        folder, lock = self._file.parent, None
        with suppress(OSError):  # a full disk must not cost the verdicts
            folder.mkdir(parents=True, exist_ok=True)
            fcntl.flock(lock := os.open(folder, os.O_RDONLY), fcntl.LOCK_EX)
        try:
            if self._file.exists():
                self._load(self._file)
            yield
            self._select()
            spared = {name: hex(mask) for name, mask in self._spared.items()}
            parts = [*self._slots], spared, self._kills, self._quirks
            save(self._file, dict(zip(FIELDS, parts, strict=True)))
        finally:
            if lock is not None:
                os.close(lock)

    def add_spared(self, mutant: str, tests: Iterable[str]) -> None:
        self._spared[mutant] = self._spared.get(mutant, 0) | self._mask(tests)

    def add_kill(self, mutant: str, kill: Kill) -> None:
        entry = [kill.test, kill.fate.value, hex(self._mask(kill.needs))]
        self._kills[mutant] = [entry, *self._kills.get(mutant, ())][:KILLS_KEPT]

    def add_quirks(self, checked: Iterable[str], quirks: Mapping[str, Quirk]) -> None:
        for test in checked:
            key = self._keys[test]
            self._quirks[key] = quirks.get(test) or self._quirks.get(key, "")

    def inherit(self, earlier: Path, unaffected: Iterable[str]) -> None:
        """Take over what the file of an earlier state says of these tests."""
        with self.update():
            self._load(earlier)
            kept = {self._keys[test] for test in unaffected}
            if len(kept) < len(self._keys):  # a test with a quirk may depend on any other
                kept -= {key for key, quirk in self._quirks.items() if quirk}
            # A slot keeps its place, under a name that no test has.
            self._slots = {key if key in kept else f"-{n}": n for key, n in self._slots.items()}
            self._quirks = {key: quirk for key, quirk in self._quirks.items() if key in kept}

    def _load(self, file: Path) -> None:
        stored = load(file)
        is_sound = isinstance(stored, dict) and tuple(stored) == FIELDS
        if not is_sound or len(stored["tests"]) > len(self._keys) + MOST_STALE_TESTS:
            stored = {field: {} for field in FIELDS}
        self._slots = {key: n for n, key in enumerate(stored["tests"])}
        self._spared = {name: int(mask, 16) for name, mask in stored["spared"].items()}
        self._kills: dict[str, list[list[str]]] = stored["kills"]
        self._quirks = stored["quirks"]
        self._select()

    def _select(self) -> None:
        """Find the current tests among the stored ones."""
        slots = self._slots
        self._bits = {t: 1 << slots.setdefault(key, len(slots)) for t, key in self._keys.items()}
        self._current = self._mask(self._keys)
        barred = {test for test, quirk in self.list_quirks().items() if quirk is not Quirk.NEEDY}
        self._able = self._keys.keys() - barred
        self._lists: dict[int, set[str]] = {}

    def _mask(self, tests: Iterable[str]) -> int:
        return sum(map(self._bits.__getitem__, set(tests)))


def load(file: Path) -> Any:
    """Read what `save` wrote. None if it is missing or damaged."""
    try:
        os.utime(file)
        return json.loads(zlib.decompress(file.read_bytes()))
    except (OSError, ValueError, zlib.error):
        return None


def save(file: Path, content: object) -> None:
    """Replace a file of the cache whole, if the disk allows."""
    with suppress(OSError):
        write_whole(file, zlib.compress(json.dumps(content).encode(), 1))


def prune(folder: Path) -> None:
    """Drop the files that have gone longest unused."""
    with suppress(OSError):  # another process may be at it
        files = sorted(os.scandir(folder), key=lambda entry: -entry.stat().st_mtime)
        size = 0
        for count, entry in enumerate(files):
            size += entry.stat().st_size
            if count >= MOST_FILES or (count and size > MOST_BYTES):
                os.unlink(entry)
