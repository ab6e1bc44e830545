"""Episodes without pytest: scate's own steps, with `verify` answered from a pool's measurements."""

import ast
import random
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from scate.adapters.base import Outcome, Reply
from scate.policies import base as policies
from scate.policies.base import STOP, Choice, Experience, Policy, Result, Situation
from scate.supervisor.arms.base import Arm, Context, Offer
from scate.supervisor.arms.instruction import render
from scate.supervisor.arms.registry import load_arms
from scate.supervisor.engine import choose
from scate.supervisor.engine.audience import Audience
from scate.supervisor.engine.learn import score_turn
from scate.supervisor.engine.verify import Verified
from scate.supervisor.model import results
from scate.supervisor.model.coverage import IMPORT
from scate.supervisor.model.job import Job
from scate.supervisor.model.mutants import Fate, Judgement, Mutant
from scate.supervisor.model.observation import Figures, Observation, figures_of
from scate.supervisor.model.target import Target, TargetSpec
from scate.supervisor.model.turn import Turn
from scate.supervisor.model.work import Rejection, Work
from scate.supervisor.python.mutation.generate import draw_sample, site_of
from scate.supervisor.settings.model import Settings
from simulation.characters import Character
from simulation.measure import SETTINGS
from simulation.pool import Pool, name_of
from simulation.writer import Draft, write


@dataclass(frozen=True)
class Position:
    """Where an episode stands between two turns."""

    job: Job
    """Without its measurements, which follow from `tests` and would fill the memory."""
    tests: tuple[str, ...]
    figures: Figures
    situation: Situation | None
    """None if nothing is left to ask, or a limit has been reached."""
    following: dict[str, "Position"] = field(default_factory=dict)
    """By arm. An agent's dice depend only on the seed and the turn, so each is worked out once."""


@dataclass(frozen=True)
class Episode:
    results: tuple[Result, ...]
    figures: tuple[Figures, ...]
    """Before the first turn, and after each."""
    experiences: tuple[Experience, ...]


class Replay:
    """One module, with no tests at first unless it is `finished`."""

    def __init__(
        self, pool: Pool, root: Path, *, finished: bool = False, **settings: object
    ) -> None:
        self.pool = pool
        self._starts: dict[tuple[str, int], Position] = {}
        self._root, self._existing = root, pool.sufficient() if finished else ()
        self._settings = Settings.model_validate({**SETTINGS, **settings})
        self._worth = self._settings.reward.worth_usd
        self._arms = tuple(map(_Remembering, load_arms(self._settings.arms)))

    def play(
        self, policy: Policy, character: Character, seed: int, history: Sequence[Experience] = ()
    ) -> Episode:
        fresh = replace(self._first_position, following={})
        position = self._starts.setdefault((character.name, seed), fresh)
        name, figures, own = f"{self.pool.path} {seed} {len(history)}", [position.figures], []
        while situation := position.situation:
            rng = random.Random(f"{seed} {self.pool.path} {len(own)} {len(history) + len(own)}")
            choice = policies.choose(policy.weigh(situation, [*history, *own]), rng)
            if choice.arm == STOP:
                break
            if choice.arm not in position.following:
                position.following[choice.arm] = self._turn(position, choice.arm, character, seed)
            position = position.following[choice.arm]
            result = position.job.turns[-1].result
            own.append(Experience(name, situation, choice.probability, result))
            figures.append(position.figures)
        return Episode(tuple(each.result for each in own), tuple(figures), tuple(own))

    @cached_property
    def _first_position(self) -> Position:
        before = figures_of(self.pool.before)
        job = Job(TargetSpec(self.pool.path), "tests/test_it.py", before, self.pool.before, ())
        return self._position(self._measured(job, self._existing), self._existing)

    def _position(self, job: Job, tests: tuple[str, ...]) -> Position:
        offers, situation = self._offers(job), None
        if offers and not choose.find_limit(job, offers, self._settings):
            observation = self._observe(job)
            headroom = choose.measure_headroom(job, observation, offers, self._settings)
            situation = choose.describe_situation(job, observation, headroom, self._worth)
        light = replace(job, coverage=self.pool.before, mutants=(), own=Work())
        return Position(light, tests, figures_of(job.coverage, job.mutants), situation)

    def _turn(self, position: Position, arm: str, character: Character, seed: int) -> Position:
        job = self._measured(position.job, position.tests)
        offer = self._offers(job)[arm]
        text = render(offer, Audience().write_brief(job, self._target, is_new_session=False))
        draft = write(character, self.pool, position.tests, text, seed, len(job.turns))
        tests = (*position.tests, *draft.sound)
        turn = Turn(Choice(arm, 1.0), "replayed", offer=offer, reply=Reply(Outcome.DONE))
        job = replace(job, pending=turn)
        verified = Verified(self._measured(job, tests), self._rejections(draft))
        observations = self._observe(job), self._observe(verified.job)
        job, _ = score_turn(job, verified, observations, draft.cost_usd, self._settings)
        return self._position(job, tests)

    def _measured(self, job: Job, tests: Sequence[str]) -> Job:
        pool, cases = self.pool, self.pool.cases_of(set(tests))
        reach = {case: pool.coverage.reach.get(case, 0) for case in (IMPORT, *cases) if cases}
        coverage = pool.before.plus(replace(pool.coverage, reach=reach))

        def judged(mutant: Mutant) -> Judgement:
            if killer := next((case for case in pool.killers[mutant.id] if case in reach), None):
                return Judgement(mutant, Fate.KILLED, killer)
            is_run = cases and site_of(mutant).line in coverage.covered_lines
            return Judgement(mutant, Fate.SURVIVED if is_run else Fate.UNCOVERED)

        new = pool.cases_of(set(tests) - set(self._existing))
        own = Work(
            self._files, {case: results.CaseResult(case, results.CaseStatus.PASSED) for case in new}
        )
        return replace(job, own=own, coverage=coverage, mutants=tuple(map(judged, self._mutants)))

    def _rejections(self, draft: Draft) -> tuple[Rejection, ...]:
        return tuple(
            Rejection(case, "it fails: AssertionError", source=f"def {name_of(case)}(): ...")
            if results.function_of(case) in draft.failing
            else Rejection(case, "it passed once, but not alone under another hash seed")
            for case in self.pool.cases_of({*draft.failing, *draft.flaky})
        )

    def _offers(self, job: Job) -> dict[str, Offer]:
        context = choose.make_context(job, self._observe(job), self._root, ())
        return choose.collect_offers(self._arms, job, context)

    def _observe(self, job: Job) -> Observation:
        return Observation(self._target, job.coverage, job.mutants)

    @cached_property
    def _target(self) -> Target:
        path, text = self.pool.path, self.pool.source
        module = path.removeprefix("src/").removesuffix(".py").removesuffix("/__init__")
        span = range(1, text.count("\n") + 2)
        return Target(path, module.replace("/", "."), text, ast.parse(text), span)

    @cached_property
    def _mutants(self) -> tuple[Mutant, ...]:
        shares = self._settings.mutation.model_dump(exclude={"workers", "reserve"})
        return draw_sample(self._target, seed=0, **shares).mutants

    @cached_property
    def _files(self) -> dict[str, bytes]:
        return {path: text.encode() for path, text in self.pool.files.items()}


class _Remembering:
    """An arm that does not work out the same offer twice running."""

    def __init__(self, arm: Arm) -> None:
        self.name, self._arm = arm.name, arm
        self._last: tuple[Context, Offer | None] | None = None

    def offer(self, context: Context) -> Offer | None:
        if not self._last or self._last[0] != context:
            self._last = context, self._arm.offer(context)
        return self._last[1]
