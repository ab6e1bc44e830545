"""Dataclasses to JSON and back. A field added to a stored one needs a default."""

import json
from functools import cache
from typing import Any, TypeVar, cast

from pydantic import ConfigDict, TypeAdapter

T = TypeVar("T")


def to_json(value: object) -> str:
    return _make_adapter(cast(Any, type(value))).dump_json((value,)).decode()[1:-1]


def from_json(kind: type[T], text: str) -> T:
    return cast(T, _make_adapter(cast(Any, kind)).validate_json(f"[{text}]")[0])


def to_plain(value: object) -> Any:
    """Return what `value` would be after a way through JSON: lists, dictionaries and scalars."""
    return json.loads(to_json(value))


def from_plain(kind: type[T], value: object) -> T:
    """Make a `kind` of JSON's values. Unlike JSON text, they may hold names that are not UTF-8."""
    return cast(T, _make_adapter(cast(Any, kind)).validate_python([value])[0])


@cache
def _make_adapter(kind: Any) -> TypeAdapter[Any]:
    # In a tuple, since pydantic takes no configuration for a bare dataclass.
    config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")
    return TypeAdapter(tuple[kind], config=config)
