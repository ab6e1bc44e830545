"""A run's log: lines of JSON in a file, and the same events for whoever is watching."""

import json
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import structlog
from structlog.typing import EventDict, FilteringBoundLogger

from scate.adapters.transcript import Redactor

Listener = Callable[[Mapping[str, Any]], None]


def open_log(file: Path | None, listener: Listener | None) -> FilteringBoundLogger:
    """Debug events say what is being done just now. They are too many to keep."""
    redact = Redactor(os.environ).in_code

    def publish(_: object, level: str, event: EventDict) -> EventDict:
        event = {
            key: redact(each) if isinstance(each, str) else each for key, each in event.items()
        }
        if file and level != "debug":
            # A full disk is for the store to report, where it matters.
            with suppress(OSError), file.open("a", encoding="utf-8") as stream:
                stream.write(json.dumps(event, default=str) + "\n")
        if listener:
            listener(event)
        raise structlog.DropEvent

    logger = structlog.wrap_logger(
        structlog.ReturnLogger(),
        [structlog.processors.add_log_level, structlog.processors.TimeStamper("iso"), publish],
        wrapper_class=structlog.make_filtering_bound_logger(0),
    )
    return cast(FilteringBoundLogger, logger.bind())
