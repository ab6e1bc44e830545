"""A run's three answers: what it found, what the user gets, and what to type now.

Every kind of report, and the last commit, takes them from here.
"""

import os
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from scate.supervisor.model.bugs import BugVerdict
from scate.supervisor.model.observation import add_figures
from scate.supervisor.model.quoting import count
from scate.supervisor.model.reports import RunReport, list_distinct
from scate.supervisor.report import words

REVIEW, TAKE = "Review the tests", "Take the tests"


@dataclass(frozen=True)
class NextStep:
    label: str
    command: str
    """For a POSIX shell, in any folder."""

    def inside(self, folder: str) -> str:
        """Give the command for someone who is in that folder already."""
        return self.command.removeprefix(enter(folder))


@dataclass(frozen=True)
class TopFinding:
    """A suspected bug, or a change of behaviour that nothing shows to be meant."""

    id: str | None
    reason: str
    standing: str
    where: str


@dataclass(frozen=True)
class Headline:
    """The fields are the keys of `headline` in JSON. Its sentences are all scate's own words."""

    passing_tests: int
    xfail_tests: int
    broken_tests: int
    behaviour_changes: int
    suspected_bugs: int
    """Those that are not changes of behaviour, like the next."""
    confirmed_bugs: int
    cost_usd: float
    is_sampled: bool
    """Some target has more mutants than were tried."""
    found: str
    gained: str
    figures: str
    cost: str
    place: str
    """Where the tests are, unless they are simply on a branch."""
    top: tuple[TopFinding, ...]
    next_steps: tuple[NextStep, ...]

    @property
    def title(self) -> str:
        """What was found and what was gained, with the news first."""
        has_findings = self.broken_tests or self.behaviour_changes or self.suspected_bugs
        return f"{self.found} {self.gained}" if has_findings else f"{self.gained} {self.found}"


def make_headline(
    report: RunReport, *, has_ended: bool = True, going_on: Sequence[NextStep] = ()
) -> Headline:
    """Work out the headline. `going_on` is how to continue a run that has stopped short."""
    xfails, bugs = len(report.xfail_tests), [cases[0] for cases in report.plain_bugs]
    passing = len(report.tests) - xfails
    confirmed = sum(each.verdict is BugVerdict.CONFIRMED for each in bugs)
    changes = [cases[0] for cases in report.changes if not cases[0].intent.is_settled]
    top = [TopFinding(each.id, each.reason, each.intent, each.where) for each in changes]
    top += [TopFinding(each.id, each.reason, words.standing(each), each.where) for each in bugs]
    place, steps = _find_tests(report) if has_ended else ("", [])
    ending = "." if has_ended else " so far."
    return Headline(
        passing_tests=passing,
        xfail_tests=xfails,
        broken_tests=len(report.broken_tests),
        behaviour_changes=len(report.changes),
        suspected_bugs=len(bugs),
        confirmed_bugs=confirmed,
        cost_usd=report.cost_usd,
        is_sampled=report.is_sampled,
        found=_say_found(report, len(bugs), confirmed, ending),
        gained=_say_gained(passing, xfails) + ending,
        figures=_say_figures(report),
        cost=words.spending(report.cost_usd, report.cost_sources),
        place=place,
        top=tuple(top[: words.TOP_BUGS]),
        next_steps=(*steps, *going_on),
    )


def dump_report(report: RunReport) -> dict[str, Any]:
    """Give what `scate run --json` prints."""
    return asdict(report) | {"headline": asdict(make_headline(report))}


def enter(folder: str) -> str:
    """Begin a command that must run in this folder."""
    return f"cd {shlex.quote(folder)} && "


def reach(folder: str) -> str:
    """Begin such a command for the reader of a terminal, who may be there already."""
    return "" if folder == os.getcwd() else enter(folder)


def _say_found(report: RunReport, bugs: int, confirmed: int, ending: str) -> str:
    found = []
    intents = Counter(cases[0].intent for cases in report.changes)
    if len(intents) == 1:
        found += [f"{count(n, f'{intent} change')} of behaviour" for intent, n in intents.items()]
    elif intents:
        tally = ", ".join(f"{number} {intent}" for intent, number in intents.items())
        found.append(f"{intents.total()} changes of behaviour ({tally})")
    if bugs:
        found.append(count(bugs, "suspected bug") + f" ({confirmed} confirmed)" * bool(confirmed))
    if not found:
        return words.breakage(report) or f"No suspected bugs{ending}"
    return f"{words.breakage(report)} {' and '.join(found)}{ending}".lstrip()


def _say_gained(passing: int, xfails: int) -> str:
    if not passing:
        return f"No new passing tests, and {count(xfails, 'xfail')}" if xfails else "No new tests"
    return count(passing, "new passing test") + f" and {count(xfails, 'xfail')}" * bool(xfails)


def _say_figures(report: RunReport) -> str:
    targets = list_distinct(report.targets)
    before, after = add_figures(t.before for t in targets), add_figures(t.after for t in targets)
    moves = [
        f"{words.MEASURES[name].name.lower()} {move}"
        for name, move in words.list_moves(before, after, report.is_sampled).items()
        if getattr(after, name)[1]
    ]
    return f"{', '.join(moves).capitalize()}." if moves else ""


def _find_tests(report: RunReport) -> tuple[str, list[NextStep]]:
    """Say where the delivered tests are, and how to take them."""

    def git(label: str, *commands: Sequence[str]) -> NextStep:
        lines = (shlex.join(["git", *each]) for each in commands)
        return NextStep(label, enter(report.repo) + " && ".join(lines))

    if not report.patch and report.built_on:
        merges = (["merge", branch] for branch in report.built_on)
        return "Earlier runs' tests are still on their branches.", [git(TAKE, *merges)]
    if not report.patch:
        return "There is nothing to take.", []
    if report.in_checkout and (command := report.checkout_command):
        place = "Your checkout holds the tests as they were written, needless or rejected ones too."
        place += " This leaves only the delivered ones, and with -R it goes back."
        return place, [NextStep(TAKE, command)]
    if report.applied or report.in_checkout:
        steps = [git(REVIEW, ["status", "--short"])] if report.branch else []
        return "The tests are in your checkout, so there is nothing to take.", steps
    if report.branch and report.is_mergeable:
        take, review = ["merge", report.branch], ["diff", f"HEAD...{report.branch}"]
        return "", [git(REVIEW, review), git(TAKE, take)]
    place = "The tests are in a patch."
    place += " They are on a branch too, but uncommitted work is in its way." * bool(report.branch)
    patching = git(TAKE, ["apply", report.patch]).command
    return place, [NextStep(TAKE, report.apply_command or patching)]
