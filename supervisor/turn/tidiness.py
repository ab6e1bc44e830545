"""MIST-RL's view of a turn's tests, and of the candidates for compaction."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence

from scate.supervisor.gates.texts import decode
from scate.supervisor.gates.verdict import Rejection, Work
from scate.supervisor.job import Job
from scate.supervisor.observe.mutation.model import Share
from scate.supervisor.observe.quality import Quality, assertion_quality
from scate.supervisor.observe.results import file_of, function_of
from scate.supervisor.ranking import Candidate, MistConstants, incremental_rewards, turn_adjustment


def tidiness(before: Job, after: Job, kept: Sequence[str], rejected: Sequence[Rejection]) -> float:
    """From -1 to 1. Without mutants there is nothing to judge by."""
    if not after.mutants:
        return 0.0
    kills = defaultdict(set)
    for each in after.mutants:
        if each.caught and each.killer and each.mutant.share is not Share.EVALUATION:
            kills[each.killer].add(each.mutant.id)
    tests = candidates(after.own, [test for test in kept if test not in after.own.bugs], kills, {})
    tests += [
        Candidate(each.what, frozenset(), frozenset(), 0, 0, failed=True) for each in rejected
    ]
    already = frozenset(each.mutant.id for each in before.mutants if each.caught)
    return turn_adjustment(incremental_rewards(tests, already, {}, MistConstants()))


def candidates(
    work: Work,
    tests: Sequence[str],
    kills: Mapping[str, Collection[str]],
    reached: Mapping[str, Collection[Hashable]],
) -> list[Candidate]:
    quality = {
        f"{path}::{name}": each
        for path in set(map(file_of, tests))
        for name, each in assertion_quality(decode(work.files.get(path))).items()
    }
    made = []
    for test in tests:
        killed, own = (
            frozenset(kills.get(test, ())),
            quality.get(function_of(test), Quality(0.5, 5)),
        )
        made.append(
            Candidate(test, killed.union(reached.get(test, ())), killed, own.score, own.lines)
        )
    return made
