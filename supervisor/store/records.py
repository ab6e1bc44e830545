"""Dataclasses to JSON and back. A field added to a stored one needs a default."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cache
from typing import Any, TypeVar, cast

from pydantic import ConfigDict, TypeAdapter

from scate.policies.base import Choice
from scate.supervisor.arms.base import Offer
from scate.supervisor.workspace.workspace import Workspace

T = TypeVar("T")
MAY_HOLD_KEYS = {"agents", "agent_cmd"}


@dataclass(frozen=True)
class Header:
    """What a run was asked to do."""

    version: str
    agent: str
    agent_version: str
    learner: str
    head: str | None
    sandbox: str
    settings: Mapping[str, Any]
    """Without the agents' own, which may hold keys."""
    process: tuple[int, float] | None = None
    """The id and the start time of the process that began it."""


@dataclass(frozen=True)
class Pending:
    """An instruction that has been given, and whose turn has not been judged."""

    number: int
    choice: Choice
    offer: Offer
    """Without its values, which are in the text."""
    text: str
    given: float
    environment: Mapping[str, int]
    """What was installed for the project at that time."""


@dataclass(frozen=True)
class Session:
    """What `scate step` and the stop hook keep between calls, beside the run's own record."""

    run: str
    targets: tuple[str, ...]
    options: Mapping[str, str]
    pending: Pending | None = None
    judged: Mapping[str, str] = field(default_factory=dict)
    """A digest of each changed file in the checkout, as it was last judged."""
    told: frozenset[str] = frozenset()
    """A digest of each rejection that has been reported."""
    unreliable: frozenset[str] = frozenset()
    idle_calls: int = 0
    """Calls in a row that found nothing new."""
    closing: str | None = None
    """The last words, once it is done."""


def to_json(value: object) -> str:
    return _adapter(cast(Any, type(value))).dump_json((value,)).decode()[1:-1]


def from_json(kind: type[T], text: str) -> T:
    return cast(T, _adapter(cast(Any, kind)).validate_json(f"[{text}]")[0])


def workspace_to_json(workspace: Workspace) -> str:
    """Not by pydantic, which refuses the name of a file that is not UTF-8."""
    settings = workspace.settings.model_dump(mode="json", exclude=MAY_HOLD_KEYS)
    return json.dumps(asdict(workspace) | {"settings": settings}, default=str)


def workspace_from_json(text: str) -> Workspace:
    return cast(Workspace, _adapter(Workspace).validate_python([json.loads(text)])[0])


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    # In a tuple, since pydantic takes no configuration for a bare dataclass.
    config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")
    return TypeAdapter(tuple[kind], config=config)
