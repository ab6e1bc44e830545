"""Moves the wall clock of one interpreter. It goes on ticking, and monotonic clocks stay.

`datetime` keeps its class and only its methods are replaced, so that types, pickles and reprs
are as ever, and freezegun and time-machine can be laid on top.
"""

from __future__ import annotations

import importlib
import importlib.util
import sys
import time
from _datetime import date, datetime, timezone  # type: ignore[import-not-found]

from .environment import as_builtin
from .machine import edit_file_status, namespace_of

TYPE_CHECKING = False  # every child interpreter imports this module, so it spares them `typing`
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Replacements = list[tuple[dict[str, Any], str, Any]]

NANOSECONDS = 10**9
LONGEST_RUN = 6 * 3600
UTCNOW_IS_DEPRECATED = (
    "datetime.datetime.utcnow() is deprecated and scheduled for removal in a future version. Use "
    "timezone-aware objects to represent datetimes in UTC: datetime.datetime.now(datetime.UTC)."
)


def move_clock(seconds: int, started: float) -> None:
    """Put the clock forward. `started` is when the run began, by the real one."""

    def ahead() -> int:
        hatch = getattr(sys.modules.get("time_machine"), "escape_hatch", None)
        return 0 if hatch and hatch.is_travelling() else seconds

    moved = [*_move_time(ahead), *_move_datetime(ahead)]
    real = [(names, name, names[name]) for names, name, _ in moved]
    if importlib.util.find_spec("_time_machine"):
        _make_way_for_time_machine(real, moved)
    _put(moved)
    _move_file_times(seconds, started)


def _move_time(ahead: Callable[[], int]) -> Replacements:
    real = dict(vars(time))

    def now() -> Any:
        return real["time"]() + ahead()

    def defaulting(name: str) -> Callable[..., Any]:
        return lambda seconds=None: real[name](now() if seconds is None else seconds)

    def by_clock(name: str, unit: int) -> Callable[..., Any]:
        return lambda clock: real[name](clock) + ahead() * unit * (clock == time.CLOCK_REALTIME)

    moved: dict[str, Callable[..., Any]] = {
        "time": now,
        "time_ns": lambda: real["time_ns"]() + ahead() * NANOSECONDS,
        "clock_gettime": by_clock("clock_gettime", 1),
        "clock_gettime_ns": by_clock("clock_gettime_ns", NANOSECONDS),
        **{name: defaulting(name) for name in ("localtime", "gmtime", "ctime")},
        "asctime": lambda *when: real["asctime"](*when or [real["localtime"](now())]),
        "strftime": lambda form, *when: real["strftime"](form, *when or [real["localtime"](now())]),
    }
    return [(vars(time), name, as_builtin(time, name, each)) for name, each in moved.items()]


def _move_datetime(ahead: Callable[[], int]) -> Replacements:
    read, convert = time.time, vars(datetime)["fromtimestamp"]

    def now(cls: type, tz: object = None) -> Any:
        return convert(cls, read() + ahead(), tz)

    def utcnow(cls: type) -> Any:
        if sys.version_info >= (3, 12):
            importlib.import_module("warnings").warn(UTCNOW_IS_DEPRECATED, DeprecationWarning, 2)
        return now(cls, timezone.utc).replace(tzinfo=None)

    def today(cls: Any) -> Any:
        return cls.fromtimestamp(time.time())  # as it does by itself before Python 3.14

    owners: list[tuple[type, Any]] = [(datetime, now), (datetime, utcnow), (date, today)]
    return [(namespace_of(cls), each.__name__, classmethod(each)) for cls, each in owners]


def _make_way_for_time_machine(real: Replacements, moved: Replacements) -> None:
    """Show time-machine the real functions while it patches, since it crashes on any others."""
    machine, ctypes = map(importlib.import_module, ("_time_machine", "ctypes"))

    def put(replacements: Replacements) -> None:
        _put(replacements)
        ctypes.pythonapi.PyType_Modified(ctypes.py_object(date))

    def with_real_clock(function: Callable[[], None]) -> Callable[[], None]:
        def call() -> None:
            found = [(names, name, names[name]) for names, name, _ in moved]
            put(real)
            try:
                function()
            finally:
                put(found)

        return call

    for name in {"patch", "patch_if_needed", "unpatch"}.intersection(vars(machine)):
        setattr(machine, name, with_real_clock(getattr(machine, name)))


def _move_file_times(seconds: int, started: float) -> None:
    """Move the times that the kernel has stamped in this run. Those that a test sets stay."""

    def move(fields: list[Any], named: dict[str, Any]) -> None:
        for place, name in enumerate(("st_atime", "st_mtime", "st_ctime"), 7):
            if started <= named[name] < started + LONGEST_RUN:
                fields[place] += seconds
                named[name] += seconds
                named[f"{name}_ns"] += seconds * NANOSECONDS

    edit_file_status(move)


def _put(replacements: Replacements) -> None:
    for names, name, value in replacements:
        names[name] = value
