"""Makes one interpreter seem to run on another machine, in what no variable can change."""

from __future__ import annotations

import _locale
import gc
import importlib
import os
import pwd
import sys

from .environment import as_builtin, wrap_in_os

TYPE_CHECKING = False  # every child interpreter imports this module, so it spares them `typing`
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

USER_ID = 4321


def disguise(plan: dict[str, Any]) -> None:
    if "clock" in plan:
        importlib.import_module(".clock", __package__).move_clock(plan["clock"], plan["started"])
    if "user" in plan:
        _change_user(plan["user"], plan["home"])
    if "host" in plan:
        _rename_host(plan["host"])
    if "cores" in plan:
        _set_cores(plan["cores"])
    if "ascii" in plan:
        # Only now, so that file names are still UTF-8, as they are on Windows and macOS.
        _locale.setlocale(_locale.LC_CTYPE, "C")


def edit_file_status(edit: Callable[[list[Any], dict[str, Any]], None]) -> None:
    """Have a function change the numbered and the named fields of whatever `stat` returns."""

    def editing(real: Callable[..., Any]) -> Callable[..., Any]:
        def stat(*args: Any, **options: Any) -> Any:
            make, (numbered, named) = real(*args, **options).__reduce__()
            edit(fields := list(numbered), named)
            return make(fields, named)

        return stat

    for name in ("stat", "lstat", "fstat"):
        wrap_in_os(name, editing(getattr(os, name)))
    namespace_of(os.DirEntry)["stat"] = editing(vars(os.DirEntry)["stat"])
    if accessor := getattr(sys.modules.get("pathlib"), "_NormalAccessor", None):  # before 3.11
        accessor.stat, accessor.lstat = os.stat, os.lstat


def namespace_of(cls: type) -> dict[str, Any]:
    """The dictionary behind a built-in class's read-only view."""
    names: dict[str, Any] = gc.get_referents(vars(cls))[0]
    return names


def _change_user(name: str, home: str) -> None:
    by_id, by_name, login, real = pwd.getpwuid, pwd.getpwnam, os.getlogin, os.getuid()
    user = pwd.struct_passwd((name, "x", USER_ID, os.getgid(), name, home, "/bin/sh"))
    vars(pwd).update(
        getpwuid=as_builtin(pwd, "getpwuid", lambda n: user if n in (real, USER_ID) else by_id(n)),
        getpwnam=as_builtin(pwd, "getpwnam", lambda each: user if each == name else by_name(each)),
    )
    wrap_in_os("getlogin", lambda: login() and name)
    for each in ("getuid", "geteuid"):
        wrap_in_os(each, lambda: USER_ID)

    def own(fields: list[Any], _: object) -> None:
        fields[4] = USER_ID if fields[4] == real else fields[4]

    def giving(chown: Callable[..., None]) -> Callable[..., None]:
        return lambda path, uid, gid, **how: chown(
            path, real if uid == USER_ID else uid, gid, **how
        )

    edit_file_status(own)
    for each in ("chown", "lchown", "fchown"):
        wrap_in_os(each, giving(getattr(os, each)))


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
