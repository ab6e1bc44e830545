"""The part of a module that fits in a small model's prompt."""

import ast
from collections.abc import Iterable, Iterator

from scate.adapters.code_blocks import parse

_GAP = "# ..."
_FUNCTIONS = ast.FunctionDef | ast.AsyncFunctionDef


def make_excerpt(source: str, lines: frozenset[int], limit: int) -> str:
    """Return at most `limit` characters: the code around `lines`, then set-up, then the rest."""
    if len(source) <= limit:
        return source
    text = source.split("\n")
    try:
        spans = sorted(_rank_parts(parse(source).body, lines, ()), key=lambda span: span[0])
    except SyntaxError:
        spans = []
    near = [number + step for number in sorted(lines) for step in range(-8, 4)]
    wanted = [numbers for rank, numbers in spans if rank == 0]
    wanted += [[number] for number in near if 1 <= number <= len(text)]
    wanted += [numbers for rank, numbers in spans if rank > 0]
    kept: set[int] = set()
    room = limit - len(_GAP)
    for numbers in wanted or [[number] for number in range(1, len(text) + 1)]:
        new = set(numbers) - kept
        size = sum(len(text[number - 1]) + 1 for number in new) + len(_GAP) + 1
        if new and size <= room:
            kept |= new
            room -= size
    return _join_kept(text, kept)[:limit]


def _join_kept(text: Iterable[str], kept: set[int]) -> str:
    """Join the lines of these numbers, with one mark for each stretch that is left out."""
    shown: list[str] = []
    for number, line in enumerate(text, 1):
        if number in kept:
            shown.append(line)
        elif line.strip() and shown[-1:] != [_GAP]:
            shown.append(_GAP)
    return "\n".join(shown)


def _rank_parts(
    body: Iterable[ast.stmt], lines: frozenset[int], headers: tuple[int, ...]
) -> Iterator[tuple[int, list[int]]]:
    """Yield each part's rank and its lines, with the headers of the classes that hold it."""
    for node in body:
        decorators = getattr(node, "decorator_list", ())
        first = min(part.lineno for part in (node, *decorators))
        if isinstance(node, ast.ClassDef):
            yield from _rank_parts(node.body, lines, (*headers, *range(first, node.lineno + 1)))
            continue
        own = range(first, (node.end_lineno or first) + 1)
        is_setup = not isinstance(node, _FUNCTIONS) or node.name in ("__init__", "__post_init__")
        is_prose = isinstance(node, ast.Expr)
        rank = 0 if lines.intersection(own) else 1 if is_setup and not is_prose else 2
        yield rank, [*headers, *own]
