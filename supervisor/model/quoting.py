"""Text from a repository or an agent, made safe and short enough to show to a model."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby

_FENCE = re.compile(r"`{3,}(?=[^`]*$)")


def printable(text: str) -> str:
    """Control and invisible characters, but for line ends and tabs, become visible escapes."""
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


def clip(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def code(text: str, width: int = 100) -> str:
    """Quote text on one line, between backticks that nothing in it can close."""
    line = " ".join(part.strip() for part in text[: width * 20].split("\n") if part.strip())
    line = clip(printable(line[: width + 1]), width) or " "
    ticks = "`" * (_longest_ticks(line) + 1)
    return f"{ticks} {line} {ticks}" if "`" in line else f"`{line}`"


def block(text: str, language: str = "", size: int = 1200, width: int = 200) -> str:
    """Quote up to `size` characters, in a fence that nothing in them can close."""
    lines = text.strip("\n").replace("\r\n", "\n").split("\n", size)
    body = clip("\n".join(clip(printable(line[: width + 1]), width) for line in lines), size)
    fence = "`" * max(3, _longest_ticks(body) + 1)
    return f"{fence}{language}\n{body}\n{fence}"


def cut(text: str, size: int) -> str:
    """Keep at most `size` characters of Markdown, ending on a whole line outside any fence."""
    if len(text) <= size:
        return text
    note = "[cut to fit]"
    lines = text[: max(0, size - len(note))].split("\n")[:-1]
    fence, whole = "", 0
    for number, line in enumerate(lines, 1):
        if not fence:
            fence = opened[0] if (opened := _FENCE.match(line)) else ""
        elif line.startswith(fence):
            fence = ""
        if not fence:
            whole = number
    return "\n".join([*lines[:whole], note])[: max(0, size)]


def some(items: Sequence[str], most: int, separator: str = ", ") -> str:
    """Name the first few, and say how many are left out."""
    rest = f" and {len(items) - most} more" if len(items) > most else ""
    return separator.join(items[:most]) + rest


def list_ranges(numbers: Iterable[int]) -> list[str]:
    """`3` and `5-7` for 3, 5, 6 and 7."""
    ordered = enumerate(sorted(set(numbers)))
    runs = (list(run) for _, run in groupby(ordered, lambda pair: pair[1] - pair[0]))
    return [f"{run[0][1]}-{run[-1][1]}" if run[1:] else str(run[0][1]) for run in runs]


def count(number: int, noun: str) -> str:
    ending = "" if number == 1 else "es" if noun.endswith("ch") else "s"
    return f"{number} {noun}{ending}"


def _longest_ticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
