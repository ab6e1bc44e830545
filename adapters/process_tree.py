"""Ends everything that a child started, also when this process is killed.

A process belongs to a tree if it carries the tree's random mark in its environment, is in the
session of an adopted child, was seen in the tree before, or descends from one of those. Names play
no part. Run as a script, this file is the watchdog's last step.
"""

import os
import secrets
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

import psutil

_MARK_PREFIX = "SCATE_TREE_"
_SECONDS_TO_DIE = 5.0
_GONE = (psutil.Error, OSError)

# A shell waits in a millisecond and a megabyte. Python starts only if the pipe closes under it.
_WATCHDOG = 'while read -r line; do seen=$line; done; exec "$@" $seen'


class Tree:
    """The processes of one child. Get one from `guarded`, and use it from one thread at a time."""

    def __init__(self, mark: str, watchdog_pipe: int | None = None) -> None:
        self._mark = mark
        self._pipe = watchdog_pipe
        self._seen: dict[int, float] = {}
        # What ran before the child cannot be part of it, and a busy machine is slow to examine.
        self._older = set(psutil.pids()) if watchdog_pipe is not None else {os.getpid()}

    @property
    def identity(self) -> str:
        """What another process needs to end it: the mark, and each pid with its start time."""
        return f"{self._mark} {self._members}".strip()

    @property
    def _members(self) -> str:
        return " ".join(f"{pid}:{started!r}" for pid, started in self._seen.items())

    def env(self, env: Mapping[str, str]) -> dict[str, str]:
        """Return the environment to start the child with."""
        outer = {name: "1" for name in os.environ if name.startswith(_MARK_PREFIX)}
        return {**env, **outer, self._mark: "1"}

    def adopt(self, pid: int) -> None:
        """Take in a child that has just been started, best in a session of its own."""
        self._older.discard(pid)
        with suppress(*_GONE):
            self._seen[pid] = psutil.Process(pid).create_time()
        self._tell_watchdog()

    def record(self) -> list[psutil.Process]:
        """Return the live members, and remember them in case they lose mark and parent later."""
        pids = set(psutil.pids())
        self._older &= pids
        started = dict(_examine(pids - self._older))
        reused = {p.pid for p, at in started.items() if self._seen.get(p.pid, at) != at}
        known = self._seen.keys() - reused
        members = _with_descendants({p for p in started if self._owns(p, known)}, set(started))
        sessions = {_session(member.pid) for member in members}
        self._seen = {pid: self._seen[pid] for pid in known & sessions}
        self._seen |= {member.pid: started[member] for member in members}
        self._tell_watchdog()
        return [member for member in members if _is_alive(member)]

    def end(self) -> None:
        """Kill every member, and wait until they are gone."""
        deadline = time.monotonic() + _SECONDS_TO_DIE
        frozen: set[psutil.Process] = set()
        while members := set(self.record()):
            late = time.monotonic() > deadline
            # Freeze them all first, so that none forks a child that its death would hide.
            settled = late or members <= frozen
            for member in members:
                with suppress(*_GONE):
                    member.kill() if settled else member.suspend()
            if late:
                return
            frozen |= members
            time.sleep(0.002)

    def _owns(self, process: psutil.Process, known: set[int]) -> bool:
        if process.pid in known or _session(process.pid) in known:
            return True
        try:
            return self._mark in process.environ()
        except _GONE:
            return False

    def _tell_watchdog(self) -> None:
        if self._pipe is not None:
            with suppress(OSError):
                os.write(self._pipe, f"{self._members}\n".encode())


def make_mark() -> str:
    return _MARK_PREFIX + secrets.token_hex(12).upper()


@contextmanager
def guarded() -> Iterator[Tree]:
    """Guard a child that the caller starts. Its tree ends with the block, or with this process.

    with guarded() as tree:
        child = subprocess.Popen(argv, env=tree.env(env), start_new_session=True)
        tree.adopt(child.pid)
    """
    mark = make_mark()
    with subprocess.Popen(
        ["/bin/sh", "-c", _WATCHDOG, "scate-watchdog", sys.executable, "-P", __file__, mark],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        start_new_session=True,
    ) as watchdog:
        assert watchdog.stdin is not None
        tree = Tree(mark, watchdog.stdin.fileno())
        try:
            yield tree
        finally:
            # If Ctrl-C cuts `end` short, the watchdog lives to see its pipe close and finishes.
            tree.end()
            watchdog.kill()


def _examine(pids: set[int]) -> Iterator[tuple[psutil.Process, float]]:
    for pid in pids:
        with suppress(*_GONE):
            process = psutil.Process(pid)
            yield process, process.create_time()


def _with_descendants(
    roots: set[psutil.Process], candidates: set[psutil.Process]
) -> set[psutil.Process]:
    children: dict[int, list[psutil.Process]] = {}
    for candidate in candidates - roots if roots else ():
        with suppress(*_GONE):
            children.setdefault(candidate.ppid(), []).append(candidate)
    found = list(roots)
    for process in found:
        found.extend(children.pop(process.pid, ()))
    return set(found)


def _session(pid: int) -> int | None:
    try:
        return os.getsid(pid)
    except OSError:
        return None


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except _GONE:
        return False


def end_orphans(identity: str, *, is_recent: bool = False) -> None:
    """End what is left of a tree whose owner has died.

    Unless that `is_recent`, a dead member's id may since have become a stranger's session.
    """
    mark, *entries = identity.split()
    seen = {int(pid): float(at) for pid, _, at in (entry.partition(":") for entry in entries)}
    tree = Tree(mark)
    alive = {process.pid: at for process, at in _examine(set(seen))}
    tree._seen = seen if is_recent else dict(seen.items() & alive.items())
    tree.end()


if __name__ == "__main__":
    end_orphans(" ".join(sys.argv[1:]), is_recent=True)
