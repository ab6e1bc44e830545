"""How well spotlighting tells a test of a requirement from a test of another of the same task.

Run it as `python benchmarks/spotlight.py examples.jsonl MODEL...`, on what spotlight_examples.py
prints. Scores are kept in scate's cache, so a run that was stopped goes on where it was.

The manual's row for Granite, whose prompt holds the date and so may vary, is from
`--skip 4 --tasks 8 --question "Is the requirement about the case in this test?"`.
"""

import argparse
import random
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from scate.supervisor.python.requirements import spotlight
from scate.supervisor.python.requirements.calibration import (
    LabelledTest,
    ScoredPair,
    auc,
    calibrate,
    interval,
    read_examples,
    score_group,
)
from scate.supervisor.python.requirements.judge import JudgeCache
from scate.supervisor.python.requirements.spotlight import CachedScorer, Changes, Scorer
from scate.supervisor.settings.home import scate_home
from scate.supervisor.settings.model import SpotlightSettings

HEADER = """\
| Judge | Tasks | AUC | AUC within a requirement | Covering pairs found | Others mistaken | τ |
| --- | --- | --- | --- | --- | --- | --- |"""


class WordOverlap:
    """The Jaccard index of the words and numbers, negated so that lower means covered."""

    def changes(
        self, requirements: Sequence[str], wanted: Sequence[int], tests: Sequence[str]
    ) -> Changes:
        sentences, codes = [*map(_words, requirements)], [*map(_words, tests)]
        return {
            (each, at): -len(sentences[each] & code) / len(sentences[each] | code)
            for each in wanted
            for at, code in enumerate(codes)
        }


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z]+|-?\d+", text.lower()))


def auc_within(pairs: Sequence[ScoredPair]) -> float:
    """Each requirement's own AUC, which needs no τ that suits all requirements."""
    own: dict[tuple[str, int], list[ScoredPair]] = {}
    for each in pairs:
        own.setdefault((each.group, each.requirement), []).append(each)
    return fmean([auc(each) for each in own.values()], [len(each) for each in own.values()])


def row(name: str, scorer: Scorer, tasks: Sequence[Sequence[LabelledTest]]) -> str:
    pairs: list[ScoredPair] = []
    for done, task in enumerate(tasks, 1):
        pairs += score_group(scorer, task)
        print(f"{name}: {done} of {len(tasks)} tasks", file=sys.stderr, flush=True)
    result = calibrate(pairs)
    cells = [
        name,
        str(result.groups),
        "{:.2f} ({:.2f} to {:.2f})".format(result.auc, *result.auc_interval),
        "{:.2f} ({:.2f} to {:.2f})".format(auc_within(pairs), *interval(pairs, auc_within)),
        f"{result.found:.0%} of {result.covering}",
        f"{result.mistaken:.0%} of {result.other}",
        f"{result.tau:.3f}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("examples", type=Path)
    parser.add_argument("models", nargs="*")
    parser.add_argument("--tasks", type=int, help="use a seeded sample of this many")
    parser.add_argument("--skip", type=int, default=0, help="leave out the first, as tuning tasks")
    parser.add_argument("--question", default=spotlight.QUESTION, help="try another wording")
    parser.add_argument("--dtype")
    chosen = parser.parse_args()
    spotlight.QUESTION = chosen.question
    tasks = read_examples(chosen.examples)
    random.Random(0).shuffle(tasks)
    tasks = tasks[chosen.skip :][: chosen.tasks]
    print(HEADER, row("Word overlap", WordOverlap(), tasks), sep="\n", flush=True)
    for model in chosen.models:
        settings = SpotlightSettings(model=model, dtype=chosen.dtype)
        scorer = CachedScorer(settings, JudgeCache(scate_home() / "cache"))
        print(row(model, scorer, tasks), flush=True)


if __name__ == "__main__":
    main()
