"""The spotlight judge: a test covers a requirement if attending to it makes "Yes" more likely."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from scate.supervisor.model.questions import Ask
from scate.supervisor.model.requirements import Requirement, RequirementStatus, Standing
from scate.supervisor.python.requirements.cache import Verdicts
from scate.supervisor.python.requirements.judge import Judge, JudgeContext
from scate.supervisor.python.requirements.naming import ids_in
from scate.supervisor.python.requirements.spotlight_cache import CachedScorer
from scate.supervisor.python.requirements.spotlight_question import Scorer
from scate.supervisor.python.source import Function, read_source
from scate.supervisor.settings.model import Settings
from scate.supervisor.settings.spotlight import SpotlightSettings

MOST_SENTENCES = 12
MOST_SHOWN = 5


def make_judge(settings: Settings, verdicts: Verdicts) -> Judge:
    scorer = CachedScorer(settings.spotlight, verdicts)
    # A model that has never worked here fails now, before a turn is paid for.
    scorer.changes(["Return 1."], [0], ["assert one() == 1"])
    return SpotlightJudge(scorer, settings.spotlight)


@dataclass(frozen=True)
class SpotlightJudge:
    scorer: Scorer
    settings: SpotlightSettings
    asks: bool = False

    def judge(
        self, standings: Sequence[Standing], hearing: JudgeContext, ask: Ask | None
    ) -> list[Standing]:
        together: dict[tuple[tuple[Requirement, ...], str | None], list[Standing]] = {}
        for each in standings:
            key = _context(each.requirement, hearing), each.requirement.function
            together.setdefault(key, []).append(each)
        judged: dict[Requirement, Standing] = {}
        for (context, _), group in together.items():
            doing = f"Spotlighting requirements, {len(judged)} of {len(standings)} done"
            hearing.observer.log.debug("working", doing=doing)
            judged |= {each.requirement: each for each in self._judged(group, context, hearing)}
        return [judged[each.requirement] for each in standings]

    def review(self, standings: Sequence[Standing], hearing: JudgeContext) -> list[Standing]:
        due = [each for each in standings if each.status is not RequirementStatus.UNJUDGED]
        again = {each.requirement: each for each in self.judge(due, hearing, None)}
        return [again.get(each.requirement, each) for each in standings]

    def _judged(
        self, group: Sequence[Standing], context: Sequence[Requirement], hearing: JudgeContext
    ) -> list[Standing]:
        """The group describes one function, so its tests are the same."""
        code = {
            test: bare(hearing.source_of(test)) for test in hearing.tests_of(group[0].requirement)
        }
        sources = _likeliest(code, group, hearing)[: self.settings.max_tests]
        wanted = [context.index(each.requirement) for each in group]
        changes = self.scorer.changes([each.text for each in context], wanted, sources)
        standings = []
        for standing, place in zip(group, wanted, strict=True):
            read = {s: changes[place, at] for at, s in enumerate(sources) if (place, at) in changes}
            standings.append(self._verdict(standing, {t: read.get(s) for t, s in code.items()}))
        return standings

    def _verdict(self, standing: Standing, changes: dict[str, float | None]) -> Standing:
        """`changes` has each test that runs the code, with None for one that was not read."""
        tau = self.settings.tau
        read = {test: change for test, change in changes.items() if change is not None}
        covering = tuple(test for test, change in read.items() if change < tau)
        status = RequirementStatus.COVERED if covering else RequirementStatus.UNCOVERED
        if not changes:
            why = "No passing test runs its code."
        elif not covering and len(read) < len(changes):
            status = RequirementStatus.UNKNOWN
            why = (
                f"{len(read)} of its {len(changes)} tests were read, and none covers it. The rest "
                "have no source, or are past spotlight.max_tests, max_tokens or the context."
            )
        else:
            why = f"The lowest change in surprisal is {min(read.values()):+.3f}, and τ is {tau:g}."
        return replace(standing, status=status, tests=covering[:MOST_SHOWN], why=why)


def bare(source: str) -> str:
    """A test without comments, docstring or ids, which may only echo the requirement."""
    # Under `if`, a method parses as it is indented, whatever its strings hold.
    indented = source.lstrip("\n")[:1].isspace()
    try:
        tree = read_source(f"if True:\n{source}" if indented else source).tree
        test = next((each for each in ast.walk(tree) if isinstance(each, Function)), None)
        if test is None:
            return ""
        if ast.get_docstring(test) is not None:
            test.body = test.body[1:] or [ast.Pass()]
        code = ast.unparse(test)
    except (SyntaxError, ValueError, RecursionError):
        return ""
    for each in ids_in(code):
        code = re.sub(f"(?i)_?{each}", "", code)
    return code


def _context(requirement: Requirement, hearing: JudgeContext) -> tuple[Requirement, ...]:
    """Its passage. A long one is cut at fixed places, so that neighbours share their questions."""
    passage = hearing.passage(requirement)
    start = passage.index(requirement) // MOST_SENTENCES * MOST_SENTENCES
    return tuple(passage[start : start + MOST_SENTENCES])


def _likeliest(code: dict[str, str], group: Sequence[Standing], hearing: JudgeContext) -> list[str]:
    """Distinct sources: first those that cover or claim one, then those that name the function."""
    named = {test for each in group for test in each.tests + each.named_by}
    function = (group[0].requirement.function or "").rpartition(".")[2]

    def distance(test: str) -> tuple[bool, bool, bool]:
        return test not in named, function not in code[test], test not in hearing.work.tests

    return list(dict.fromkeys(code[test] for test in sorted(code, key=distance) if code[test]))
