"""What a target does next: on which rung of the ladder, with which arm, or whether it stops."""

import random
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from scate.policies import ladder
from scate.policies.base import STOP, BadWeights, Choice, Rung
from scate.policies.ladder import Decision
from scate.supervisor.arms.base import Context
from scate.supervisor.engine import choose
from scate.supervisor.engine.budget import Budget
from scate.supervisor.engine.choose import Prospect
from scate.supervisor.engine.headroom import keep_reachable
from scate.supervisor.engine.strategy import Strategy
from scate.supervisor.engine.verify import observe
from scate.supervisor.errors import ScateError
from scate.supervisor.model.job import Job, Stop
from scate.supervisor.model.quoting import clip, printable
from scate.supervisor.model.run import RunHeader
from scate.supervisor.model.turn import MEND, Turn
from scate.supervisor.python.observer import Observer
from scate.supervisor.settings.keys import redactor_for

LONGEST_REASON = 300
MENDING = "The project's own checks have found something to mend."
PLANNED = "It is the next step of the plan."
OWED = "Each target gets this turn once, whatever it is expected to gain."
CLIMBS = {
    None: "",
    Stop.POLICY: ", as the policy would have stopped",
    Stop.NO_PROGRESS: ", as asking has stopped helping",
    Stop.NOTHING_LEFT: ", as there was nothing left to ask",
    Stop.RUNG_BUDGET: ", as that costs less",
}


@dataclass(frozen=True)
class Choices:
    """The rungs on which a target could take its next turn. Without a ladder, one named ""."""

    prospects: Mapping[str, Prospect]
    present: str
    limit: Stop | None = None
    """Why the present rung is not among them."""
    too_dear: tuple[str, ...] = ()
    forced: str = ""
    """Why there is one offer, which is taken without asking the policy."""

    @property
    def lowest(self) -> Prospect:
        return next(iter(self.prospects.values()))


@dataclass(frozen=True)
class Decider:
    observer: Observer
    header: RunHeader
    strategy: Strategy
    budget: Budget

    def look_ahead(self, job: Job) -> Choices | Stop:
        """Return what the policy would be shown. Nothing is chosen or recorded."""
        names = list(self.header.learners)
        present, *above = names[names.index(job.rung) if job.rung in names else 0 :]
        here = self._find_prospect(job, present)
        prospects = {} if isinstance(here, Stop) else {present: here}
        forced = "" if isinstance(here, Stop) else _explain_forced(job, here)
        if above and not forced:
            there = self._find_prospect(job.climb(above[0]), above[0])
            if not isinstance(there, Stop) and there.situation.headroom > 0:
                prospects |= dict.fromkeys(above, there)
        if isinstance(here, Stop) and not prospects:
            return here
        affordable = self.list_affordable()
        too_dear = tuple(name for name in prospects if name not in affordable)
        if too_dear and self.budget.awaits_a_new_share():
            return Stop.BUDGET
        if not (left := {name: prospects[name] for name in prospects if name in affordable}):
            return Stop.RUNG_BUDGET if affordable else Stop.BUDGET
        limit = here if isinstance(here, Stop) else None if present in left else Stop.RUNG_BUDGET
        return Choices(left, present, limit, too_dear, forced)

    def list_affordable(self) -> list[str]:
        """List the rungs on which the budget would pay for one more turn."""
        if not self.header.rungs:
            return [""] if self.budget.allows_a_turn() else []
        affordable, usual = [], 0.0
        for name, learner in self.header.rungs.items():
            usual = self.budget.store.estimate_cost(learner) or usual  # or else the rung below's
            # Only the first is ever granted a turn that may not fit.
            is_first = learner == self.header.learner
            if self.budget.allows_a_turn(usual) if is_first else self.budget.affords(usual):
                affordable.append(name)
        return affordable

    def draw(self, job: Job, choices: Choices, *, reads_log: bool = True) -> Decision:
        """Make the policy's choice, with a seeded draw."""
        settings, situation = self.observer.settings, choices.lowest.situation
        if choices.forced:
            arms = dict.fromkeys(choices.lowest.offers, 1.0)
            return Decision(situation, (), arms, Choice(next(iter(arms)), 1.0))
        rungs, store, learners = [], self.budget.store, self.header.learners
        for name, prospect in choices.prospects.items():
            history = store.read_history(learners[name], situation.worth_usd) if reads_log else ()
            rungs.append(Rung(name, history, prospect.situation.options))
        seed = f"{settings.seed} {job.target.label} {len(job.turns)} {len(rungs[0].history)}"
        policy, rng = self.strategy.policy, random.Random(seed)
        has_repairs = bool(job.to_repair) and not choices.limit
        try:
            return ladder.decide(policy, situation, rungs, rng, has_repairs=has_repairs)
        except BadWeights as error:
            raise ScateError(f"The policy {settings.policy} {error}") from None

    def record(self, job: Job, choices: Choices, decision: Decision) -> Job:
        """Log a decision, which begins a turn or stops the job."""
        situation, choice, rung = decision.situation, decision.choice, decision.situation.rung
        learner, reason = self.header.learners[rung], self._explain(job, choices, decision)
        job = job if _is_next_step(job, choices.lowest) else replace(job, continuing=None)
        if choice.arm == STOP:
            job = replace(job, stop=Stop.POLICY, why_stopped=reason)
        else:
            job = job if rung == choices.present else job.climb(rung)
            chance = decision.rung_probability
            turn = Turn(choice, learner, rung=rung, rung_probability=chance, reason=reason)
            # An agent that stands in for the ladder's leaves the target on its rung.
            job = replace(job, pending=turn, rung=rung or job.rung)
        weights, headroom = decision.weights, choices.prospects[rung].headroom
        store, run = self.budget.store, self.budget.run
        store.begin_turn(run, job, learner, situation, weights, choice, headroom)
        self._log(job)
        return job

    def make_context(self, job: Job) -> Context:
        reachable = keep_reachable(job, observe(self.observer, job))
        return choose.make_context(job, reachable, *self._stage(job))

    def _find_prospect(self, job: Job, rung: str) -> Prospect | Stop:
        seen = observe(self.observer, job)
        arms, settings = self.strategy.arms, self.observer.settings
        return choose.find_prospect(job, seen, arms, settings, rung, *self._stage(job))

    def _stage(self, job: Job) -> tuple[Path, tuple[str, ...]]:
        """Put the job's tests where the arms read them. Return the root and its test folders."""
        workspace = self.observer.workspace
        workspace.copy.stage(job.work.files)
        return workspace.copy.root, workspace.project.test_folders

    def _explain(self, job: Job, choices: Choices, decision: Decision) -> str:
        if choices.forced:
            return choices.forced
        policy, present, rung = self.strategy.policy, choices.present, decision.situation.rung
        said = redactor_for(self.observer.settings)(str(ladder.ask_reason(policy, decision) or ""))
        said = clip(printable(" ".join(said.split())), LONGEST_REASON)
        if decision.choice.arm == STOP and choices.too_dear:
            said = f"{said} The budget would not pay for {' or '.join(choices.too_dear)}."
        elif decision.choice.arm != STOP and rung != present:
            cause = CLIMBS[choices.limit or (Stop.POLICY if decision.would_have_stopped else None)]
            move = f"Climbs from {present} to {rung}" if job.turns else f"Starts on {rung}"
            said = f"{move}{cause}. {said}"
        return said.strip()

    def _log(self, job: Job) -> None:
        log, label, turn = self.observer.log, job.target.label, job.pending
        if not turn:
            log.info("stopped", target=label, reason=job.stop, why=job.why_stopped)
        elif turn.reason or turn.rung:
            log.info(
                "chose",
                target=label,
                title=self.header.arm_titles.get(turn.choice.arm, [""])[0],
                **vars(turn.choice),
                rung=turn.rung,
                rung_probability=turn.rung_probability,
                why=turn.reason,
            )


def _is_next_step(job: Job, prospect: Prospect) -> bool:
    return list(prospect.offers) == [job.continuing]


def _explain_forced(job: Job, prospect: Prospect) -> str:
    if _is_next_step(job, prospect):
        return MENDING if job.continuing == MEND else PLANNED
    return OWED if prospect.is_owed else ""
