"""The `continue` arm: ask for more tests, and leave the choice of them to the agent."""

from scate.policies.base import Prior
from scate.supervisor.arms.base import Context, Offer
from scate.supervisor.arms.listing import PATHS, PATIENCE, key, list_survivors
from scate.supervisor.model.coverage import IMPORT
from scate.supervisor.model.quoting import code, some
from scate.supervisor.python.analysis.gaps import (
    Gaps,
    Item,
    Shortfall,
    describe_missed,
    split_items,
)


class Continue:
    name = "continue"
    title = "Write more tests"
    description = "Asks for tests, and says in a line what is left."
    prior = Prior(0.2, opening_yield=0.45)

    def offer(self, context: Context) -> Offer | None:
        coverage = context.observation.coverage
        shortfalls = Gaps(context.observation).shortfalls()
        left = {s: items for s in shortfalls if (items := _list_open(context, s))}
        mutants = frozenset(mutant.id for mutant in list_survivors(context))
        if not (left or mutants or context.hidden_survivors):
            return None
        lines, branches = split_items(item for items in left.values() for item in items)
        names = dict.fromkeys(code(s.function.name, 60) for s in left if s.function)
        values = {
            "untested": not any(test != IMPORT and mask for test, mask in coverage.reach.items()),
            "standing": describe_missed(coverage),
            "functions": some(list(names), 5),
            "survivors": bool(mutants or context.hidden_survivors),
        }
        return Offer("continue.j2", values, lines, branches, mutants, aims_at_all=True)


def _list_open(context: Context, shortfall: Shortfall) -> list[Item]:
    """A vague request will not close a gap that has been spelt out in vain."""
    asked = {item: context.asked.get(key(PATHS, item), 0) for item in shortfall.items}
    return [item for item, times in asked.items() if times < PATIENCE]
