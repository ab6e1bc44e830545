"""Logs each change to a file outside the temporary folders, and stops those of new tests.

It hears of a change before it is made, so one that fails, or whose error is swallowed, counts too.
"""

from __future__ import annotations

import importlib.util
import json
import os
import re
import shlex
import stat
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from types import SimpleNamespace
from typing import Any

from . import environment

PLAN_VARIABLE = "SCATE_WRITES"
WRITES, CREATES, DELETES, MOVES, ALTERS = "writes", "creates", "deletes", "moves", "alters"
# For each audit event, what it does to which argument, and which argument is that one's `dir_fd`.
EVENTS: dict[str, list[tuple[str, int, int | None]]] = {
    "open": [(WRITES, 0, None)],
    "os.chmod": [(ALTERS, 0, 2)],
    "os.chown": [(ALTERS, 0, 3)],
    "os.link": [(WRITES, 1, 3)],
    "os.mkdir": [(CREATES, 0, 2)],
    "os.remove": [(DELETES, 0, 1)],
    "os.rename": [(MOVES, 0, 2), (WRITES, 1, 3)],
    "os.rmdir": [(DELETES, 0, 1)],
    "os.symlink": [(WRITES, 1, 2)],
    "os.truncate": [(WRITES, 0, None)],
    "os.utime": [(WRITES, 0, 3)],
    "shutil.rmtree": [(DELETES, 0, 1)],
    "sqlite3.connect": [(WRITES, 0, None)],
}
FOLLOW_LINKS = ("open", "os.chmod", "os.chown", "os.truncate", "os.utime", "sqlite3.connect")
SPAWNS = ("subprocess.Popen", "os.exec", "os.posix_spawn", "os.system")
HEARD = frozenset((*EVENTS, *SPAWNS, "tempfile.mkdtemp"))
# For each program, what it does to which of its operands.
PROGRAMS = {
    **dict.fromkeys(("rm", "rmdir", "unlink"), (DELETES, slice(None))),
    **dict.fromkeys(("tee", "touch", "truncate"), (WRITES, slice(None))),
    **dict.fromkeys(("cp", "install", "ln"), (WRITES, slice(-1, None))),
    **dict.fromkeys(("chmod", "chown"), (ALTERS, slice(1, None))),
    "mkdir": (CREATES, slice(None)),
    "mv": (MOVES, slice(None)),
}
SHARED_CACHES = (".cache", "Caches")
VARYING = re.compile(r"tmp\w{8}|[0-9a-f]{6,}|\d+")


class WriteGuard:
    """Tells the project's own changes from those of the files on trial, in one process."""

    def __init__(self, plan: dict[str, Any], find_author: Callable[[], Any]) -> None:
        """`find_author` gives the new test or file that is now running, or None."""
        self.plan, self.find_author = plan, find_author
        self.root: str = plan["root"]
        self.home: str = plan["home"]
        self.excused = {*plan["excused"], *(self.key(WRITES, p) for p in plan["litter"])}
        self.is_on = True
        self.on_spawn: Callable[[], None] = lambda: None
        # Copies of their own, since a test may have replaced any part of the real ones.
        self.os: Any = SimpleNamespace(**vars(os))
        self.path: Any = _load_again("posixpath")
        self.path.os, self._dumps = self.os, json.JSONEncoder().encode
        self._shared = {self.path.realpath(each) for each in ("/tmp", "/var/tmp")}
        self._logged: set[str] = set()
        self._local = threading.local()

    def install(self) -> None:
        def hook(event: str, args: tuple[Any, ...]) -> None:
            if event in HEARD and (event != "open" or args[2] & (os.O_WRONLY | os.O_RDWR)):
                self._hear(event, args)

        sys.addaudithook(hook)

    @property
    def is_busy(self) -> bool:
        return getattr(self._local, "busy", False)

    @contextmanager
    def busy(self) -> Iterator[None]:
        """Leave the probe's own work on files unheard."""
        self._local.busy = True
        try:
            yield
        finally:
            self._local.busy = False

    def show(self, path: str) -> str:
        """Spell a path as the user would: from the project's root, or from `~`."""
        if is_within(path, self.home):
            return "~" + path[len(self.home) :]
        return self.path.relpath(path, self.root) if is_within(path, self.plan["top"]) else path

    def key(self, verb: str, shown: str) -> str:
        """Name a change's kind: the cache that it is in, or else the form of its path."""
        parts = shown.split("/")
        for depth, name in enumerate(parts, 1):
            if "cache" in name.lower() and (end := depth + (name in SHARED_CACHES)) <= len(parts):
                return ascii(VARYING.sub("*", "/".join(parts[:end])))
        return ascii(f"{verb} {VARYING.sub('*', shown)}")

    def log(self, verb: str, path: str, author: Any, needs: str = "") -> bool:
        """Record a change, and say whether it is an offence."""
        shown = self.show(path)
        key = self.key(verb, shown)
        if key in self.excused:
            return False
        facts = {"key": key}
        if author is None:
            self.excused.add(key)
        else:
            facts.update(author, verb=verb, path=shown, needs=needs and self.show(needs))
        if (line := self._dumps(facts)) not in self._logged:
            self._logged.add(line)
            log = self.os.open(self.plan["log"], os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
            self.os.write(log, f"{line}\n".encode())
            self.os.close(log)
        return author is not None

    def mode_of(self, path: str) -> int:
        """The file's type and permissions, or 0 if there is none."""
        try:
            return int(self.os.lstat(path).st_mode)
        except OSError:
            return 0

    def _hear(self, event: str, args: tuple[Any, ...]) -> None:
        if self.is_busy or not self.is_on:
            return
        stopped = []
        # Whatever is wrong with the arguments, the call itself will say so.
        with self.busy(), suppress(OSError, ValueError, TypeError):
            stopped = [path for verb, path in self._changes(event, args) if self._stops(verb, path)]
        if stopped:
            raise PermissionError(f"A test may not change {self.show(stopped[0])}")

    def _changes(self, event: str, args: tuple[Any, ...]) -> Iterator[tuple[str, str]]:
        if event in SPAWNS:
            self.on_spawn()
            argv = ["sh", "-c", args[0]] if event == "os.system" else args[1]
            env = (None if event == "os.system" else args[-1]) or self.os.environ
            given = args[2] if event == "subprocess.Popen" else None
            cwd = self.path.realpath(self.os.fsdecode(given or "."))
            # In the project, what a program really leaves is found after the run.
            cwd = "" if is_within(cwd, self.plan["top"]) else cwd
            words = list(map(self.os.fsdecode, argv))
            for verb, name in read_command(words, env.get("HOME", ""), cwd):
                yield verb, self._widen(verb, self._resolve(name, follow=verb in (WRITES, ALTERS)))
        elif event == "tempfile.mkdtemp":
            path = self._resolve(self.os.fsdecode(args[0]))
            if self.path.dirname(path) in self._shared:
                self.plan["temporary"].append(path)
        for verb, position, folder in EVENTS.get(event, ()):
            name = self.os.fsdecode(args[position])
            if folder and folder < len(args) and args[folder] not in (None, -1):
                name = self.path.join(self.os.readlink(f"/proc/self/fd/{args[folder]}"), name)
            if event == "sqlite3.connect":
                if re.search(r"^$|:memory:|mode=(memory|ro)|immutable=", name):
                    return
                name = re.sub(r"^file:(//)?|\?.*", "", name)
            path = self._resolve(name, follow=event in FOLLOW_LINKS)
            # A database may only be read, and the event of `os.open` lacks its `dir_fd`. In the
            # project, what these really change is found after the run.
            is_unsure = event == "sqlite3.connect" or (event == "open" and args[1] is None)
            if not (is_unsure and is_within(path, self.plan["top"])):
                yield verb, path

    def _resolve(self, name: str, follow: bool = False) -> str:
        folder, base = self.path.split(name.rstrip("/") or name)
        if follow or base in ("", ".", ".."):
            return str(self.path.realpath(name))
        return str(self.path.join(self.path.realpath(folder), base))

    def _widen(self, verb: str, path: str) -> str:
        """What a program is sure to change, given `mkdir -p`, a wildcard or a folder to fill."""
        if verb == WRITES and stat.S_ISDIR(self.mode_of(path)):
            return f"{path}/*"
        while verb == CREATES and not self.mode_of(self.path.dirname(path)):
            path = self.path.dirname(path)
        return path

    def _stops(self, verb: str, path: str) -> bool:
        adds = verb in (WRITES, CREATES)
        if self._is_temporary(verb, path) or (adds and stat.S_ISDIR(self.mode_of(path))):
            return False
        if path.startswith(self.home + "/"):
            self.log(verb, path, self.find_author())
            return False  # this one is private, and is swept after the test
        # A call that is bound to fail keeps its own error, which a test may expect.
        needs = self.path.dirname(path) if adds or "*" in path else path
        missing = "" if self.mode_of(needs) else needs
        return self.log(verb, path, self.find_author(), missing) and not missing

    def _is_temporary(self, verb: str, path: str) -> bool:
        if any(is_within(path, folder) for folder in self.plan["temporary"]):
            return True
        if self.path.dirname(path) in self._shared:
            return verb != CREATES and not stat.S_ISDIR(self.mode_of(path))
        caches = self.plan["caches"] if is_within(path, self.plan["top"]) else ["__pycache__"]
        return any(fnmatch(name, each) for name in self.show(path).split("/") for each in caches)


def guard_child() -> None:
    """Credit this process's changes to whatever pytest is running when it makes them."""
    plan_file = environment.get(PLAN_VARIABLE)
    with suppress(OSError, ValueError):  # it may have outlived its run
        WriteGuard(_read(plan_file), lambda: _read(plan_file + "-author")).install()


def read_command(argv: Sequence[str], home: str, cwd: str = "") -> Iterator[tuple[str, str]]:
    """Read the changes that a command line spells out. Relative paths count only with `cwd`."""
    program = argv[0].rpartition("/")[2] if argv else ""
    if program in ("sh", "bash", "dash", "zsh") and argv[2:] and re.fullmatch(r"-\w*c", argv[1]):
        yield from _read_script(argv[2], home, cwd)
    elif program in PROGRAMS:
        verb, changed = PROGRAMS[program]
        operands = [word for word in argv[1:] if not word.startswith("-")]
        for word in operands[changed]:
            if word.startswith("/") or (cwd and not re.search(r"^$|[$`]", word)):
                yield verb, word if word.startswith("/") else f"{cwd}/{word}"
        if verb == MOVES:
            yield from read_command(["cp", *operands], home, cwd)


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder}/")


def _read_script(script: str, home: str, cwd: str) -> Iterator[tuple[str, str]]:
    if re.search(r"\bHOME=|<<", script):
        return  # its words may mean something else
    script = re.sub(r"\d?>&\d|(?<=\s)\d(?=>)", "", script).replace("\n", " ; ")
    lexer = shlex.shlex(f"{script} ;", posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    words = (re.sub(r"^(~|\$HOME|\$\{HOME\})(?=/|$)", lambda _: home, word) for word in lexer)
    command: list[str] = []
    for word in words:
        if word in (">", ">>", ">|", "&>"):
            yield from read_command(["touch", next(words, "")], home, cwd)
        elif word.strip(";&|()") and word not in ("then", "else", "do"):
            command.append(word)
        else:
            yield from read_command(command, home, cwd)
            if command[:1] == ["cd"] or ")" in word:
                folder = "" if ")" in word else [*command[1:], home][0]
                cwd = folder if folder.startswith("/") else ""
            command = []


def _read(file: str) -> Any:
    with open(file) as stream:
        return json.load(stream)


def _load_again(name: str) -> Any:
    spec = importlib.util.find_spec(name)
    assert spec
    assert spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
