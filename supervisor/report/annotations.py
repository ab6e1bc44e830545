"""Findings at their lines of code, as GitHub's workflow commands and as SARIF 2.1.0."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.parse import quote

from scate.supervisor.model.quoting import clip, count, printable
from scate.supervisor.model.results import file_of
from scate.supervisor.report import gaps, words
from scate.supervisor.report.details import AnyDetails, RunDetails, TargetDetails
from scate.supervisor.report.failures import hide_scratch, tidy_failure

SHOWN_OF_A_LEVEL = 10
"""GitHub shows so many errors, warnings and notices of one step. Its log has the rest."""
LONGEST_MESSAGE = 4000
MOST_RESULTS = 5000
"""Code scanning shows no more, and refuses a file with five times as many."""
SARIF_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"


@dataclass(frozen=True)
class SarifRule:
    id: str
    level: str
    title: str
    help: str


BROKEN = SarifRule("broken-test", "error", "Broken test", words.BROKEN_TESTS)
CHANGE = SarifRule("behaviour-change", "warning", "Behaviour changed", words.CHANGES)
BUG = SarifRule("suspected-bug", "warning", "Suspected bug", words.SUSPECTED_BUGS)
LINE = SarifRule("missed-line", "warning", "No test runs this", "A fault here would go unnoticed.")
BRANCH = SarifRule(
    "missed-branch", "warning", "No test takes this branch", words.MEASURES["branches"].meaning
)
MUTANT = SarifRule("surviving-mutant", "note", "A mutant survives", words.SURVIVORS)
RULES = (BROKEN, CHANGE, BUG, LINE, BRANCH, MUTANT)
"""The gravest first."""


@dataclass(frozen=True)
class Annotation:
    rule: SarifRule
    path: str
    lines: tuple[int, int]
    """The first and the last."""
    message: str


def render_annotations(details: AnyDetails) -> str:
    """Write a command for each finding. Where GitHub will not show all, the first says so."""
    commands = []
    for level, group in groupby(list_annotations(details), lambda each: each.rule.level):
        name, found = level.replace("note", "notice"), list(group)
        if len(found) > SHOWN_OF_A_LEVEL:
            total = f"{count(len(found), name)}. GitHub shows only a few here, and all in the log."
            names = details.report.broken_tests if level == BROKEN.level else ()
            commands.append(_write_command(name, "\n".join([total, *names]), title="scate"))
        for each in found:
            first, last = each.lines
            place = {"file": each.path, "line": first, "endLine": last}
            commands.append(_write_command(name, each.message, **place, title=each.rule.title))
    return "".join(commands)


def _write_command(name: str, message: str, **properties: object) -> str:
    def escape(text: object, special: str) -> str:
        return re.sub(f"[{special}]", lambda found: f"%{ord(found[0]):02X}", printable(str(text)))

    data, value = "%\r\n", "%\r\n:,"
    listed = ",".join(f"{key}={escape(each, value)}" for key, each in properties.items())
    return f"::{name} {listed}::{escape(clip(message, LONGEST_MESSAGE), data)}\n"


def render_sarif(details: AnyDetails) -> str:
    found = list_annotations(details)
    notes = [*details.report.notes]
    if rest := found[MOST_RESULTS:]:
        notes.append(f"{count(len(rest), 'finding')} left out, after the first {MOST_RESULTS}.")
    rules = [
        {
            "id": rule.id,
            "shortDescription": {"text": rule.title},
            "fullDescription": {"text": rule.help},
            "help": {"text": rule.help},
            "defaultConfiguration": {"level": rule.level},
        }
        for rule in RULES
    ]
    notified = [{"level": "warning", "message": _write_message(note)} for note in notes]
    run = {
        "tool": {"driver": {"name": "scate", "version": details.version, "rules": rules}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notified}],
        "results": [_write_result(each) for each in found[:MOST_RESULTS]],
    }
    return json.dumps({"$schema": SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}) + "\n"


def _write_result(annotation: Annotation) -> dict[str, Any]:
    place = {
        "artifactLocation": {"uri": quote(os.fsencode(annotation.path)), "uriBaseId": "%SRCROOT%"},
        "region": {"startLine": annotation.lines[0], "endLine": annotation.lines[1]},
    }
    return {
        "ruleId": annotation.rule.id,
        "ruleIndex": RULES.index(annotation.rule),
        "level": annotation.rule.level,
        "message": _write_message(annotation.message),
        "locations": [{"physicalLocation": place}],
    }


def _write_message(text: str) -> dict[str, str]:
    """In SARIF, `{0}` is a placeholder and `[a](b)` is a link."""
    plain = re.sub(r"[{}]", r"\g<0>\g<0>", printable(clip(text, LONGEST_MESSAGE)))
    return {"text": plain.replace("](", "] (")}


def list_annotations(details: AnyDetails) -> list[Annotation]:
    """List them by the gravity of their rules, with paths from the top of the git repository."""
    repo = Path(details.repo)
    top = next((each for each in (repo, *repo.parents) if os.path.exists(each / ".git")), repo)
    found = [*_find_failures(details), *(f for each in details.distinct for f in _find_gaps(each))]
    found.sort(key=lambda each: RULES.index(each.rule))
    return [replace(each, path=os.path.relpath(repo / each.path, top)) for each in found]


def _find_failures(details: AnyDetails) -> Iterator[Annotation]:
    change = details.report.change
    for test, failure in change.failures.items() if change else ():
        message = f"{test} passed before this change, and fails now.\n{hide_scratch(failure)}"
        yield _locate(BROKEN, details.places.get(test, ""), test, message)
    if not isinstance(details, RunDetails):
        return
    for each, *_ in details.report.changes:
        if not each.intent.is_settled:
            sides = f"{each.input}\nBefore: {each.old}\nNow: {each.new}"
            message = f"{each.intent.capitalize()}: {each.reason}\n{sides}\n{each.test}"
            yield _locate(CHANGE, each.where, each.test, message)
    for bug, *_ in details.report.plain_bugs:
        title = f"{bug.reason} ({bug.id}, {words.standing(bug)})"
        yield _locate(BUG, bug.where, bug.test, f"{title}\n{bug.test}\n{tidy_failure(bug.failure)}")


def _locate(rule: SarifRule, place: str, test: str, message: str) -> Annotation:
    """At a place such as `cart.py:12`, or else at the top of the test's file."""
    found = re.match(r"(?s)(.+?):([1-9]\d*)\b", place)
    path, line = (found[1], int(found[2])) if found else (file_of(test), 1)
    return Annotation(rule, path, (line, line), message)


def _find_gaps(target: TargetDetails) -> Iterator[Annotation]:
    path, counted = target.summary.path, target.after.within(target.lines)
    missed = counted.missed_lines
    for is_missed, run in groupby(target.after.lines, missed.__contains__):
        if is_missed and (lines := list(run)):
            named = f"lines {lines[0]}-{lines[-1]}" if lines[1:] else f"line {lines[0]}"
            yield Annotation(LINE, path, (lines[0], lines[-1]), f"No test runs {named}.")
    for start, end in gaps.list_untaken(counted.missed_branches, missed):
        yield Annotation(BRANCH, path, (start, start), f"Line {start} {gaps.describe_branch(end)}.")
    for line, group in groupby(target.survivors, lambda each: each.line):
        edits = [" → ".join(gaps.shorten_mutant(each)) for each in group]
        opening = f"No test fails with {'any of these changes' if edits[1:] else 'this change'}:"
        yield Annotation(MUTANT, path, (line, line), "\n".join([opening, *edits]))
