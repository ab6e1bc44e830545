"""How far model-written suites compact, and how many kills they keep on mutants never consulted.

    python benchmarks/compaction.py SUITES [--seed N] [sqlparse] [tomlkit] [jinja]

SUITES has a folder of tests for each name. A command stands in for the agent and copies them into
the release, whose own tests are removed. A third of each sample is kept for evaluation.
"""

import argparse
import os
import shlex
import shutil
import tempfile
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from releases import fetch

from scate.supervisor import api
from scate.supervisor.model.observation import Figures
from scate.supervisor.model.reports import RunReport

JINJA_MODULES = ("environment", "filters", "loaders", "parser")


@dataclass(frozen=True)
class Suite:
    release: tuple[str, str]
    targets: tuple[str, ...]
    sample: int
    """Mutants for each target. 600 leaves compaction the 400 that it has by default."""


SUITES = {
    "sqlparse": Suite(("sqlparse", "0.5.3"), ("sqlparse/engine/grouping.py",), 600),
    "tomlkit": Suite(("tomlkit", "0.13.3"), ("tomlkit/container.py",), 600),
    "jinja": Suite(("jinja2", "3.1.6"), tuple(f"src/jinja2/{m}.py" for m in JINJA_MODULES), 120),
}


@dataclass
class Watcher:
    """Hears what the whole suite scores, and when the work on the last target ends."""

    whole: dict[str, Mapping[str, Any]] = field(default_factory=dict)
    stopped: float = 0.0

    def __call__(self, event: Mapping[str, Any]) -> None:
        if event["event"] in ("target", "turn"):
            self.whole[event["target"]] = event
        elif event["event"] == "stopped":
            self.stopped = time.monotonic()

    def reached(self, figure: str) -> int:
        return sum(each[figure][0] for each in self.whole.values())


def compact(suite: Suite, tests: Path, seed: int, watcher: Watcher) -> RunReport:
    release = fetch(*suite.release)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SCATE_HOME"] = f"{folder}/home"
        root = release.copy_to(Path(folder, "project"))
        shutil.rmtree(root / "tests")
        return api.run(
            *(str(root / target) for target in suite.targets),
            repo=root,
            listener=watcher,
            agent_cmd=f"mkdir -p tests; cp {shlex.quote(str(tests))}/*.py tests/",
            python=str(release.python),
            policy="once",
            seed=seed,
            tests={"format": False},  # or tests that a linter refuses would count as lost
            mutation={"limit": suite.sample, "evaluation_share": 1 / 3},
        )


def reached(figures: Iterable[Figures], figure: str) -> int:
    return sum(getattr(each, figure)[0] for each in figures)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("names", nargs="*", default=list(SUITES))
    options = parser.parse_intermixed_args()
    for name in options.names:
        watcher, started = Watcher(), time.monotonic()
        report = compact(SUITES[name], options.suites.resolve() / name, options.seed, watcher)
        if report.error:
            raise SystemExit(report.error)
        rows = {"cases": (len(report.tests), len(report.tests) + report.dropped)}
        for figure in (
            "lines",
            "branches",
            "shown_mutants",
            "hidden_mutants",
            "evaluation_mutants",
        ):
            kept = reached((target.after for target in report.targets), figure)
            rows[figure.replace("_mutants", " kills")] = kept, watcher.reached(figure)
        print(
            f"{name}: {watcher.stopped - started:.0f} s to verify and measure, "
            f"{time.monotonic() - watcher.stopped:.0f} s to deliver (load {os.getloadavg()[0]:.1f})"
        )
        print("".join(f"  Note: {note}\n" for note in report.notes), end="")
        for row, (kept, whole) in rows.items():
            print(f"  {row:17} {kept:5} of {whole:5} {kept / whole:7.1%}", flush=True)


if __name__ == "__main__":
    main()
