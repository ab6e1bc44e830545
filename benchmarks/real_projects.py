"""Does scate, with no settings, say of real projects what plain pytest and coverage.py say?

    python benchmarks/real_projects.py [first | later | NAME...]

For each release in survey/releases.csv it compares each test's outcome, each file's lines and
branches, and the fates of 20 mutants. It needs Python 3.13, bubblewrap and a C compiler. What the
plain tools say is kept beside the release, so a second run pays only for scate.
"""

import argparse
import os
import sys
import tempfile
import traceback
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

from survey.plain import Plain, open_plain
from survey.subjects import Subject, Unfit, read_subjects

from scate.supervisor.engine.setup import temporary_workspace
from scate.supervisor.errors import ScateError
from scate.supervisor.model.coverage import FileCoverage
from scate.supervisor.model.mutants import Fate, Judgement
from scate.supervisor.model.survey import Survey
from scate.supervisor.model.target import Target, TargetSpec
from scate.supervisor.model.work import Work
from scate.supervisor.settings.load import load_settings

MUTANTS = 20


@dataclass(frozen=True)
class Tally:
    total: int
    differences: Sequence[str]

    def __str__(self) -> str:
        return f"{self.total - len(self.differences)}/{self.total}"


@dataclass(frozen=True)
class Comparison:
    tallies: Sequence[Tally] = ()
    """Of tests, files and mutants. There are none if scate refused the project."""
    notes: Sequence[str] = ()
    has_crashed: bool = False

    @property
    def verdict(self) -> str:
        if not self.tallies:
            return "crashes" if self.has_crashed else "refused"
        return "differs" if any(each.differences for each in self.tallies) else "agrees"


def compare(plain: Plain) -> Comparison:
    root = plain.release.root
    chosen = {"python": str(plain.release.python), "mutation": {"limit": MUTANTS}}
    try:
        with temporary_workspace(root, (), load_settings(root, None, chosen), None) as new:
            if not new.workspace.sandbox.bubblewrap:
                sys.exit(f"Strangers' tests would run with {new.workspace.sandbox}.")
            found, observer = new.survey()
            tallies = [compare_outcomes(found, plain), compare_files(found, plain)]
            if coverage := found.baseline.coverage.get(plain.sources[0]):
                target = observer.target(TargetSpec(plain.sources[0]))
                judged = observer.judge(target, observer.sample(target).mutants, coverage, Work())
                tallies.append(Tally(len(judged), list(compare_mutants(target, judged, plain))))
    except ScateError as error:
        return Comparison(notes=[str(error)])
    return Comparison(tallies, [*found.baseline.notes(), *observer.tester.notes()])


def compare_outcomes(found: Survey, plain: Plain) -> Tally:
    ours = {test: result.status.value for test, result in found.baseline.results.items()}
    theirs = plain.outcomes
    tests = sorted(ours.keys() | theirs.keys())
    wrong = [test for test in tests if ours.get(test) != theirs.get(test)]
    return Tally(len(tests), [f"{t}: {ours.get(t)} here, {theirs.get(t)} plain" for t in wrong])


def compare_files(found: Survey, plain: Plain) -> Tally:
    """Every target of scate's, and every source file that the tests reach under coverage.py."""
    ours = {each.path: found.baseline.coverage[each.path] for each in found.targets}
    theirs, wrong = plain.coverage, []
    paths = sorted({*ours, *plain.sources})
    for path in paths:
        if path not in ours:
            wrong.append(f"{path} is no target: {found.skipped.get(path, 'no reason is given')}")
        elif path not in theirs:
            wrong.append(f"{path} is not in coverage.py's report")
        elif differences := list(compare_coverage(ours[path], theirs[path])):
            wrong.append(f"{path}: {'; '.join(differences)}")
    return Tally(len(paths), wrong)


def compare_coverage(ours: FileCoverage, theirs: Mapping[str, Any]) -> Iterator[str]:
    totals = theirs["summary"]["num_statements"], theirs["summary"]["num_branches"]
    if (len(ours.lines), len(ours.branches)) != totals:
        yield f"{len(ours.lines), len(ours.branches)} lines and branches here, {totals} plain"
    here = {*ours.missed_lines, *ours.missed_branches}
    there = {*theirs["missing_lines"], *map(tuple, theirs["missing_branches"])}
    for side, missed in (("here", here - there), ("plain", there - here)):
        if missed:
            yield f"{len(missed)} missed only {side}, such as {sorted(missed, key=str)[:4]}"


def compare_mutants(target: Target, judged: Sequence[Judgement], plain: Plain) -> Iterator[str]:
    if plain.is_caught(target.path, target.text):
        raise Unfit("plain pytest fails on a second run")
    for each in judged:
        is_caught = plain.is_caught(target.path, each.mutant.applied_to(target.text))
        if each.fate is Fate.ERROR or each.caught != is_caught:
            place, cold = f"{target.path}:{each.mutant.line}", "caught" if is_caught else "survived"
            yield f"{place}: {each.fate} here ({each.killer}), {cold} cold: {each.mutant.after!r}"


def survey(subject: Subject) -> str:
    """Print a release's row, with what differs on standard error, and return the verdict."""
    try:
        with patch.dict(os.environ, subject.variables):
            found = compare(open_plain(subject))
    except Unfit as reason:
        print(f"{subject.name} is no reference: {reason}", file=sys.stderr, flush=True)
        return "unfit"
    except Exception:  # a finding like any other, and the rest are still to be tried
        found = Comparison(notes=[traceback.format_exc()], has_crashed=True)
    tallies = [*map(str, found.tallies), "", "", ""][:3]
    cells = [f"{subject.name} {subject.version}", subject.kind, *tallies, found.verdict]
    print(f"| {' | '.join(cells)} |", flush=True)
    for remark in (
        *(line for each in found.tallies for line in each.differences[:6]),
        *found.notes,
    ):
        print(f"  {remark}", file=sys.stderr, flush=True)
    return found.verdict


def main(wanted: Sequence[str]) -> bool:
    subjects = [each for each in read_subjects() if not each.replaced]
    subjects = [each for each in subjects if each.name in wanted or each.group in wanted]
    print("| Release | Kind | Tests | Files | Mutants | Result |\n" + "| --- " * 6 + "|")
    with tempfile.TemporaryDirectory() as home, patch.dict(os.environ, SCATE_HOME=home):
        verdicts = list(map(survey, subjects))
    print(f"\n{verdicts.count('agrees')} of {len(verdicts)} agree.")
    return set(verdicts) == {"agrees"}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", default=["first"])
    sys.exit(not main(parser.parse_args().names))
