"""Each adapter on a stand-in for its agent, which takes a turn by running a shell script.

Run as `python -m support.stand_ins NAME FOLDER SCRIPT`, it takes one such turn.
"""

import json
import os
import shlex
import sys
from dataclasses import replace
from pathlib import Path

from scate.adapters.base import AgentOptions, Command
from scate.supervisor.plugins import make_agent
from support import acp_server, terminal_agent
from support.turns import stock_workplace, turn

KEY = "a-dummy-key"


class StandIn:
    """`openai` starts no process, so its turns are whatever the server at `url` answers."""

    def __init__(self, name, folder, script="true", url=None):
        self.name, self.script = name, folder / "agent"
        self.script.write_text(f"#!/bin/sh\n{script}\n")
        self.script.chmod(0o755)
        self.workplace = stock_workplace(folder)
        self.root = self.workplace.root
        homes = dict.fromkeys(["HOME", "CODEX_HOME", "GEMINI_CLI_HOME"], str(folder))
        env = {"PATH": os.defpath, "A_KEY": KEY, **homes}
        self.options = AgentOptions(command=str(self.script), env=env)
        self._text = "Write tests."
        match name:
            case "acp":
                self._change(command=_python(acp_server, folder))
                self._text = json.dumps([["shell", str(self.script)]])
            case "pty":
                extra = {"ready": r"agent> \Z", "quiet_seconds": 0.1}
                self._change(command=_python(terminal_agent), extra=extra)
                self._text = f"import subprocess; subprocess.run({str(self.script)!r})"
            case "command":
                self._change(extra={"answers_questions": True})
            case "openai":
                self._change(model="m", extra={"base_url": url, "api_key_env": "A_KEY"})
            case "pynguin":
                python = Command((str(self.script),), env, self.root)
                self.workplace = replace(self.workplace, python=lambda _: python)

    def agent(self, **changes):
        return make_agent(self.name, replace(self.options, **changes), self.workplace)

    def request(self, **changes):
        return turn(self.workplace, self._text, **changes)

    def _change(self, **changes):
        self.options = replace(self.options, **changes)


def _python(module, *args):
    return shlex.join([sys.executable, "-S", module.__file__, *map(str, args)])


if __name__ == "__main__":
    stand_in = StandIn(sys.argv[1], Path(sys.argv[2]), sys.argv[3])
    stand_in.agent().send(stand_in.request())
