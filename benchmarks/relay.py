"""An agent for `--agent-cmd` that hands each prompt to someone at another terminal.

It lets a model in a session of its own answer a run or a campaign:

    scate run ... --agent-cmd "python benchmarks/relay.py post MAILBOX"
    python benchmarks/relay.py answer MAILBOX    # and follow what it prints

Set `agents.command.options.answers_questions`. Touch `MAILBOX/closed` when the run has ended.
"""

import argparse
import os
import shlex
import sys
import time
from pathlib import Path

WAIT = 480
"""Seconds, which is less than most agents' shells allow for one command."""


def post(mailbox: Path) -> None:
    letter = mailbox / f"{time.time_ns()}-{os.getpid()}"
    draft, reply = letter.with_suffix(".draft"), letter.with_suffix(".reply")
    draft.write_text(f"Work in the folder {Path.cwd()}, and nowhere else.\n\n{sys.stdin.read()}")
    draft.rename(letter.with_suffix(".prompt"))
    while not (reply.exists() and reply.stat().st_size):
        time.sleep(0.5)
    time.sleep(0.5)  # for the rest of it to be written
    print(reply.read_text())


def answer(mailbox: Path) -> None:
    again = shlex.join([sys.executable, os.path.abspath(__file__), "answer", str(mailbox)])
    deadline = time.monotonic() + WAIT
    while time.monotonic() < deadline:
        for prompt in sorted(mailbox.glob("*.prompt")):
            if not (reply := prompt.with_suffix(".reply")).exists():
                print(f"{prompt.read_text()}\n\nWrite your answer or last message to {reply}.")
                print(f"Then run: {again}")
                return
        if (mailbox / "closed").exists():
            print("There is nothing more to do.")
            return
        time.sleep(0.5)
    print(f"Nothing yet. Run again: {again}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("role", choices=["post", "answer"])
    parser.add_argument("mailbox", type=Path)
    arguments = parser.parse_args()
    arguments.mailbox.mkdir(parents=True, exist_ok=True)
    {"post": post, "answer": answer}[arguments.role](arguments.mailbox.absolute())
