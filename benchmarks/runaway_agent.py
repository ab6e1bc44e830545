"""Time, peak memory and leftovers of a turn whose agent hangs, floods or leaves children.

Run it as `python benchmarks/runaway_agent.py`. The agents are shell scripts in the place of Claude
Code, of a terminal agent and of an ACP server.
"""

import json
import os
import resource
import statistics
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import psutil

from scate.adapters import process
from scate.adapters.base import AgentOptions, Command, Reply, Request, Workplace
from scate.supervisor.plugins import make_agent

GIGABYTE = 2**30
CHILD = "sleep 600 & echo $! >> children"
DETACHED = f'{sys.executable} -c \'import os; os.setsid(); os.execlp("sleep", "sleep", "600")\''
CHUNK = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": "x" * 10_000}}
EVENT = json.dumps({"method": "session/update", "params": {"sessionId": "s", "update": CHUNK}})
RESULT = json.dumps({"type": "result", "subtype": "success", "result": "Done."})


def acp_answer(number: int, **result: object) -> str:
    return f"echo '{json.dumps({'jsonrpc': '2.0', 'id': number, 'result': result})}'"


# How each kind of agent takes its instruction, how it says that it has finished, and its options.
AGENTS: dict[str, tuple[str, str, dict[str, str]]] = {
    "claude": (":", f"echo '{RESULT}'", {}),
    "pty": ("printf '> '; read _", "printf '> '; read _", {"ready": r"> \Z"}),
    "acp": (
        f"read _; {acp_answer(0, protocolVersion=1)}; "
        f"read _; {acp_answer(1, sessionId='s')}; read _",
        f"echo '{EVENT}'; {acp_answer(2, stopReason='end_turn')}; read _",
        {},
    ),
}
# What the agent does, and the turn's deadline in seconds.
CASES = {
    "Hangs and ignores SIGINT": ("trap '' INT; sleep 600", 2),
    "Stays after its result": ("finish; exec sleep 600", 600),
    "Leaves children": (f"({DETACHED} & echo $! >> children); sleep 1; finish", 600),
    "Prints 1 GB in one line": (f"head -c {GIGABYTE} /dev/zero; echo; finish", 600),
    "Prints 1 GB of events": (f"yes '{EVENT}' | head -c {GIGABYTE}; echo; finish", 600),
    "Floods for ever": ("exec yes", 2),
}


def take_turn(name: str, folder: Path, script: str, deadline: float) -> Reply:
    begin, finish, extra = AGENTS[name]
    lines = ["#!/bin/sh", "echo $$ > children", CHILD, f"finish() {{ {finish}; }}", begin, script]
    program = folder / "agent"
    program.write_text("\n".join(lines))
    program.chmod(0o755)
    workplace = Workplace(folder, folder / "state", ("tests",), "./test", python=_no_python)
    request = Request("Write tests.", folder / "transcript", deadline, deadline + 1, budget_usd=1)
    options = AgentOptions(command=str(program), extra=extra)
    with closing(make_agent(name, options, workplace)) as agent:
        return agent.send(request)


def still_running(folder: Path) -> int:
    pids = {int(pid) for pid in (folder / "children").read_text().split()}
    processes = psutil.process_iter(["status"])
    return sum(p.pid in pids and p.info["status"] != psutil.STATUS_ZOMBIE for p in processes)


def peak_megabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 2**20


def _no_python(_requirements: object) -> Command:
    raise AssertionError("These agents do not use the project's interpreter.")


def main() -> None:
    nothing = Command(("true",), {"PATH": os.defpath}, Path("/"))
    median = statistics.median(process.run(nothing, timeout=60).seconds for _ in range(50))
    print(f"Running `true` takes {median * 1000:.0f} ms (median of 50).\n")
    print(f"| The agent | {' | '.join(AGENTS)} |\n|{' --- |' * (len(AGENTS) + 1)}")
    left = 0
    for case, (script, deadline) in CASES.items():
        cells = []
        for name in AGENTS:
            with tempfile.TemporaryDirectory() as folder:
                reply = take_turn(name, Path(folder), script, deadline)
                left += still_running(Path(folder))
            cells.append(f"{reply.outcome.replace('_', ' ')}, {reply.seconds:.1f} s")
        print(f"| {case} | {' | '.join(cells)} |", flush=True)
    print(f"\nPeak memory: {peak_megabytes():.0f} MB. Processes left running: {left}.")


if __name__ == "__main__":
    main()
