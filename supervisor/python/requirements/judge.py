"""What every judge of requirements shares: its interface, what it is shown, and its cache."""

import json
import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

from scate.supervisor.model.coverage import FileCoverage
from scate.supervisor.model.questions import Ask
from scate.supervisor.model.requirements import Requirement, Standing
from scate.supervisor.model.results import CaseResult, CaseStatus, file_of, function_of
from scate.supervisor.model.target import Target
from scate.supervisor.model.work import Work
from scate.supervisor.python.analysis.definitions import Definition, Outline
from scate.supervisor.python.mutation.fingerprint import digest
from scate.supervisor.python.observer import Observer
from scate.supervisor.python.source import decode, read_source
from scate.supervisor.settings.home import scate_home

_ID = re.compile(r"(?<![^\W_])r[0-9a-f]{7}(?![^\W_])", re.IGNORECASE)
MOST_VERDICTS = 200_000


@dataclass(frozen=True)
class JudgeContext:
    """One target with all its requirements, and the tests as they now stand."""

    observer: Observer
    target: Target
    requirements: tuple[Requirement, ...]
    coverage: FileCoverage
    """Of the whole file."""
    work: Work

    @cached_property
    def outline(self) -> Outline:
        return Outline(self.target.tree, self.target.text)

    @cached_property
    def passing(self) -> dict[str, CaseResult]:
        """The tests that pass steadily: the project's own, then the new ones."""
        return self.observer.killers({**self.observer.baseline.results, **self.work.tests})

    def subject(self, requirement: Requirement) -> Definition | None:
        """The definition that a requirement describes. None for the module as a whole."""
        return self.outline.find(requirement.function or "")

    def list_running(self, span: range) -> list[str]:
        """The passing tests that run a statement on these lines."""
        reach = self.coverage.within(span).reach
        return [test for test in self.passing if test in reach]

    def tests_of(self, requirement: Requirement) -> list[str]:
        """The passing tests that run the code which it describes."""
        subject = self.subject(requirement)
        return self.list_running(subject.span if subject else self.target.span)

    def source_of(self, test: str) -> str:
        """A test's function, with decorators. Empty for a doctest, or an inherited test."""
        path = file_of(test)
        if path not in self._sources:
            self._sources[path] = sources_in(self.text_of(path))
        return self._sources[path].get(function_of(test).partition("::")[2], "")

    def text_of(self, path: str) -> str:
        return decode(self.work.files.get(path) or self.observer.workspace.copy.read(path))

    def passage(self, requirement: Requirement) -> list[Requirement]:
        """A requirement and its neighbours in one docstring or under one heading, in order."""

        def place(each: Requirement) -> tuple[str, str | None]:
            return each.path, each.function if each.path == self.target.path else each.heading

        return [each for each in self.requirements if place(each) == place(requirement)]

    @cached_property
    def _sources(self) -> dict[str, dict[str, str]]:
        return {}


class Judge(Protocol):
    """Decides which requirements the tests cover.

    Each method returns the standings in order, with `status`, `tests` and `why` brought up to date.
    """

    @property
    def asks(self) -> bool:
        """Whether `judge` needs an agent, and so costs money."""

    def judge(
        self, standings: Sequence[Standing], context: JudgeContext, ask: Ask | None
    ) -> list[Standing]:
        """Give each a verdict, whatever that takes."""

    def review(self, standings: Sequence[Standing], context: JudgeContext) -> list[Standing]:
        """The tests have changed. Pay nothing, and leave unjudged what would take long."""


def review_standings(
    standings: Sequence[Standing], context: JudgeContext, judge: Judge | None
) -> tuple[Standing, ...]:
    """Bring standings up to date with the tests, at no cost."""
    if not standings:
        return ()
    naming, bugs = defaultdict(list), defaultdict(list)
    for test, status, ids in _find_claims(context):
        if status is CaseStatus.XFAILED:
            for each in dict.fromkeys(ids):
                bugs[each].append(test)
        elif test in context.passing:
            naming[ids[0]].append(test)  # or one test could lay claim to a whole list
    named = [
        replace(
            each,
            named_by=_keep_reaching(naming[each.requirement.id], each.requirement, context),
            bugs=tuple(bugs[each.requirement.id]),
        )
        for each in standings
    ]
    return tuple(judge.review(named, context) if judge else named)


def _find_claims(context: JudgeContext) -> Iterator[tuple[str, CaseStatus, list[str]]]:
    known = {each.id for each in context.requirements}
    tests = {**context.observer.baseline.results, **context.work.tests}
    files = set(map(file_of, tests))
    files = {path for path in files if not known.isdisjoint(ids_in(context.text_of(path)))}
    tags = recall_tags(context.target.path)
    for test, result in tests.items():
        if tags.get(function_of(test)) in known:
            yield test, result.status, [tags[function_of(test)]]
        elif file_of(test) in files:
            named = ids_in(f"{context.source_of(test)} {result.reason}")
            if ids := [each for each in named if each in known]:
                yield test, result.status, ids


def tags_key(path: str) -> tuple[str, str]:
    return "tags", path


def recall_tags(path: str) -> dict[str, str]:
    """Map the tests of a source file that were delivered without their ids to those ids."""
    return JudgeCache(scate_home()).get(tags_key(path)) or {}


def _keep_reaching(
    tests: list[str], requirement: Requirement, context: JudgeContext
) -> tuple[str, ...]:
    """What a spec's sentence is about is a guess, and a class may have no code of its own."""
    subject = context.subject(requirement)
    if tests and subject and not subject.is_class and requirement.path == context.target.path:
        running = set(context.list_running(subject.body_span))
        return tuple(test for test in tests if test in running)
    return tuple(tests)


def ids_in(source: str) -> list[str]:
    return [found.lower() for found in _ID.findall(source)]


def sources_in(text: str) -> dict[str, str]:
    """Each function with the comments just above it, by its name as in a test's id."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    try:
        outline = Outline(read_source(text).tree, text)
    except SyntaxError:
        return {}
    sources = {}
    for each in outline.definitions:
        first = each.span.start - 1
        while first and outline.lines[first - 1].lstrip().startswith("#"):
            first -= 1
        sources[each.name.replace(".", "::")] = "\n".join(outline.lines[first : each.span.stop - 1])
    return sources


@dataclass(frozen=True)
class JudgeCache:
    """What judges have found, kept on disk under a digest of all that it depends on.

    A key is a tuple of text and numbers. A fault of the disk is a miss, never an error.
    """

    folder: Path
    """Tests must be unable to write to it."""

    def get(self, key: tuple[object, ...]) -> Any:
        """Recall what was put under a key. None if nothing is known."""
        with suppress(OSError, sqlite3.Error), self._open() as db:
            query = "select value from verdicts where key = ?"
            if row := db.execute(query, [digest(*key)]).fetchone():
                return json.loads(row[0])
        return None

    def put(self, key: tuple[object, ...], value: object) -> None:
        """Keep anything that JSON can hold. The oldest entries make room."""
        with suppress(OSError, sqlite3.Error), self._open() as db:
            row = digest(*key), json.dumps(value)
            newest = db.execute("insert or replace into verdicts values (?, ?)", row).lastrowid
            db.execute("delete from verdicts where rowid <= ? - ?", (newest, MOST_VERDICTS))

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        self.folder.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self.folder / "requirements.db", isolation_level=None)) as db:
            db.execute("pragma synchronous = off")
            db.execute("create table if not exists verdicts (key text primary key, value text)")
            yield db
