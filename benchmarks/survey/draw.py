"""Draws releases for the survey, by a rule that never runs scate.

    cd benchmarks && python -m survey.draw RANKING first|later

RANKING is a table of PyPI's projects, with tabs and a header: name, latest version, month of that
version, rank by downloads, and summary. Each release that is drawn is added to releases.csv, with
the reason if it has to be replaced.
"""

import csv
import re
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import astuple, replace
from hashlib import sha256
from pathlib import Path

from survey.plain import SUITE_CPU_SECONDS, open_plain
from survey.subjects import TABLE, Subject, Unfit, read_subjects

KINDS = {
    # What its name and summary must match, its worst rank, and how many each group takes.
    "Django": (r"^django", 5000, {"first": 3, "later": 1}),
    "Flask": (r"^flask", 5000, {"first": 3, "later": 1}),
    "FastAPI": (r"fastapi", 15000, {"first": 3, "later": 1}),
    "async": (r"asyncio|^aio", 5000, {"first": 3, "later": 1}),
    "any": (r"", 2000, {"first": 40, "later": 10}),
}
"""The last kind fills its group up to that size."""
MOST_DRAWS = {"first": 16, "later": 4}
"""Of one of the other kinds. Its places then go to the last."""
OLDEST = "2023-01"
LARGEST_FAMILY = 7
"""More projects than this with one first word are a vendor's SDK or stubs, and mostly generated."""


def shuffle(ranking: Path, kind: str) -> Iterator[tuple[str, str]]:
    """The names and versions of one kind, in the order of the names' SHA-256."""
    pattern, worst, _ = KINDS[kind]
    rows = [line.split("\t") for line in ranking.read_text().split("\n")[1:] if line]
    rows = [row for row in rows if row[3] and int(row[3]) <= worst]
    families = Counter(row[0].split("-")[0] for row in rows)
    for name in ("django", "flask", "fastapi", "pytest", "python"):
        del families[name]
    rows.sort(key=lambda row: sha256(row[0].encode()).digest())
    for name, version, month, _, summary, *_ in rows:
        is_alone = families[name.split("-")[0]] <= LARGEST_FAMILY
        if is_alone and month >= OLDEST and re.search(pattern, f"{name} {summary}".lower()):
            yield name, version


def draw(ranking: Path, group: str) -> None:
    for kind, (*_, wanted) in KINDS.items():
        for name, version in shuffle(ranking, kind):
            known = read_subjects()
            alike = [each for each in known if each.group == group and kind in (each.kind, "any")]
            if sum(not each.replaced for each in alike) >= wanted[group]:
                break
            if kind != "any" and len(alike) >= MOST_DRAWS[group]:
                break
            if name in {each.name for each in known}:
                continue
            subject = Subject(name, version, group, kind)
            try:
                open_plain(subject, SUITE_CPU_SECONDS)
            except Unfit as reason:
                subject = replace(subject, replaced=str(reason))
            with TABLE.open("a", newline="") as file:
                csv.writer(file, lineterminator="\n").writerow(astuple(subject))
            print(kind, name, version, subject.replaced, flush=True)


if __name__ == "__main__":
    draw(Path(sys.argv[1]), sys.argv[2])
