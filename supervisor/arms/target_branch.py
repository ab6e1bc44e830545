"""The `target_branch` arm: the missed paths that gain most, with the conditions on each."""

from scate.supervisor.arms.base import Context, Offer
from scate.supervisor.arms.listing import Room, due_gaps, key
from scate.supervisor.observe.callers import Calls
from scate.supervisor.observe.gaps import Gaps, Item, split, standing

_PATHS = 30
_PATHS_A_FUNCTION = 8


class TargetBranch:
    name = "target_branch"

    def offer(self, context: Context) -> Offer | None:
        gaps = Gaps(context.observation)
        calls, room = Calls(gaps.outline), Room(_PATHS)
        functions, items = [], set[Item]()
        for shortfall, paths in due_gaps(context, gaps, self.name, _PATHS_A_FUNCTION):
            through = calls.reached_through(shortfall.function)
            said = []
            for gap in paths:
                text = gaps.say(gap)
                if room.take(text, *(() if said else (shortfall.title, through))):
                    said.append((gap.line, text))
                    items |= gap.items
            if said:
                texts = [text for _, text in sorted(said)]
                functions.append({"title": shortfall.title, "through": through, "paths": texts})
            if room.is_full:
                break
        if not functions:
            return None
        values = {"standing": standing(context.observation.coverage), "functions": functions}
        keys = tuple(sorted(key(self.name, item) for item in items))
        return Offer("target_branch.j2", values, *split(items), items=keys)
