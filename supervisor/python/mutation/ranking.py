"""The order to try tests in: the best chance of a kill for the time, learned as we go."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from functools import lru_cache

from scate.supervisor.model.coverage import FileCoverage
from scate.supervisor.model.mutants import Mutant
from scate.supervisor.python.mutation.generate import Units
from scate.supervisor.python.mutation.reach import Reach

OVERHEAD_SECONDS = 0.001


class KillerRanking:
    def __init__(
        self, reach: Reach, coverage: FileCoverage, units: Units, ranks: Mapping[str, int]
    ) -> None:
        """A test of a lower rank goes first, whatever its chance."""
        self.ranks = ranks
        self._reach, self._coverage, self._units = reach, coverage, units
        self._kills: dict[object, Counter[str]] = defaultdict(Counter)
        self._places = {test: place for place, test in enumerate(reach.seconds)}
        self._speeds = {test: 1 / (each + OVERHEAD_SECONDS) for test, each in reach.seconds.items()}
        self._quickest = sorted(self._speeds, key=self._speeds.__getitem__, reverse=True)
        self._weigh = lru_cache(8)(self._weigh_tests)

    def credit(self, mutant: Mutant, test: str) -> None:
        for key in (mutant.line, mutant.function, None):
            self._kills[key][test] += 1

    def order(self, mutant: Mutant, tests: Collection[str]) -> list[str]:
        if mutant.id in self._reach.latent:
            ranked = sorted(tests, key=self._places.__getitem__)
        else:
            worth = self._estimate(mutant, tests)
            ranked = sorted(worth, key=worth.__getitem__, reverse=True)
        return sorted(ranked, key=lambda test: self.ranks.get(test, 0)) if self.ranks else ranked

    def _estimate(self, mutant: Mutant, tests: Collection[str]) -> dict[str, float]:
        direct = self._reach.direct[mutant.id]
        prior = self._weigh(self._units.find_scope(mutant.line))
        worth = {test: prior[test] if test in direct else prior[test] / 5 for test in tests}
        line, function = self._kills[mutant.line], self._kills[mutant.function]
        for test in worth.keys() & self._kills[None].copy():
            worth[test] *= 3 + 30 * line[test] + 10 * min(3, function[test])
        return worth

    def _weigh_tests(self, scope: range) -> dict[str, float]:
        """Weigh each test for a scope. Those that take one path through it tend to end alike."""
        paths = self._coverage.within(scope).reach
        longest = max((path.bit_count() for path in paths.values()), default=0)
        seen: Counter[int] = Counter()
        weights = {}
        for test in self._quickest:
            seen[path := paths.get(test, 0)] += 1
            depth = (1 + path.bit_count()) / (1 + longest)
            weights[test] = self._speeds[test] * depth**2 / seen[path] ** 0.5
        return weights
