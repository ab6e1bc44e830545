"""Which lines and branches of a file each test reaches."""

from collections.abc import Callable, Collection, Container, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import compress, groupby
from operator import or_
from typing import Annotated, TypeVar

from pydantic import BeforeValidator, PlainSerializer

Branch = tuple[int, int]
"""From a line to a line. A negative end leaves the function that starts on that line."""

Item = int | Branch
"""A line or a branch."""

IMPORT = ""
"""The context of whatever runs outside any test: imports and collection."""

# Stored in hexadecimal, since Python refuses to print or read very long decimal numbers.
Mask = Annotated[
    int,
    PlainSerializer(hex),
    BeforeValidator(lambda mask: int(mask, 16) if isinstance(mask, str) else mask),
]
T = TypeVar("T")


@dataclass(frozen=True)
class FileCoverage:
    """Lines are the first lines of statements, as coverage.py counts them. Both are sorted."""

    lines: tuple[int, ...]
    branches: tuple[Branch, ...]
    reach: Mapping[str, Mask] = field(default_factory=dict)
    """For each test, a bit for each of `lines` and then each of `branches`: sets would not fit."""

    @cached_property
    def covered_lines(self) -> frozenset[int]:
        return self.lines_of(self.reach)

    @cached_property
    def covered_branches(self) -> frozenset[Branch]:
        return self.branches_of(self.reach)

    @property
    def missed_lines(self) -> frozenset[int]:
        return frozenset(self.lines) - self.covered_lines

    @property
    def missed_branches(self) -> frozenset[Branch]:
        return frozenset(self.branches) - self.covered_branches

    def lines_of(self, tests: Iterable[str]) -> frozenset[int]:
        return _pick(self.lines, self._mask(tests))

    def branches_of(self, tests: Iterable[str]) -> frozenset[Branch]:
        return _pick(self.branches, self._mask(tests) >> len(self.lines))

    def find_first_runs(self, tests: Iterable[str]) -> dict[int, int]:
        """For each line that they run, the index of the first of these tests that does."""
        firsts, left = {}, (1 << len(self.lines)) - 1
        for index, test in enumerate(tests):
            while new := self.reach.get(test, 0) & left:
                bit = new.bit_length() - 1
                firsts[self.lines[bit]], left = index, left ^ 1 << bit
        return firsts

    def within(self, span: Container[int]) -> "FileCoverage":
        """The coverage of some of the file's lines."""
        return self._select(lambda item: start_of(item) in span)

    def leave_out(self, items: Collection[Item]) -> "FileCoverage":
        return self._select(lambda item: item not in items) if items else self

    def _select(self, is_kept: Callable[[Item], bool]) -> "FileCoverage":
        lines, branches = tuple(filter(is_kept, self.lines)), tuple(filter(is_kept, self.branches))
        if (lines, branches) == (self.lines, self.branches):
            return self
        # Both are sorted, so what is kept lies in a few stretches of bits.
        items: tuple[Item, ...] = (*self.lines, *self.branches)
        kept = enumerate(bit for bit, item in enumerate(items) if is_kept(item))
        stretches = [list(run) for _, run in groupby(kept, lambda bits: bits[1] - bits[0])]
        narrowed = {
            test: sum(_bits(mask, run[0][1], len(run)) << run[0][0] for run in stretches)
            for test, mask in self.reach.items()
        }
        return FileCoverage(lines, branches, {test: m for test, m in narrowed.items() if m})

    def without(self, tests: Collection[str]) -> "FileCoverage":
        return replace(self, reach={t: m for t, m in self.reach.items() if t not in tests})

    def plus(self, other: "FileCoverage") -> "FileCoverage":
        """With what another run reached in the same file."""
        added = {test: self.reach.get(test, 0) | mask for test, mask in other.reach.items()}
        return replace(self, reach={**self.reach, **added})

    def _mask(self, tests: Iterable[str]) -> int:
        return reduce(or_, (self.reach.get(test, 0) for test in tests), 0)


def start_of(item: Item) -> int:
    return item if isinstance(item, int) else item[0]


def _bits(mask: int, first: int, count: int) -> int:
    return mask >> first & (1 << count) - 1


def _pick(items: tuple[T, ...], mask: int) -> frozenset[T]:
    # As text, since each shift of a long mask would copy it.
    return frozenset(compress(items, map("1".__eq__, reversed(f"{mask:b}"))))


Coverages = Mapping[str, FileCoverage]
