"""Dataclasses to JSON and back. A field added to a stored one needs a default."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar, cast

from pydantic import ConfigDict, TypeAdapter

T = TypeVar("T")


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


def to_json(value: object) -> str:
    return _adapter(cast(Any, type(value))).dump_json((value,)).decode()[1:-1]


def from_json(kind: type[T], text: str) -> T:
    return cast(T, _adapter(cast(Any, kind)).validate_json(f"[{text}]")[0])


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    # In a tuple, since pydantic takes no configuration for a bare dataclass.
    config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")
    return TypeAdapter(tuple[kind], config=config)
