"""The `deepen_setup` arm: code that is out of reach until state is built, and how to build it."""

from dataclasses import dataclass, field

from scate.policies.base import Prior
from scate.supervisor.arms.base import Context, Offer
from scate.supervisor.arms.listing import Room, key, list_due_gaps
from scate.supervisor.model.coverage import Item
from scate.supervisor.python.analysis.definitions import Definition, is_private
from scate.supervisor.python.analysis.fixtures import describe_fixture, find_fixtures
from scate.supervisor.python.analysis.gaps import Gaps, Shortfall, split_items
from scate.supervisor.python.analysis.setup import Setup, Setups

_FUNCTIONS = 8
_PATHS_A_FUNCTION = 5


@dataclass
class _Group:
    """A class and its methods, so that what they share is said once."""

    build: str
    attributes: dict[str, str] = field(default_factory=dict)
    collaborators: list[str] = field(default_factory=list)
    functions: list[dict[str, object]] = field(default_factory=list)


class DeepenSetup:
    name = "deepen_setup"
    title = "Build the missing set-up"
    description = "Names the state that missed code needs."
    prior = Prior(0.5)
    builds_state = True

    def offer(self, context: Context) -> Offer | None:
        gaps = Gaps(context.observation)
        setups, room = Setups(context.observation.target, context.root, gaps), Room(_FUNCTIONS)
        groups: dict[Definition | None, _Group] = {}
        items, names = set[Item](), set[str]()
        for shortfall, paths in list_due_gaps(context, gaps, _PATHS_A_FUNCTION):
            function = shortfall.function
            if not function or not _is_needed(setup := setups.describe(function, paths), shortfall):
                continue
            owner = function.owner if setup.build else None
            group = groups.get(owner, _Group(setup.build))
            attributes = {a: t for a, t in setup.attributes.items() if a not in group.attributes}
            collaborators = [c for c in setup.collaborators if c not in group.collaborators]
            said = gaps.describe(paths, setup.calls)
            entry = {"title": shortfall.title, "outside": setup.outside}
            shared = [setup.build, *attributes, *attributes.values(), *collaborators]
            if not room.take([*entry.values(), *said, *shared]):
                break
            group.attributes |= attributes
            group.collaborators += collaborators
            group.functions.append({**entry, "paths": said})
            groups[owner] = group
            items.update(*(gap.items for gap in paths))
            names.update(function.name.split("."))
        if not groups:
            return None
        found = find_fixtures(context.root, context.test_folders, names)
        values = {"groups": list(groups.values()), "fixtures": list(map(describe_fixture, found))}
        keys = tuple(sorted(map(key, items)))
        return Offer("deepen_setup.j2", values, *split_items(items), items=keys)


def _is_needed(setup: Setup, shortfall: Shortfall) -> bool:
    """Whether there is more to do than to make an object and call it."""
    private = shortfall.function and is_private(shortfall.function.node.name)
    indirect = private and shortfall.through
    return any((setup.attributes, setup.calls, setup.collaborators, setup.outside, indirect))
