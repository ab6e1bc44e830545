"""Hunt under scate, with one agent that finds and another that reviews.

    python benchmarks/real_bugs/supervised.py OUT --agent-cmd CMD --reviewer-cmd CMD [PACKAGE...]

The made-up claims are slipped in among the finder's, after its first turn on their module.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import textwrap
import time
from dataclasses import asdict
from pathlib import Path

from subjects import Subject, load_made_up, load_subjects

from scate.supervisor import api

ARMS = ("hunt_bugs", "hunt_properties", "cover_requirement")


class InTurn:
    """A policy that gives each hunting arm one turn, so that what each adds can be seen."""

    def weigh(self, situation, history):
        offered = {each.arm for each in situation.options}
        taken = {each.arm for each in situation.earlier}
        return {next((arm for arm in ARMS if arm in offered - taken), "stop"): 1.0}


def run_routed(release, root: Path, commands: list[str], *targets: str, **settings: object) -> dict:
    """Run scate on a copy of a release, with the finder's and the reviewer's commands."""
    began = time.monotonic()
    report = api.run(
        *targets,
        repo=root,
        agent_cmd=shlex.join([sys.executable, os.path.abspath(__file__), "--route", *commands]),
        agents={"command": {"options": {"answers_questions": True}}},
        python=str(release.python),
        project={"installed_from": str(release.root)},
        budget=50,
        turn_timeout="1h",
        **settings,
    )
    return {"seconds": time.monotonic() - began, "report": asdict(report)}


def hunt(subject: Subject, folder: Path, commands: list[str], **settings: object) -> None:
    release, root = subject.fetch(subject.buggy), subject.check_out(folder / "scate")
    os.environ["SCATE_HOME"] = str(folder.parent / "home")
    result = run_routed(release, root, commands, *subject.modules, **settings)
    (folder / "scate.json").write_text(json.dumps(result, indent=1))


def route(finder: str, reviewer: str) -> None:
    """Be scate's agent: pass a question to the reviewer, and an instruction to the finder."""
    if os.environ["SCATE_QUESTION"]:
        sys.exit(subprocess.run(reviewer, shell=True).returncode)
    subprocess.run(finder, shell=True, check=True)
    if os.environ.get("NOTHING_MADE_UP"):
        return
    file = Path(os.environ["SCATE_TEST_FILE"])
    text = file.read_text() if file.exists() else ""
    for name, claim in load_made_up().get(os.environ["SCATE_TARGET"], {}).items():
        if f"def test_{name}(" not in text:
            text += "" if "import pytest\n" in text else "\nimport pytest\n"
            text += f"\n\n@pytest.mark.xfail(strict=True, reason={claim['reason']!r})\n"
            text += f"def test_{name}():\n{textwrap.indent(claim['code'], '    ')}"
            file.parent.mkdir(exist_ok=True)
            file.write_text(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("packages", nargs="*")
    parser.add_argument("--agent-cmd", required=True)
    parser.add_argument("--reviewer-cmd", required=True)
    parser.add_argument("--policy", default="supervised:InTurn")
    parser.add_argument("--only", metavar="ARM", help="One turn of this arm, with no checking.")
    given = parser.parse_intermixed_args()
    settings = {"goal": "bugs", "policy": given.policy}
    if given.only:
        settings = {"goal": "tests", "policy": "random", "arms": [given.only], "max_turns": 1}
        settings |= {"mutation": {"limit": 0}, "requirements": {"judge": "none"}}
        os.environ["NOTHING_MADE_UP"] = "1"
    for each in load_subjects(given.packages):
        folder, commands = given.out.absolute() / each.name, [given.agent_cmd, given.reviewer_cmd]
        hunt(each, folder, commands, **settings)


if __name__ == "__main__":
    route(*sys.argv[2:]) if sys.argv[1:2] == ["--route"] else main()
