"""One turn of a simulated agent: from an instruction's text to the withheld tests it writes."""

import random
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from scate.supervisor.model.results import function_of
from simulation.characters import Character
from simulation.pool import Finding, Pool, name_of
from simulation.reading import Item, Reading, read

COST_SPREAD = 0.25


@dataclass(frozen=True)
class Draft:
    sound: tuple[str, ...]
    failing: tuple[str, ...]
    flaky: tuple[str, ...]
    cost_usd: float


def write(
    character: Character, pool: Pool, written: Collection[str], text: str, seed: int, turn: int
) -> Draft:
    """`written` are the tests that stand from earlier turns."""
    rng = random.Random(f"{character.name} {pool.path} {seed} {turn}")
    luck = rng.lognormvariate(0, COST_SPREAD)
    reading = read(text)
    desk = _Desk(character, pool, written, reading, rng)
    desk.repair()
    desk.work_through_the_list()
    desk.think_of_more()
    dice = {test: rng.random() for test in desk.new}
    failing = tuple(test for test in desk.new if dice[test] < character.fails)
    flaky = tuple(test for test in desk.new if dice[test] > 1 - character.flakes)
    sound = tuple(test for test in desk.new if test not in (*failing, *flaky))
    return Draft(
        sound, failing, flaky, luck * (character.usd_a_turn + character.usd_a_test * desk.attempts)
    )


class _Desk:
    """The agent knows what each withheld test does, as a real one knows what it means to test."""

    def __init__(
        self,
        character: Character,
        pool: Pool,
        written: Collection[str],
        reading: Reading,
        rng: random.Random,
    ) -> None:
        self.new: list[str] = []
        self.attempts = 0
        self._character, self._pool, self._reading, self._rng = character, pool, reading, rng
        self._found = set[Finding]().union(*(pool.findings[test] for test in written))
        self._unwritten = [test for test in pool.findings if test not in written]
        self._too_deep = {
            test
            for test in pool.findings
            if rng.random() > character.depth
            and test in pool.longest
            and not reading.explains_setup
        }

    def repair(self) -> None:
        names = {name_of(function_of(test)) for test in self._reading.failing}
        for test in [test for test in self._unwritten if name_of(test) in names]:
            if self._rng.random() < self._character.repairs:
                self._attempt(test)

    def work_through_the_list(self) -> None:
        """Each item gets the narrowest test that meets it."""
        limit = self.attempts + self._character.stamina
        for item in self._reading.items:
            wanted = self._wanted(item) - self._found
            if wanted and self.attempts < limit:
                fits = self._meeting(wanted) if self._rng.random() < self._character.follows else []
                self._attempt(min(fits, key=lambda t: len(self._pool.findings[t]), default=None))

    def think_of_more(self) -> None:
        character, reading, rng = self._character, self._reading, self._rng
        count = character.later if reading.carry_on else character.beside_a_list
        named = {line for name in reading.functions for line in self._pool.lines_in(name)}
        for _ in range(character.opening if reading.opening else count):
            if not (able := self._able()):
                return
            if rng.random() < character.insight:
                self._attempt(max(able, key=lambda t: len(self._pool.findings[t] - self._found)))
            else:
                hinted = self._meeting(named) if rng.random() < character.follows else []
                self._attempt(rng.choice(hinted or able))

    def _wanted(self, item: Item) -> set[Finding]:
        if item.past:
            return {branch for branch in self._pool.coverage.branches if branch[0] == item.line}
        if item.mutant and item.mutant not in self._pool.killers:
            # Another seed samples other mutants. Any new test of the line may kill this one.
            tests = (test for test in self._able() if item.line in self._pool.findings[test])
            return set(self._pool.findings[test]) if (test := next(tests, None)) else set()
        return {item.mutant or item.line}

    def _able(self) -> list[str]:
        return [test for test in self._unwritten if test not in self._too_deep]

    def _meeting(self, wanted: Iterable[Finding]) -> list[str]:
        return [test for test in self._able() if not self._pool.findings[test].isdisjoint(wanted)]

    def _attempt(self, test: str | None) -> None:
        self.attempts += 1
        if test:
            self.new.append(test)
            self._unwritten.remove(test)
            self._found |= self._pool.findings[test]
