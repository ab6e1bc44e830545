"""The order to try tests in: the best chance of a kill for the time, learned as we go."""

from collections import Counter
from collections.abc import Iterable, Mapping

from scate.supervisor.model.mutants import Mutant
from scate.supervisor.model.results import function_of
from scate.supervisor.python.mutation.survey import Survey

OVERHEAD_SECONDS = 0.001


class Ranking:
    def __init__(self, survey: Survey, ranks: Mapping[str, int]) -> None:
        """A test of a lower rank goes first, whatever its chance."""
        self._survey, self._ranks = survey, ranks
        self._kills: Counter[tuple[object, str]] = Counter()
        self._functions = {test: function_of(test) for test in survey.seconds}

    def credit(self, mutant: Mutant, test: str) -> None:
        self._kills.update([(mutant.line, test), (mutant.function, test), (None, test)])

    def order(self, mutant: Mutant, tests: Iterable[str]) -> list[str]:
        worth = {test: self._worth(mutant, test) for test in tests}
        siblings: Counter[str] = Counter()
        for test in sorted(worth, key=worth.__getitem__, reverse=True):
            # Cases of one `parametrize` tend to pass or fail together.
            siblings[self._functions[test]] += 1
            worth[test] /= siblings[self._functions[test]]
        return sorted(worth, key=lambda test: (self._ranks.get(test, 0), -worth[test]))

    def _worth(self, mutant: Mutant, test: str) -> float:
        kills = self._kills
        chance = 1.0 + 30 * kills[mutant.line, test] + 10 * min(3, kills[mutant.function, test])
        chance += 2 * min(1, kills[None, test])
        if test not in self._survey.direct[mutant.id]:
            chance /= 5
        return chance / (self._survey.seconds[test] + OVERHEAD_SECONDS)
