"""Makes one interpreter seem to run on another machine, in what no variable can change."""

from __future__ import annotations

import _locale
import importlib
import os
import pwd
import sys

from .environment import as_builtin, wrap_in_os

TYPE_CHECKING = False  # every child interpreter imports this module, so it spares them `typing`
if TYPE_CHECKING:
    from typing import Any


def disguise(plan: dict[str, Any]) -> None:
    if "clock" in plan:
        importlib.import_module(".clock", __package__).move_clock(plan["clock"], plan["started"])
    if "user" in plan:
        _rename_user(plan["user"], plan["home"])
    if "host" in plan:
        _rename_host(plan["host"])
    if "cores" in plan:
        _set_cores(plan["cores"])
    if "ascii" in plan:
        # Only now, so that file names are still UTF-8, as they are on Windows and macOS.
        _locale.setlocale(_locale.LC_CTYPE, "C")


def _rename_user(name: str, home: str) -> None:
    by_id, by_name, uid = pwd.getpwuid, pwd.getpwnam, os.getuid()
    user = pwd.struct_passwd((name, "x", uid, os.getgid(), name, home, "/bin/sh"))
    vars(pwd).update(
        getpwuid=as_builtin(pwd, "getpwuid", lambda each: user if each == uid else by_id(each)),
        getpwnam=as_builtin(pwd, "getpwnam", lambda each: user if each == name else by_name(each)),
    )
    login = os.getlogin
    wrap_in_os("getlogin", lambda: login() and name)


def _rename_host(name: str) -> None:
    system, _, *rest = os.uname()
    wrap_in_os("uname", lambda: os.uname_result((system, name, *rest)))
    for module in filter(None, (importlib.import_module("_socket"), sys.modules.get("socket"))):
        vars(module).update(gethostname=as_builtin(module, "gethostname", lambda: name))


def _set_cores(count: int) -> None:
    sysconf = os.sysconf
    wrap_in_os("sysconf", lambda name: count if "NPROCESSORS" in str(name) else sysconf(name))
    wrap_in_os("cpu_count", lambda: count)
    if hasattr(os, "process_cpu_count"):
        wrap_in_os("process_cpu_count", lambda: count)
    if hasattr(os, "sched_getaffinity"):
        wrap_in_os("sched_getaffinity", lambda _: set(range(count)))
