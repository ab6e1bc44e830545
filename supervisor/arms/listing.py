"""What the arms share: whose turn it is to be listed, and how much fits."""

from collections.abc import Iterable, Iterator

from scate.supervisor.arms.base import Context
from scate.supervisor.model.coverage import Item
from scate.supervisor.model.mutants import Mutant
from scate.supervisor.python.analysis.gaps import Gap, Gaps, Shortfall

PATIENCE = 2
"""An item that was asked for in vain this many times, by whichever arms, is given up on."""

ROOM = 6_000
"""Characters of listing in one instruction."""

ANYTHING = "anything"
"""In `Context.asked`: how many general requests in a row have killed no hidden mutant."""


def key(item: Item) -> str:
    """Name a line or a branch in `Offer.items`. All arms share it, and so its count."""
    return f"paths:{item}" if isinstance(item, int) else f"paths:{item[0]}>{item[1]}"


def list_due_gaps(context: Context, gaps: Gaps, most: int) -> Iterator[tuple[Shortfall, list[Gap]]]:
    """Each function with up to `most` of its paths. Those not yet refused come first."""

    def asked(item: Item) -> int:
        return context.asked.get(key(item), 0)

    rounds = [(min(map(asked, shortfall.items)), shortfall) for shortfall in gaps.list_shortfalls()]
    for least, shortfall in sorted(rounds, key=lambda entry: entry[0]):
        wanted = [item for item in shortfall.items if asked(item) == least]
        yield shortfall, sorted(gaps.choose_paths(shortfall, most, wanted), key=lambda g: g.line)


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
