"""Requirements as a report shows them."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace

from scate.supervisor.observe.requirements.model import Standing


def verdict(standing: Standing) -> str:
    if standing.bugs:
        return "contradicted"
    if standing.doubted:
        return "doubted"
    return "claimed" if standing.is_claimed else standing.status.value


def as_shown(standings: Sequence[Standing], shown: Callable[[str], str]) -> tuple[Standing, ...]:
    """With paths as the user knows them."""

    def one(each: Standing) -> Standing:
        path = each.requirement.path
        return replace(
            each,
            requirement=replace(
                each.requirement, path=path if os.path.isabs(path) else shown(path)
            ),
            tests=tuple(map(shown, each.tests)),
            named_by=tuple(map(shown, each.named_by)),
            bugs=tuple(map(shown, each.bugs)),
        )

    return tuple(map(one, standings))
