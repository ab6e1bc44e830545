"""The settings of a campaign."""

import datetime
import re
from typing import Annotated

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError

from scate.supervisor.settings.kinds import Count, Positive, Seconds, Section, Words

EXAMPLES = "give a time such as 07:00 or 7am, or a duration such as 8h"
_CLOCK = re.compile(r"(\d{1,2})(?:[:.](\d\d)(?::(\d\d))?)?\s*(?:([ap])\.?m\.?)?")


def _parse_until(value: object) -> object:
    """Normalise a time to `HH:MM:SS`, and a duration to seconds with an `s`."""
    if value is None:
        return None
    text = value.isoformat() if isinstance(value, datetime.time) else str(value).strip().lower()
    if text.isdecimal():
        raise ValueError(
            f"a bare number is no time (YAML tools turn an unquoted 23:30 into 1410): {EXAMPLES}"
        )
    if clock := _CLOCK.fullmatch(text):
        return _format_time(*clock.groups())
    try:
        if text[-1:].isalpha():
            return f"{TypeAdapter(Seconds).validate_python(text):.3f}s"
    except ValidationError:
        pass
    raise ValueError(f"{EXAMPLES}, of up to a week")


def _format_time(hours: str, minutes: str | None, seconds: str | None, half: str | None) -> str:
    hour, minute, second = int(hours), int(minutes or 0), int(seconds or 0)
    if max(minute, second) > 59 or hour not in (range(1, 13) if half else range(25)):
        raise ValueError(f"there is no such time of day: {EXAMPLES}")
    hour = hour % 12 + 12 * (half == "p") if half else hour % 24
    return f"{hour:02}:{minute:02}:{second:02}"


class CampaignSettings(Section):
    until: Annotated[str | None, BeforeValidator(_parse_until)] = None
    """When the branch must be ready: a time such as 07:00, or a duration such as 8h."""
    workers: Annotated[Positive, Field(le=64)] = 1
    """Agent sessions at once, each in a copy of its own."""
    include: Words = ()
    """Patterns of the only files to work on."""
    exclude: Words = ()
    """Patterns of files to leave alone."""
    since: str | None = None
    """As `since`, for campaigns alone."""
    again: bool = False
    """Also work on what an earlier campaign finished."""
    split_lines: Count = 1000
    """A longer module is split by class. 0 splits none."""
    fallbacks: Words = ()
    """More agents, as NAME or NAME@MODEL, for when those before them fail or reach a limit."""
    failures: Positive = 6
    """Failed turns in a row, after which an agent is given up."""
    longest_sleep: Seconds = 12 * 3600
    """If every agent's limit resets later than this, the campaign ends."""
    on_finish: Annotated[str | None, Field(exclude=True)] = None
    """A shell command to run at the end, to notify you or open a pull request."""
    scheduler: str | None = None
    """The address of a Dask scheduler, on whose workers the targets run."""
    send_env: bool = False
    """Send the values of the agents' `env` to that cluster, and not only the names."""
