"""Recovers the Python that parses from a model's reply."""

import ast
import re
import textwrap
import warnings

_FENCE = re.compile(r"\s*(?:`{3,}|~{3,})\s*([\w+.-]*)[^`]*")
_THINKING = re.compile(r"\A\s*<think>.*?(?:</think>|\Z)", re.DOTALL)
_DEFINITION = re.compile(r"\s{0,4}(?:async\s+)?def\s")
_PYTHON = frozenset({"", "py", "pytest", "python", "python3"})
_MAX_REPAIRS = 200


def find_python_blocks(reply: str, *, cut_off: bool) -> list[str]:
    """Return each block without its broken parts. `cut_off` says that the reply ended early."""
    said = _THINKING.sub("", reply).replace("\r\n", "\n").replace("\r", "\n")
    blocks, is_open = _find_fenced(said)
    if cut_off and is_open and blocks:
        # Half a function may well parse, and then checks less than its name says.
        lines = blocks[-1].rstrip().split("\n")
        blocks[-1] = "\n".join(_remove_part(lines, len(lines) - 1))
    return [code for block in blocks if (code := _repair(block))]


def parse(source: str | bytes) -> ast.Module:
    """Parse someone else's code, without printing warnings about it."""
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(source)


def _find_fenced(reply: str) -> tuple[list[str], bool]:
    """Return the Python blocks, and whether the last of them runs to the end of the reply."""
    blocks: list[tuple[str, list[str]]] = []
    inside = False
    for line in reply.split("\n"):
        fence = _FENCE.fullmatch(line)
        if fence and (fence[1] or not inside):
            blocks.append((fence[1].lower(), []))
            inside = True
        elif fence:
            inside = False
        elif inside:
            blocks[-1][1].append(line)
    found = [textwrap.dedent("\n".join(lines)) for tag, lines in blocks if tag in _PYTHON]
    if not any("def " in block for block in found):
        return ([reply], not blocks) if "def test" in reply else ([], False)
    return found, inside and blocks[-1][0] in _PYTHON


def _repair(block: str) -> str:
    lines = block.replace("\0", "").encode(errors="replace").decode().split("\n")
    for _ in range(_MAX_REPAIRS):
        try:
            parse("\n".join(lines))
        except SyntaxError as error:
            # An empty body is reported on the line after it, which may be sound.
            header = re.search(r"indented block after .* on line (\d+)", error.msg)
            number = int(header[1]) if header else error.lineno or 1
            lines = _remove_part(lines, min(number, len(lines)) - 1)
        except (MemoryError, RecursionError):
            break
        else:
            return "\n".join(lines).strip("\n")
    return ""


def _remove_part(lines: list[str], index: int) -> list[str]:
    """Remove the function, method or top-level statement that holds a line."""
    start = index
    while start > 0 and not (_DEFINITION.match(lines[start]) or _begins(lines[start], 0)):
        start -= 1
    depth = _indent(lines[start])
    end = index + 1
    while end < len(lines) and not _begins(lines[end], depth):
        end += 1
    return lines[: _first_decorator(lines, start, depth)] + lines[end:]


def _first_decorator(lines: list[str], start: int, depth: int) -> int:
    for index in reversed(range(start)):
        if _begins(lines[index], depth):
            if not lines[index].lstrip().startswith("@"):
                break
            start = index
    return start


def _begins(line: str, depth: int) -> bool:
    """Whether a statement begins here, no deeper than `depth`."""
    return bool(line.strip()) and _indent(line) <= depth and line.lstrip()[0] not in ")]}#"


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
