"""The manual's pages, and the blocks and commands in them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
README = ROOT / "README.md"
PAGES = [README, *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"(?ms)^ *```(\w*)\n(.*?)^ *```")


def read_lines(page, *, typed):
    """The lines of the `sh` blocks, which a reader types, or else of all the other blocks."""
    blocks = [text for kind, text in BLOCK.findall(page.read_text()) if (kind == "sh") == typed]
    return [line.strip() for line in "".join(blocks).replace("\\\n", " ").splitlines()]


def read_commands(page):
    """Yield each command with its exit status, which is 0 unless its comment says `exits N`."""
    for line in read_lines(page, typed=True):
        typed, _, comment = f" {line}".partition(" # ")
        said = re.search(r"\bexits (\d+)", comment)
        for command in filter(None, map(str.strip, typed.split(" && "))):
            yield command, int(said[1]) if said else 0


def read_prose(page):
    return BLOCK.sub("", page.read_text())
