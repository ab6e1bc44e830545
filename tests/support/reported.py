"""Stored runs for the tests of reports: a real one, and the two of format 1."""

import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from scate.supervisor.model.reports import ChangeReport, PlanReport, Rejected, Skipped, SuspectedBug
from scate.supervisor.model.requirements import Requirement, RequirementStatus, Standing
from scate.supervisor.report.details import load_details
from scate.supervisor.store.store import Store

FINISHED, UNDER_WAY = "20261225-133448-b1ac", "20261225-133509-ad14"
HOSTILE = (
    "</noscript></script><img src=x onerror=document.title='ran'> ``` `` | @octocat #1 "
    "[link](https://example.com) ![](https://example.com/a.png) www.example.com ]]>&amp;"
    "\n\n# heading <!-- \x1b[2J\x00\u202e [red]{{ 7 * 7 }}"
)


def restore_format_1(home):
    with closing(sqlite3.connect(home / "scate.db")) as database:
        database.executescript((Path(__file__).parents[1] / "data/store-format-1.sql").read_text())


def details_in(home, run):
    with closing(Store(home)) as store:
        return load_details(store, run)


def with_text(details, text, copies=1):
    """As if the project and the agent had said `text` wherever they can say anything."""
    (target,) = details.targets
    summary, promise = target.summary, Requirement("r1", text, text, 1, text)
    (turn,) = summary.turns
    summary = replace(
        summary,
        turns=(replace(turn, arm=text, rejected=(Rejected(text, text),), denied=(text,)),),
        requirements=(
            Standing(promise, RequirementStatus.COVERED, ("tests/test_new.py::test_member",), text),
        ),
        plans=(
            PlanReport((text,), 1, "finished", "bayesian", "branches", 3, 2, 4.5, 7, 0.01, text),
        ),
    )
    mutants = [replace(each, mutant=replace(each.mutant, function=text)) for each in target.mutants]
    target = replace(
        target,
        source=target.source + f"# {text}",
        mutants=tuple(mutants),
        turns=[replace(each, arm=text, instruction=text) for each in target.turns],
    )
    said = dict.fromkeys(("where", "expected", "basis", "opinion"), text) | {"warnings": (text,)}
    bugs = [SuspectedBug(text, text, text, (promise,), f"{n:07}", **said) for n in range(copies)]
    targets = [
        replace(target, summary=replace(summary, path=f"{text}/{n}.py", suspected_bugs=(bug,)))
        for n, bug in enumerate(bugs)
    ]
    report = replace(
        details.report,
        targets=tuple(each.summary for each in targets),
        agent=text,
        notes=(text,),
        broken_tests=(text,),
        change=ChangeReport(text, "0" * 40, {text: text}),
        skipped=(Skipped(text, text),),
    )
    return replace(details, report=report, targets=tuple(targets))
