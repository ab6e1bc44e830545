"""How far four workers pass the cap, with turns of $0.05 to $0.50 and a budget of $5.

    python benchmarks/campaign_budget.py [--seeds 5]

The scripted agent's turns are all rejected, and the budget ends the campaign.
"""

import argparse
import tempfile
from pathlib import Path

from campaign_subject import Bench, scripted

BUDGET, CHEAPEST, DEAREST = 5.0, 0.05, 0.5
MODULES = 40
"""No request is sent twice, so each takes only a few turns."""


def spent(seed: int, takes_a_cap: bool) -> float:
    agent = scripted(0, CHEAPEST, DEAREST, takes_a_cap=takes_a_cap)
    limits = {"budget": BUDGET, "max_turns": 50, "patience": 50, "policy": "fixed:continue"}
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder)).make(MODULES, 2, seed=1000 * seed, **limits, **agent)
        report = bench.report(bench.campaign("start", "--foreground", "--workers", "4"))
    assert "budget" in {each["stop_reason"] for each in report["targets"]}, report
    return float(report["cost_usd"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    seeds = range(parser.parse_args().seeds)
    for takes_a_cap, overshoot in ((False, DEAREST), (True, 1e-9)):
        totals = [spent(seed, takes_a_cap) for seed in seeds]
        kind = "keeps to" if takes_a_cap else "ignores"
        print(f"An agent that {kind} its cap:", *(f"${each:.2f}" for each in totals), flush=True)
        assert max(totals) <= BUDGET + overshoot


if __name__ == "__main__":
    main()
