"""A scripted agent for `--agent-cmd`, and `scate` as a real process.

Each turn of a script maps paths to their new text (None deletes). The key `$` is a shell command.
"""

import json
import shlex
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

PROGRAM = """
import json, pathlib, subprocess, sys

folder = pathlib.Path(sys.argv[1])
number = len(list(folder.glob("prompt-*")))
(folder / f"prompt-{number:03}").write_text(sys.stdin.read())
for turn in json.loads((folder / "script.json").read_text())[number : number + 1]:
    for name, text in turn.items():
        path = pathlib.Path(name)
        if name == "$":
            if status := subprocess.run(text, shell=True).returncode:
                sys.exit(status)
        elif text is None:
            path.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, newline="")
"""


@dataclass(frozen=True)
class ScriptedAgent:
    folder: Path

    @property
    def command(self):
        return shlex.join([sys.executable, "-I", str(self.folder / "agent.py"), str(self.folder)])

    @property
    def prompts(self):
        return [file.read_text() for file in sorted(self.folder.glob("prompt-*"))]


def scripted(folder, *turns):
    folder.mkdir(parents=True, exist_ok=True)
    script = [
        {path: text and textwrap.dedent(text).lstrip("\n") for path, text in turn.items()}
        for turn in turns
    ]
    (folder / "script.json").write_text(json.dumps(script))
    (folder / "agent.py").write_text(PROGRAM)
    return ScriptedAgent(folder)


def scate_command(*args):
    return [sys.executable, "-P", "-m", "scate.supervisor", *map(str, args)]


def scate(*args, status=0, **options):
    done = subprocess.run(scate_command(*args), capture_output=True, text=True, **options)
    assert "Traceback" not in done.stderr
    assert done.returncode == status, done.stderr
    return done
