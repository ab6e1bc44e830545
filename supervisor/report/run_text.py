"""A run in a terminal: its headline, what it found, and then the details."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain

from rich.console import Console
from rich.text import Text

from scate.supervisor.model.bugs import Intent
from scate.supervisor.model.observation import add_figures
from scate.supervisor.model.quoting import clip, count, printable
from scate.supervisor.model.reports import BehaviourChange, RunReport, SuspectedBug
from scate.supervisor.model.requirements import count_without_verdict, verdict
from scate.supervisor.report import words
from scate.supervisor.report.failures import summarise_failure
from scate.supervisor.report.headline import Headline, make_headline, reach
from scate.supervisor.report.terminal import Line, list_broken, list_notes, say, say_all, table

MOST_CHANGES = 10
MOST_INPUT_LINES = 8
MOST_STOPS = 5
MOST_IDLE_TARGETS = 10
"""Past so many, the targets that got no turn are only counted, as they would bury the rest."""


def show_run(out: Console, report: RunReport, head: Iterable[Line] | None = None) -> None:
    """Show the headline where the reader looks first: at a pipe's start, or a terminal's end."""
    head = head or list_headline(make_headline(report))
    findings = chain(
        list_broken(report, "Broken tests."), _list_changes(report), _list_bugs(report)
    )
    parts = [partial(say_all, out, head), partial(say_all, out, findings)]
    parts.append(partial(_show_details, out, report))
    for show in reversed(parts) if out.is_terminal else parts:
        show()


def list_headline(headline: Headline) -> Iterator[Line]:
    yield headline.title, "bold"
    yield from [(words.XFAIL, "dim")] if headline.xfail_tests else ()
    yield from ((text, "") for text in (headline.figures, headline.cost, headline.place) if text)
    width = max((len(each.label) for each in headline.next_steps), default=0)
    for step in headline.next_steps:
        yield f"  {step.label + ':':{width + 1}} {step.inside(os.getcwd())}", "bold"
    yield "", ""


def _list_changes(report: RunReport) -> Iterator[Line]:
    if not report.changes:
        return
    yield f"Changes of behaviour. {words.CHANGES}", "bold"
    for cases in report.changes[:MOST_CHANGES]:
        yield from _describe_change(cases, report.repo)
    if report.changes[MOST_CHANGES:]:
        yield f"  The rest: scate report {report.run} --markdown -", ""
    yield from ((f"  {term}", "dim") for term in words.explain_intents(report))
    yield "", ""


def _describe_change(cases: Sequence[BehaviourChange], repo: str) -> Iterator[Line]:
    first = cases[0]
    title = f"  {first.intent.capitalize()}: {words.one_line(first.reason)}"
    if first.intent.is_settled:
        yield title, "dim"
        return
    yield title, "bold red" if first.intent is Intent.UNINTENDED else "bold"
    given = first.input.splitlines()
    for number, line in enumerate(
        given[:MOST_INPUT_LINES] + ["…"] * bool(given[MOST_INPUT_LINES:])
    ):
        yield f"    {'' if number else 'Input:':8}{clip(line, 200)}".rstrip(), ""
    yield f"    Before: {first.old}", ""
    yield f"    Now:    {first.new}", ""
    yield from [(f"    {first.opinion}", "")] if first.opinion else ()
    yield f"    {first.test}{words.more_cases(cases)}", "dim"
    if first.id:
        yield f"    At {first.where}. More: {reach(repo)}scate bugs show {first.id}", "dim"


def _list_bugs(report: RunReport) -> Iterator[Line]:
    if not (bugs := report.plain_bugs):
        return
    yield f"Suspected bugs. {words.SUSPECTED_BUGS}", "bold"
    for cases in bugs[: words.TOP_BUGS]:
        yield from _describe_bug(cases)
    if rest := bugs[words.TOP_BUGS :]:
        verdicts = words.tally(Counter(cases[0].verdict for cases in rest))
        yield f"  {count(len(rest), 'more bug')} ({verdicts}): scate bugs {report.run}", ""
    yield from ((f"  {term}", "dim") for term in words.explain_verdicts(bugs))
    command = f"{reach(report.repo)}scate bugs show {bugs[0][0].id}"
    yield f"  To reproduce, fix or dismiss one: {command}", ""
    yield "", ""


def _describe_bug(cases: Sequence[SuspectedBug]) -> Iterator[Line]:
    bug = cases[0]
    yield f"  {bug.id}  {words.one_line(bug.reason)}", "bold"
    yield f"    {words.standing(bug).capitalize()}{f', at {bug.where}' * bool(bug.where)}", ""
    yield f"    {bug.test}{words.more_cases(cases)}", "dim"
    yield f"    {clip(summarise_failure(bug.failure), 200)}", "dim"
    for broken in bug.contradicts:
        yield f"    Against {broken.path}:{broken.line}: {broken.text}", "dim"


def _show_details(out: Console, report: RunReport) -> None:
    idle = sum(not each.turns for each in report.targets)
    listed = [each for each in report.targets if each.turns or idle <= MOST_IDLE_TARGETS]
    rows = table("Target", "Lines", "Branches", "Mutants", "Turns", "Stopped by")
    for each in listed:
        moves = words.list_moves(each.before, each.after, each.is_sampled).values()
        ending = str(len(each.turns)), words.stop(each.stop_reason).name
        rows.add_row(Text(printable(each.label)), *moves, *ending)
    if report.change and listed:
        say(out, f"The figures are for {words.scope(report.change)}.")
    if listed:
        out.print(rows)
    if idle > MOST_IDLE_TARGETS:
        say(out, f"{count(idle, 'target')} got no turn.")
    say_all(out, _explain_stops(report))
    say_all(out, _explain_mutants(report))
    say_all(out, _list_excuses(report))
    say_all(out, _count_requirements(report))
    say_all(out, list_notes(report))
    say_all(out, _list_other_forms(report))
    out.print()


def _explain_stops(report: RunReport) -> Iterator[Line]:
    stops = map(words.stop, dict.fromkeys(each.stop_reason for each in report.targets))
    yield from ((str(term), "dim") for term in stops if term.meaning)
    # A long list would bury the rest, and the page has it.
    explained = [each for each in report.targets if each.why_stopped]
    for each in explained if len(explained) <= MOST_STOPS else ():
        yield f"{each.label}: {each.why_stopped}", ""
    if report.rungs:
        yield words.by_rung(report.rungs), ""


def _explain_mutants(report: RunReport) -> Iterator[Line]:
    after = add_figures(each.after for each in report.targets)
    shown, hidden = ("{} of {}".format(*e) for e in (after.shown_mutants, after.hidden_mutants))
    if after.mutants[1]:
        yield (
            f"Mutants are small faults put in on purpose. The tests catch {shown} that "
            f"the agent could be shown, and {hidden} hidden from it as a fair check.",
            "",
        )


def _list_excuses(report: RunReport) -> Iterator[Line]:
    if excuses := words.list_excuses(report):
        yield words.EXCUSES, ""
    yield from ((f"  {place}, {what}: {reason}", "dim") for place, what, reason in excuses)


def _count_requirements(report: RunReport) -> Iterator[Line]:
    standings = [own for each in report.targets for own in each.requirements]
    if verdicts := Counter(map(verdict, standings)).most_common():
        listed = ", ".join(f"{number} {word}" for word, number in verdicts)
        yield f"Requirements, which are what the documentation promises: {listed}.", ""
    yield from ((f"  {word.capitalize()}: {words.VERDICTS[word]}", "dim") for word, _ in verdicts)
    for why, number in count_without_verdict(standings).most_common():
        yield f"  No verdict on {number}: {why}.", "dim"


def _list_other_forms(report: RunReport) -> Iterator[Line]:
    """Say where else the tests are than the headline does."""
    if report.dropped:
        yield f"{words.left_out(report)} See {report.all_tests_patch}", ""
    if report.patch and report.branch:
        yield f"The branch is {report.branch}, and the same tests are in {report.patch}", "dim"
