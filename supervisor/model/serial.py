"""Dataclasses to JSON and back. A field added to a stored one needs a default."""

from functools import cache
from typing import Any, TypeVar, cast

from pydantic import ConfigDict, TypeAdapter

T = TypeVar("T")


def to_json(value: object) -> str:
    return _adapter(cast(Any, type(value))).dump_json((value,)).decode()[1:-1]


def from_json(kind: type[T], text: str) -> T:
    return cast(T, _adapter(cast(Any, kind)).validate_json(f"[{text}]")[0])


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    # In a tuple, since pydantic takes no configuration for a bare dataclass.
    config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")
    return TypeAdapter(tuple[kind], config=config)
