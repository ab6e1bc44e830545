"""Episodes without pytest: scate's own steps, with `verify` answered from a pool's measurements."""

import ast
import math
import os
import random
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path

from scate.adapters.base import Outcome, Reply
from scate.policies import ladder
from scate.policies.base import STOP, Choice, Experience, Policy, Result, Rung
from scate.supervisor.arms.base import Offer
from scate.supervisor.arms.instruction import render
from scate.supervisor.arms.registry import load_arms
from scate.supervisor.engine import choose
from scate.supervisor.engine.audience import Audience
from scate.supervisor.engine.learn import score_turn
from scate.supervisor.engine.verify import Verified
from scate.supervisor.model.coverage import IMPORT
from scate.supervisor.model.job import Job
from scate.supervisor.model.mutants import Fate, Judgement, Mutant
from scate.supervisor.model.observation import Figures, Observation, figures_of
from scate.supervisor.model.results import CaseResult, CaseStatus, function_of
from scate.supervisor.model.target import Target, TargetSpec
from scate.supervisor.model.turn import Turn
from scate.supervisor.model.work import Rejection, Work
from scate.supervisor.python.analysis.definitions import Outline
from scate.supervisor.python.analysis.settled import Modules, list_facts
from scate.supervisor.python.mutation.generate import draw_sample, site_of
from scate.supervisor.settings.model import Settings
from simulation.characters import Character
from simulation.measure import SETTINGS
from simulation.pool import Pool, name_of
from simulation.writer import Draft, write

Agent = Sequence[Character]
"""One character, or a ladder of them with the cheapest first."""


@dataclass(frozen=True, eq=False)
class Position:
    """Where an episode stands between two turns."""

    job: Job
    tests: tuple[str, ...]
    following: dict[tuple[Character, str, int], "Position"] = field(default_factory=dict)
    """By who takes which arm with which seed. That fixes the dice, so each is worked out once."""
    prospects: dict[str, choose.Prospect | None] = field(default_factory=dict)
    """By rung. None if nothing is left to ask there, or a limit has been reached."""


@dataclass(frozen=True)
class Episode:
    experiences: tuple[Experience, ...]
    figures: Figures

    @property
    def results(self) -> list[Result]:
        return [each.result for each in self.experiences]


class Replay:
    """One module, with the `existing` tests at first."""

    def __init__(
        self, pool: Pool, root: Path, existing: tuple[str, ...] = (), **settings: object
    ) -> None:
        self.pool, self._root, self._existing = pool, root, existing
        self._settings = Settings.model_validate({**SETTINGS, **settings})
        self._arms = load_arms(self._settings.arms)
        self._passed = {case: CaseResult(case, CaseStatus.PASSED) for case in pool.cases}
        self._files = {path: text.encode() for path, text in pool.files.items()}
        self._judgement = cache(Judgement)

    def play(
        self, policy: Policy, agent: Agent, seed: int, history: Sequence[Experience] = ()
    ) -> Episode:
        """`history` is the agent's log so far, of all its rungs."""
        cast = {each.name if agent[1:] else "": each for each in agent}
        position, log, name = self._start, list(history), f"{self.pool.path} {len(history)}"
        while decision := self._decide(policy, position, list(cast), seed, log):
            choice, rung = decision.choice, decision.situation.rung
            if choice.arm == STOP:
                break
            if (move := (cast[rung], f"{rung} {choice.arm}", seed)) not in position.following:
                position.following[move] = self._turn(position, rung, choice.arm, cast[rung], seed)
            position = position.following[move]
            result = position.job.turns[-1].result
            log.append(Experience(name, decision.situation, choice.probability, result))
        job = position.job
        return Episode(tuple(log[len(history) :]), figures_of(job.coverage, job.mutants))

    def _decide(
        self, policy: Policy, position: Position, names: list[str], seed: int, log: list[Experience]
    ) -> ladder.Decision | None:
        """Do as `engine.decide` does, with no budget."""
        job = position.job
        names = names[names.index(job.rung or names[0]) :]
        found = {name: e.situation for name in names if (e := self._look_ahead(position, name))}
        rungs = [
            Rung(name, [each for each in log if each.result.rung == name], situation.options)
            for name, situation in found.items()
            if name == names[0] or situation.headroom > 0
        ]
        if not rungs:
            return None
        situation = found[rungs[0].name]
        rng = random.Random(f"{seed} {self.pool.path} {len(job.turns)} {len(rungs[0].history)}")
        has_repairs = bool(job.to_repair) and names[0] in found
        return ladder.decide(policy, situation, rungs, rng, has_repairs=has_repairs)

    def _look_ahead(self, position: Position, rung: str) -> choose.Prospect | None:
        if rung not in position.prospects:
            job = _place(position.job, rung)
            found = choose.find_prospect(
                job, self._observe(job), self._arms, self._settings, rung, self._root, ()
            )
            position.prospects[rung] = found if isinstance(found, choose.Prospect) else None
        return position.prospects[rung]

    def _turn(self, at: Position, rung: str, arm: str, character: Character, seed: int) -> Position:
        job, offer = _place(at.job, rung), at.prospects[rung].offers[arm]
        brief = Audience().write_brief(job, self._target, is_new_session=at.job.rung != rung)
        draft = write(character, self.pool, at.tests, render(offer, brief), seed, len(job.turns))
        job, tests = replace(job, pending=_answer(arm, offer, rung)), (*at.tests, *draft.sound)
        verified = Verified(self._measure(job, tests), self._reject(draft))
        observations = self._observe(job), self._observe(verified.job)
        job, _ = score_turn(job, verified, observations, draft.cost_usd, self._settings)
        if character.written and (draft.sound or offer.aims_at_all):
            least, each = character.written
            *earlier, turn = job.turns
            result = replace(turn.result, kept=math.ceil(least + each * len(draft.sound)))
            job = replace(job, turns=(*earlier, replace(turn, result=result)))
        return Position(job, tests)

    @cached_property
    def _start(self) -> Position:
        before = figures_of(self.pool.before)
        job = Job(TargetSpec(self.pool.path), "tests/test_it.py", before, self.pool.before, ())
        facts = list_facts(sys.version_info[:3], {"sys.platform": sys.platform, "os.name": os.name})
        outline = Outline(self._target.tree, self._target.text)
        job = replace(job, settled=Modules(facts, ".", {}.get).settle(outline, self.pool.path))
        return Position(self._measure(job, self._existing), self._existing)

    def _measure(self, job: Job, tests: Sequence[str]) -> Job:
        pool, cases = self.pool, self.pool.cases_of(set(tests))
        reach = {case: pool.coverage.reach.get(case, 0) for case in (IMPORT, *cases) if cases}
        coverage = pool.before.plus(replace(pool.coverage, reach=reach))

        def judge(mutant: Mutant) -> Judgement:
            if killer := next((case for case in pool.killers[mutant.id] if case in reach), None):
                return self._judgement(mutant, Fate.KILLED, killer)
            is_run = cases and site_of(mutant).line in coverage.covered_lines
            return self._judgement(mutant, Fate.SURVIVED if is_run else Fate.UNCOVERED)

        new = pool.cases_of(set(tests) - set(self._existing))
        own = Work(self._files, {case: self._passed[case] for case in new})
        return replace(job, own=own, coverage=coverage, mutants=tuple(map(judge, self._mutants)))

    def _reject(self, draft: Draft) -> tuple[Rejection, ...]:
        return tuple(
            Rejection(case, "it fails: AssertionError", source=f"def {name_of(case)}(): ...")
            if function_of(case) in draft.failing
            else Rejection(case, "it passed once, but not alone under another hash seed")
            for case in self.pool.cases_of({*draft.failing, *draft.flaky})
        )

    def _observe(self, job: Job) -> Observation:
        return Observation(self._target, job.coverage, job.mutants)

    @cached_property
    def _target(self) -> Target:
        return _read_target(self.pool.path, self.pool.source)

    @cached_property
    def _mutants(self) -> list[Mutant]:
        shares = self._settings.mutation.model_dump(exclude={"workers", "reserve"})
        sample = draw_sample(self._target, seed=0, **shares).mutants
        return [
            each
            for each in sample
            if each.id in self.pool.killers
            and (self.pool.killers[each.id] or site_of(each).line in self.pool.coverage.lines)
        ]


@cache
def _read_target(path: str, text: str) -> Target:
    module = path.removeprefix("src/").removesuffix(".py").removesuffix("/__init__")
    span = range(1, text.count("\n") + 2)
    return Target(path, module.replace("/", "."), text, ast.parse(text), span)


def _place(job: Job, rung: str) -> Job:
    return job if job.rung == rung else job.climb(rung)


def _answer(arm: str, offer: Offer, rung: str) -> Turn:
    reply = Reply(Outcome.DONE)
    return Turn(Choice(arm, 1.0), "", offer=offer, digest=offer.digest, reply=reply, rung=rung)
