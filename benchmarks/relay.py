"""An agent for `--agent-cmd` that hands each prompt to someone at another terminal.

It lets a model in a session of its own answer a run or a campaign:

    scate run ... --agent-cmd "python benchmarks/relay.py post MAILBOX"
    python benchmarks/relay.py answer MAILBOX    # and follow what it prints

Set `agents.command.options.answers_questions`. Touch `MAILBOX/closed` when the run has ended.
Several sessions can share a mailbox if each adds a name of its own.
"""

import argparse
import os
import shlex
import sys
import time
from contextlib import suppress
from pathlib import Path

WAIT = 480
"""Seconds, which is less than most agents' shells allow for one command."""


def post(mailbox: Path, folder: Path, text: str) -> tuple[str, float]:
    """Return the reply, and the seconds that it took once the prompt had been picked up."""
    letter = mailbox / f"{time.time_ns()}"
    draft, reply = letter.with_suffix(".draft"), letter.with_suffix(".reply")
    draft.write_text(f"Work in the folder {folder}, and nowhere else.\n\n{text}")
    draft.rename(letter.with_suffix(".prompt"))
    while not (reply.exists() and reply.stat().st_size):
        time.sleep(0.5)
    time.sleep(0.5)  # for the rest of it to be written
    return reply.read_text(), reply.stat().st_mtime - letter.with_suffix(".taken").lstat().st_mtime


def answer(mailbox: Path, name: str) -> None:
    again = shlex.join([sys.executable, os.path.abspath(__file__), "answer", str(mailbox), name])
    deadline = time.monotonic() + WAIT
    while time.monotonic() < deadline:
        for prompt in sorted(mailbox.glob("*.prompt")):
            if not (reply := prompt.with_suffix(".reply")).exists() and take(prompt, name):
                print(f"{prompt.read_text()}\n\nWrite your answer or last message to {reply}.")
                print(f"Then run: {again}")
                return
        if (mailbox / "closed").exists() or (mailbox / f"{name}.closed").exists():
            print("There is nothing more to do.")
            return
        time.sleep(0.5)
    print(f"Nothing yet. Run again: {again}")


def take(prompt: Path, name: str) -> bool:
    """A link is made in one step, so only one session gets a prompt."""
    with suppress(FileExistsError):
        prompt.with_suffix(".taken").symlink_to(name)
    return str(prompt.with_suffix(".taken").readlink()) == name


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("role", choices=["post", "answer"])
    parser.add_argument("mailbox", type=Path)
    parser.add_argument("name", nargs="?", default="session")
    given = parser.parse_args()
    given.mailbox.mkdir(parents=True, exist_ok=True)
    if given.role == "post":
        print(post(given.mailbox.absolute(), Path.cwd(), sys.stdin.read())[0])
    else:
        answer(given.mailbox.absolute(), given.name)
