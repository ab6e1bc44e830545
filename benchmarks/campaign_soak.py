"""Memory and CPU time a turn, over a long campaign with the default policy and a scripted agent.

    python benchmarks/campaign_soak.py [--turns 1000] [--workers 2]

Every third turn adds a test, which goes through all the gates. The others edit the source, which
is rejected. Each costs $0.001, and the budget ends the campaign.
"""

import argparse
import tempfile
import time
from pathlib import Path

import psutil
from campaign_subject import Bench, cpu_seconds, scripted, workers_of
from repositories import git

PRICE = 0.001
WINDOWS = 10
JUDGED = "SELECT count(*) FROM turns WHERE gain IS NOT NULL"


def read_memory(process: psutil.Process) -> int:
    try:
        return process.memory_info().rss
    except psutil.NoSuchProcess:  # the campaign has just ended
        return 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=1000)
    parser.add_argument("--workers", default="2")
    given = parser.parse_args()
    settings = {"budget": (given.turns + 0.5) * PRICE, "max_turns": 12, **scripted(3, PRICE, PRICE)}
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder)).make(given.turns // 5, 8, **settings)
        daemon = bench.campaign("start", "--foreground", "--workers", given.workers)
        print("turns  CPU s a turn (daemon's part)  daemon MB  largest worker MB", flush=True)
        marks = [given.turns // 100, *(given.turns * n // WINDOWS for n in range(1, WINDOWS + 1))]
        marks[-1] -= given.turns // 100  # while the workers are still there
        last, peak = None, 0
        while daemon.poll() is None:
            peak = max(peak, read_memory(daemon))
            if marks and (turns := sum(row[0] for row in bench.rows(JUDGED))) >= marks[0]:
                workers, own = workers_of(daemon), cpu_seconds(daemon)
                now = (turns, own + cpu_seconds(*workers), own)
                if last and turns > last[0]:
                    taken, cpu, daemons = (a - b for a, b in zip(now, last, strict=True))
                    largest = max(map(read_memory, workers), default=0)
                    print(
                        f"{turns:5}  {cpu / taken:12.3f} ({daemons / taken:.3f})"
                        f"{read_memory(daemon) / 1e6:19.1f}  {largest / 1e6:17.1f}",
                        flush=True,
                    )
                last, marks = now, marks[1:]
            time.sleep(1)
        report = bench.report(daemon)
        worked = [len(each["turns"]) for each in report["targets"] if each["turns"]]
        commits = git(bench.root, "rev-list", "--count", f"HEAD..{report['branch']}").strip()
        print(
            f"{sum(worked)} turns on {len(worked)} of {len(report['targets'])} targets delivered "
            f"{len(report['tests'])} tests in {commits} commits. The daemon's peak, delivery "
            f"included, was {peak / 1e6:.0f} MB."
        )


if __name__ == "__main__":
    main()
