"""Making claims of a job's `xfail` tests, and the checks of them that cost nothing."""

import ast
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from scate.supervisor.engine.bugs.known import digest_test, list_keys, list_known_bugs
from scate.supervisor.model.bugs import DISMISSED, ID_LENGTH, MERGED, BugVerdict, Claim, KnownBug
from scate.supervisor.model.coverage import FileCoverage
from scate.supervisor.model.job import Job
from scate.supervisor.model.quoting import code, some
from scate.supervisor.model.results import CaseResult, function_of
from scate.supervisor.python.analysis.definitions import Outline
from scate.supervisor.python.edit.names import find_identifiers, mentions
from scate.supervisor.python.edit.remove import extract_test
from scate.supervisor.python.excerpt import digest, excerpt_test, find_private_names
from scate.supervisor.python.observer import Observer
from scate.supervisor.python.source import decode
from scate.supervisor.store.store import Store
from scate.supervisor.workspace.dismissals import Dismissal, read_dismissals
from scate.supervisor.workspace.quotations import find_quotation

UNWANTED = {
    DISMISSED: "it repeats the bug {id}, which you have dismissed",
    MERGED: "the project's tests have this bug already, as {id}",
}
_QUOTATION = re.compile(
    r"(?i)\b(?:doc(?:s|strings?|umentation|umented)|readme|changelog|comment)\b[^\"'\u201c.;\n]{0,40}"
    r"""(?:"([^"\n]+)"|(?<!\w)'([^'\n]+)'(?!\w)|\u201c([^\u201d\n]+)\u201d)"""
)
SHORTEST_QUOTATION = 4
"""Words. Less than this in quotation marks is more often a value."""


def note_claims(observer: Observer, store: Store, job: Job, traced: FileCoverage | None) -> Job:
    """Give each new `xfail` of a verified job its claim, and note what is dismissed."""
    cases: dict[tuple[str, str], CaseResult] = {}
    for test, result in job.own.bugs.items():
        name = function_of(test), result.reason
        if name not in cases or (result.difference and not cases[name].difference):
            cases[name] = result
    claims = {(each.test, each.reason): each for each in job.claims}
    reasons, files = Counter(test for test, _ in cases), job.work.files
    changed = {}
    for name, result in cases.items():
        keys = list_keys(result, lambda p: files.get(p) or observer.workspace.copy.original(p))
        if reasons[name[0]] > 1:  # its cases are different bugs
            keys = digest(keys[0], result.reason), *keys[1:]
        before = claims.get(name)
        if not before or (before.keys[0], before.is_change) != (keys[0], bool(result.difference)):
            changed[name] = keys
    known = list_known_bugs(observer, store, job) if changed else []
    for name, keys in changed.items():
        result = cases[name]
        same = next((each for each in known if not set(keys).isdisjoint(each.keys)), None)
        ran = traced.lines_of([result.id]) if traced else frozenset()
        made = _make_claim(observer, job, result, keys, ran)
        claims[name] = join_known_bug(made, same, claims.values())
        known.append(KnownBug(claims[name].id, result.reason, keys, "", claims[name]))
    return note_dismissals(observer, replace(job, claims=tuple(claims.values())))


def note_dismissals(observer: Observer, job: Job) -> Job:
    """Mark the claims and the tests that the user has dismissed, also while the run went on."""
    dismissals = read_dismissals(observer.workspace.project)
    bugs = {each.bug for each in dismissals}
    claims = (
        replace(each, unwanted=UNWANTED[DISMISSED].format(id=each.id)) if each.id in bugs else each
        for each in job.claims
    )
    tests = _find_dismissed_tests(observer, job, [each for each in dismissals if not each.bug])
    return replace(job, claims=tuple(claims), dismissed=dict(tests))


def join_known_bug(claim: Claim, known: KnownBug | None, own: Collection[Claim]) -> Claim:
    """Make a claim one more of a known bug. An opinion of the same test is not paid for twice."""
    if known is None:
        return claim
    if not (earlier := known.claim):
        return replace(claim, id=known.id, unwanted=UNWANTED[known.standing].format(id=known.id))
    is_paid_elsewhere = earlier not in own and known.standing == BugVerdict.CONFIRMED
    claim = replace(claim, id=known.id, is_new=earlier.is_new and not is_paid_elsewhere)
    if claim.opinion or claim.keys[0] != earlier.keys[0]:
        return claim
    if earlier not in own and (claim.is_change or earlier.is_change):
        return claim  # what was meant depends on the change, and on what it says of itself
    return replace(claim, opinion=earlier.opinion, fix=earlier.fix, where=earlier.where)


def _make_claim(
    observer: Observer, job: Job, result: CaseResult, keys: tuple[str, ...], ran: Collection[int]
) -> Claim:
    path, _, name = result.id.partition("::")
    text = decode(job.own.files.get(path))
    excerpt = excerpt_test(text, name) or ast.Module([], [])
    argument = f"{result.reason}\n{extract_test(text, name)}"
    objections = tuple(_object_to_private(excerpt))
    if not (is_change := bool(result.difference)):  # that may quote docs which the change removed
        objections += tuple(_object_to_quotation(observer, argument))
    where = _guess_place(observer, job, result, excerpt, ran)
    arm = job.pending.choice.arm if job.pending else ""
    bug, test = keys[0][:ID_LENGTH], function_of(result.id)
    return Claim(bug, test, result.reason, keys, where, arm, objections, is_change=is_change)


def _object_to_private(excerpt: ast.Module) -> Iterator[str]:
    if private := find_private_names(excerpt):
        yield f"Its test goes round the public interface, by {some([*map(code, private)], 3)}."


def _object_to_quotation(observer: Observer, argument: str) -> Iterator[str]:
    quotations = ("".join(groups) for groups in _QUOTATION.findall(argument))
    for each in dict.fromkeys(q for q in quotations if len(q.split()) >= SHORTEST_QUOTATION):
        if not find_quotation(observer.workspace, each):
            yield f"It rests on a quotation that is not in the project: {code(each, 200)}."


def _guess_place(
    observer: Observer, job: Job, result: CaseResult, excerpt: ast.Module, ran: Collection[int]
) -> str:
    """Give where it crashes, or the function that it names or calls, or a line that it `ran`."""
    place, project = result.failure.place if result.failure else "", observer.workspace.project
    if place and not project.is_test_side(place.rpartition(":")[0]):
        return place
    target = observer.target(job.target)
    called, named = mentions(excerpt), find_identifiers(result.reason)

    def fit(name: str, is_class: bool) -> tuple[bool, ...]:
        *owners, own = name.split(".")
        return own in called | named, not is_class, own in named, called.issuperset(owners)

    definitions = (
        e for e in Outline(target.tree, target.text).definitions if e.span[0] in target.span
    )
    best = max(definitions, key=lambda each: fit(each.name, each.is_class), default=None)
    if best and fit(best.name, best.is_class)[0]:
        return f"{target.path}:{best.node.lineno}"
    # The line that the fewest passing tests vouch for is the likeliest to be wrong.
    vouched = Counter(n for test in job.coverage.reach for n in job.coverage.lines_of([test]))
    own = [line for line in ran if line in target.lines] or ran
    return f"{target.path}:{min(sorted(own), key=vouched.__getitem__, default=target.span.start)}"


def _find_dismissed_tests(
    observer: Observer, job: Job, dismissals: Sequence[Dismissal]
) -> Iterator[tuple[str, str]]:
    by_key = {key: each for each in dismissals for key in each.keys or [each.test]}
    for test in dict.fromkeys(map(function_of, job.own.tests)) if dismissals else ():
        path, _, name = test.partition("::")
        keys = digest_test(job.own.files.get(path), name), observer.workspace.project.spell(test)
        if found := next((by_key[key] for key in keys if key and key in by_key), None):
            yield test, f"it repeats {found.test}, which you have dismissed"
