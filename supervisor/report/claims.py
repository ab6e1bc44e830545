"""From a run's claims to the bugs of its report."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from scate.supervisor.delivery.withdrawal import list_carried_xfails
from scate.supervisor.model.bugs import BugVerdict, Claim, Intent
from scate.supervisor.model.job import Job, find_bugs
from scate.supervisor.model.quoting import code, some
from scate.supervisor.model.reports import BehaviourChange, SuspectedBug
from scate.supervisor.model.requirements import Standing
from scate.supervisor.model.results import CaseResult, describe_result
from scate.supervisor.python.fixing import select_tests
from scate.supervisor.python.observer import Observer
from scate.supervisor.python.reverting import list_passing, run_reverted
from scate.supervisor.store.reading import list_run_ids, read_entry
from scate.supervisor.store.store import Store


class BugBook:
    """Knows the best claim of each of a run's bugs, which speaks for the others."""

    def __init__(self, jobs: Sequence[Job], spell: Callable[[str], str], folder: Path) -> None:
        self._leaders = find_bugs(jobs)
        self._spell, self._folder = spell, folder

    def describe(
        self, job: Job, cases: Iterable[CaseResult], standings: Sequence[Standing]
    ) -> list[SuspectedBug]:
        """Describe these `xfail` cases, those of each bug's best claim first."""
        found: dict[bool, list[SuspectedBug]] = {True: [], False: []}
        for case in cases:
            test = self._spell(case.id)
            contradicted = tuple(each.requirement for each in standings if test in each.bugs)
            bug = SuspectedBug(test, case.reason, describe_result(case), contradicted)
            claim = next((each for each in job.claims if each.has_case(case)), None)
            if claim is None:  # an earlier release accepted it
                found[False].append(bug)
            elif not claim.unwanted:
                leader = self._find_leader(claim)
                found[leader == claim].append(self._add_findings(bug, leader))
        return found[True] + found[False]

    def list_changes(
        self, jobs: Sequence[Job], carried: Iterable[BehaviourChange] = ()
    ) -> tuple[BehaviourChange, ...]:
        """List the new tests that pass at the merge base and fail now, the worst first."""
        found = (
            self._describe_change(job, case)
            for job in jobs
            for case in (*job.lost_changes.values(), *job.own.bugs.values())
        )
        changes = {each.test: each for each in (*carried, *found) if each}.values()
        return tuple(sorted(changes, key=lambda e: (list(Intent).index(e.intent), -e.score)))

    def _describe_change(self, job: Job, case: CaseResult) -> BehaviourChange | None:
        claim = next((each for each in job.claims if each.has_case(case)), None)
        if not case.difference or (claim and claim.unwanted):
            return None
        test, failure = self._spell(case.id), describe_result(case)
        change = BehaviourChange(test, failure, **vars(case.difference), reason=case.reason)
        if not claim or case.id in job.lost_changes:
            return replace(change, intent=claim.intent) if claim else change
        leader = self._find_leader(claim)
        bug = self._add_findings(SuspectedBug(test, case.reason, failure), leader)
        shared = {name: getattr(bug, name) for name in ("id", "score", "where", "fix", "opinion")}
        return replace(change, intent=leader.intent, **shared)

    def _find_leader(self, claim: Claim) -> Claim:
        return claim if claim.verdict is BugVerdict.REFUTED else self._leaders[claim.id]

    def _add_findings(self, bug: SuspectedBug, claim: Claim) -> SuspectedBug:
        patch = locate_fix(self._folder, claim)
        bug = replace(
            bug,
            id=claim.id,
            verdict=claim.verdict,
            score=claim.score,
            where=self._spell(claim.where),
            fix=str(patch) if claim.working_fix and patch.exists() else None,
            warnings=(*claim.objections, *self._warn_of_fix(claim)),
        )
        if not (opinion := claim.opinion):
            return bug
        return replace(
            bug,
            expected=opinion.expected,
            basis=opinion.quotation
            and f'"{opinion.quotation}" ({self._spell(opinion.quoted_from)})',
            opinion=opinion.why,
            reviewer="finder" if opinion.is_finders else "fresh",
        )

    def _warn_of_fix(self, claim: Claim) -> Iterator[str]:
        if claim.fix and claim.fix.problem:
            yield f"The trial fix did not work: {claim.fix.problem.splitlines()[0]}"
        elif claim.fix and claim.fix.breaks:
            tests = some([code(self._spell(test), 200) for test in claim.fix.breaks], 3)
            yield f"Today's behaviour may be meant: the trial fix breaks the project's {tests}."


def recall_changes(observer: Observer, store: Store) -> Iterator[BehaviourChange]:
    """Yield what the runs that this one builds on found, where it still holds of this change."""
    if not (failing := list_carried_xfails(observer)):
        return
    workspace, project = observer.workspace, observer.workspace.project
    selection = select_tests(workspace, failing, observer.baseline.results)
    passed = list_passing(run_reverted(workspace, observer.old_side, {}, selection))
    differing = set(map(project.spell, passed))
    for run in reversed(list_run_ids(store, str(project.checkout.repo))) if differing else ():
        if report := read_entry(store, run).report:
            yield from (each for each in report.behaviour_changes if each.test in differing)


def locate_fix(folder: Path, claim: Claim) -> Path:
    return folder / "fixes" / f"{claim.id}.patch"


def write_fixes(folder: Path, jobs: Sequence[Job]) -> None:
    for claim in find_bugs(jobs).values():
        if fix := claim.working_fix:
            locate_fix(folder, claim).parent.mkdir(exist_ok=True)
            locate_fix(folder, claim).write_bytes(fix.patch)
