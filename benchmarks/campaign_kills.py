"""SIGKILL at seeded random moments, each followed by `resume`. It fails if anything is lost.

    python benchmarks/campaign_kills.py [--kills 50] [--seed 0]

Campaigns of six turns on two workers run one after another. A moment is an amount of CPU time
since the last start, so that load does not crowd the kills into start-up. A third of the kills wait
for an agent instead, which then hangs until something ends it.
"""

import argparse
import json
import random
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
from campaign_subject import Bench, cpu_seconds, family, scripted, workers_of
from repositories import git

MODULES, TURNS, PRICE = 3, 2, 0.01
MOST_CPU_SECONDS = 14.0
PATIENCE_SECONDS = 120.0
VICTIMS = ("the daemon", "a worker", "the daemon, its workers and their watchdogs")
ACCEPTED = "SELECT id, target, result FROM turns WHERE gain IS NOT NULL"
PAID = "SELECT id, cost_usd, cost_source FROM replies"


def alive(processes: Iterable[psutil.Process]) -> list[psutil.Process]:
    found = []
    for each in processes:
        with suppress(psutil.Error):
            if each.is_running() and each.status() != psutil.STATUS_ZOMBIE:
                found.append(each)
    return found


def working_in(folder: Path) -> list[psutil.Process]:
    """Agents, workers and tests all have the folder's name in their environment."""
    found = psutil.process_iter(["environ"])
    return alive(each for each in found if str(folder) in str(each.info["environ"]))


def eventually(condition: Callable[[], object], what: str) -> None:
    give_up = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < give_up, what
        time.sleep(0.2)


class KilledCampaign:
    def __init__(self, folder: Path) -> None:
        settings = {"policy": "fixed:continue", "max_turns": TURNS, "campaign": {"workers": 2}}
        self.bench = Bench(folder).make(MODULES, 4, **settings, **scripted(1, PRICE, PRICE))
        self.daemon = self.bench.campaign("start", "--foreground")
        self.seen: set[Any] = set()

    def wait(self, rng: random.Random) -> bool:
        """False if the campaign finished first."""
        folder, for_an_agent = self.bench.folder, rng.random() < 1 / 3
        moment = self._cpu() + rng.uniform(0, MOST_CPU_SECONDS)
        if for_an_agent:
            (folder / "hang").touch()
        while self.daemon.poll() is None:
            if (folder / "hanging").exists() if for_an_agent else self._cpu() >= moment:
                return True
            time.sleep(0.25)
        return False

    def kill(self, victim: str) -> tuple[str, str]:
        """Returns who was killed, and what the campaign was doing."""
        bench, phase = self.bench, self._phase()
        if (hang := bench.folder / "hang").exists():
            hang.unlink()
            time.sleep(2)  # for an agent that has just seen it
        everyone = list(family(self.daemon))
        agents = [each for each, line in everyone if line.startswith("sleep")]
        workers = workers_of(self.daemon)
        # A hanging agent would hold up the campaign if its own worker were spared.
        doomed = [each for each in workers if dict(family(each)).keys() & set(agents)]
        victim = VICTIMS[0] if victim == VICTIMS[1] and not workers else victim
        watchdogs = [each for each, line in everyone if "scate-watchdog" in line]
        chosen = [[self.daemon], doomed or workers[:1], [*watchdogs, self.daemon, *workers]]
        self._note()
        for each in chosen[VICTIMS.index(victim)]:
            with suppress(psutil.NoSuchProcess):
                each.kill()
        if victim == VICTIMS[0]:
            eventually(lambda: not working_in(bench.folder), "something outlived the daemon")
        self._resume(is_dead=victim != VICTIMS[1])
        eventually(lambda: not alive(agents), "an agent outlived `resume`")
        (bench.folder / "hanging").unlink(missing_ok=True)
        return victim, "an agent's turn" if agents else phase

    def check(self) -> Counter[str]:
        bench = self.bench
        report = bench.report(self.daemon)
        self._note()
        accepted, paid = bench.rows(ACCEPTED), bench.rows(PAID)
        assert [len(each["turns"]) for each in report["targets"]] == [TURNS] * MODULES, report
        assert len(accepted) == len(report["tests"]) == MODULES * TURNS, (accepted, report)
        assert bench.rows("SELECT sum(learnable) FROM turns") == [(len(accepted),)]
        assert git(bench.root, "rev-list", "--count", f"HEAD..{report['branch']}") == f"{MODULES}\n"
        assert abs(report["cost_usd"] - sum(usd for _, usd, _ in paid)) < 1e-9
        calls, sources = len((bench.folder / "calls").read_text()), Counter(row[2] for row in paid)
        assert sources["reported"] <= calls <= len(paid), (calls, paid)
        assert not git(bench.root, "status", "--porcelain")
        eventually(lambda: not working_in(bench.folder), "something outlived the campaign")
        return sources + Counter({"campaigns": 1, "turns": len(accepted), "agent calls": calls})

    def _resume(self, is_dead: bool) -> None:
        if not is_dead:
            assert self.bench.campaign("resume", output="status").wait() == 0
            return
        self.daemon.wait()
        has_begun = self.bench.rows("SELECT id FROM campaigns")
        self.daemon = self.bench.campaign("resume" if has_begun else "start", "--foreground")

    def _note(self) -> None:
        """No accepted turn and no payment may ever go, or change."""
        booked = f"{PAID} WHERE cost_source != 'estimated'"  # an estimate gives way to its reply
        now = {*self.bench.rows(ACCEPTED), *self.bench.rows(booked)}
        assert self.seen <= now, self.seen - now
        self.seen = now

    def _phase(self) -> str:
        rows = self.bench.rows("SELECT progress FROM campaigns")
        return str(json.loads(rows[0][0])["state"]) if rows else "starting"

    def _cpu(self) -> float:
        return cpu_seconds(self.daemon, *workers_of(self.daemon))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    rng, kills, totals = random.Random(given.seed), list[tuple[str, str]](), Counter[str]()
    while len(kills) < given.kills:
        with tempfile.TemporaryDirectory() as folder:
            campaign = KilledCampaign(Path(folder).resolve())
            try:
                while len(kills) < given.kills and campaign.wait(rng):
                    kills.append(campaign.kill(rng.choice(VICTIMS)))
                    print(f"{len(kills)}: {kills[-1][0]}, during: {kills[-1][1]}", flush=True)
                totals += campaign.check()
            finally:
                with suppress(psutil.NoSuchProcess):
                    campaign.daemon.kill()
    for counts in (*map(Counter, zip(*kills, strict=True)), totals):
        print(dict(counts))
    print(f"{len(kills)} kills lost nothing and left nothing running.")


if __name__ == "__main__":
    main()
