"""A model behind an OpenAI-compatible endpoint: one plain prompt, and then supervised by scate.

Run it as `python benchmarks/open_model.py URL MODEL`, with a URL such as http://localhost:8080/v1.
Both sides work on `examples/parcels` at temperature 0. The plain prompt's file is the reply's first
code block as it stands, and it runs with your rights.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx

from scate.supervisor import api
from scate.supervisor.model.reports import TargetReport

EXAMPLE = Path(__file__).parents[1] / "examples" / "parcels"
PROMPT = """\
This is {path}. Import from it with `from parcels.{name} import ...`.

```python
{source}
```

Write thorough pytest tests for it. Reply with one Python code block."""
RAW_FILE = "tests/test_plain.py"
SECONDS = 3600


def plain_reply(chosen: argparse.Namespace, path: str) -> str:
    prompt = PROMPT.format(path=path, name=chosen.module, source=(EXAMPLE / path).read_text())
    body = {
        "model": chosen.model,
        "messages": [{"role": "user", "content": prompt}],
        "max_tokens": chosen.max_tokens,
        "temperature": 0,
    }
    response = httpx.post(f"{chosen.url}/chat/completions", json=body, timeout=SECONDS)
    return str(response.raise_for_status().json()["choices"][0]["message"]["content"])


def plain_row(project: Path, path: str, reply: str) -> str:
    """Its coverage is that of the project's own tests and the new ones that pass."""
    block = re.search(r"```\w*\n(.*?)(?:```|\Z)", reply, re.DOTALL)
    code = block[1] if block else reply
    (project / RAW_FILE).write_text(code)
    written = len(re.findall(r"^\s*def test", code, re.MULTILINE))
    printed = _python(project, "pytest", "-q", "-rp", "--continue-on-collection-errors")
    passed = re.findall(r"^PASSED (.+)", printed, re.MULTILINE)
    _python(project, "coverage", "run", "--branch", "-m", "pytest", *passed)
    totals = json.loads(_python(project, "coverage", "json", "-q", "-o-", path))["totals"]
    new = sum(test.startswith(RAW_FILE) for test in passed)
    return f"{written} | {new} | {totals['covered_branches']} of {totals['num_branches']}"


def supervised(chosen: argparse.Namespace, project: Path, path: str) -> TargetReport:
    options = {"base_url": chosen.url, "max_tokens": chosen.max_tokens, "temperature": 0}
    report = api.run(
        path,
        repo=project,
        python=sys.executable,
        agent="openai",
        agents={"openai": {"options": options}},
        model=chosen.model,
        max_turns=chosen.turns,
        turn_timeout=SECONDS,
        idle_timeout=SECONDS,
        reward={"usd_per_hour": 0},  # A local model is free, however slow.
    )
    if report.error:
        sys.exit(report.error)
    return report.targets[0]


def print_turns(target: TargetReport) -> None:
    for number, turn in enumerate(target.turns, 1):
        print(f"Turn {number}: {turn.arm}, {turn.outcome}, {len(turn.kept)} kept")
        for each in turn.rejected:
            print(f"  {each.what}: {each.reason.splitlines()[0]}")
    print(f"Stopped: {target.stop_reason}\nBefore: {target.before}\nAfter: {target.after}")


def _python(project: Path, module: str, *args: str) -> str:
    command = [sys.executable, "-m", module, *args]
    return subprocess.run(command, cwd=project, capture_output=True, text=True, timeout=300).stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("model")
    parser.add_argument("--module", default="rates", choices=("rates", "shipment", "tracking"))
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--max-tokens", type=int, default=500)
    chosen = parser.parse_args()
    folder, path = Path(tempfile.mkdtemp(prefix="open-model-")), f"src/parcels/{chosen.module}.py"
    os.environ["SCATE_HOME"] = str(folder / "home")  # Nothing learned earlier plays a part.
    print(f"The replies and the patch will be in {folder}.\n", flush=True)

    plain = plain_row(shutil.copytree(EXAMPLE, folder / "plain"), path, plain_reply(chosen, path))
    print("| | Tests written | Passing | Branches |\n| --- | --- | --- | --- |")
    print(f"| One plain prompt | {plain} |", flush=True)
    target = supervised(chosen, shutil.copytree(EXAMPLE, folder / "supervised"), path)
    kept = sum(len(turn.kept) for turn in target.turns)
    written = kept + sum(len(turn.rejected) for turn in target.turns)
    print("| Supervised | {} | {} | {} of {} |\n".format(written, kept, *target.after.branches))
    print_turns(target)


if __name__ == "__main__":
    main()
