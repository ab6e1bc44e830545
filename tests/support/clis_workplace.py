"""A tiny project for an agent to work in, and requests to send it."""

import subprocess
import uuid

from scate.adapters.base import Request, Workplace

SOURCE = "MARKER_IN_THE_SOURCE = 1\n"


def make_workplace(folder):
    root, scratch = folder / "my project", folder / "scratch"
    for name in ("tests", "pkg", ".scate"):
        (root / name).mkdir(parents=True)
    scratch.mkdir()
    (root / "pkg" / "mod.py").write_text(SOURCE)
    script = root / ".scate" / "test"
    slowly = '[ "$1" != --slowly ] || sleep 0.3'
    script.write_text(f'#!/bin/sh\n{slowly}\necho "$@" >> "{scratch}/runs" && echo tests ran\n')
    script.chmod(0o755)
    subprocess.run(["git", "init", "-q", root], check=True)
    return Workplace(root, folder / "state", ("tests",), "./.scate/test", python=None)


def make_request(workplace, text="Write tests.", **changes):
    transcript = workplace.state.parent / "transcripts" / uuid.uuid4().hex
    limits = {"timeout": 240, "idle_timeout": 240, "budget_usd": 5}
    return Request(text, transcript, **limits | changes)


def files_of(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
