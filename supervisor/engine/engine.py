"""The engine moves a job's turn through its stages, and does not care who talks to the agent.

    job = engine.start(job, audience)    chosen, then instructed; or stopped
    job = engine.answer(job, reply)      answered: what was paid for is now safe on disk
    job = engine.finish(job)             verified and learned

A turn that claims bugs is not over then: `start` first has them checked, and adds their reward.

Each stage is stored as it is reached, so after a kill the same calls go on from there.
"""

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial

from scate.adapters.base import Outcome, Reply
from scate.policies.base import Result
from scate.supervisor.arms.base import Preparation, Prepared, Prepares, Review, Reviews
from scate.supervisor.arms.brief import Brief
from scate.supervisor.arms.instruction import render, render_question
from scate.supervisor.engine import choose, disk
from scate.supervisor.engine.audience import Audience, add_house_rules
from scate.supervisor.engine.budget import Budget
from scate.supervisor.engine.bugs.check import check_claims
from scate.supervisor.engine.bugs.claims import note_claims
from scate.supervisor.engine.bugs.known import list_known_bugs
from scate.supervisor.engine.decide import Decider
from scate.supervisor.engine.learn import score_turn, stop_if_agent_failed
from scate.supervisor.engine.questions import AnswersComeLater, TurnQuestions
from scate.supervisor.engine.recall import recall_finished
from scate.supervisor.engine.strategy import Strategy
from scate.supervisor.engine.verify import (
    Verified,
    measure_job,
    observe,
    set_requirements,
    take_draft,
    try_remaining_mutants,
    verify_draft,
)
from scate.supervisor.model.gain import Gain
from scate.supervisor.model.job import Job, Stop
from scate.supervisor.model.observation import figures_of
from scate.supervisor.model.run import RunHeader
from scate.supervisor.model.target import TargetSpec
from scate.supervisor.model.turn import UNAVAILABLE, Offer, Stage, Turn
from scate.supervisor.model.work import Work
from scate.supervisor.python.observer import Observer
from scate.supervisor.python.requirements.judges import has_judge
from scate.supervisor.settings.keys import redactor_for
from scate.supervisor.settings.model import Settings
from scate.supervisor.store.store import Store
from scate.supervisor.workspace.dismissals import read_dismissals
from scate.supervisor.workspace.workspace import Workspace


@dataclass(frozen=True)
class Engine:
    observer: Observer
    store: Store
    header: RunHeader
    strategy: Strategy
    budget: Budget
    outlasts_outages: bool = False
    """Another agent or a later hour takes over, so an unavailable agent ends nothing."""

    @property
    def run(self) -> str:
        return self.budget.run

    @property
    def workspace(self) -> Workspace:
        return self.observer.workspace

    @property
    def settings(self) -> Settings:
        return self.observer.settings

    @property
    def decider(self) -> Decider:
        return Decider(self.observer, self.header, self.strategy, self.budget)

    def last_job(self) -> Job | None:
        return next(reversed(self.store.list_jobs(self.run)), None)

    def next_job(self, last: Job | None, audience: Audience) -> Job | Stop | None:
        """Return the job whose turn it is, what ends the run early, or None after the last."""
        if last and (not last.stop or last.stop.ends_run):
            return last.stop or last
        begun = self.store.list_begun(self.run)
        if not (waiting := [e for e in self.observer.survey.targets if e.label not in begun]):
            return None
        if not self.decider.list_affordable():
            return Stop.BUDGET
        # Later targets are measured while the agent thinks, but nothing hides the first's wait.
        earlier = last.work if last else Work()
        return self.begin(self.measure(waiting[0], earlier, audience, hurries=not last))

    def measure(
        self, spec: TargetSpec, earlier: Work, audience: Audience, *, hurries: bool = False
    ) -> Job:
        self.recall_distrusted()
        read_dismissals(self.workspace.project)  # so that a fault in it costs nothing
        spent = partial(self.store.sum_question_costs, self.run) if audience.respond else None
        awaits_judge = has_judge(self.observer, spent)
        job = measure_job(self.observer, spec, earlier, awaits_judge=awaits_judge, hurries=hurries)
        return recall_finished(self.observer, self.store, self.header, job)

    def begin(self, job: Job) -> Job:
        """Put a job that has just been measured on record."""
        self.store.begin_job(self.run, job, self.observer.target(job.target).text)
        figures = self._figures(job)
        self.observer.log.info("target", target=job.target.label, untried=job.untried, **figures)
        self.observer.announce_set_aside()
        return job

    def start(self, job: Job, audience: Audience) -> Job:
        """Bring a job to an instruction, to a question that its driver must ask, or to a stop."""
        if job.stage is Stage.ANSWERED:
            return job
        if (job := self.check_claims(job, audience)).pending and job.turn.stage.is_checking:
            return job
        is_anothers = job.pending and job.turn.learner != self.header.learners.get(job.turn.rung)
        if job.pending and job.turn.draft.changes and (is_anothers or self.budget.left <= 0):
            return self.answer(job, Reply(Outcome.INTERRUPTED))  # all that will come of it
        job = replace(job, pending=None) if is_anothers else job
        while not job.stop and job.stage is not Stage.INSTRUCTED:
            if job.pending and job.pending.questions and audience.respond:
                return job
            job = self._prepare(job, audience) if job.pending else self._choose(job, audience)
        job = self.stop(job, Stop.BUDGET) if not job.stop and self.budget.left <= 0 else job
        return self.save(self.catch_up(job)) if job.stop and job.untried else job

    def take_draft(self, job: Job, checkout_paths: Iterable[str] | None = None) -> Job:
        """Put into the job what is written in the private copy, or at these paths of the user's."""
        copy = self.workspace.copy
        root = copy.root if checkout_paths is None else self.workspace.project.root
        paths = copy.list_strays(job.work.files) if checkout_paths is None else checkout_paths
        is_full = disk.make_room(self.workspace.folder)
        draft = take_draft(self.observer, job, root, paths)
        return job.with_turn(draft=draft, on_full_disk=is_full)

    def answer(self, job: Job, reply: Reply) -> Job:
        """Store the agent's last reply, together with its draft."""
        then, now = job.turn.environment, self.workspace.project.python.fingerprint()
        installed = tuple(sorted({name for name, _ in then.items() ^ now.items()}))
        if installed:
            self.observer.log.warning("the project's environment changed", entries=installed)
        with self.store.atomically():
            self.store.distrust(self.run, "installed", installed)
            return self.save(job.with_turn(stage=Stage.ANSWERED, reply=reply, installed=installed))

    def finish(self, job: Job) -> Job:
        job = self.catch_up(job)
        return self.learn(job, self.verify(job))

    def catch_up(self, job: Job) -> Job:
        """End the measuring that the first instruction did not wait for."""
        self.recall_distrusted()
        job = try_remaining_mutants(self.observer, job)
        self.observer.announce_set_aside()
        return job

    def verify(self, job: Job) -> Verified:
        """Run the gates on an answered turn that has caught up, and measure what they leave."""
        disk.require_space(self.store.home)
        verified = verify_draft(self.observer, job, job.turn.draft, job.turn.installed)
        disk.require_space(self.store.home)
        self.store.distrust(self.run, "flaky", self.observer.unreliable)
        return verified

    def learn(self, job: Job, verified: Verified) -> Job:
        """Score a verified turn, let its arm review it, and log it for the policies."""
        turn, label = job.turn, job.target.label
        assert turn.reply
        observations = observe(self.observer, job), observe(self.observer, verified.job)
        claiming = note_claims(self.observer, self.store, verified.job, verified.traced)
        verified = replace(verified, job=claiming)
        cost = self.store.sum_turn_cost(self.run, label)
        after, gain = score_turn(job, verified, observations, cost, self.settings)
        result = after.turns[-1].result
        is_outlasted = self.outlasts_outages and turn.reply.outcome in UNAVAILABLE
        if (is_outlasted and result.idle) or (turn.on_full_disk and result.fruitless):
            return self.save(replace(job, pending=None))  # the agent never had its chance
        after = choose.plan_mending(job, self._review(job, after, turn.reply))
        after = after if is_outlasted else stop_if_agent_failed(after, turn.reply)
        is_due = result.claims or any(not each.opinion for each in after.standing_claims)
        has_changes = any(each.is_change for each in after.standing_claims)
        if is_due and (self.settings.goal != "tests" or has_changes) and not after.stop:
            checking = Turn(turn.choice, turn.learner, Stage.VERIFIED, gain=gain, rung=turn.rung)
            after = replace(after, pending=checking)
        self.store.end_turn(self.run, after, gain)
        self._log_turn(after)
        return after

    def check_claims(self, job: Job, audience: Audience) -> Job:
        """Check the bugs that a verified turn has claimed, unless an answer is still to come."""
        if job.pending and job.turn.questions and audience.respond:
            return job
        return check_claims(self.observer, self.budget, job, audience)

    def stop(self, job: Job, reason: Stop) -> Job:
        self.observer.log.info("stopped", target=job.target.label, reason=reason)
        return self.save(replace(job, stop=reason))

    def save(self, job: Job) -> Job:
        self.store.save_job(self.run, job)
        return job

    def recall_distrusted(self) -> None:
        """Take in the flaky tests and the installs that are on record, whoever found them."""
        self.observer.unreliable.update(self.store.list_distrusted(self.run, "flaky"))
        self.observer.installed.update(self.store.list_distrusted(self.run, "installed"))

    def _choose(self, job: Job, audience: Audience) -> Job:
        if isinstance(choices := self.decider.look_ahead(job), Stop):
            return self.stop(job, choices)
        job = self.decider.record(job, choices, self.decider.draw(job, choices))
        if job.stop:
            return job
        return self._prepare(job, audience, choices.prospects[job.turn.rung].offers)

    def _prepare(
        self, job: Job, audience: Audience, offers: Mapping[str, Offer] | None = None
    ) -> Job:
        name, context = job.turn.choice.arm, self.decider.make_context(job)
        arm = self.strategy.find_arm(name)
        offers = offers or choose.collect_offers([arm] if arm else [], job, context)
        prepared = Prepared(offers.get(name))
        if arm and prepared.offer and isinstance(arm, Prepares):
            asks = TurnQuestions(self.budget, job, audience.respond) if audience.respond else None
            fill = partial(render_question, templates=self.settings.templates)
            given = Preparation(
                prepared.offer,
                asks,
                fill,
                len(job.turns),
                self.observer,
                job.coverage,
                job.work,
                known_bugs=partial(list_known_bugs, self.observer, self.store, job),
            )
            try:
                prepared = arm.prepare(choose.add_state(context, job, arm), given)
            except AnswersComeLater as later:
                return self.save(job.with_turn(questions=later.questions, given=time.time()))
            job = choose.store_state(job, arm, prepared.state)
        if prepared.requirements is not None:
            job = set_requirements(self.observer, job, prepared.requirements)
        if not prepared.offer or choose.is_repeat(job, prepared.offer):
            return self._pass(job)
        return self._instruct(job, prepared.offer, audience)

    def _instruct(self, job: Job, offer: Offer, audience: Audience) -> Job:
        def write(*, is_new_session: bool) -> Brief:
            target = self.observer.target(job.target)
            brief = audience.write_brief(job, target, is_new_session=is_new_session)
            return add_house_rules(brief, self.observer)

        redact, templates = redactor_for(self.settings).in_code, self.settings.templates
        return self.save(
            job.with_turn(
                stage=Stage.INSTRUCTED,
                questions=(),
                given=time.time(),
                offer=replace(offer, values={}),
                digest=offer.digest,
                instruction=redact(render(offer, write(is_new_session=False), templates)),
                full_instruction=redact(render(offer, write(is_new_session=True), templates)),
                environment=self.workspace.project.python.fingerprint(),
            )
        )

    def _pass(self, job: Job) -> Job:
        """The arm has nothing to say after all. That is no turn, but its cost is learned."""
        label, name = job.target.label, job.turn.choice.arm
        result = Result(name, 0.0, self.store.sum_turn_cost(self.run, label), rung=job.turn.rung)
        self.observer.log.info("passed", target=label, arm=name, cost_usd=result.cost_usd)
        with self.store.atomically():
            if result.cost_usd:
                self.store.score_turn(self.run, label, Gain(), result, lost=False)
            return self.save(
                replace(job, pending=None, continuing=None, passed=(*job.passed, name))
            )

    def _review(self, before: Job, after: Job, reply: Reply) -> Job:
        turn = after.turns[-1]
        arm = self.strategy.find_arm(turn.result.arm)
        if turn.lost or not arm or not isinstance(arm, Reviews):
            return after
        make_context = self.decider.make_context
        seen, wrote = make_context(before).observation, after.own.files != before.own.files
        review = Review(seen, reply.text, turn.kept, wrote, self.settings, self.observer.log)
        reviewed = arm.review(choose.add_state(make_context(after), after, arm), review)
        after = choose.store_state(after, arm, reviewed.state)
        return replace(after, continuing=arm.name if reviewed.continues else None)

    def _figures(self, job: Job) -> dict[str, object]:
        now = observe(self.observer, job)
        return vars(figures_of(now.coverage, now.mutants, now.requirements))

    def _log_turn(self, job: Job) -> None:
        turn, log = job.turns[-1], self.observer.log
        log.info(
            "turn",
            target=job.target.label,
            number=len(job.turns),
            title=self.header.arm_titles.get(turn.result.arm, [""])[0],
            **{name: getattr(turn, name) for name in ("outcome", "reward", "denied", "allowance")},
            **{
                name: getattr(turn.result, name)
                for name in ("arm", "rung", "kept", "rejected", "cost_usd")
            },
            **self._figures(job),
        )
