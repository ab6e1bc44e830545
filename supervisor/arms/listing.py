"""What the arms share: whose turn it is to be listed, and how much fits."""

from collections.abc import Iterable, Iterator

from scate.supervisor.arms.base import Context
from scate.supervisor.model.mutants import Mutant
from scate.supervisor.python.analysis.gaps import Gap, Gaps, Item, Shortfall

PATIENCE = 2
"""An item that is still open after this many listings is given up on."""

ROOM = 6_000
"""Characters of listing in one instruction."""

PATHS = "paths"
"""The kind of listing that spells out the way to each gap."""


def key(arm: str, item: Item) -> str:
    """Each arm counts for itself: a gap that beat one kind of help may yield to another."""
    return f"{arm}:{item}" if isinstance(item, int) else f"{arm}:{item[0]}>{item[1]}"


def list_due_gaps(
    context: Context, gaps: Gaps, arm: str, most: int
) -> Iterator[tuple[Shortfall, list[Gap]]]:
    """Each function with up to `most` of its paths. Those not yet listed come first."""

    def asked(item: Item) -> int:
        return context.asked.get(key(arm, item), 0)

    rounds = [(min(map(asked, shortfall.items)), shortfall) for shortfall in gaps.shortfalls()]
    for least, shortfall in sorted(rounds, key=lambda entry: entry[0]):
        if least < PATIENCE:
            wanted = [item for item in shortfall.items if asked(item) == least]
            yield shortfall, sorted(gaps.through(shortfall, most, wanted), key=lambda g: g.line)


def list_survivors(context: Context) -> list[Mutant]:
    """The shown survivors that are still worth asking about."""
    return [
        judgement.mutant
        for judgement in context.observation.mutants
        if judgement.is_shown_survivor
        and judgement.mutant.id not in context.equivalent
        and context.asked.get(judgement.mutant.id, 0) < PATIENCE
    ]


class Room:
    """Counts what a listing holds, so that an offer claims only what the agent is shown."""

    def __init__(self, entries: int) -> None:
        self._entries = entries
        self._characters = ROOM
        self._is_empty = True

    def take(self, texts: Iterable[str], entries: int = 1) -> bool:
        """Whether these fit too. The first always do, so that no arm jams on one big item."""
        self._characters -= sum(map(len, texts))
        self._entries -= entries
        fits = self._is_empty or (self._entries >= 0 and self._characters >= 0)
        self._is_empty = False
        return fits
