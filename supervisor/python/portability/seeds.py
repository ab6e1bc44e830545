"""Fresh hash seeds, chosen so that a set of two of a test's values is seen in both orders.

Four seeds drawn blindly would all agree on one such set in 16. So many are drawn, the order that
each gives is worked out as CPython would, and those that turn the most pairs round are taken.
"""

import ast
import random
import re
import struct
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

CANDIDATES = 128
MOST_PAIRS = 150
LONGEST_VALUE = 200
SLOTS = 8
"""A set of up to four values has this many, and is walked from the first to the last."""
LANE_BYTES = 9
"""One big integer holds a 64-bit word for each seed, with a byte between them for the carry."""

Pair = tuple[Hashable, Hashable]


def choose_hash_seeds(nodes: Iterable[ast.AST], python: Sequence[int], count: int) -> list[int]:
    """Choose seeds that, with seed 0, give both orders to the values that these nodes list."""
    seeds = [0, *random.SystemRandom().sample(range(1, 2**32), CANDIDATES)]
    hasher = Hasher(seeds, python)
    slots = cache(lambda value: [each % SLOTS for each in hasher.hash(value)])
    # Each order of each pair, as its weight and the seeds that give it.
    orders = [
        (weight, {n for n, (a, b) in enumerate(zip(slots(x), slots(y), strict=True)) if a < b})
        for pair, weight in _weigh_pairs(nodes).most_common(MOST_PAIRS)
        for x, y in (pair, pair[::-1])
    ]
    chosen = [0]
    for _ in range(count):
        orders = [(weight, giving) for weight, giving in orders if chosen[-1] not in giving]
        scores = dict.fromkeys(range(len(seeds)), 0)
        for weight, giving in orders:
            for number in giving:
                scores[number] += weight
        chosen.append(max(scores.keys() - chosen, key=scores.__getitem__))
    return [seeds[number] for number in chosen[1:]]


def _weigh_pairs(nodes: Iterable[ast.AST]) -> Counter[Pair]:
    """Weigh neighbouring values. The order of a long run of them is upset by any seed."""
    weights = Counter[Pair]()
    for run in (run for node in nodes for run in _list_runs(node)):
        values = list(dict.fromkeys(each for each in run if _depends_on_seed(each)))
        for pair in pairwise(values):
            weights[pair] = max(weights[pair], 1 + 100 // (len(values) - 1) ** 2)
    return weights


def _list_runs(node: ast.AST) -> Iterator[Iterable[Hashable]]:
    match node:
        case ast.List(parts) | ast.Tuple(parts) | ast.Set(parts) | ast.Call(args=parts):
            yield map(_read_value, parts)
        case ast.Dict(keys, values):
            yield map(_read_value, keys)
            yield map(_read_value, values)
        case ast.Constant(str(text)) if len(text) <= LONGEST_VALUE:
            yield text if len(text) == 2 else re.findall(r"\w+(?:[.@-]\w+)*", text)
    if isinstance(node, ast.Call):
        yield (each.arg for each in node.keywords)


def _read_value(node: ast.AST | None) -> Hashable:
    """What a node's value hashes like: a member of an enum its name, and a record its fields."""
    match node:
        case ast.Constant(value) | ast.Attribute(attr=value):
            return value
        case ast.Tuple(parts) | ast.Call(args=parts):
            named = [each.value for each in getattr(node, "keywords", ())]
            return tuple(map(_read_value, [*parts, *named]))
    return None


def _depends_on_seed(value: Hashable) -> bool:
    if isinstance(value, tuple):
        return any(map(_depends_on_seed, value))
    return isinstance(value, str | bytes) and len(value) <= LONGEST_VALUE


@dataclass
class _Hashed:
    value: int

    def __hash__(self) -> int:
        return self.value


class Hasher:
    """Computes `hash(value)` under many seeds at once, for a 64-bit CPython of this version."""

    def __init__(self, seeds: Sequence[int], python: Sequence[int]) -> None:
        self.count = len(seeds)
        self.rounds = (1, 3) if tuple(python) >= (3, 11) else (2, 4)
        self.ones = self._pack([1] * self.count)
        keys = [struct.unpack("<QQ", bytes(_derive_key(seed))) for seed in seeds]
        self.keys = [self._pack(half) for half in zip(*keys, strict=True)]
        self.low: list[int] = [self.ones * (2**bits - 1) for bits in range(65)]
        """By a number of bits, the mask of that many in each word."""

    def hash(self, value: Hashable) -> list[int]:
        if isinstance(value, tuple) and value:
            parts = zip(*map(self.hash, value), strict=True)
            return [hash(tuple(map(_Hashed, each))) for each in parts]
        if isinstance(value, str):
            widest = ord(max(value, default="a"))
            codec = "latin-1" if widest < 2**8 else "utf-16-le" if widest < 2**16 else "utf-32-le"
            value = value.encode(codec, "surrogatepass")
        if not (value and isinstance(value, bytes)):
            return [hash(value)] * self.count
        packed = self._siphash(value).to_bytes(LANE_BYTES * self.count, "little")
        return [word for (word,) in struct.iter_unpack("<qx", packed)]

    def _siphash(self, data: bytes) -> int:
        constants = struct.unpack(">4Q", b"somepseudorandomlygeneratedbytes")
        state = [key ^ each * self.ones for key, each in zip(self.keys * 2, constants, strict=True)]
        padded = data + bytes(7 - len(data) % 8) + bytes([len(data) % 256])
        for (word,) in struct.iter_unpack("<Q", padded):
            state[3] ^= word * self.ones
            state = self._mix(state, self.rounds[0])
            state[0] ^= word * self.ones
        state[2] ^= 0xFF * self.ones
        a, b, c, d = self._mix(state, self.rounds[1])
        return a ^ b ^ c ^ d

    def _mix(self, state: list[int], rounds: int) -> list[int]:
        def rotate(words: int, bits: int) -> int:
            return (words & self.low[64 - bits]) << bits | words >> (64 - bits) & self.low[bits]

        a, b, c, d = state
        for first, second in [(13, 16), (17, 21)] * rounds:
            a, c = (a + b) & self.low[64], (c + d) & self.low[64]
            a, b, c, d = c, rotate(b, first) ^ a, rotate(a, 32), rotate(d, second) ^ c
        return [a, b, c, d]

    @staticmethod
    def _pack(words: Iterable[int]) -> int:
        return int.from_bytes(b"".join(struct.pack("<Qx", each) for each in words), "little")


def _derive_key(seed: int) -> Iterator[int]:
    state = seed
    for _ in range(16):
        state = (state * 214013 + 2531011) % 2**32
        yield state >> 16 & 0xFF if seed else 0
