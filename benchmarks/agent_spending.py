"""What the real agent CLIs spend under `scate run`, on their default models and a scripted server.

    python benchmarks/agent_spending.py budget [AGENT...]
    python benchmarks/agent_spending.py cache [AGENT...] [--scate PROGRAM]

`budget` has a model that never tires, and sets the server's bill beside the budget and what scate
booked. `cache` takes five targets through three turns, and counts the bytes that no prompt cache
could have served. `--scate` names another installation to measure.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from bisect import bisect
from collections import Counter
from dataclasses import replace
from itertools import count
from pathlib import Path

from genai_prices import Usage, calc_price

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from scate.adapters.base import Tokens
from support import clis
from support.model_server import ModelServer, Say, Shell, Write
from support.projects import repository

BUDGET = 0.5
REQUEST = Tokens(input=2000, cached=18_000, output=600)
TARGETS, TURNS, BANDS = 5, 3, 8
MODULE = "def fee(amount):\n" + "".join(
    f"    if amount < {10 * (band + 1)}:\n        return {band}\n" for band in range(BANDS)
)
POLICY = """
class InTurn:
    def weigh(self, situation, history):
        wanted = ("continue", "target_branch", "add_mutants")[len(situation.earlier)]
        offered = [option.arm for option in situation.options]
        return {wanted if wanted in offered else offered[0]: 1.0}
"""


def run_scate(scate, name, server, targets, settings):
    """Return the run's report."""
    with tempfile.TemporaryDirectory(dir=Path.home()) as temporary:
        folder = Path(temporary)
        files = {f"src/shop/fees{number}.py": MODULE for number in range(targets)}
        project = repository(folder / "shop", files | {"src/shop/__init__.py": ""})
        (folder / "scate.yaml").write_text(json.dumps(settings | {"mutation": {"limit": 8}}))
        (folder / "plugins").mkdir()
        (folder / "plugins/in_turn.py").write_text(POLICY)
        options = ["--repo", project, "--python", sys.executable, "--config", folder / "scate.yaml"]
        env = clis.environment(name, folder / "home", server)
        done = subprocess.run(
            [scate, "run", *files, *options, "--agent", name, "--json"],
            env=env | {"SCATE_HOME": str(folder / "state"), "PYTHONPATH": str(folder / "plugins")},
            capture_output=True,
            text=True,
        )
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def write_test(target, band):
    test = f"def test_{target}_{band}():\n    assert fee({10 * band}) == {min(band, BANDS)}\n"
    path = f"tests/test_fees{target}_{band}.py"
    return [
        Write(path, f"from shop.fees{target} import fee\n\n\n{test}"),
        Shell(f"./.scate/test -q {path}"),
    ]


def bill(server):
    """Each request at its model's list price, or at the one in opencode's settings."""
    usage = Usage(
        input_tokens=REQUEST.input + REQUEST.cached,
        cache_read_tokens=REQUEST.cached,
        output_tokens=REQUEST.output,
    )
    return sum(
        replace(server.bill, replies=replies).dollars
        if model == "m"
        else replies * float(calc_price(usage, model).total_price)
        for model, replies in server.replies.items()
    )


def measure_budget(scate, name):
    steps = [step for band in range(100) for step in write_test(0, band)]
    with ModelServer(steps, REQUEST) as server:
        booked = run_scate(scate, name, server, 1, {"budget": BUDGET})["cost_usd"]
    billed, model = bill(server), server.replies.most_common(1)[0][0]
    return (
        f"{model} | {server.bill.replies} requests | billed ${billed:.3f} | "
        f"{billed / BUDGET:.2f} of the budget | booked ${booked:.3f} | {booked / billed - 1:+.1%}"
    )


def as_cached(body):
    """A request in the order in which a provider caches it, without the marks that move."""
    keys = ("tools", "system", "systemInstruction", "instructions", "messages", "contents", "input")
    parts = [body[key] for key in keys if key in body]
    return "".join(json.dumps(strip_marks(each)) for part in parts for each in as_list(part))


def as_list(part):
    return part if isinstance(part, list) else [part]


def strip_marks(value):
    if isinstance(value, list):
        return [strip_marks(each) for each in value]
    if not isinstance(value, dict):
        return value
    kept = {key: strip_marks(each) for key, each in value.items() if key != "cache_control"}
    if isinstance(kept.get("content"), str):  # Only a block can carry a mark, so it turns into one.
        kept["content"] = [{"type": "text", "text": kept["content"]}]
    return dict(sorted(kept.items(), reverse=True))


def count_shared(text, earlier):
    """The length of the longest start of `text` with which an earlier request began."""
    lengths = range(1, len(text) + 1)
    return bisect(lengths, False, key=lambda n: not any(e.startswith(text[:n]) for e in earlier))


def measure_cache(scate, name):
    bands = [count() for _ in range(TARGETS)]

    def take_turn(prompt):
        target = int(Counter(re.findall(r"fees(\d)", prompt)).most_common(1)[0][0])
        return [*write_test(target, next(bands[target])), Say("Written.")]

    settings = {"policy": "in_turn:InTurn", "max_turns": TURNS, "budget": 100}
    with ModelServer(take_turn) as server:
        report = run_scate(scate, name, server, TARGETS, settings)
    sent = [as_cached(request.body) for request in server.requests]
    shared = [count_shared(text, sent[:number]) for number, text in enumerate(sent)]
    total, turns = sum(map(len, sent)), sum(len(each["turns"]) for each in report["targets"])
    return (
        f"{turns} turns | {len(sent)} requests | {total / 1000:,.0f} kB sent | "
        f"{(total - sum(shared)) / 1000:,.0f} kB uncached"
    )


def main():
    measures = {"budget": measure_budget, "cache": measure_cache}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("measure", choices=measures)
    parser.add_argument("agents", nargs="*", default=list(clis.MODELS))
    parser.add_argument("--scate", default=Path(sys.executable).with_name("scate"))
    chosen = parser.parse_args()
    clis.isolate_script()
    for name in chosen.agents:
        print(f"{name} | {measures[chosen.measure](chosen.scate, name)}", flush=True)


if __name__ == "__main__":
    main()
