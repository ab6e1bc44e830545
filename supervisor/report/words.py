"""scate's terms in plain words, for every kind of report."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from scate.policies.base import STOP
from scate.supervisor.arms.registry import collect_titles, load_arms
from scate.supervisor.model.bugs import BugVerdict
from scate.supervisor.model.observation import Figures, Pair
from scate.supervisor.model.quoting import count
from scate.supervisor.model.reports import (
    ChangeReport,
    MeasureReport,
    RungReport,
    RunReport,
    SuspectedBug,
)


class Term(NamedTuple):
    name: str
    meaning: str


MEASURES = {
    "lines": Term("Lines run", "Statements that some test runs."),
    "branches": Term("Branches taken", "Ways through an if or a loop that some test takes."),
    "mutants": Term("Mutants caught", "Small faults, put in on purpose, that make a test fail."),
    "requirements": Term("Requirements", "Documented promises that a model found a test for."),
}
POLICIES = {
    "bandit": "learns from earlier turns which kind of instruction pays",
    "linucb": "learns from earlier turns which kind of instruction pays",
    "rule": "picks each kind of instruction by a set rule",
    "random": "picks each kind of instruction at random",
    "once": "gives one instruction for each target",
    "fixed": "always gives the same kind of instruction",
}
STOPS = {
    "nothing_left": Term("nothing left to ask", "No kind of instruction had anything to ask for."),
    "policy": Term("the policy's choice", "The policy, which picks instructions, chose to stop."),
    "no_progress": Term("no progress", "Several turns in a row gained nothing."),
    "max_turns": Term("turn limit", "Every allowed turn was used. Raise --max-turns for more."),
    "budget": Term("budget", "What was left would not pay for a turn. Raise --budget for more."),
    "rung_budget": Term("budget for its model", "What was left would only pay for a cheaper one."),
    "usage_limit": Term("agent's usage limit", "The agent's provider would allow no more for now."),
    "agent_failed": Term("the agent failed", "It had a bad key, an outage or repeated crashes."),
    "deadline": Term("--until", "The campaign came to its time to end."),
    "stopped": Term("scate campaign stop", "The campaign was told to stop."),
    "ended_early": Term("--finish", "The session was told to finish."),
    "interrupted": Term("interrupted", "scate was told to stop."),
    "error": Term("error", "scate met a fault."),
    "under_way": Term("not finished", "Work on it has begun, and has not ended."),
    "not_begun": Term("not begun", "The run has not come to it."),
}
FATES = {
    "survived": "tests run this line, and still pass",
    "uncovered": "no passing test runs this line",
    "runner_error": "pytest could not judge it",
}
VERDICTS = {
    "covered": "A judge found a test that checks it.",
    "uncovered": "No test checks it.",
    "contradicted": "A test of it fails, which suggests a bug.",
    "doubted": "The code as it is failed the judge's own check of it.",
    "claimed": "A test is said to check it, and no judge has confirmed that.",
    "unknown": "The judge could not tell whether a test checks it.",
    "unjudged": "No judge has looked for a test that checks it.",
}
COST_SOURCES = {
    "reported": "as the agent reported",
    "tokens": "from its tokens, at list prices or those in reward.prices",
    "time": "not a bill: the agent's time, priced at reward.usd_per_hour",
    "estimated": "estimated, for turns that were killed before they answered",
}
_SO_FAR = (
    "The figures are for the tests accepted so far, "
    "which have not been thinned out or checked as a whole."
)
STATES = {
    "interrupted": "This run was interrupted. The figures are for the tests delivered by then.",
    "failed": "This run ended with an error. The figures are for the tests delivered by then.",
    "running": f"This run is unfinished: it is still running. {_SO_FAR}",
    "paused": f"This campaign is unfinished: it is paused. {_SO_FAR}",
    "resumable": f"This campaign is unfinished: `scate campaign resume` goes on with it. {_SO_FAR}",
    "killed": f"This run is unfinished: its process is gone. {_SO_FAR}",
    "unfinished": f"This run is unfinished. {_SO_FAR}",
}
SUSPECTED_BUGS = (
    "Each is a test of what the agent thinks the code should do, and it fails today. "
    "It is marked xfail, so the suite stays green, and it counts in no figure. "
    "The score, from 0 to 1, is from a second opinion and a trial fix."
)
BROKEN_TESTS = "Each passes at the merge base, and fails now. Mend the code, or else the test."
SURVIVORS = (
    "With any one of these changes to the code, every test still passes. "
    "Each is a gap in the tests, unless the change is harmless."
)
BUG_VERDICTS = {
    "confirmed": "A second opinion could not refute it.",
    "doubted": "A second opinion or a check speaks against it.",
    "unreviewed": "It is only the agent's word.",
    "refuted": "A second opinion found it to be no bug, so its test is not delivered.",
}
TOP_BUGS = 5
"""So many lead a report, and the rest are folded away."""
INEXACT = (
    "An older scate stored this run. Its figures are for the delivered tests, but the marks on "
    "lines and mutants are those of the last turn, and differ."
)


def headline(tests: int, bugs: int, is_delivered: bool) -> str:
    new = count(tests, "new test") if tests else "No new tests"
    found = f" and {count(bugs, 'suspected bug')}" if bugs else ""
    return new + found + ("" if is_delivered else " so far")


def breakage(report: RunReport | MeasureReport) -> str:
    """The sentence that comes before any other, if a change broke tests."""
    broken = len(report.broken_tests)
    return f"This change breaks {count(broken, 'test')}." if broken else ""


def measure_headline(report: MeasureReport) -> str:
    if not report.targets:
        return breakage(report) or "No code to measure."
    lines = {(each.path, line) for each in report.targets for line in each.missed_lines}
    mutants = {mutant.id for each in report.targets for mutant in each.survivors}
    noun = "changed line" if report.change else "line"
    found = [f"{count(len(lines), noun)} that no test runs" if lines else f"Every {noun} is run"]
    if mutants or (not lines and any(each.mutants[1] for each in report.targets)):
        found.append(count(len(mutants), "surviving mutant"))
    return f"{breakage(report)} {', and '.join(found)}.".lstrip()


def scope(change: ChangeReport) -> str:
    return f"the lines changed since {change.since} (merge base {change.base[:10]})"


def standing(bug: SuspectedBug) -> str:
    """Say how far a bug is to be believed."""
    by = " by its finder" if bug.reviewer == "finder" else ""
    return f"{bug.verdict}{by}" + (f", score {bug.score:.2f}" if bug.score else "")


def tally(verdicts: Mapping[str, int]) -> str:
    return ", ".join(f"{verdicts[each]} {each}" for each in BugVerdict if verdicts.get(each))


def arm(name: str, stored: Mapping[str, tuple[str, str]]) -> Term:
    """An arm's title. A plugin's is `stored` with its run, so that no report has to import it."""
    titles = {STOP: ("Stop", "Leaves this target."), **collect_titles(load_arms()), **stored}
    return Term(*titles.get(name, (name, "A kind of instruction that a plugin added.")))


def stop(reason: str) -> Term:
    return STOPS.get(reason, Term(reason.replace("_", " "), ""))


def cost_sources(sources: Iterable[str]) -> str:
    return "; ".join(COST_SOURCES[each] for each in sources)


def by_rung(rungs: Iterable[RungReport], quote: Callable[[str], str] = str) -> str:
    parts = (f"{quote(e.name)}, {count(e.turns, 'turn')} for {dollars(e.cost_usd)}" for e in rungs)
    return f"By model: {'; '.join(parts)}."


def policy(name: str) -> str:
    meaning = POLICIES.get(name.partition(":")[0])
    return f"{name}, which {meaning}" if meaning else name


def score(pair: Pair) -> str:
    """A percentage, rounded down so that 100% means all."""
    return f"{pair[0] * 100 // pair[1]}%" if pair[1] else "-"


def changes(before: Figures, after: Figures) -> list[str]:
    """How the shares of lines, branches and mutants have moved."""
    pairs = ((getattr(before, n), getattr(after, n)) for n in ("lines", "branches", "mutants"))
    return [f"{score(old)} → {score(new)}" if new[1] else "-" for old, new in pairs]


def dollars(amount: float) -> str:
    """In cents, but with two figures of an amount that is under ten cents and not whole ones."""
    size = round(abs(amount), 6)
    digits = 2 if size >= 0.1 or not size else 1 - math.floor(math.log10(size))
    whole, _, part = f"{size:,.{digits}f}".partition(".")
    return f"{'-' * (amount < 0 < size)}${whole}.{part.rstrip('0'):0<2}"
