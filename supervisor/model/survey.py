"""What the project's own tests did when a run began, and which targets can be measured."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from scate.supervisor.model.change import Change
from scate.supervisor.model.coverage import FileCoverage
from scate.supervisor.model.quoting import count, some
from scate.supervisor.model.results import CaseResult, CaseStatus, Remark, file_of
from scate.supervisor.model.target import TargetSpec

MOST_NAMED = 5
EXCLUDED = "all of it that would count is excluded"
"""A reason for skipping a file that is no fault."""
REMARKS = {
    "supplied": "Plain pytest cannot import {}, so scate has supplied it. For the tests to pass "
    "without scate, install the project or set `pythonpath` in pytest's settings.",
    "unseen": "The tests import {}, but none of it was seen to run, so its figures are too low. "
    "Something loads it before pytest starts, under another name, or with a tracer of its own.",
    "blinded": "Tracing was switched off by {}, with sys.settrace or its own coverage.py. "
    "What ran from then until the next test is not counted.",
    "isolated": "Python is started with -I, -E or -S by {}. scate cannot follow it there, so what "
    "such a child runs counts for no line and kills no mutant.",
    "bad_settings": "coverage.py cannot load its settings or a plugin, so lines that they "
    "exclude may be counted. Correct them, or install the plugin: {}",
}


@dataclass(frozen=True)
class Baseline:
    results: Mapping[str, CaseResult]
    collected: frozenset[str]
    broken: Mapping[str, str]
    coverage: Mapping[str, FileCoverage]
    unusable: Mapping[str, str]
    hooks: frozenset[tuple[str, str]]
    litter: frozenset[str]
    """Files that the project's own tests leave behind."""
    seconds: float
    changes: frozenset[str] = frozenset()
    """The `FileChange.key` of whatever those tests change outside their temporary folders."""
    skipped_files: Mapping[str, str] = field(default_factory=dict)
    remarks: tuple[Remark, ...] = ()
    flaky: frozenset[str] = frozenset()
    """Tests that ended in different ways in equal runs. They kill no mutants."""
    cases: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The names of each parametrized function's cases, in the order of collection."""
    warnings: tuple[str, ...] = ()
    """Why the figures may not be those of the user's own pytest."""
    is_compared: bool = True
    """False if the suite ran only with coverage, as it may for the check of a change."""

    @property
    def failing(self) -> list[str]:
        bad = (CaseStatus.FAILED, CaseStatus.CRASHED)
        return [test for test, result in self.results.items() if result.status in bad]

    def list_remarked(self, kind: str) -> list[str]:
        return list(dict.fromkeys(each.about for each in self.remarks if each.kind == kind))

    def notes(self, told: Collection[str] = ()) -> Iterator[str]:
        """All that the user should hear before trusting a figure, or paying to raise it.

        The failures of the `told` tests are reported elsewhere.
        """
        if failing := [t for t in self.failing if t not in self.flaky and t not in told]:
            first = self.results[failing[0]].failure
            cause = first.message.partition("\n")[0][:160] if first else ""
            yield (
                f"{len(failing)} of the project's own tests fail in the private copy, and kill no "
                f"mutants. The first is {failing[0]}: {cause}"
            )
        passing = (each for each in self.results.values() if each.status is CaseStatus.XPASSED)
        if fixed := [each.id for each in passing if each.strict]:
            yield (
                f"The bug is fixed, so remove the xfail mark from {list_some(fixed)}. Until then, "
                "pytest fails with XPASS."
            )
        files = set(map(file_of, told))
        for path, error in [each for each in self.broken.items() if each[0] not in files][:3]:
            yield f"pytest cannot collect {path}: {error.strip().splitlines()[-1][:160]}"
        if self.flaky:
            yield (
                f"Flaky, and so set aside from killing mutants: {list_some(sorted(self.flaky))}. "
                "The outcome changed between runs of the same suite in the same order, by chance "
                "or with the hash seed, and coverage may change with it."
            )
        yield from self.warnings
        for kind, note in REMARKS.items():
            if remarked := self.list_remarked(kind):
                yield note.format(
                    list_some([each or "a conftest.py or an import" for each in remarked])
                )


NO_BASELINE = Baseline({}, frozenset(), {}, {}, {}, frozenset(), frozenset(), 0.0)


def list_some(names: Sequence[str]) -> str:
    return some(names, MOST_NAMED)


@dataclass(frozen=True)
class Survey:
    baseline: Baseline
    targets: tuple[TargetSpec, ...]
    skipped: Mapping[str, str]
    """Files that cannot be measured, with the reason."""
    change: Change | None = None
    """With one, only its lines count, and there may be no target at all."""
    broken_tests: Mapping[str, str] = field(default_factory=dict)
    """The project's own tests that pass at the merge base, each with how it fails now."""
    remaining: Mapping[str, frozenset[int]] = field(default_factory=dict)
    """For each file of which the user has excluded a part, its other lines."""

    def narrow(self, path: str, span: range) -> Collection[int]:
        """The lines that count in a part of a file."""
        lines = self.change.file(path).narrow(span) if self.change else span
        remaining = self.remaining.get(path)
        return lines if remaining is None else frozenset(n for n in remaining if n in lines)

    def name_broken(self, spell: Callable[[str], str]) -> Iterator[str]:
        """Say in one line what the change broke, for those who will not wait for the report."""
        if tests := list(map(spell, self.broken_tests)):
            yield f"The change broke {count(len(tests), 'test')}: {list_some(tests)}."

    def notes(self) -> Iterator[str]:
        if self.change and not self.change.files:
            yield f"Nothing has changed since {self.change.since}."
        elif self.change and not self.targets and not self.skipped:
            yield (
                f"The change since {self.change.since} leaves no code to test. Moved and "
                "reformatted code, comments, tests and other files do not count."
            )
        yield from self.baseline.notes(self.broken_tests)
