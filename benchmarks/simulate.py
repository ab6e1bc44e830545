"""Does the bandit earn its place? Plays every policy against simulated agents.

    python benchmarks/simulate.py tuning|held-out [--seeds N]
    python benchmarks/simulate.py agreement

The first run downloads seven packages and measures their tests. docs/simulation.md has the method.
"""

import argparse
import os
import sys
import tempfile
from collections import defaultdict
from collections.abc import Sequence

from simulation import agreement, characters, subjects, targets
from simulation.measure import pool_of
from simulation.memo import remembering
from simulation.replay import Replay
from simulation.targets import COLD, EIGHT, TRAINED, Outcomes
from simulation.trials import BASELINES, LEARNERS, played, trained

from scate.policies.registry import make_policy


def replays(chosen: Sequence[subjects.Subject], **options: object) -> list[Replay]:
    return [Replay(pool_of(subject), subject.bare(), **options) for subject in chosen]


def play(
    scored: Sequence[subjects.Subject], cast: Sequence[characters.Character], seeds: range
) -> Outcomes:
    """The policies that learn always do so on the tuning modules."""
    training = replays(subjects.TUNING)
    modules = training if scored == subjects.TUNING else replays(scored)
    done, tireless = replays(scored, finished=True), replays(scored, arms=["continue"], patience=8)
    bare, finished, no_history = defaultdict(dict), defaultdict(dict), dict.fromkeys(seeds, ())
    for character in cast:
        for name in (*BASELINES, COLD, TRAINED):
            print(f"{character.name}: {name}", file=sys.stderr)
            policy, histories = make_policy("bandit" if name == COLD else name), no_history
            if name in LEARNERS:
                histories = {seed: trained(policy, character, training, seed) for seed in seeds}
            bare[name][character.name] = played(policy, character, modules, histories)
            if name in ("rule", COLD, *LEARNERS):
                finished[name][character.name] = played(policy, character, done, histories)
        plain = make_policy("fixed:continue")
        bare[EIGHT][character.name] = played(plain, character, tireless, no_history)
    return Outcomes(bare, finished)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("part", choices=("tuning", "held-out", "agreement"))
    parser.add_argument("--seeds", type=int, default=5, choices=range(1, 101), metavar="N")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ["SCATE_HOME"] = home
        if args.part == "agreement":
            for line in agreement.report():
                print(line, flush=True)
            return
        scored, cast = subjects.TUNING, characters.TUNING
        if args.part == "held-out":
            scored, cast = subjects.HELD_OUT, (*cast, *characters.HELD_OUT)
        for subject in (*subjects.TUNING, *scored):
            pool_of(subject)
        with remembering():
            print(*targets.report(play(scored, cast, range(args.seeds))), sep="\n")


if __name__ == "__main__":
    main()
