"""The kinds of value that a setting takes, as people write them."""

import re
from typing import Annotated, cast

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

UNITS = {"h": 3600, "m": 60, "s": 1}


def _refuse_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("give a number, not true or false")
    return value


def _parse_dollars(value: object) -> object:
    if not isinstance(value, str):
        return _refuse_boolean(value)
    amount = re.sub(r"(?i)^(\$|usd)\s*|\s*(\$|usd)$", "", value.strip())
    if not re.fullmatch(r"-?(\d+\.?\d*|\.\d+)(e-?\d+)?", amount):
        raise ValueError("give dollars, such as 30 or $2.50")
    return amount


def _parse_seconds(value: object) -> object:
    if not isinstance(value, str):
        return _refuse_boolean(value)
    part = r"(\d+(?:\.\d+)?)\s*(?:(h)(?:ours?|rs?)?|(m)(?:in(?:ute)?s?)?|(s)(?:ec(?:ond)?s?)?)\s*"
    text = value.strip().lower()
    if re.fullmatch(r"-?\d+\.?\d*", text):
        return text
    if not re.fullmatch(f"(?:{part})+", text):
        raise ValueError("give seconds or a duration, such as 90, 15m or 1h30m")
    return sum(float(n) * UNITS["".join(unit)] for n, *unit in re.findall(part, text))


def listify(value: object) -> object:
    return [value] if isinstance(value, str) else value


def split_commas(value: object) -> object:
    return re.findall(r"[^,\s](?:[^,]*[^,\s])?", value) if isinstance(value, str) else value


def join_lines(value: object) -> object:
    """Take a list of sentences for one text."""
    is_list = isinstance(value, list | tuple) and all(isinstance(each, str) for each in value)
    return "\n".join(cast(list[str], value)) if is_list else value


Dollars = Annotated[float, BeforeValidator(_parse_dollars), Field(ge=0)]
Seconds = Annotated[float, BeforeValidator(_parse_seconds), Field(gt=0, le=7 * 86400)]
Count = Annotated[int, BeforeValidator(_refuse_boolean), Field(ge=0)]
Positive = Annotated[Count, Field(gt=0)]
Fraction = Annotated[float, Field(ge=0, lt=1)]
Words = Annotated[tuple[str, ...], BeforeValidator(listify)]


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
    )
