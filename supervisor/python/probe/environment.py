"""Variables that reach every child interpreter, and that no test can see, change or clear.

They are taken out of `os.environ` as an interpreter starts, and put into the environment of each
program that it starts, whatever environment the test has given that program.
"""

from __future__ import annotations

import _posixsubprocess
import os
import sys

TYPE_CHECKING = False  # every child interpreter imports this module, so it spares them `typing`
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from types import ModuleType
    from typing import Any

NAMES = "SCATE_UNSEEN"
"""Lists how the names of the variables to hide begin."""
PATH = "SCATE_PATH"
"""The part of PYTHONPATH that is scate's. It goes before the rest."""

_hidden: dict[str, str] = {}  # like the environment itself, there is one for the process
_visible, _putenv, _unsetenv = os.environ, os.putenv, os.unsetenv
_encode, _decode = os.fsencode, os.fsdecode
_PROGRAMS = sys.executable.rpartition("/")[0] + "/"


def get(name: str, default: str = "") -> str:
    """Read a hidden variable."""
    return _hidden.get(name, default)


def hide(name: str, value: str) -> None:
    """Set a hidden variable, or with "" remove it."""
    if value:
        _hidden[name] = value
    elif _hidden.pop(name, None):
        _unsetenv(name)
    _export()


def install() -> None:
    """Hide what scate has set, and see to it that children get it."""
    starts = tuple(_visible.pop(NAMES, "").split())
    _hidden.update({name: _visible.pop(name) for name in list(_visible) if name.startswith(starts)})
    if own := get(PATH):
        rest = _visible.pop("PYTHONPATH", "").removeprefix(own)
        _visible.update({"PYTHONPATH": rest.removeprefix(os.pathsep)} if rest else {})
    _export()
    for name in ("system", "execv"):
        wrap_in_os(name, _wrap_to_export(getattr(os, name)))
    for name in ("execve", "posix_spawn", "posix_spawnp"):
        wrap_in_os(name, _wrap_to_complete(getattr(os, name)))
    fork_exec = _wrap_fork_exec(_posixsubprocess.fork_exec)
    vars(_posixsubprocess).update(fork_exec=fork_exec)
    if hasattr(sys.modules.get("subprocess"), "_fork_exec"):  # a `.pth` file has imported it
        vars(sys.modules["subprocess"]).update(_fork_exec=fork_exec)


def wrap_in_os(name: str, function: Callable[..., Any]) -> None:
    """Replace a function of `os`."""
    real, wrapper = getattr(os, name), as_builtin(os, name, function)
    setattr(os, name, wrapper)
    for able in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
        able.update([wrapper] if real in able else [])


def as_builtin(module: ModuleType, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """Dress a function's stand-in so that it too can be pickled, or kept in a class."""
    wrapper = _Builtin(function)
    vars(wrapper).update(__module__=module.__name__, __name__=name, __qualname__=name)
    vars(wrapper).update(__wrapped__=getattr(module, name))
    return wrapper


class _Builtin:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def __call__(self, *args: Any, **options: Any) -> Any:
        return self._function(*args, **options)

    def __reduce__(self) -> str:
        return str(vars(self)["__name__"])


def _list_additions(env: Mapping[str, str]) -> dict[str, str]:
    if NAMES in env:
        return {}  # a project's tests may run scate
    added = {name: value for name, value in _hidden.items() if name not in env}
    path = get(PATH) + (os.pathsep + env["PYTHONPATH"] if "PYTHONPATH" in env else "")
    return {**added, NAMES: " ".join(added), "PYTHONPATH": path}


def _export() -> None:
    """Bring up to date what a program inherits when it is given no environment."""
    for name, value in _list_additions(_visible).items():
        _putenv(name, value)


def _complete(program: Any, given: Mapping[Any, Any]) -> dict[str, str]:
    """Add to a test's own environment for a program, unless that can hardly lead to Python."""
    env = {_decode(name): _decode(value) for name, value in given.items()}
    is_python = not isinstance(program, int) and _decode(program).startswith(_PROGRAMS)
    return {**env, **_list_additions(env)} if is_python or "PATH" in env else env


def _wrap_to_export(real: Callable[..., Any]) -> Callable[..., Any]:
    def start(*args: Any, **options: Any) -> Any:
        _export()
        return real(*args, **options)

    return start


def _wrap_to_complete(real: Callable[..., Any]) -> Callable[..., Any]:
    def start(path: Any, argv: Any, env: Any, **options: Any) -> Any:
        _export()
        return real(path, argv, None if env is None else _complete(path, env), **options)

    return start


def _wrap_fork_exec(real: Callable[..., int]) -> Callable[..., int]:
    def fork_exec(*args: Any) -> int:
        programs, lines = args[1], args[5]
        if lines is None:
            _export()
            return real(*args)
        env = _complete(programs[0], dict(line.split(b"=", 1) for line in lines))
        return real(*args[:5], [_encode(f"{k}={v}") for k, v in env.items()], *args[6:])

    return fork_exec
