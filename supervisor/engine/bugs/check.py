"""A second opinion and a trial fix for each claim, and then the reward that they bear out."""

import math
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from scate.supervisor.engine.audience import Audience
from scate.supervisor.engine.budget import Budget
from scate.supervisor.engine.bugs import opinions
from scate.supervisor.engine.bugs.claims import UNWANTED, join_known_bug
from scate.supervisor.engine.bugs.known import list_known_bugs
from scate.supervisor.engine.learn import reward_bugs
from scate.supervisor.engine.questions import AnswersComeLater, TurnQuestions
from scate.supervisor.engine.verify import add_new_tests, verify_draft
from scate.supervisor.model.bugs import (
    MERGED,
    BugVerdict,
    Claim,
    Replacement,
    TrialFix,
    find_leaders,
    rank,
)
from scate.supervisor.model.job import Job
from scate.supervisor.model.questions import AT_ONCE
from scate.supervisor.model.quoting import count
from scate.supervisor.model.results import function_of
from scate.supervisor.model.turn import Draft, Stage
from scate.supervisor.model.work import Work
from scate.supervisor.python.fixing import select_tests, try_fix
from scate.supervisor.python.observer import Observer
from scate.supervisor.python.reverting import find_cure, write_edits

BATCH = 16
"""Claims in one question. Most of its cost is in reading the code, which they share."""
FIRST_BATCHES = 3
"""How many questions are asked before it is known what one costs."""


def check_claims(observer: Observer, budget: Budget, job: Job, audience: Audience) -> Job:
    """Take a verified turn to its end, or to a question that its driver must ask."""
    store, run, label = budget.store, budget.run, job.target.label
    while job.pending and job.turn.stage.is_checking:
        # The reviewer's copy holds none of the new tests, which carry the finder's argument.
        bare = replace(job, earlier=Work(), own=Work())
        questions = TurnQuestions(budget, bare, audience.respond or (lambda *_: []))
        try:
            if job.stage is Stage.VERIFIED:
                job = _review(observer, budget, job, questions, is_step=bool(audience.checkout))
                job = job.with_turn(stage=Stage.REVIEWED, questions=())
                store.save_job(run, job)
                continue
            job = _take_back_hunks(observer, _mend_fixes(observer, job, questions))
            job = _test_intended(observer, _merge_duplicates(observer, budget, job))
        except AnswersComeLater as later:
            job = job.with_turn(questions=later.questions, given=time.time())
            store.save_job(run, job)
            return job
        unchecked_usd = job.turns[-1].result.cost_usd
        job, gain = reward_bugs(job, store.sum_turn_cost(run, label), observer.settings)
        turn = job.turns[-1]
        # Claims that nobody could review say nothing of what their arm can find.
        is_reviewed = any(each.opinion for each in _list_latest(job))
        is_unknown = turn.result.claims and turn.result.gain <= 0 and not is_reviewed
        with store.atomically():
            store.score_turn(run, label, gain, turn.result, lost=turn.lost or bool(is_unknown))
            store.save_job(run, job)
        verdicts = Counter(each.verdict for each in find_leaders(job.standing_claims).values())
        figures = {"reward": turn.reward, "cost_usd": turn.result.cost_usd - unchecked_usd}
        observer.log.info("checked", target=label, verdicts=verdicts, **figures)
    return job


def _review(
    observer: Observer, budget: Budget, job: Job, questions: TurnQuestions, *, is_step: bool
) -> Job:
    due = sorted((each for each in job.standing_claims if not each.opinion), key=_rate_promise)
    changes, others = [e for e in due if e.is_change], [e for e in due if not e.is_change]
    # Which tests are delivered depends on the changes, so they wait for no goal and no allowance.
    affordable = _count_affordable(job, questions) if observer.settings.goal != "tests" else 0
    batches = [*_split(changes), *_split(others[: BATCH * affordable])][:AT_ONCE]
    recalled = [each for each in _list_latest(job) if each.opinion]
    known = list_known_bugs(observer, budget.store, job) if batches else []
    known = [each for each in known if not each.claim or each.claim.opinion]
    observer.log.debug("working", doing=f"Getting a second opinion on {count(len(due), 'claim')}")
    texts = [opinions.write_review(observer, job, each, known, is_step=is_step) for each in batches]
    for batch, reply in zip(batches, questions.ask(texts), strict=True):
        answers = opinions.read_review(batch, reply)
        for number, claim in enumerate(batch, 1):
            if answer := answers.get(number):
                opinion = opinions.make_opinion(observer.workspace, answer, is_step=is_step)
                same = next((each for each in known if each.id == answer.same_as), None)
                judged = join_known_bug(replace(claim, opinion=opinion), same, job.claims)
                job = _put(job, _try(observer, job, judged, opinions.list_edits(answer)))
        if reply and (missing := len(batch) - len(answers.keys() & range(1, len(batch) + 1))):
            observer.log.warning("some claims got no readable opinion", claims=missing)
    for claim in recalled:  # its fix is from another run, and perhaps for other code
        job = _put(job, _try(observer, job, claim, claim.fix.edits if claim.fix else ()))
    return job


def _mend_fixes(observer: Observer, job: Job, questions: TurnQuestions) -> Job:
    """Ask once more where a confirmed claim has no fix that works and breaks nothing."""
    cured = _find_cured(job)
    due = [
        claim
        for claim in _list_latest(job)
        if claim.opinion and claim.opinion.verdict is BugVerdict.CONFIRMED
        if claim.test not in cured
    ]
    batches = _split(due)[:AT_ONCE]
    replies = questions.ask([opinions.write_mending(observer, job, each) for each in batches])
    for batch, reply in zip(batches, replies, strict=True):
        answers = opinions.read_answers(opinions.FixAnswer, reply)
        for number, claim in enumerate(batch, 1):
            if number in answers:
                again = _try(observer, job, claim, opinions.list_edits(answers[number]))
                is_better = again.working_fix and (
                    again.score > claim.score or not claim.working_fix
                )
                job = _put(job, again) if is_better else job
    return job


def _take_back_hunks(observer: Observer, job: Job) -> Job:
    """Where a change of behaviour has no fix, try taking back the least of the change."""
    for claim in _list_latest(job):
        is_open = claim.is_change and claim.verdict is not BugVerdict.REFUTED
        if is_open and not claim.working_fix and claim.test not in _find_cured(job):
            observer.log.debug("working", doing=f"Finding the lines that break {claim.test}")
            cases = sorted(claim.list_cases(job.own))
            selection = select_tests(observer.workspace, cases, job.work.tests)
            hunks, _ = find_cure(observer, job.work.files, selection, cases)
            if all(each.rows is not None for each in hunks):
                job = _put(job, _try(observer, job, claim, [*write_edits(observer, hunks)]))
    return job


def _test_intended(observer: Observer, job: Job) -> Job:
    """Put the reviewer's tests of intended changes through the gates. Compaction spares them."""
    if add_new_tests(job.work.files, job.claims) == job.work.files:
        return job
    tested = verify_draft(observer, job, Draft()).job
    added = (each for test, each in tested.own.tests.items() if test not in job.own.tests)
    guards = {each.id for each in added if each.needs_change}
    for claim in job.claims:  # or what the gates have refused would come up in every turn
        if claim.opinion and add_new_tests(tested.work.files, [claim]) != tested.work.files:
            tested = _put(tested, replace(claim, opinion=replace(claim.opinion, new_test="")))
    return replace(tested, regressions=job.regressions | guards)


def _find_cured(job: Job) -> set[str]:
    """Find the test functions that pass with a fix which breaks nothing."""
    clean = [fix for each in job.claims if (fix := each.working_fix) and not fix.breaks]
    return {function_of(test) for fix in clean for test in fix.cures}


def _try(observer: Observer, job: Job, claim: Claim, edits: Sequence[Replacement]) -> Claim:
    if not edits or claim.unwanted or claim.verdict is BugVerdict.REFUTED:
        return claim
    observer.log.debug("working", doing=f"Trying a fix for {claim.test}")
    fix = try_fix(observer, job.work, edits, sorted(claim.list_cases(job.own)))
    return replace(claim, fix=fix, where=fix.where or claim.where)


def _merge_duplicates(observer: Observer, budget: Budget, job: Job) -> Job:
    """Give one id to the claims that one fix cures. The best claim's fix goes first."""
    repo, taken = observer.workspace.project.checkout.repo, set[str]()
    stored = budget.store.list_claims(repo) if job.earlier.bugs else []
    of_earlier_targets = [each for each in stored if each.verdict is BugVerdict.CONFIRMED]
    standing = [each for each in job.standing_claims if each.verdict is not BugVerdict.REFUTED]
    for best in sorted(standing, key=lambda each: rank(each.verdict, each.score)):
        if best.id in taken or not (fix := best.working_fix) or fix.breaks:
            continue
        ids = {each.id for each in _list_cured(fix, standing, job.own)} - taken
        alike = [each for each in standing if each.id in ids]
        paid = _list_cured(fix, of_earlier_targets, job.earlier)
        paid += [each for each in alike if not each.is_new]
        merged = [function_of(test) for test in fix.cures if test in observer.baseline.results]
        unwanted = UNWANTED[MERGED].format(id=merged[0]) if merged else ""
        for claim in alike:
            bug = paid[0].id if paid else best.id
            job = _put(job, replace(claim, id=bug, is_new=not paid, unwanted=unwanted))
        taken |= ids
    return job


def _list_cured(fix: TrialFix, claims: Sequence[Claim], work: Work) -> list[Claim]:
    return [each for each in claims if (cases := each.list_cases(work)) and cases <= {*fix.cures}]


def _list_latest(job: Job) -> list[Claim]:
    """List the claims that the last turn made."""
    kept = set(map(function_of, job.turns[-1].kept))
    return [each for each in job.standing_claims if each.test in kept]


def _put(job: Job, claim: Claim) -> Job:
    name = claim.test, claim.reason
    return replace(
        job, claims=tuple(claim if (e.test, e.reason) == name else e for e in job.claims)
    )


def _rate_promise(claim: Claim) -> tuple[bool, bool]:
    """Among equals the finder's own order stands, and a hunter is told to put the worst first."""
    return bool(claim.objections), not claim.is_new


def _count_affordable(job: Job, questions: TurnQuestions) -> int:
    """Count the questions that cost no more than the turn did. One is always asked."""
    asked, usd = questions.spent(opinions.OPENING)
    if not asked or not usd:
        return AT_ONCE if asked else FIRST_BATCHES
    return min(max(1, int(job.turns[-1].result.cost_usd * asked / usd)), AT_ONCE)


def _split(claims: Sequence[Claim]) -> list[Sequence[Claim]]:
    size = math.ceil(len(claims) / math.ceil(len(claims) / BATCH)) if claims else 1
    return [claims[start : start + size] for start in range(0, len(claims), size)]
