"""The `target_branch` arm: the missed paths that gain most, with the conditions on each."""

from scate.policies.base import Prior
from scate.supervisor.arms.base import Context, Offer
from scate.supervisor.arms.listing import Room, key, list_due_gaps
from scate.supervisor.model.coverage import Item
from scate.supervisor.python.analysis.gaps import Gaps, describe_missed, split_items

_MOST_PATHS = 40
_PATHS_A_FUNCTION = 8


class TargetBranch:
    name = "target_branch"
    title = "Reach missed branches"
    description = "Lists them, with the way to each."
    prior = Prior(0.6)

    def offer(self, context: Context) -> Offer | None:
        gaps, room = Gaps(context.observation), Room(_MOST_PATHS)
        functions, items = [], set[Item]()
        for shortfall, paths in list_due_gaps(context, gaps, _PATHS_A_FUNCTION):
            said = gaps.describe(paths)
            if not room.take([shortfall.title, *said], len(paths)):
                break
            functions.append({"title": shortfall.title, "paths": said})
            items.update(*(gap.items for gap in paths))
        if not functions:
            return None
        values = {"standing": describe_missed(context.observation.coverage), "functions": functions}
        keys = tuple(sorted(map(key, items)))
        return Offer("target_branch.j2", values, *split_items(items), items=keys)
