"""Exporting, importing and forgetting what was learned.

The models are the file's format. Only what they list can leave or enter a store.
"""

import json
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator
from rich.console import Console

from scate.policies.base import STOP
from scate.supervisor.errors import UsageError
from scate.supervisor.model.gain import Gain
from scate.supervisor.model.quoting import clip, count
from scate.supervisor.model.serial import from_json, to_json
from scate.supervisor.report.terminal import say
from scate.supervisor.store import history, imported
from scate.supervisor.store.history import Logged, shared_model
from scate.supervisor.store.store import Store

FORMAT = "scate-policy"
VERSION = 1
LARGEST_FILE = 16 << 20
CLOCK_SKEW = 86400
MOST_EXPORTED = 2 * history.HISTORY
"""For each agent: all that a policy learns from, and what it had learned before those."""

# The bounds keep a damaged file from overflowing a model's arithmetic.
Amount = Annotated[float, Field(ge=0, le=1e7)]
Signed = Annotated[float, Field(ge=-1e7, le=1e7)]
Natural = Annotated[int, Field(ge=0, le=10**7)]
Name = Annotated[str, Field(pattern=r"^\PC+$", max_length=200)]
FeatureName = Annotated[str, Field(pattern=r"^[a-z0-9_]{1,40}$")]
RungName = Annotated[str, Field(pattern=r"^\PC*$", max_length=200), AfterValidator(shared_model)]
Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{20}$")]


class StrictModel(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)


class SharedOption(StrictModel):
    arm: Name
    headroom: Amount


class SharedResult(StrictModel):
    arm: Name
    gain: Signed
    cost_usd: Amount
    lines: Signed
    branches: Signed
    kept: Natural
    rejected: Natural
    turns: Annotated[Natural, Field(ge=1)] = 1
    claims: Natural = 0
    rung: RungName = ""


class SharedSituation(StrictModel):
    features: dict[FeatureName, Signed] = Field(max_length=100)
    options: list[SharedOption] = Field(min_length=1, max_length=100)
    earlier: list[SharedResult] = Field(max_length=1000)
    worth_usd: Amount
    rung: RungName = ""


class SharedTurn(StrictModel):
    result: SharedResult
    gain: dict[FeatureName, Signed]
    """The raw parts, so that each reader scores them with its own reward."""

    @model_validator(mode="after")
    def _is_a_gain(self) -> Self:
        if unknown := self.gain.keys() - {each.name for each in fields(Gain)}:
            raise ValueError(f"this scate knows no gain in {min(unknown)}")
        from_json(Gain, json.dumps(self.gain))
        return self


class SharedDecision(StrictModel):
    id: Digest
    episode: Digest
    started: float = Field(ge=0)
    situation: SharedSituation
    weights: dict[Name, Amount]
    probability: float = Field(ge=1e-12, le=1)
    steps: list[SharedTurn] = Field(min_length=1, max_length=100)

    @model_validator(mode="after")
    def _could_have_happened(self) -> Self:
        offered, arm = {each.arm for each in self.situation.options}, self.steps[0].result.arm
        if STOP in offered or arm not in offered or self.weights.keys() - {STOP, *offered}:
            raise ValueError("it names an arm that was not on offer")
        share = self.weights.get(arm, 0) / (sum(self.weights.values()) or 1)
        if abs(share / self.probability - 1) > 1e-3:
            raise ValueError("its probability does not follow from its weights")
        if self.started > time.time() + CLOCK_SKEW:
            raise ValueError("it lies in the future, so a clock is wrong")
        return self

    @classmethod
    def of(cls, logged: Logged) -> Self:
        """Convert a decision. Version 1 has no place for the parts of its headroom."""
        values = json.loads(to_json(logged))
        del values["headroom"]
        return cls.model_validate(values)

    def logged(self) -> Logged:
        return from_json(Logged, self.model_dump_json())


class ExportFile(StrictModel):
    format: Literal["scate-policy"]
    version: Literal[1]
    agents: dict[Name, list[SharedDecision]] = Field(max_length=1000)
    """Each agent and model's decisions, oldest first."""


def read_export(file: Path) -> ExportFile:
    with file.open("rb") as stream:
        data = stream.read(LARGEST_FILE + 1)
    if len(data) > LARGEST_FILE:
        raise UsageError(f"{file} is over {LARGEST_FILE >> 20} MB. Export one agent at a time.")
    try:
        values = json.loads(data)
    except (ValueError, RecursionError):
        values = None
    if not isinstance(values, dict) or values.get("format") != FORMAT:
        raise UsageError(f"{file} is no whole file from `scate policy export`. Export it again.")
    if isinstance(version := values.get("version"), int) and version > VERSION:
        raise UsageError(f"{file} was written by a newer scate (version {version}). Upgrade.")
    try:
        return ExportFile.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        problem = first["msg"].removeprefix("Value error, ")
        raise UsageError(
            f"{file}, at {clip(place, 200)}: {problem}. Nothing was imported. "
            "Export it again, with the same version of scate."
        ) from None


@dataclass(frozen=True)
class ExportReport:
    file: str
    decisions: Mapping[str, int]
    left_out: int
    """Decisions with a value that the format does not allow."""


@dataclass(frozen=True)
class ImportReport:
    added: Mapping[str, int]
    already_known: int


@dataclass(frozen=True)
class ResetReport:
    forgotten: Mapping[str, int]


def select_learners(store: Store, agent: str | None) -> list[str]:
    """Find whose logs are meant: an agent's name, a name with its model, or None for all."""
    known = history.list_learners(store.db)
    chosen = [
        each
        for each in known
        if agent in (None, each, each.partition("/")[0], each.partition(" ")[0])
    ]
    if agent is not None and not chosen:
        fix = f"Name one of: {', '.join(known)}." if known else "Run it first, or import a file."
        raise UsageError(f"Nothing has been learned of {agent}. {fix}")
    return chosen


def export_to(store: Store, learners: Sequence[str], file: Path) -> ExportReport:
    agents: dict[str, list[SharedDecision]] = {}
    found = 0
    for learner in learners:
        for each in history.read_decisions(store.db, learner, MOST_EXPORTED):
            found += 1
            with suppress(ValidationError):
                decision = SharedDecision.of(each)
                agents.setdefault(history.shared_name(learner), []).append(decision)
    whole = ExportFile.model_construct(format=FORMAT, version=VERSION, agents=agents)
    data = whole.model_dump_json().encode() + b"\n"
    if len(data) > LARGEST_FILE:
        raise UsageError(f"The file would be over {LARGEST_FILE >> 20} MB. Choose an --agent.")
    file.write_bytes(data)
    counts = {name: len(decisions) for name, decisions in agents.items()}
    return ExportReport(str(file.absolute()), counts, found - sum(counts.values()))


def import_from(store: Store, file: Path) -> ImportReport:
    agents = read_export(file).agents
    with store.atomically():
        added = {
            name: imported.add(store, name, (each.logged() for each in decisions))
            for name, decisions in agents.items()
        }
    return ImportReport(added, sum(map(len, agents.values())) - sum(added.values()))


def reset(store: Store, learners: Sequence[str]) -> ResetReport:
    with store.atomically():
        counts = {each: sum(imported.count_decisions(store, each)) for each in learners}
        for each in learners:
            imported.forget(store, each)
    return ResetReport(counts)


def show_exported(out: Console, report: ExportReport) -> None:
    _show_counts(out, "Exported", report.decisions)
    if report.left_out:
        say(out, f"Left out {report.left_out} with values that the format does not allow.")
    say(out, f"Wrote {report.file}")


def show_imported(out: Console, report: ImportReport) -> None:
    _show_counts(out, "Added", report.added)
    if report.already_known:
        say(out, f"Known already: {report.already_known}.")


def show_forgotten(out: Console, report: ResetReport) -> None:
    _show_counts(out, "Forgot", report.forgotten)


def _show_counts(out: Console, verb: str, counts: Mapping[str, int]) -> None:
    for agent, number in counts.items():
        say(out, f"{verb} {count(number, 'decision')} of {agent}.")
    if not counts:
        say(out, f"{verb} nothing: there were no decisions.")
