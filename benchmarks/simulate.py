"""Does the bandit earn its place? Plays every policy against simulated agents.

    python benchmarks/simulate.py tuning|held-out [--seeds N]
    python benchmarks/simulate.py fit|agreement

The first run downloads seven packages and measures their tests.
docs/method/results.md has the method.
"""

import argparse
import os
import tempfile
from collections.abc import Iterator
from functools import partial

from simulation import agreement, characters, subjects
from simulation.fit import fit
from simulation.memo import remembering
from simulation.tables import Benchmark
from simulation.trials import Modules


def benchmark(held_out: bool, seeds: int) -> Iterator[str]:
    training = Modules(subjects.TUNING, characters.BEYOND)
    scored = Modules(subjects.HELD_OUT, characters.BEYOND) if held_out else training
    cast = (*characters.TUNING, *characters.HELD_OUT) if held_out else characters.TUNING
    with remembering():
        yield from Benchmark(training, scored, cast, range(seeds)).report()


def refit() -> Iterator[str]:
    with remembering():
        yield from fit()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parts = parser.add_subparsers(required=True)
    for name, held_out, seeds in (("tuning", False, 3), ("held-out", True, 6)):
        part = parts.add_parser(name, help=f"replay every policy on the {name} modules")
        part.add_argument("--seeds", type=int, default=seeds, choices=range(1, 101), metavar="N")
        part.set_defaults(lines=partial(benchmark, held_out))
    part = parts.add_parser("fit", help="fit `strong` and `lazy` to the log of real turns")
    part.set_defaults(lines=refit)
    part = parts.add_parser("agreement", help="compare replays with real runs")
    part.set_defaults(lines=agreement.report)
    arguments = vars(parser.parse_args())
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SCATE_HOME"] = scratch
        for line in arguments.pop("lines")(**arguments):
            print(line, flush=True)


if __name__ == "__main__":
    main()
