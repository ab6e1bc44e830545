"""The `add_mutants` arm: small faults that the tests let through, as diffs."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence

from scate.policies.base import Prior
from scate.supervisor.arms.base import Context, Offer
from scate.supervisor.arms.listing import ROOM, Room, survivors
from scate.supervisor.model.mutants import Mutant
from scate.supervisor.model.quoting import block, clip, code, printable
from scate.supervisor.python.analysis.callers import Calls
from scate.supervisor.python.analysis.definitions import Outline

_MUTANTS = 24
_DIFF_LINES = 4
_WIDTH = 140

_CLAIM = re.compile(r"(?:[\s>#*_`|+•\[-]|\d+[.)])*EQUIVALENT(?![^\W_])(?P<rest>.*)", re.IGNORECASE)
_REASON = re.compile(r"[*_`>\]\s]*(?:[,(]\s*line \d+\)?[*_`\s]*)?[:|\u2013\u2014-]+(?P<why>.*)")
_DECORATION = " \t*_`|:,&<>[]\"'\u2013\u2014-"


class AddMutants:
    name = "add_mutants"
    title = "Catch surviving mutants"
    description = "Shows small faults that the tests let pass."
    prior = Prior(0.7)

    def offer(self, context: Context) -> Offer | None:
        target = context.observation.target
        outline = Outline(target.tree, target.text)
        calls, room = Calls(outline), Room(_MUTANTS)
        groups: dict[str, list[Mutant]] = defaultdict(list)
        for mutant in _ranked(context):
            title = "" if mutant.function in groups else _title(outline, calls, mutant.function)
            if not room.take([_diff(mutant), title]):
                break
            groups[mutant.function].append(mutant)
        if not groups:
            return None
        functions = [
            {
                "title": _title(outline, calls, name),
                "diff": block(
                    "\n".join(map(_diff, sorted(mutants, key=lambda m: m.line))), "diff", ROOM
                ),
            }
            for name, mutants in groups.items()
        ]
        ids = tuple(mutant.id for mutants in groups.values() for mutant in mutants)
        return Offer("add_mutants.j2", {"functions": functions}, mutants=frozenset(ids), items=ids)


def _title(outline: Outline, calls: Calls, function: str) -> str:
    title = code(function) if function else "Module level"
    through = calls.reached_through(outline.named(function))
    return f"{title}, reached through {through}" if through else title


def _ranked(context: Context) -> list[Mutant]:
    """The least asked first; then one for each line, since its neighbours tend to die with it."""
    mutants = survivors(context)
    weakness = Counter(mutant.function for mutant in mutants)
    on_line, ranks = Counter[tuple[int, int]](), {}
    for mutant in mutants:
        asked = context.asked.get(mutant.id, 0)
        on_line[asked, mutant.line] += 1
        place = on_line[asked, mutant.line]
        ranks[mutant] = (asked, place, -weakness[mutant.function], mutant.function, mutant.line)
    return sorted(mutants, key=ranks.__getitem__)


def _diff(mutant: Mutant) -> str:
    before, after = (text.rstrip("\n").split("\n") for text in (mutant.before, mutant.after))
    same = _shared(before, after)
    before, after = before[same:], after[same:]
    same = _shared(before[::-1], after[::-1])
    before, after = before[: len(before) - same], after[: len(after) - same]
    indent = min((len(s) - len(s.lstrip()) for s in before + after if s.strip()), default=0)
    # In a long line, the part that differs must stay in view.
    differs = _shared(before[0], after[0]) if before and after else 0
    start = differs - _WIDTH // 2 if differs - indent > _WIDTH - 30 else indent
    lines = [*_side("-", before, indent, start), *_side("+", after, indent, start)]
    return "\n".join([f"@@ {clip(mutant.id, 60)}, line {mutant.line} @@", *lines])


def _shared(one: Sequence[str], other: Sequence[str]) -> int:
    pairs = list(zip(one, other, strict=False))
    return next((n for n, (left, right) in enumerate(pairs) if left != right), len(pairs))


def _side(sign: str, lines: list[str], indent: int, start: int) -> Iterator[str]:
    filled = [line for line in lines if line.strip()]
    for number, line in enumerate(filled[:_DIFF_LINES]):
        text = f"…{line[start:]}" if number == 0 and start > indent else line[indent:]
        yield f"{sign} {clip(printable(text[: _WIDTH + 1]), _WIDTH)}"
    if len(filled) > _DIFF_LINES:
        yield f"{sign} …"


def equivalence_claims(reply: str, listed: Collection[str]) -> dict[str, str]:
    """The listed mutants that the reply calls equivalent, each with its reason."""
    claims: dict[str, str] = {}
    lines = [line[:1000] for line in reply.splitlines()]
    for previous, line, following in zip(["", *lines], lines, [*lines[1:], ""], strict=False):
        # The first line of a diff may be quoted source that looks like a claim in a list.
        if previous.startswith("@@") or not (claim := _CLAIM.match(line)):
            continue
        ids, rest = _leading_ids(claim["rest"], listed)
        if ids and (reason := _reason(rest, following)):
            claims |= dict.fromkeys(ids, clip(printable(reason), 300))
    return claims


def _reason(rest: str, following: str) -> str:
    """What follows the colon, or else the indented line below."""
    if not (found := _REASON.match(rest)):
        return ""
    below = following if following[:1].isspace() and not _CLAIM.match(following) else ""
    reason = found["why"].strip(" \t*|") or below.strip()
    reason = reason.removesuffix("`") if reason.count("`") % 2 else reason
    # An echo of the instruction has its placeholder where the reason belongs.
    return "" if reason.strip(_DECORATION + ".").lower() in ("", "why") else reason


def _leading_ids(text: str, listed: Collection[str]) -> tuple[list[str], str]:
    """The ids with which the text starts, and what follows the last of them."""
    names = "|".join(map(re.escape, sorted(listed, key=len, reverse=True)))
    pattern = re.compile(rf"(?:[{re.escape(_DECORATION)}]|and )*({names})(?![^\W_])")
    ids = []
    while listed and (found := pattern.match(text)):
        ids.append(found[1])
        text = text[found.end() :]
    return ids, text
