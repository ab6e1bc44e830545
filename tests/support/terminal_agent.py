"""A tiny terminal agent. It runs its instruction as Python, and takes it in any of three ways."""

import sys
from pathlib import Path


def read_instruction():
    line = input("\x1b[1magent>\x1b[0m ")
    if line.startswith("\x1b[200~"):
        return read_until("\x1b[201~", line.removeprefix("\x1b[200~"), prompt="")
    if line == "BEGIN":
        return read_until("\nEND", input("agent> "), prompt="agent> ")
    if line.startswith("Follow the instructions in "):
        return Path(line.removeprefix("Follow the instructions in ")).read_text()
    return f"commands.append({line!r})"


def read_until(end, text, prompt):
    while not text.endswith(end):
        text += "\n" + input(prompt)
    return text.removesuffix(end)


if __name__ == "__main__":
    memory = {"commands": [], "argv": sys.argv[1:]}
    while True:
        exec(read_instruction(), memory)
