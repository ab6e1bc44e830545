"""Commit messages that say what was gained, in the style of the project's own log."""

import os
import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from scate.supervisor.model.job import Job, find_bugs
from scate.supervisor.model.observation import figures_of
from scate.supervisor.model.quoting import clip, count, printable
from scate.supervisor.model.results import function_of
from scate.supervisor.model.work import FinalTests, Work
from scate.supervisor.python.observer import Observer
from scate.supervisor.workspace.branch import SIGNATURE, sign
from scate.supervisor.workspace.checkout import Checkout

UNNAMED_AGENTS = ("step", "command")
LONGEST_SUBJECT, LONGEST_LINE, LONGEST_REASON = 72, 100, 600
RECENT_COMMITS, FEWEST_COMMITS = 50, 3
CONVENTIONS = {
    "test": r"(feat|fix|docs?|chore|tests?|refactor|perf|build|ci|style|revert)(\(.*?\))?!?: ",
    "TST": r"(API|BLD|BUG|CI|DEP|DOC|ENH|FIX|MAINT|MNT|REL|STY|TST|TYP): ",
}
"""The type of a commit of tests under Conventional Commits, and under NumPy's rules."""
_CLOSES_ISSUE = re.compile(
    r"(?i)(\b(?:clos|fix|resolv|implement)\w*:? )((?:issues? )?\S*(?:#|GH-|issues/)\d+)"
)
_SKIPS_CI = re.compile(r"(?i)\[((?:skip|no)[ -](?:ci|actions)|(?:ci|actions)[ -]skip)\]")


@dataclass(frozen=True)
class Messages:
    """Writes the messages of one delivery."""

    observer: Observer
    jobs: Sequence[Job]
    final: FinalTests
    agent: str
    headline: str
    """What every report says of the whole run. The last commit says so too."""

    def write(self, authors: Sequence[Job], *, is_last: bool, is_update: bool = False) -> str:
        """Describe these jobs' delivered tests. An update follows a commit with some of them."""
        functions = {function_of(test) for job in authors for test in job.own.tests}
        tests = self.final.work.tests.items()
        own = Work(tests={test: each for test, each in tests if function_of(test) in functions})
        paragraphs = [
            self._write_subject(authors, own, is_update),
            *("\n".join(self._list_figures(job)) for job in authors),
            "\n".join(self._list_xfails(own)),
            textwrap.fill(f"In all: {self.headline}", LONGEST_LINE) if is_last else "",
            sign(self.observer.workspace.run, "" if self.agent in UNNAMED_AGENTS else self.agent),
        ]
        return "\n\n".join(filter(None, paragraphs))

    def _write_subject(self, authors: Sequence[Job], own: Work, is_update: bool) -> str:
        gained, xfails = count_tests(own), len(own.bugs)
        if is_update:
            words = f"Update the tests for {{}}, to {gained}"
        elif 0 < xfails == len(own.tests):
            words = f"Record {count(xfails, 'failing case')} of {{}} as xfail"
        else:
            words = f"Add {gained or 'tests'} for {{}}"
        label = (
            count(len(authors), "target") if authors[1:] else self._name(authors[0].target.label)
        )
        full, short = (self._style(words.format(each)) for each in (label, os.path.basename(label)))
        return full if len(full) <= LONGEST_SUBJECT else short

    def _list_figures(self, job: Job) -> Iterator[str]:
        spec, observer = job.target, self.observer
        coverage = self.final.coverage[spec.path].within(observer.lines(spec))
        after = figures_of(coverage, self.final.mutants[spec.label])
        rows = {
            "Lines run": (job.before.lines, after.lines, ""),
            "Branches taken": (job.before.branches, after.branches, ""),
            "Mutants caught": (job.before.mutants, after.mutants, "a sample of " * job.is_sampled),
        }
        # A later commit's tests may reach this target too.
        yield f"In {self._name(spec.label)} before and after this run:"
        for name, ((before, _), (reached, total), sample) in rows.items():
            if total:
                yield f"  {name}: {before} -> {reached} of {sample}{total}"

    def _list_xfails(self, own: Work) -> Iterator[str]:
        leaders = find_bugs(self.jobs)
        claims = {(e.test, e.reason): e for job in self.jobs for e in job.standing_claims}
        cases = Counter((function_of(test), each.reason) for test, each in own.bugs.items())
        if cases:
            yield "These fail today and are marked xfail. They count in no figure:"
        for (test, reason), number in cases.items():
            claim = claims.get((test, reason))
            facts = [count(number, "case")] * (number > 1)
            facts += [f"bug {claim.id}", leaders[claim.id].verdict] if claim else []
            yield f"- {self._name(test)}" + (f" ({', '.join(facts)})" if facts else "")
            yield _quote(reason)

    def _name(self, label: str) -> str:
        return one_line(self.observer.workspace.project.spell(label))

    @cached_property
    def _style(self) -> "SubjectStyle":
        return read_style(self.observer.workspace.project.checkout)


@dataclass(frozen=True)
class SubjectStyle:
    prefix: str = ""
    is_lower: bool = False

    def __call__(self, subject: str) -> str:
        return self.prefix + (subject[0].lower() if self.is_lower else subject[0]) + subject[1:]


def read_style(checkout: Checkout) -> SubjectStyle:
    """Find the convention that two thirds of the project's own recent subjects keep to, if any."""
    own = ("--no-merges", "--invert-grep", "--fixed-strings", f"--grep={SIGNATURE}")
    listing = (f"--max-count={RECENT_COMMITS}", "--format=%s", "--no-show-signature")
    log = checkout.head and checkout.git.attempt("log", *own, *listing, checkout.head, "--")
    subjects = (log or "").split("\n")
    for kind, pattern in CONVENTIONS.items():
        rests = [each[found.end() :] for each in subjects if (found := re.match(pattern, each))]
        if len(rests) >= FEWEST_COMMITS and 3 * len(rests) >= 2 * len(subjects):
            return SubjectStyle(f"{kind}: ", 2 * sum(e[:1].isupper() for e in rests) < len(rests))
    return SubjectStyle()


def count_tests(work: Work) -> str:
    """Count the `xfail`s apart from the other tests. Empty if there are none of either."""
    numbers = {"test": len(work.tests) - len(work.bugs), "xfail": len(work.bugs)}
    return " and ".join(count(number, noun) for noun, number in numbers.items() if number)


def one_line(text: str) -> str:
    """Make text unable to start a trailer, close an issue or turn CI off."""
    line = printable(" ".join(text.split()))
    return _SKIPS_CI.sub(r"(\1)", _CLOSES_ISSUE.sub(r"\1(\2)", line))


def _quote(reason: str) -> str:
    line, margin = clip(one_line(reason), LONGEST_REASON), "  > "
    return textwrap.fill(
        line, LONGEST_LINE, initial_indent=margin, subsequent_indent=margin, break_on_hyphens=False
    )
