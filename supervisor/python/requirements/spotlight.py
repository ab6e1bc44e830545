"""The spotlight judge: a test covers a requirement if attending to it makes "Yes" more likely.

This file imports no torch, and loads the model only for what the cache does not know.
"""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

from scate.supervisor.errors import ScateError, UsageError
from scate.supervisor.model.questions import Ask
from scate.supervisor.model.requirements import Requirement, RequirementStatus, Standing
from scate.supervisor.python.requirements.judge import Judge, JudgeCache, JudgeContext, ids_in
from scate.supervisor.python.source import Function, read_source
from scate.supervisor.settings.model import Settings, SpotlightSettings

# The requirements come first, so that every test shares them as a prefix.
OPENING = "These are the requirements of a Python function:\n"
CLOSING = """

This is a test:
```python
{test}
```
{question} Answer Yes or No."""
QUESTION = "Do the requirements entail the test?"

Changes = dict[tuple[int, int], float]
"""In nats, by the indexes of a requirement and a test. Below 0, "Yes" became more likely."""

INSTALL = 'In a clone of scate, run: pip install ".[spotlight]"'
MOST_SENTENCES = 12
MOST_SHOWN = 5


class Scorer(Protocol):
    def changes(
        self, requirements: Sequence[str], lit: Sequence[int], tests: Sequence[str]
    ) -> Changes:
        """Spotlight each `lit` requirement in turn. A test that does not fit is left out."""


def write_prompt(requirements: Sequence[str], test: str) -> tuple[str, list[range]]:
    """Write the question, and give the characters that each requirement takes in it."""
    text, places = OPENING, []
    for each in requirements:
        sentence = " ".join(each.split())
        text += f"\n- {sentence}"
        places.append(range(len(text) - len(sentence), len(text)))
    return text + CLOSING.format(test=test.strip(), question=QUESTION), places


class CachedScorer:
    """A scorer that remembers. It keeps changes, not verdicts, so a new τ costs nothing."""

    def __init__(self, settings: SpotlightSettings, verdicts: JudgeCache) -> None:
        if missing := [each for each in ("torch", "transformers") if not find_spec(each)]:
            raise ScateError(f"The spotlight judge needs {' and '.join(missing)}. {INSTALL}")
        self._settings = settings
        self._verdicts = verdicts
        self._model = _identify(settings.model), settings.share, settings.device, settings.dtype

    def changes(
        self, requirements: Sequence[str], lit: Sequence[int], tests: Sequence[str]
    ) -> Changes:
        keys = {
            (each, at): ("spotlight", *self._model, write_prompt(requirements, test)[0], each)
            for at, test in enumerate(tests)
            for each in lit
        }
        known = {pair: self._verdicts.get(key) for pair, key in keys.items()}
        if lacking := [pair for pair, change in known.items() if change is None]:
            lacking_lit = sorted({each for each, _ in lacking})
            asked = sorted({at for _, at in lacking})
            found = _load_scorer(self._settings).changes(
                requirements, lacking_lit, [tests[at] for at in asked]
            )
            for (each, at), change in found.items():
                known[each, asked[at]] = change
                self._verdicts.put(keys[each, asked[at]], change)
        return {pair: change for pair, change in known.items() if change is not None}


def _identify(model: str) -> str:
    """Identify a model. A folder's is known by its files too, since it may be trained in place."""
    folder = Path(model).expanduser()
    if folder.is_dir():
        files = [(each.name, each.stat()) for each in sorted(folder.iterdir()) if each.is_file()]
        return repr([folder.resolve(), *((n, s.st_size, s.st_mtime_ns) for n, s in files)])
    if model.startswith(("/", ".", "~")):
        raise UsageError(
            f"spotlight.model is {model}, and there is no such folder. "
            "Give a model's folder, or its name on the Hugging Face hub."
        )
    return model


@lru_cache(maxsize=1)  # a judge is made for each step, and a model takes long to load
def _load_scorer(settings: SpotlightSettings) -> Scorer:
    try:
        from scate.supervisor.python.requirements.scorer import ModelScorer
    except (ImportError, OSError) as error:
        raise ScateError(f"torch or transformers does not import: {error}. {INSTALL}") from None
    return ModelScorer(settings)


def make_spotlight_judge(settings: Settings, verdicts: JudgeCache) -> Judge:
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
        self, standings: Sequence[Standing], context: JudgeContext, ask: Ask | None
    ) -> list[Standing]:
        together: dict[tuple[tuple[Requirement, ...], str | None], list[Standing]] = {}
        for each in standings:
            key = _passage_of(each.requirement, context), each.requirement.function
            together.setdefault(key, []).append(each)
        judged: dict[Requirement, Standing] = {}
        for (passage, _), group in together.items():
            doing = f"Spotlighting requirements, {len(judged)} of {len(standings)} done"
            context.observer.log.debug("working", doing=doing)
            judged |= {
                each.requirement: each for each in self._judge_group(group, passage, context)
            }
        return [judged[each.requirement] for each in standings]

    def review(self, standings: Sequence[Standing], context: JudgeContext) -> list[Standing]:
        due = [each for each in standings if each.status is not RequirementStatus.UNJUDGED]
        again = {each.requirement: each for each in self.judge(due, context, None)}
        return [again.get(each.requirement, each) for each in standings]

    def _judge_group(
        self, group: Sequence[Standing], passage: Sequence[Requirement], context: JudgeContext
    ) -> list[Standing]:
        """Judge requirements that describe one function, and so have the same tests."""
        code = {
            test: strip_test(context.source_of(test))
            for test in context.tests_of(group[0].requirement)
        }
        sources = _rank_sources(code, group, context)[: self.settings.max_tests]
        lit = [passage.index(each.requirement) for each in group]
        changes = self.scorer.changes([each.text for each in passage], lit, sources)
        standings = []
        for standing, place in zip(group, lit, strict=True):
            read = {s: changes[place, at] for at, s in enumerate(sources) if (place, at) in changes}
            standings.append(self._decide(standing, {t: read.get(s) for t, s in code.items()}))
        return standings

    def _decide(self, standing: Standing, changes: dict[str, float | None]) -> Standing:
        """Give a verdict from the change of each test that runs the code, None if it is unread."""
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


def strip_test(source: str) -> str:
    """Take out a test's comments, docstring and ids, which may only echo the requirement."""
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


def _passage_of(requirement: Requirement, context: JudgeContext) -> tuple[Requirement, ...]:
    """Its passage. A long one is cut at fixed places, so that neighbours share their questions."""
    passage = context.passage(requirement)
    start = passage.index(requirement) // MOST_SENTENCES * MOST_SENTENCES
    return tuple(passage[start : start + MOST_SENTENCES])


def _rank_sources(
    code: dict[str, str], group: Sequence[Standing], context: JudgeContext
) -> list[str]:
    """Distinct sources: first those that cover or claim one, then those that name the function."""
    named = {test for each in group for test in each.tests + each.named_by}
    function = (group[0].requirement.function or "").rpartition(".")[2]

    def distance(test: str) -> tuple[bool, bool, bool]:
        return test not in named, function not in code[test], test not in context.work.tests

    return list(dict.fromkeys(code[test] for test in sorted(code, key=distance) if code[test]))
