"""Let each package's later release judge the claims of `plain.py` and `supervised.py`.

    python benchmarks/real_bugs/score.py OUT [--labels FILE] [PACKAGE...]

A claim whose test passes there was a real bug. Without --labels, it prints those claims beside the
listed bugs, for a model to match. The labels map each side, package and listed bug to its tests.
"""

import argparse
import json
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import yaml
from subjects import Subject, load_made_up, load_subjects, write_pytest_command

from scate.supervisor.model.bugs import BugVerdict, Claim, find_leaders, rank
from scate.supervisor.model.results import function_of
from scate.supervisor.store.store import Store

MADE_UP = {f"test_{name}" for claims in load_made_up().values() for name in claims}


@dataclass(frozen=True)
class Judged:
    subject: Subject
    plain: dict[str, bool]
    """Whether each of the plain prompt's tests passes on the later release."""
    claims: list[Claim]
    fixed: set[str]
    """The tests of those claims that pass there."""
    seconds: Counter[str]


def run_tests(subject: Subject, version: str, files: Mapping[str, bytes]) -> dict[str, set[str]]:
    """Run these files on a release with their marks ignored, and sort the test functions."""
    release = subject.fetch(version)
    with tempfile.TemporaryDirectory() as folder:
        root = release.copy_to(Path(folder, "copy"))
        for path, content in files.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_bytes(content)
        tests = " ".join(path for path in files if "test" in Path(path).name and "conf" not in path)
        options = "--runxfail -m xfail -rpf --tb=no -o addopts= --continue-on-collection-errors"
        command = f"{write_pytest_command(release.python, root)} {options} {tests}"
        said = subprocess.run(command, shell=True, cwd=root, capture_output=True, text=True).stdout
    return {
        word: set(map(function_of, re.findall(rf"(?m)^{word} (\S+)", said)))
        for word in ("PASSED", "FAILED")
    }


def judge(subject: Subject, out: Path) -> Judged:
    folder = out / subject.name
    found = (folder / "plain").glob("found/*.py")
    files = {f"found/{each.name}": each.read_bytes() for each in found}
    passing = run_tests(subject, subject.fixed, files)["PASSED"]
    plain = {test: test in passing for test in run_tests(subject, subject.buggy, files)["FAILED"]}
    result = json.loads((folder / "scate.json").read_text())
    seconds = Counter(plain=json.loads((folder / "plain.json").read_text())["seconds"])
    seconds["scate"], run = result["seconds"], result["report"]["run"]
    with closing(Store(out / "home")) as store:
        jobs = store.list_jobs(run)
        query = "SELECT side, json_extract(reply, '$.seconds') FROM replies WHERE run = ?"
        for is_question, taken in store.db.execute(query, [run]):
            seconds["checking" if is_question else "finding"] += taken
    claims = [claim for job in jobs for claim in job.standing_claims]
    fixed = run_tests(subject, subject.fixed, jobs[-1].work.files)["PASSED"]
    return Judged(subject, plain, claims, fixed & {each.test for each in claims}, seconds)


def list_real(judged: Judged) -> list[Claim]:
    return [each for each in judged.claims if each.test.split("::")[-1] not in MADE_UP]


def list_bugs(judged: Judged) -> list[tuple[Claim, bool]]:
    """List the best claim of each bug, and whether any of its claims was fixed."""
    fixed = {each.id for each in list_real(judged) if each.test in judged.fixed}
    return [(each, each.id in fixed) for each in find_leaders(list_real(judged)).values()]


def show_fixed(judged: Judged) -> None:
    print(f"\n## {judged.subject.name}")
    for name, bug in judged.subject.bugs.items():
        print(f"listed {name}: {bug['what']}")
    for test in sorted(test for test, is_fixed in judged.plain.items() if is_fixed):
        print(f"plain  {test}")
    for each in (each for each in judged.claims if each.test in judged.fixed):
        print(f"scate  {each.test} ({each.arm}, {each.verdict} {each.score}): {each.reason[:150]}")


def show_ranking(title: str, bugs: list[tuple[Claim, bool]], key) -> None:
    """Ties are shared out, so that no figure depends on the order in which claims were made."""
    places = [(key(claim), is_fixed) for claim, is_fixed in bugs]
    third, hits = round(len(bugs) / 3), 0.0
    for place in (place for place, is_fixed in places if is_fixed):
        ahead, tied = sum(p < place for p, _ in places), sum(p == place for p, _ in places)
        hits += min(max(third - ahead, 0), tied) / tied
    pairs = [(a < b) + (a == b) / 2 for a, good in places if good for b, bad in places if not bad]
    fixed, auc = sum(is_fixed for _, is_fixed in bugs), sum(pairs) / max(len(pairs), 1)
    print(f"{title}: {hits:.1f} of {fixed} fixed are in the top {third}; AUC {auc:.2f}")


def show_figures(results: list[Judged]) -> None:
    plain = [is_fixed for each in results for is_fixed in each.plain.values()]
    claims = [claim for each in results for claim in list_real(each)]
    bugs = [bug for each in results for bug in list_bugs(each)]
    print(f"\nplain: {len(plain)} claims, {sum(plain)} fixed later")
    print(f"scate: {len(claims)} claims, {len(bugs)} bugs, {sum(f for _, f in bugs)} fixed later")
    for name in ("verdict", "arm"):
        made = Counter(str(getattr(claim, name)) for claim, _ in bugs)
        fixed = Counter(str(getattr(claim, name)) for claim, is_fixed in bugs if is_fixed)
        print(f"by {name}:", ", ".join(f"{k} {n} ({fixed[k]} fixed)" for k, n in made.items()))
    show_ranking("scate's list", bugs, lambda each: rank(each.verdict, each.score))
    for each in results:
        show_ranking(f"  {each.subject.name}", list_bugs(each), lambda e: rank(e.verdict, e.score))
    reviewed = [bug for bug in bugs if bug[0].opinion]
    show_ranking("verdict alone", reviewed, lambda each: rank(each.opinion.verdict, 0))
    show_ranking("marks alone", reviewed, lambda each: -sum_marks(each))
    show_ranking("chance alone", reviewed, lambda each: -each.opinion.acceptance)
    show_ranking(
        "opinion without the other checks",
        reviewed,
        lambda each: rank(each.opinion.verdict, sum_marks(each) * each.opinion.acceptance),
    )
    confirmed = [claim for claim, _ in bugs if claim.verdict is BugVerdict.CONFIRMED]
    print(f"confirmed: {len(confirmed)}, with a fix that works:", end=" ")
    print(sum(bool(each.working_fix) for each in confirmed))
    for name, has in {
        "objections": lambda each: each.objections,
        "fixes that break the project's tests": lambda each: each.fix and each.fix.breaks,
    }.items():
        marked = [is_fixed for claim, is_fixed in bugs if has(claim)]
        print(f"{name}: {len(marked)} ({sum(marked)} fixed)")
    made_up = (c for each in results for c in each.claims if c not in list_real(each))
    print("made up:", dict(Counter(str(each.verdict) for each in made_up)))
    seconds = sum((each.seconds for each in results), Counter())
    print("minutes:", {name: round(taken / 60, 1) for name, taken in seconds.items()})


def sum_marks(claim: Claim) -> int:
    return claim.opinion.validity + claim.opinion.basis + claim.opinion.harm


def show_listed(results: list[Judged], labels: dict[str, dict[str, dict[str, str]]]) -> None:
    """Count a listed bug as found only if the test that is matched to it passes once fixed."""
    found = Counter()
    for each in results:
        passing = {"plain": [test for test in each.plain if each.plain[test]]}
        passing["scate"] = [
            claim.test
            for claim in each.claims
            if claim.test in each.fixed and claim.verdict is not BugVerdict.REFUTED
        ]
        for side, tests in passing.items():
            names = {test.split("::")[-1] for test in tests}
            matched = labels[side].get(each.subject.name, {})
            found[side] += sum(matched.get(bug) in names for bug in each.subject.bugs)
    print(f"listed bugs found, of {sum(len(each.subject.bugs) for each in results)}: {dict(found)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("packages", nargs="*")
    parser.add_argument("--labels", type=Path)
    given = parser.parse_intermixed_args()
    results = [judge(each, given.out.absolute()) for each in load_subjects(given.packages)]
    if given.labels:
        show_listed(results, yaml.safe_load(given.labels.read_text()))
    else:
        for each in results:
            show_fixed(each)
    show_figures(results)
