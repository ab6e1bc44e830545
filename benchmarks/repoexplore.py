"""RepoExploreBench: 93 modules of nine packages, each to be tested from nothing.

\b
    python benchmarks/repoexplore.py count
    python benchmarks/repoexplore.py run click flask.ctx --out results --agent claude --budget 1
    python benchmarks/repoexplore.py equal results other --at 0.25 --at 0.5

A NAME is a package or a module of repoexplore.csv. By default it is all of them.
"""

import json
import os
import tempfile
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict
from hashlib import sha256
from importlib.metadata import version
from itertools import accumulate
from pathlib import Path
from statistics import fmean
from typing import Any

import click
from repoexplore_count import PUBLISHED_WITH, differences, plain_reports
from repoexplore_setup import Bench, Module, modules, set_up

from scate.supervisor import api
from scate.supervisor.cli import options
from scate.supervisor.cli.app import App
from scate.supervisor.errors import ScateError, UsageError
from scate.supervisor.model.job import Stop
from scate.supervisor.model.observation import share
from scate.supervisor.model.quoting import printable, some
from scate.supervisor.model.reports import Measured
from scate.supervisor.report.progress import live_progress
from scate.supervisor.settings.load import load_settings
from scate.supervisor.settings.model import Settings
from scate.supervisor.store.store import Store

NO_NETWORK = {"mode": "required", "network": False}
CUT_SHORT = (Stop.USAGE_LIMIT, Stop.AGENT_FAILED, Stop.ERROR)
Row = dict[str, Any]
"""One attempt at a module: its name, and what `scate run --json` prints."""

app = App(help=__doc__)
names_argument = click.argument("names", nargs=-1, metavar="[NAME]...")


@app.command()
@names_argument
@click.option("--mutants", default=0, help="Mutants to try in each module. Default: none.")
def count(names: tuple[str, ...], mutants: int) -> None:
    """Hold `scate measure` to plain coverage.py, module by module."""
    chosen, bench, current = modules(names), set_up(), version("coverage")
    ours = _measured(bench, chosen, mutants)
    new, old = (plain_reports(bench, chosen, each) for each in (current, PUBLISHED_WITH))
    counts = {
        each: (ours[each].branches[1], _branches(new[each]), _branches(old[each]))
        for each in chosen
    }
    _table(
        ("Module", "scate", f"coverage.py {current}", f"coverage.py {PUBLISHED_WITH}", "Mutants"),
        *((each.name, *counts[each], ours[each].mutants[1]) for each in chosen),
        ("All", *map(sum, zip(*counts.values(), strict=True)), ""),
    )
    causes: Counter[str] = Counter()
    for each in chosen:
        causes.update(differences(bench, each, old[each], new[each]))
    _table(
        (f"Only {PUBLISHED_WITH} counts", "Branches"),
        *(row for row in causes.most_common() if row[1]),
    )
    if wrong := [each.name for each, (own, plain, _) in counts.items() if own != plain]:
        raise ScateError(f"scate and coverage.py {current} disagree on {', '.join(wrong)}.")


def _measured(bench: Bench, chosen: Sequence[Module], mutants: int) -> dict[Module, Measured]:
    measured: dict[Module, Measured] = {}
    with tempfile.TemporaryDirectory() as home:
        os.environ["SCATE_HOME"] = home
        for package in dict.fromkeys(each.package for each in chosen):
            click.echo(f"Measuring {package}", err=True)
            own = {each.path: each for each in chosen if each.package == package}
            report = api.measure(*own, **_place(bench, package), mutation={"limit": mutants})
            measured |= {own[each.path]: each for each in report.targets}
    return measured


def _branches(report: Mapping[str, Any]) -> int:
    return int(report["summary"]["num_branches"])


@app.command()
@names_argument
@click.option("--out", required=True, type=Path, metavar="DIR", help="Results, and scate's home.")
@click.option("--config", type=Path, metavar="FILE", help="More settings.")
@options.agent_options
@options.policy_option
@options.limit_options
def run(names: tuple[str, ...], out: Path, config: Path | None, **settings: str | None) -> None:
    """Run an agent on each module that has no result yet. The budget is for each module."""
    if not settings["agent"] and not settings["agent_cmd"]:
        raise UsageError("Name the agent, with --agent or --agent-cmd.")
    chosen, bench = modules(names), set_up()
    os.environ["SCATE_HOME"] = str(out.absolute() / "home")  # Nothing learned elsewhere counts.
    results = Results(out, load_settings(bench.folder, config, settings))
    finished = results.finished()
    waiting = [each for each in chosen if each.name not in finished]
    for number, module in enumerate(waiting, 1):
        click.echo(f"{module.name} ({number} of {len(waiting)})", err=True)
        row = _attempt(bench, module, {**settings, "config": config})
        results.add(row)
        if row["interrupted"]:
            raise KeyboardInterrupt
        if not _is_finished(row):
            click.echo(printable(row["error"] or " ".join(row["notes"])), err=True)
        if _stop(row) == Stop.USAGE_LIMIT:
            break
    finished = results.finished()
    _summarise([finished[each.name] for each in chosen if each.name in finished])
    if lost := sum(row["cost_usd"] for row in results.rows() if not _is_finished(row)):
        print(f"Failed and interrupted attempts cost another ${lost:.2f}.")
    if left := [each.name for each in chosen if each.name not in finished]:
        raise ScateError(f"No result for {some(left, 5)}. The same command tries again.")


@app.command()
@click.argument("folders", nargs=-1, required=True, type=Path, metavar="DIR...")
@click.option("--at", "budgets", multiple=True, required=True, type=float, metavar="USD")
def equal(folders: tuple[Path, ...], budgets: tuple[float, ...]) -> None:
    """Compare the results of `run` at equal cost: the mean share of branches that it had bought."""
    headings = ("Results", "Modules", "First turn", "Its cost", *(f"${e:.2f}" for e in budgets))
    rows = (_level(folder, budgets) for folder in folders)
    _table((*headings, "At the end", "Its cost", "Branches"), *rows)


def _level(folder: Path, budgets: Sequence[float]) -> list[object]:
    with closing(Store(folder / "home")) as store:
        jobs = [
            store.list_jobs(row["run"])[0] for row in _read_attempts(folder) if _is_finished(row)
        ]
    paths = [
        [
            (spent, turn.figures.branches)
            for spent, turn in zip(
                accumulate(each.result.cost_usd for each in job.turns), job.turns, strict=True
            )
        ]
        for job in jobs
    ]

    def after(turn: int) -> tuple[str, str]:
        costs, pairs = zip(*(path[turn] for path in paths), strict=True)
        return f"{fmean(map(share, pairs)):.0%}", f"${fmean(costs):.2f}"

    def within(usd: float) -> str:
        best = (max((share(pair) for spent, pair in p if spent <= usd), default=0) for p in paths)
        return f"{fmean(best):.0%}"

    reached = f"{fmean(path[-1][1][0] for path in paths):.1f}"
    return [folder.name, len(jobs), *after(0), *map(within, budgets), *after(-1), reached]


class Results:
    """A file for each attempt, beside a digest of the settings that all of them share."""

    def __init__(self, out: Path, settings: Settings) -> None:
        self.folder, self.stamp = out / "attempts", out / "settings.sha256"
        # A digest, since an agent's command and settings may hold a key.
        self.digest = sha256(settings.model_dump_json().encode()).hexdigest()
        if self.finished() and self.stamp.read_text() != self.digest:
            raise UsageError(f"{out} holds results of other settings. Give another --out.")

    def rows(self) -> list[Row]:
        return _read_attempts(self.folder.parent)

    def finished(self) -> dict[str, Row]:
        return {row["module"]: row for row in self.rows() if _is_finished(row)}

    def add(self, row: Row) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        self.stamp.write_text(self.digest)
        partial = self.folder / "partial"
        partial.write_text(json.dumps(row, indent=2))
        partial.rename(self.folder / f"{row['run']}-{row['module']}.json")


def _read_attempts(out: Path) -> list[Row]:
    return [json.loads(file.read_text()) for file in sorted(out.glob("attempts/*.json"))]


def _is_finished(row: Row) -> bool:
    return not row["error"] and not row["interrupted"] and _stop(row) not in CUT_SHORT


def _stop(row: Row) -> str:
    return str(row["targets"][0]["stop_reason"]) if row["targets"] else Stop.ERROR


def _attempt(bench: Bench, module: Module, settings: Mapping[str, Any]) -> Row:
    with live_progress() as listener:
        place = _place(bench, module.package)
        report = api.run(module.path, listener=listener, **place, **settings)
    return {"module": module.name, **asdict(report)}


def _place(bench: Bench, package: str) -> dict[str, Any]:
    return {"repo": bench.project(package), "python": str(bench.python), "sandbox": NO_NETWORK}


def _summarise(rows: Sequence[Row]) -> None:
    if not rows:
        return
    figures = {row["module"]: _figures(row) for row in rows}
    means = [fmean(column) for column in zip(*figures.values(), strict=True)]
    _table(
        ("Module", "Branches", "Reached", "%", "Killed %", "Tests", "Turns", "USD"),
        *(
            (name, *(f"{round(each, 1):g}" for each in counts), f"{usd:.3f}")
            for name, (*counts, usd) in (*figures.items(), (f"Mean of {len(rows)}", means))
        ),
    )


def _figures(row: Row) -> tuple[float, ...]:
    (target,) = row["targets"]
    (reached, total), (killed, tried) = target["after"]["branches"], target["after"]["mutants"]
    return (
        *(total, reached, 100 * share((reached, total))),
        100 * killed / tried if tried else float("nan"),
        *(len(row["tests"]), len(target["turns"]), row["cost_usd"]),
    )


def _table(headings: Sequence[str], *rows: Iterable[object]) -> None:
    for row in (headings, ["---"] * len(headings), *rows):
        print(f"| {' | '.join(map(str, row))} |")
    print(flush=True)


if __name__ == "__main__":
    app()
