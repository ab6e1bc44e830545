"""`scate calibrate`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from scate.supervisor.cli import options
from scate.supervisor.cli.output import print_report

if TYPE_CHECKING:
    from rich.console import Console

    from scate.supervisor.python.requirements.calibration import Calibration

FEW_GROUPS = 10
USEFUL_AUC = 0.7


@click.command()
@click.argument("examples", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--model", metavar="NAME|DIR", help="The open model. Default: spotlight.model.")
@options.repo_option
@options.config_option
@options.json_option
def calibrate(
    examples: Path, model: str | None, repo: str, config: str | None, as_json: bool
) -> None:
    """Tune the spotlight judge's threshold on labelled examples.

    Each line of EXAMPLES is one test, with the requirements that it covers and misses, counted
    from 0. No settings are changed.

    \b
      {"requirements": ["Return the sum.", "Return None if it is empty."],
       "test": "assert total([]) is None", "covers": [1], "misses": [0]}

    \b
    Example:
      scate calibrate labelled.jsonl --model Qwen/Qwen2.5-Coder-7B-Instruct
    """
    from scate.supervisor.engine.log import open_log
    from scate.supervisor.python.requirements import calibration
    from scate.supervisor.python.requirements.judge import JudgeCache
    from scate.supervisor.python.requirements.spotlight import CachedScorer
    from scate.supervisor.report.progress import live_progress
    from scate.supervisor.settings.home import cache_folder
    from scate.supervisor.settings.load import load_settings

    flags = {"spotlight": {"model": model}}
    settings = load_settings(repo, config, flags).spotlight
    groups = calibration.read_examples(examples)
    scorer = CachedScorer(settings, JudgeCache(cache_folder()))
    pairs: list[calibration.ScoredPair] = []
    with live_progress() as listener:
        log = open_log(None, listener)
        for done, group in enumerate(groups):
            log.debug(
                "working", doing=f"Scoring with {settings.model}, {done} of {len(groups)} done"
            )
            pairs += calibration.score_group(scorer, group)
    result = calibration.calibrate(pairs)
    print_report(result, as_json, partial(_show, settings.model))


def _show(model: str, out: "Console", result: "Calibration") -> None:
    import yaml

    from scate.supervisor.report.terminal import say

    low, high = result.auc_interval
    say(
        out,
        f"{result.covering} covering pairs and {result.other} others, in {result.groups} groups.\n"
        f"AUC {result.auc:.2f} (95% interval {low:.2f} to {high:.2f}).\n"
        f"With τ tuned on other groups, {result.found:.0%} of the covering pairs are found, and "
        f"{result.mistaken:.0%} of the others are mistaken for covering.",
    )
    if result.groups < FEW_GROUPS:
        say(out, f"With under {FEW_GROUPS} groups the interval is too narrow. Add more.", "yellow")
    if low < USEFUL_AUC:
        say(
            out,
            f"The AUC may be under {USEFUL_AUC}, so expect many wrong verdicts. "
            "Try a larger model, or set requirements.judge to violation.",
            "yellow",
        )
    section = {"spotlight": {"model": model, "tau": round(result.tau, 6)}}
    say(out, f"\nFor your settings:\n\n{yaml.safe_dump(section).rstrip()}")
