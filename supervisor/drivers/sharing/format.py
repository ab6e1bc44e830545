"""The file in which decisions are shared. Only what is listed here can leave or enter a store."""

import json
import time
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from scate.policies.base import STOP
from scate.supervisor.errors import UsageError
from scate.supervisor.model.gain import Gain
from scate.supervisor.model.quoting import clip
from scate.supervisor.model.serial import from_json, to_json
from scate.supervisor.store.history import Logged

FORMAT = "scate-policy"
VERSION = 1
LARGEST_FILE = 16 << 20
CLOCK_SKEW = 86400

# The bounds keep a damaged file from overflowing a model's arithmetic.
Amount = Annotated[float, Field(ge=0, le=1e7)]
Signed = Annotated[float, Field(ge=-1e7, le=1e7)]
Natural = Annotated[int, Field(ge=0, le=10**7)]
Name = Annotated[str, Field(pattern=r"^\PC+$", max_length=200)]
FeatureName = Annotated[str, Field(pattern=r"^[a-z0-9_]{1,40}$")]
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


class SharedSituation(StrictModel):
    features: dict[FeatureName, Signed] = Field(max_length=100)
    options: list[SharedOption] = Field(min_length=1, max_length=100)
    earlier: list[SharedResult] = Field(max_length=1000)
    worth_usd: Amount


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
        """Version 1 of the format has no place for the parts of the headroom."""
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
