"""Does the bandit earn its place? Plays every policy against simulated agents.

    python benchmarks/simulate.py tuning|held-out [--seeds N]
    python benchmarks/simulate.py agreement
    python benchmarks/simulate.py reality SCATE_HOME

The first run downloads seven packages and measures their tests. docs/simulation.md has the method.
"""

import argparse
import os
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from simulation import agreement, characters, reality, subjects, targets
from simulation.measure import pool_of
from simulation.memo import remembering
from simulation.replay import Replay
from simulation.targets import COLD, EIGHT, TRAINED, Outcomes
from simulation.trials import BASELINES, LEARNERS, make_policy, played, trained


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


def benchmark(held_out: bool, seeds: int) -> Iterator[str]:
    scored = subjects.HELD_OUT if held_out else subjects.TUNING
    cast = (*characters.TUNING, *characters.HELD_OUT) if held_out else characters.TUNING
    with remembering():
        yield from targets.report(play(scored, cast, range(seeds)))


def beside_reality(home: Path) -> Iterator[str]:
    if not (home / "scate.db").exists():
        sys.exit(f"There is no scate.db in {home}. Name the SCATE_HOME of some real runs.")
    with remembering():
        yield from reality.report(home)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parts = parser.add_subparsers(required=True)
    for name, held_out in (("tuning", False), ("held-out", True)):
        part = parts.add_parser(name, help=f"replay every policy on the {name} modules")
        part.add_argument("--seeds", type=int, default=5, choices=range(1, 101), metavar="N")
        part.set_defaults(lines=partial(benchmark, held_out))
    part = parts.add_parser("agreement", help="compare replays with real runs")
    part.set_defaults(lines=agreement.report)
    part = parts.add_parser("reality", help="compare a store with the priors and with `strong`")
    part.add_argument("home", type=Path)
    part.set_defaults(lines=beside_reality)
    arguments = vars(parser.parse_args())
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SCATE_HOME"] = scratch
        for line in arguments.pop("lines")(**arguments):
            print(line, flush=True)


if __name__ == "__main__":
    main()
