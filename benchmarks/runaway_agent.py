"""Time, peak memory and leftovers of a turn whose agent hangs, floods or leaves children.

Run it as `python benchmarks/runaway_agent.py`. The agents are shell scripts in Claude Code's place.
"""

import os
import resource
import statistics
import sys
import tempfile
from pathlib import Path

import psutil

from scate.adapters import process
from scate.adapters.base import AgentOptions, Command, Reply, Request, Workplace
from scate.adapters.claude import ClaudeAgent

GIGABYTE = 2**30
RESULT = """echo '{"type": "result", "subtype": "success", "result": "Done."}'"""
CHILD = "sleep 600 & echo $! >> children"
DETACHED = f'{sys.executable} -c \'import os; os.setsid(); os.execlp("sleep", "sleep", "600")\''
EVENT = f'{{"type": "progress", "text": "{"x" * 1000}"}}'

# What the agent does, and the turn's deadline in seconds.
CASES = {
    "hangs and ignores SIGINT": ("trap '' INT; sleep 600", 2),
    "stays after its result": (f"{RESULT}; exec sleep 600", 600),
    "leaves children": (f"({DETACHED} & echo $! >> children); sleep 1; {RESULT}", 600),
    "1 GB in one line": (f"head -c {GIGABYTE} /dev/zero; echo; {RESULT}", 600),
    "1 GB of events": (f"yes '{EVENT}' | head -c {GIGABYTE}; echo; {RESULT}", 600),
    "floods for ever": ("exec yes", 2),
}


def take_turn(folder: Path, script: str, deadline: float) -> Reply:
    agent = folder / "agent"
    agent.write_text(f"#!/bin/sh\necho $$ > children\n{CHILD}\n{script}\n")
    agent.chmod(0o755)
    workplace = Workplace(folder, folder / "state", ("tests",), "./test", python=_no_python)
    request = Request("Write tests.", folder / "transcript", deadline, deadline + 1, budget_usd=1)
    return ClaudeAgent(AgentOptions(command=str(agent)), workplace).send(request)


def still_running(folder: Path) -> int:
    pids = {int(pid) for pid in (folder / "children").read_text().split()}
    processes = psutil.process_iter(["status"])
    return sum(p.pid in pids and p.info["status"] != psutil.STATUS_ZOMBIE for p in processes)


def peak_megabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 2**20


def _no_python(_requirements: object) -> Command:
    raise AssertionError("A CLI agent does not use the project's interpreter.")


def main() -> None:
    nothing = Command(("true",), {"PATH": os.defpath}, Path("/"))
    median = statistics.median(process.run(nothing, timeout=60).seconds for _ in range(50))
    print(f"Running `true` takes {median * 1000:.0f} ms (median of 50).\n")
    print("| The agent | Outcome | Seconds | Peak MB so far | Left running |")
    print("| --- | --- | --- | --- | --- |")
    for name, (script, deadline) in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            reply = take_turn(Path(folder), script, deadline)
            figures = (
                f"{reply.seconds:.1f} | {peak_megabytes():.0f} | {still_running(Path(folder))}"
            )
        print(f"| {name} | {reply.outcome} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
