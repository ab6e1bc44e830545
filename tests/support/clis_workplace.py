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
    slowly = '[ "$1" != --slowly ] || sleep 0.3'
    for name in ("test", "python", "rm"):
        script = root / ".scate" / name
        script.write_text(f'#!/bin/sh\n{slowly}\necho "$@" >> "{scratch}/runs" && echo tests ran\n')
        script.chmod(0o755)
    subprocess.run(["git", "init", "-q", root], check=True)
    helpers = ("./.scate/python", "./.scate/rm")
    return Workplace(root, folder / "state", ("tests",), "./.scate/test", None, helpers)


def type_commands(root):
    """Lines as models type them. Each runs one of scate's commands, and gives it its number."""
    lines = [
        "./.scate/test -q N",
        "./.scate/test 'tests/test_a.py::test_b[1]' -k \"a or (b)\" N",
        ".scate/test N",
        f'"{root}/.scate/test" N',
        "./.scate/test N 2>&1",
        "./.scate/test N 2>&1 | tail -n 20",
        './.scate/test N 2>&1 | grep -E "passed|failed" | head -5',
        f'cd "{root}" && ./.scate/test N 2>&1 | tail -30',
        "timeout 60 ./.scate/test N",
        "./.scate/test N && echo OK",
        './.scate/python -c "from pkg import mod\nprint(2 > 1, \\"a\\")" N 2>&1',
        "./.scate/python - N <<'EOF'\ndef f(a) -> int:\n    return a > 1\nprint(f(1))\nEOF",
        "./.scate/rm tests/test_scratch.py N",
    ]
    return [line.replace(" N", f" n{number}") for number, line in enumerate(lines)]


def find_unrun(workplace):
    runs = (workplace.root.parent / "scratch/runs").read_text().split()
    return [line for n, line in enumerate(type_commands(workplace.root)) if f"n{n}" not in runs]


def make_request(workplace, text="Write tests.", **changes):
    transcript = workplace.state.parent / "transcripts" / uuid.uuid4().hex
    limits = {"timeout": 240, "idle_timeout": 240, "budget_usd": 5}
    return Request(text, transcript, **limits | changes)


def files_of(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
