"""Labelled examples: reading a file of them, and scoring them."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    model_validator,
)

from scate.supervisor.errors import UsageError
from scate.supervisor.python.requirements.calibration import Scored
from scate.supervisor.python.requirements.spotlight_question import Scorer

MOST_BYTES = 10_000_000
SHAPE = '{"requirements": ["...", "..."], "test": "def test_...", "covers": [0], "misses": [1]}'

Prose = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Example(BaseModel):
    """One test, and which of a function's requirements it is known to cover and to miss."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    requirements: Annotated[tuple[Prose, ...], Field(min_length=1)]
    test: Prose
    covers: tuple[int, ...] = ()
    misses: tuple[int, ...] = ()

    @model_validator(mode="after")
    def _check_labels(self) -> Self:
        labelled = self.covers + self.misses
        if not labelled:
            raise ValueError("it has neither covers nor misses")
        if len(set(labelled)) < len(labelled):
            raise ValueError("a requirement is labelled twice")
        if not set(labelled) <= set(range(len(self.requirements))):
            raise ValueError(f"its requirements are numbered 0 to {len(self.requirements) - 1}")
        return self


def read_examples(file: Path) -> list[list[Example]]:
    """In groups that have the same requirements."""
    with file.open("rb") as stream:
        content = stream.read(MOST_BYTES + 1)
    if len(content) > MOST_BYTES:
        raise UsageError(f"{file} is over {MOST_BYTES // 10**6} MB. Give a sample of it.")
    groups: dict[tuple[str, ...], list[Example]] = {}
    for number, line in enumerate(content.removeprefix(b"\xef\xbb\xbf").splitlines(), 1):
        if line.strip():
            example = _parsed(line, f"{file}, line {number}")
            groups.setdefault(example.requirements, []).append(example)
    usable = sum(any(e.covers for e in g) and any(e.misses for e in g) for g in groups.values())
    if usable < 2:
        raise UsageError(
            f"{file} needs examples for at least 2 lists of requirements, each with some that are "
            f"covered and some that are missed, and has {usable}. Write lines such as {SHAPE}"
        )
    return list(groups.values())


def score_group(scorer: Scorer, group: Sequence[Example]) -> Iterator[Scored]:
    requirements = group[0].requirements
    wanted = sorted({at for each in group for at in each.covers + each.misses})
    changes = scorer.changes(requirements, wanted, [each.test for each in group])
    for test, each in enumerate(group):
        for at in each.covers + each.misses:
            if (at, test) not in changes:
                raise UsageError(
                    f"The example with the test {each.test[:60]!r} is past the model's context or "
                    "spotlight.max_tokens. Shorten it, or raise that setting."
                )
            yield Scored("\n".join(requirements), at, changes[at, test], at in each.covers)


def _parsed(line: bytes, place: str) -> Example:
    try:
        return Example.model_validate_json(line)
    except ValidationError as error:
        first = error.errors()[0]
        problem = ": ".join([*map(str, first["loc"][:1]), first["msg"]])
        raise UsageError(
            f"{place}: {problem.removeprefix('Value error, ')}. Write each line as {SHAPE}"
        ) from None
