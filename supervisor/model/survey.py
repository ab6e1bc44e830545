"""What the project's own tests did when a run began, and which targets can be measured."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from scate.supervisor.model.coverage import FileCoverage
from scate.supervisor.model.results import CaseResult, CaseStatus
from scate.supervisor.model.target import TargetSpec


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

    @property
    def failing(self) -> list[str]:
        bad = (CaseStatus.FAILED, CaseStatus.CRASHED)
        return [test for test, result in self.results.items() if result.status in bad]

    def notes(self) -> Iterator[str]:
        if failing := self.failing:
            first = self.results[failing[0]].failure
            cause = first.message.partition("\n")[0][:160] if first else ""
            yield (
                f"{len(failing)} of the project's own tests fail in the private copy, and kill no "
                f"mutants. The first is {failing[0]}: {cause}"
            )
        for path, error in list(self.broken.items())[:3]:
            yield f"pytest cannot collect {path}: {error.strip().splitlines()[-1][:160]}"


@dataclass(frozen=True)
class Survey:
    baseline: Baseline
    targets: tuple[TargetSpec, ...]
    skipped: Mapping[str, str]
    """Files that cannot be measured, with the reason."""
