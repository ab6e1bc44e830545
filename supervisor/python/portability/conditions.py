"""The ways in which the place and time of a later run may differ from this machine's today."""

import os
import shlex
import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cache
from pathlib import Path

from scate.supervisor.python.portability.dependencies import Package

CLOCK, HASH_SEED = "clock", "hash seed"
ADVICE = {
    CLOCK: "pass the time in, freeze it, or work from the present",
    "time zone": "give the zone explicitly, or set it in the test",
    "encoding": "name the encoding",
    "locale": "set the locale in the test, or expect no particular one",
    "user": "set the user and HOME in the test, or expect no particular ones",
    "host": "patch the host name, or expect no particular one",
    "cores": "patch the number of cores, or expect no particular one",
    "terminal": "set COLUMNS in the test",
    "CI": "set or delete the variable in the test",
    "folder": "expect no particular name or place of the project's folder",
    "ignored file": "a fresh clone lacks it, so make what the test needs in tmp_path",
    "package": "use only the project's dependencies",
    HASH_SEED: "sets have no fixed order, so sort them or compare them as sets",
}
"""How to mend a test, by the kind of condition that it fails under."""
MONDAY, WEDNESDAY, SATURDAY = 0, 2, 5
USER = "visitor"
HOST = "localhost"
"""Any other name would not resolve."""
FOREIGN_LOCALES = ("de_DE", "fr_FR", "es_ES", "ja_JP")
MOST_IGNORED = 16
"""Past this many, ignored files are taken away by suffix."""


@dataclass(frozen=True)
class Condition:
    """One difference, and all that it takes to bring it about."""

    kind: str
    description: str
    """It completes "the test fails ..."."""
    subject: str = ""
    """The package or the files, in a kind that has many."""
    env: Mapping[str, str | None] = field(default_factory=dict)
    """None removes a variable."""
    disguise: Mapping[str, object] = field(default_factory=dict)
    """For the probe's `machine.disguise`, in every interpreter of the run."""
    programs: Mapping[str, str] = field(default_factory=dict)
    """Shell scripts that stand in for the programs that would say otherwise."""
    folder: str = ""
    """Another name for the project's folder."""
    absent_files: tuple[str, ...] = ()
    absent_modules: tuple[str, ...] = ()
    pytest_args: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        """What is dropped as one, if the project's own suite does not hold under it."""
        return f"{self.kind} {self.subject}".strip()


Conditions = tuple[Condition, ...]


def plan_conditions(
    ignored: Sequence[str], undeclared: Sequence[Package], now: datetime
) -> tuple[Conditions, Conditions, Conditions]:
    """Share the conditions among three runs. Only the last needs a second copy of the project.

    By local time they fall on a working day, on a Sunday night and on an evening, in three seasons.
    East and west, the local date is not UTC's.
    """
    local, cores = now.astimezone(), os.cpu_count() or 1
    return (
        (
            _later(now, 396, MONDAY, 15 if local.hour < 12 else 10, local.tzinfo),
            _as_other_user(),
            _on_other_host(),
            _with_cores(1),
            _with_columns(60),
        ),
        (
            _later(now, 518, SATURDAY, 14, UTC),
            _in_zone("Pacific/Chatham", "<+1245>-12:45"),
            _with_ascii(),
            Condition("CI", "with CI=true", env={"CI": "true", "GITHUB_ACTIONS": "true"}),
            _with_cores(cores + 3),
        ),
        (
            _later(now, 640, WEDNESDAY, 8, UTC),
            _in_zone("Pacific/Pago_Pago", "<-11>11"),
            _in_other_locale(),
            Condition("CI", "with CI unset", env={"CI": None, "GITHUB_ACTIONS": None}),
            _with_columns(200),
            Condition("folder", "in a folder of another name", folder="elsewhere"),
            *_without_ignored(ignored),
            *map(_without_package, undeclared),
        ),
    )


def with_hash_seed(seed: int) -> Condition:
    return Condition(HASH_SEED, f"with PYTHONHASHSEED={seed}", env={"PYTHONHASHSEED": str(seed)})


def with_clock_nudged(now: datetime) -> Condition:
    """A clock so nearly right that only a test which can also see the real one will notice."""
    return _with_clock(now, now + timedelta(minutes=-2 if now.minute % 15 > 2 else 2))


def _later(now: datetime, days: int, weekday: int, hour: int, zone: tzinfo | None) -> Condition:
    day = now.astimezone(zone) + timedelta(days)
    day += timedelta((weekday - day.weekday()) % 7)
    return _with_clock(now, day.replace(hour=hour, minute=20))


def _with_clock(now: datetime, then: datetime) -> Condition:
    seconds, date = round((then - now).total_seconds()), shlex.quote(shutil.which("date") or "")
    moved = f"-v{seconds:+}S" if sys.platform == "darwin" else f"-d '{seconds} seconds'"
    script = f'case " $*" in *" -"[dfjrsv]*|*" --"[df]*|*" --ref"*) exec {date} "$@";; esac\n'
    return Condition(
        CLOCK,
        f"with the clock at {then.astimezone(UTC):%A %Y-%m-%d %H:%M} UTC",
        disguise={"clock": seconds},
        programs={"date": f'{script}exec {date} {moved} "$@"'},
    )


def _in_zone(name: str, rule: str) -> Condition:
    """Set the time zone by name, which libraries prefer, or by rule if its file is missing."""
    zone = name if os.path.exists(f"/usr/share/zoneinfo/{name}") else rule
    return Condition("time zone", f"in the time zone {name}", env={"TZ": zone})


def _as_other_user() -> Condition:
    return Condition(
        "user",
        "for a user with another name, id and home",
        env={"USER": USER, "LOGNAME": USER},
        disguise={"user": USER},
        programs={"whoami": f"echo {USER}"},
    )


def _on_other_host() -> Condition:
    programs = {"hostname": f"echo {HOST}"}
    return Condition("host", "under another host name", disguise={"host": HOST}, programs=programs)


def _with_cores(count: int) -> Condition:
    cores, programs = "one core" if count == 1 else f"{count} cores", {"nproc": f"echo {count}"}
    return Condition("cores", f"with {cores}", disguise={"cores": count}, programs=programs)


def _with_columns(count: int) -> Condition:
    env = {"COLUMNS": str(count), "LINES": str(count // 3)}
    return Condition("terminal", f"in a terminal of {count} columns", env=env)


def _with_ascii() -> Condition:
    env = {"LC_ALL": "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8", "PYTHONUTF8": "0"}
    description = "where the default encoding is not UTF-8"
    return Condition("encoding", description, env=env, disguise={"ascii": True})


def _in_other_locale() -> Condition:
    """Set a foreign locale, or else C, in which Python reads and writes UTF-8 by itself."""
    name = _find_foreign_locale() or "C"
    env = {"LC_ALL": name, "LANG": "de_DE.UTF-8" if name == "C" else name, "PYTHONUTF8": None}
    return Condition("locale", f"with LC_ALL={name} and LANG={env['LANG']}", env=env)


@cache
def _find_foreign_locale() -> str | None:
    if not (program := shutil.which("locale")):
        return None
    listing = subprocess.run([program, "-a"], capture_output=True, text=True, errors="replace")
    installed = listing.stdout.lower().replace("-", "").split()
    found = (each for each in FOREIGN_LOCALES if f"{each.lower()}.utf8" in installed)
    return next((f"{each}.UTF-8" for each in found), None)


def _without_package(package: Package) -> Condition:
    return Condition(
        "package",
        f"without {package.name}, which is installed here but not declared",
        package.name,
        absent_modules=package.modules,
        pytest_args=tuple(f"-pno:{name}" for name in package.plugins),
    )


def _without_ignored(paths: Sequence[str]) -> Iterator[Condition]:
    groups = defaultdict(list)
    for path in paths:
        groups[path if len(paths) <= MOST_IGNORED else f"*{Path(path).suffix}"].append(path)
    for name, files in groups.items():
        description = f"without {name}, which git ignores"
        yield Condition("ignored file", description, name, absent_files=tuple(files))
