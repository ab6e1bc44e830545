"""scate's terms in plain words, for every kind of report."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence, Sized
from dataclasses import replace
from typing import NamedTuple

from scate.policies.base import STOP
from scate.supervisor.arms.registry import collect_titles, load_arms
from scate.supervisor.model.bugs import BugVerdict, Intent
from scate.supervisor.model.gain import Gain
from scate.supervisor.model.observation import Figures, Pair
from scate.supervisor.model.quoting import clip, count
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

    def __str__(self) -> str:
        return f"{self.name[:1].upper()}{self.name[1:]}: {self.meaning}"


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
    "max_turns": Term("turn limit", "Every allowed turn was used. --max-turns sets how many."),
    "budget": Term("budget", "What was left would not pay for a turn. Raise --budget for more."),
    "rung_budget": Term("budget for its model", "What was left would only pay for a cheaper one."),
    "usage_limit": Term("agent's usage limit", "The agent's provider would allow no more for now."),
    "agent_failed": Term("the agent failed", "It had a bad key, an outage or repeated crashes."),
    "deadline": Term("--until", "The campaign came to its time to end."),
    "stopped": Term("your request", "The campaign was ended with scate campaign stop."),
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
    "estimated": "estimated, for calls that are under way or were killed",
}
_SO_FAR = (
    "The figures are for the tests accepted so far, "
    "which have not been thinned out or checked as a whole."
)
STATES = {
    "interrupted": "This run was interrupted. The figures are for the tests delivered by then.",
    "failed": "This run ended with an error. The figures are for the tests delivered by then.",
    "stopped": "This campaign was stopped. The figures are for the tests delivered by then.",
    "running": f"This run is unfinished: it is still running. {_SO_FAR}",
    "paused": f"This campaign is unfinished: it is paused. {_SO_FAR}",
    "resumable": f"This campaign is unfinished: it was interrupted. {_SO_FAR}",
    "killed": f"This run is unfinished: its process is gone. {_SO_FAR}",
    "unfinished": f"This run is unfinished. {_SO_FAR}",
}
XFAIL = "An xfail is a test marked as known to fail."
SAMPLE = "The mutants, small faults that try the tests, are a sample."
SUSPECTED_BUGS = "Each has a test of what the agent thinks the code should do, which fails today."
CHANGES = "Each has a new test that passes before the change, and fails now."
BROKEN_TESTS = "Each passes before the change, and fails now. Mend the code, or else the test."
SURVIVORS = (
    "With any one of these changes to the code, every test still passes. "
    "Each is a gap in the tests, unless the change is harmless."
)
EXCUSES = "The agent says that no test can reach or catch these. Its word changes no score."
SCORE = Term("score", "From 0 to 1: how likely it is to be real, and how much it matters.")
INTENTS = {
    "unintended": "A second opinion, from a model, found no sign that the change means it.",
    "unclear": "A second opinion, from a model, could not tell whether it is meant.",
    "unreviewed": "No second opinion has said whether it is meant.",
    "intended": "The change says that it does this, so the test is not delivered.",
    "harmless": "Nobody meant it and nobody would mind, so the test is not delivered.",
}
TEST_FATES = {
    "kept": "It passes, and is among the new tests.",
    "xfail": "It fails today, and is marked so that the suite stays green.",
    "dropped": "It is sound, but was measured to add nothing to the other tests.",
    "withdrawn": "It passed scate's checks, and then proved to be unwanted.",
    "rejected": "It failed one of scate's checks. A later turn may mend it.",
    "replaced": "It was renamed or removed later.",
}
BUG_VERDICTS = {
    "confirmed": "A second opinion, from a model, could not refute it.",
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


def breakage(report: RunReport | MeasureReport) -> str:
    """Give the sentence that comes before any other, if a change broke tests."""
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


def explain_verdicts(groups: Iterable[Sequence[SuspectedBug]]) -> list[Term]:
    """Explain those terms of `standing` that these bugs have, each given by its cases."""
    bugs = [cases[0] for cases in groups]
    verdicts = dict.fromkeys(each.verdict for each in bugs)
    legend = [Term(each, BUG_VERDICTS[each]) for each in verdicts]
    if any(each.reviewer == "finder" for each in bugs):
        legend.append(Term("by its finder", "That opinion is from the agent that wrote the test."))
    return legend + [SCORE] * any(each.score for each in bugs)


def explain_intents(report: RunReport) -> list[Term]:
    found = {each.intent for each in report.behaviour_changes}
    return [Term(each, INTENTS[each]) for each in Intent if each in found]


def give_basis(bug: SuspectedBug) -> str:
    """Quote the project's own words against a bug, if there are any."""
    promised = (f'"{each.text}" ({each.path}:{each.line})' for each in bug.contradicts)
    return bug.basis or next(promised, "")


def more_cases(cases: Sized) -> str:
    return f", and {count(len(cases) - 1, 'more case')}" if len(cases) > 1 else ""


def one_line(reason: str) -> str:
    return clip(" ".join(reason.split()), 300)


def list_excuses(report: RunReport) -> list[tuple[str, str, str]]:
    """List the place, the kind and the reason of each gap that the agent says cannot be closed."""
    excuses = []
    for t in report.targets:
        excuses += [(f"{t.path}:{c.line}", "a path", c.reason) for c in t.claimed_impossible]
        excuses += [(f"{t.path}:{c.line}", "a mutant", c.reason) for c in t.claimed_equivalent]
    return excuses


def left_out(report: RunReport) -> str:
    """Say how many sound tests were dropped, and by what measure they add nothing."""
    kills = "caught mutant" + " of the sample" * report.is_sampled
    has_mutants = any(each.after.mutants[1] for each in report.targets)
    gains = f"line, branch or {kills}" if has_mutants else "line or branch (no mutant was tried)"
    return f"Left out for adding no {gains}: {count(report.dropped, 'sound test')}."


def price_gain(gain: Gain, worth_usd: float) -> dict[str, float]:
    """Split a turn's gain into dollars, by what earned them."""
    parts = {
        "new lines": Gain(lines=gain.lines),
        "new branches": Gain(branches=gain.branches),
        "mutants caught": Gain(shown_kills=gain.shown_kills, hidden_kills=gain.hidden_kills),
        "requirements covered": Gain(requirements=gain.requirements),
        "requirements that its tests name": Gain(claims=gain.claims),
        "confirmed bugs": Gain(bug_points=gain.bug_points),
    }
    points = {what: part.points for what, part in parts.items()}
    points["how tidy its tests are"] = gain.points - replace(gain, tidiness=0).points
    return {what: each * worth_usd for what, each in points.items()}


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


def spending(usd: float, sources: Collection[str]) -> str:
    return f"Spent {dollars(usd)}{f' ({cost_sources(sources)})' if sources else ''}."


def by_rung(rungs: Iterable[RungReport], quote: Callable[[str], str] = str) -> str:
    parts = (f"{quote(e.name)}, {count(e.turns, 'turn')} for {dollars(e.cost_usd)}" for e in rungs)
    return f"By model: {'; '.join(parts)}."


def policy(name: str) -> str:
    meaning = POLICIES.get(name.partition(":")[0])
    return f"{name}, which {meaning}" if meaning else name


def score(pair: Pair) -> str:
    """A percentage, rounded down so that 100% means all."""
    return f"{pair[0] * 100 // pair[1]}%" if pair[1] else "-"


def list_moves(before: Figures, after: Figures, is_sampled: bool) -> dict[str, str]:
    """Say how the shares of lines, branches and mutants have moved."""
    moves = {}
    for name in ("lines", "branches", "mutants"):
        old, new = getattr(before, name), getattr(after, name)
        sample = " of a sample" * (is_sampled and name == "mutants")
        moves[name] = f"{score(old)} → {score(new)}{sample}" if new[1] else "-"
    return moves


def dollars(amount: float) -> str:
    """In cents, but with two figures of an amount that is under ten cents and not whole ones."""
    size = round(abs(amount), 6)
    digits = 2 if size >= 0.1 or not size else 1 - math.floor(math.log10(size))
    whole, _, part = f"{size:,.{digits}f}".partition(".")
    return f"{'-' * (amount < 0 < size)}${whole}.{part.rstrip('0'):0<2}"
