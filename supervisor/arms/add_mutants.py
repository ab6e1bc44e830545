"""The `add_mutants` arm: small faults that the tests let through, as diffs."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from scate.policies.base import Prior
from scate.supervisor.arms.base import Context, Offer
from scate.supervisor.arms.listing import ROOM, Room, list_survivors
from scate.supervisor.model.mutants import MOST_LISTED, Mutant
from scate.supervisor.model.quoting import block, clip, code, printable
from scate.supervisor.python.analysis.callers import Calls
from scate.supervisor.python.analysis.definitions import Outline

_DIFF_LINES = 4
_WIDTH = 140


class AddMutants:
    name = "add_mutants"
    title = "Catch surviving mutants"
    description = "Shows small faults that the tests let pass."
    prior = Prior(0.7)

    def offer(self, context: Context) -> Offer | None:
        target = context.observation.target
        outline = Outline(target.tree, target.text)
        calls, room = Calls(outline), Room(MOST_LISTED)
        groups: dict[str, list[Mutant]] = defaultdict(list)
        for mutant in _rank_survivors(context):
            title = (
                "" if mutant.function in groups else _write_title(outline, calls, mutant.function)
            )
            if not room.take([_write_diff(mutant), title]):
                break
            groups[mutant.function].append(mutant)
        if not groups:
            return None
        functions = [
            {
                "title": _write_title(outline, calls, name),
                "diff": block(
                    "\n".join(map(_write_diff, sorted(mutants, key=lambda m: m.line))), "diff", ROOM
                ),
            }
            for name, mutants in groups.items()
        ]
        ids = tuple(mutant.id for mutants in groups.values() for mutant in mutants)
        return Offer("add_mutants.j2", {"functions": functions}, mutants=frozenset(ids), items=ids)


def _write_title(outline: Outline, calls: Calls, function: str) -> str:
    title = code(function) if function else "Module level"
    through = calls.describe_ways_in(outline.find(function))
    return f"{title}, reached through {through}" if through else title


def _rank_survivors(context: Context) -> list[Mutant]:
    """The least asked first; then one for each line, since its neighbours tend to die with it."""
    mutants = list_survivors(context)
    weakness = Counter(mutant.function for mutant in mutants)
    on_line, ranks = Counter[tuple[int, int]](), {}
    for mutant in mutants:
        asked = context.asked.get(mutant.id, 0)
        on_line[asked, mutant.line] += 1
        place = on_line[asked, mutant.line]
        ranks[mutant] = (asked, place, -weakness[mutant.function], mutant.function, mutant.line)
    return sorted(mutants, key=ranks.__getitem__)


def _write_diff(mutant: Mutant) -> str:
    before, after = (text.rstrip("\n").split("\n") for text in (mutant.before, mutant.after))
    same = _count_shared(before, after)
    before, after = before[same:], after[same:]
    same = _count_shared(before[::-1], after[::-1])
    before, after = before[: len(before) - same], after[: len(after) - same]
    indent = min((len(s) - len(s.lstrip()) for s in before + after if s.strip()), default=0)
    # In a long line, the part that differs must stay in view.
    differs = _count_shared(before[0], after[0]) if before and after else 0
    start = differs - _WIDTH // 2 if differs - indent > _WIDTH - 30 else indent
    lines = [*_write_side("-", before, indent, start), *_write_side("+", after, indent, start)]
    return "\n".join([f"@@ {clip(mutant.id, 60)}, line {mutant.line} @@", *lines])


def _count_shared(one: Sequence[str], other: Sequence[str]) -> int:
    pairs = list(zip(one, other, strict=False))
    return next((n for n, (left, right) in enumerate(pairs) if left != right), len(pairs))


def _write_side(sign: str, lines: list[str], indent: int, start: int) -> Iterator[str]:
    filled = [line for line in lines if line.strip()]
    for number, line in enumerate(filled[:_DIFF_LINES]):
        text = f"…{line[start:]}" if number == 0 and start > indent else line[indent:]
        yield f"{sign} {clip(printable(text[: _WIDTH + 1]), _WIDTH)}"
    if len(filled) > _DIFF_LINES:
        yield f"{sign} …"
