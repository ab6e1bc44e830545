"""Labelled examples from HumanEval+, in the format that `scate calibrate` reads.

Run it as `python benchmarks/spotlight_examples.py HumanEvalPlus.jsonl.gz > examples.jsonl`. It runs
the data set's reference solutions with your rights. Each test asserts the reference's result on one
of the data set's inputs; spotlight_labels.yaml says which sentence decides that call.
"""

import argparse
import ast
import copy
import gzip
import json
import random
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

LABELS = Path(__file__).with_name("spotlight_labels.yaml")
TESTS_A_SENTENCE = 2
LONGEST_ASSERTION = 80
LARGEST_NUMBER = re.compile(r"\d{5}")  # some reference solutions count up to their argument
BOUNDARY = re.compile(
    r"""(?:(?<=[a-z)"'][.:])|(?<=-1\.))\s+(?=[A-Zi])|\n\s*(?:(?=[A-Z]|'\S+' -)|- |\d\. )"""
)


def sentences(task: dict[str, Any]) -> list[str]:
    """The docstring up to its examples. The split is fixed here, so that labels keep their aim."""
    name = task["entry_point"]
    function = next(n for n in ast.parse(task["prompt"]).body if getattr(n, "name", "") == name)
    examples = rf"(?im)^\s*((for )?examples?[\s\d:]*$|>>>|{name}\(|\[input)"
    prose = re.split(examples, ast.get_docstring(function))[0]
    return [" ".join(each.split()) for each in BOUNDARY.split(prose) if each.strip()]


def assertions(task: dict[str, Any], conditions: list[str]) -> list[list[str]]:
    """For each condition, a seeded sample of the short calls that meet it and no other."""
    scope: dict[str, Any] = {}
    exec(task["prompt"] + task["canonical_solution"], scope)
    met: list[set[str]] = [set() for _ in conditions]
    for arguments in task["base_input"] + task["plus_input"]:
        call = f"{task['entry_point']}({', '.join(map(repr, arguments))})"
        if len(call) > LONGEST_ASSERTION or LARGEST_NUMBER.search(call):
            continue
        out = scope[task["entry_point"]](*copy.deepcopy(arguments))
        line = f"assert {call} {'is' if out is None or isinstance(out, bool) else '=='} {out!r}"
        names = {"re": re, "out": out, **dict(zip("abc", arguments, strict=False))}
        held = [at for at, condition in enumerate(conditions) if eval(condition, names)]
        if len(held) == 1 and len(line) <= LONGEST_ASSERTION:
            met[held[0]].add(line)
    chance = random.Random(task["task_id"])
    return [chance.sample(sorted(each), min(len(each), TESTS_A_SENTENCE)) for each in met]


def examples(task: dict[str, Any], labels: dict[str, str]) -> Iterator[dict[str, Any]]:
    requirements = sentences(task)
    tested = {}
    for phrase, lines in zip(labels, assertions(task, list(labels.values())), strict=True):
        [place] = [at for at, each in enumerate(requirements) if phrase in each]
        if place in tested or not lines:
            raise SystemExit(f"{task['task_id']}: {phrase!r} has no sentence or no test of its own")
        tested[place] = lines
    for place, lines in tested.items():
        for line in lines:
            yield {
                "requirements": requirements,
                "test": f"def test_{task['entry_point']}():\n    {line}",
                "covers": [place],
                "misses": [each for each in tested if each != place],
            }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="HumanEvalPlus.jsonl.gz")
    with gzip.open(parser.parse_args().data, "rt") as lines:
        tasks = {task["task_id"]: task for task in map(json.loads, lines)}
    for number, labels in yaml.safe_load(LABELS.read_text()).items():
        for each in examples(tasks[f"HumanEval/{number}"], labels):
            print(json.dumps(each))


if __name__ == "__main__":
    main()
