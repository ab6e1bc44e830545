"""A policy: it sees numbers, and gives each arm a probability."""

from collections import Counter
from collections.abc import Mapping, Sequence

from scate.policies.base import STOP, Experience, Situation


class EachOnce:
    """Gives each arm one turn on a target, starting with those that the log knows least."""

    def weigh(self, situation: Situation, history: Sequence[Experience]) -> Mapping[str, float]:
        used = {result.arm for result in situation.earlier}
        unused = [option.arm for option in situation.options if option.arm not in used]
        if not unused:
            return {STOP: 1.0}
        logged = Counter(turn.result.arm for turn in history)
        return {min(unused, key=lambda arm: logged[arm]): 1.0}
