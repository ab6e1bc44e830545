"""Reads the options that only one adapter knows."""

from collections.abc import Mapping
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from scate.adapters.base import AgentOptions, AgentUnavailable

Extras = TypeVar("Extras", bound=BaseModel)


def read_extras(
    agent: str,
    options: AgentOptions,
    kind: type[Extras],
    defaults: Mapping[str, object] | None = None,
) -> Extras:
    """Return `options.extra` as a `kind`, or raise `AgentUnavailable` at the first mistake."""
    options.refuse_extra(agent, tuple(kind.model_fields))
    try:
        return kind.model_validate({**(defaults or {}), **options.extra})
    except ValidationError as error:
        first = error.errors()[0]
        raise AgentUnavailable(
            f"The {agent} agent's option {first['loc'][0]!r} cannot be {first['input']!r}. "
            f"{first['msg']}."
        ) from None
