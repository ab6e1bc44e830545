"""How long the report of a large campaign takes to write, and to open in Chromium.

    python benchmarks/report_size.py [--targets 500]

The campaign is made up. Each target has 300 lines, 200 mutants, 10 requirements, 4 turns and
40 new tests, of which 20 are delivered.
"""

import argparse
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from scate.adapters.base import Outcome, Reply
from scate.policies.base import Choice, Option, Result, Situation
from scate.supervisor.model.coverage import FileCoverage
from scate.supervisor.model.gain import Gain
from scate.supervisor.model.job import Job, Stop
from scate.supervisor.model.mutants import Fate, Judgement, Mutant, MutantSite
from scate.supervisor.model.observation import figures_of
from scate.supervisor.model.reports import RunReport
from scate.supervisor.model.requirements import Requirement, Standing
from scate.supervisor.model.results import CaseResult, CaseStatus
from scate.supervisor.model.run import RunHeader
from scate.supervisor.model.serial import to_json
from scate.supervisor.model.survey import Baseline, Survey
from scate.supervisor.model.target import TargetSpec
from scate.supervisor.model.turn import Cost, JudgedTurn
from scate.supervisor.model.work import FinalTests, Rejection, Work
from scate.supervisor.report.assemble import report_target
from scate.supervisor.report.claims import BugBook
from scate.supervisor.report.page.progress_chart import FEATURES
from scate.supervisor.store.store import Store

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.browser import chromium

RUN = "20260101-000000-0000"
LINES, MUTANTS, REQUIREMENTS, TURNS, TESTS = 300, 200, 10, 4, 40
STATEMENT = '    total = total + rate(order, "express", weight={})'
INSTRUCTION = "Reach the branch at line 12, where `order.weight > limit` must be true.\n" * 40
OPEN_ONE = """
const done = arguments[0];
addEventListener("hashchange", () => requestAnimationFrame(() => setTimeout(done)));
location.hash = "target-2";
"""
SEARCH = """
const box = Object.assign(document.getElementById("search"), { value: "case_39" });
box.dispatchEvent(new Event("input"));
requestAnimationFrame(() => setTimeout(arguments[0]));
"""


def made_up_job(number: int, rng: random.Random) -> tuple[FileCoverage, Job]:
    path, file = f"src/shop/part_{number}.py", f"tests/test_part_{number}.py"
    tests = [f"{file}::test_case_{n}" for n in range(TESTS)]
    lines = tuple(range(1, LINES + 1))
    branches = tuple((line, line + step) for line in lines[:-2:6] for step in (1, 2))

    def reach(names: list[str]) -> dict[str, int]:
        size = len(lines) + len(branches)
        return {name: sum(1 << bit for bit in rng.sample(range(size), 25)) for name in names}

    def judged(line: int) -> Judgement:
        text = STATEMENT.format(line)
        site = MutantSite((line, 12, line, len(text)), False, line, "None")
        mutant = Mutant(
            f"m{line:010}", line, "price", "return", text, "    total = None", site=site
        )
        if rng.random() < 0.15:
            return Judgement(mutant, Fate.SURVIVED)
        return Judgement(mutant, Fate.KILLED, rng.choice(tests[::2]))

    before = FileCoverage(lines, branches, reach([f"tests/test_old.py::t{n}" for n in range(10)]))
    mutants = tuple(map(judged, lines[:MUTANTS]))
    content = "".join(f"def test_{n}():\n    assert price({n}) == {n}\n" * 4 for n in range(TESTS))
    promise = "Raises ValueError if the weight is not positive."
    return before, Job(
        *(
            TargetSpec(path),
            file,
            figures_of(before, [replace(m, fate=Fate.SURVIVED) for m in mutants]),
        ),
        *(before.plus(FileCoverage(lines, branches, reach(tests))), mutants),
        own=Work(
            {file: content.encode()}, {test: CaseResult(test, CaseStatus.PASSED) for test in tests}
        ),
        stop=Stop.POLICY,
        requirements=tuple(
            Standing(Requirement(f"r{n}", promise, path, n)) for n in range(REQUIREMENTS)
        ),
    )


def take_turns(store: Store, job: Job) -> Job:
    store.begin_job(RUN, job, "".join(f"{STATEMENT.format(n + 1)}\n" for n in range(LINES)))
    weights = {"continue": 0.8, "target_branch": 0.1, "add_mutants": 0.1}
    rejected = (Rejection(f"{job.test_file}::test_wrong", "it fails: assert 10 == 9"),)
    for step in range(TURNS):
        features = dict.fromkeys(FEATURES.values(), 0.4 + step / 10)
        situation = Situation(features, tuple(Option(arm, 1) for arm in weights), (), 0.05)
        store.begin_turn(RUN, job, "made up", situation, weights, Choice("continue", 0.8))
        call = store.open_call(RUN, job.target.label, INSTRUCTION, 0, is_question=False)
        store.close_call(call, Reply(Outcome.DONE), Cost(0.1, "reported"), "")
        kept = tuple(job.own.tests)[step::TURNS]
        turn = JudgedTurn(Result("continue", 9, 0.1), 0.8, 0.35, "done", kept, rejected)
        job = replace(job, turns=(*job.turns, turn))
        store.end_turn(RUN, job, Gain())
    return job


def record_campaign(store: Store, targets: int) -> None:
    rng = random.Random(0)
    made = [made_up_job(number, rng) for number in range(targets)]
    before = {job.target.path: coverage for coverage, job in made}
    baseline = Baseline({}, frozenset(), {}, before, {}, frozenset(), frozenset(), 1.0)
    survey = Survey(baseline, tuple(job.target for _, job in made), {})
    header = RunHeader("0", "made up", "0", "made up", None, "", {"policy": "bandit"})
    store.db.execute(
        "INSERT INTO runs (id, started, repo, header, survey) VALUES (?, ?, '/shop', ?, ?)",
        (RUN, time.time(), to_json(header), to_json(survey)),
    )
    jobs = [take_turns(store, job) for _, job in made]
    tests = dict(each for job in jobs for each in list(job.own.tests.items())[::2])
    final = FinalTests(
        Work({path: data for job in jobs for path, data in job.own.files.items()}, tests),
        {job.target.path: job.coverage.without(list(job.own.tests)[1::2]) for job in jobs},
        {job.target.label: job.mutants for job in jobs},
    )
    bugs = BugBook(jobs, str, Path())
    summaries = tuple(
        report_target(
            *(job.target, job, final, None),
            spell=str,
            span=range(LINES + 1),
            baseline=coverage,
            bugs=bugs,
        )
        for job, coverage in zip(jobs, before.values(), strict=True)
    )
    report = RunReport(RUN, None, None, 0.1 * TURNS * targets, summaries, tests=tuple(tests))
    store.end_run(replace(report, dropped=len(tests)), final)
    store.db.commit()


def write(home: Path, option: str) -> Path:
    file = home / f"report.{option}"
    command = [sys.executable, "-P", "-m", "scate.supervisor", "report", RUN]
    command += [f"--{option}", str(file)]
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    subprocess.run(command, env=os.environ | {"SCATE_HOME": str(home)}, check=True)
    after, wall = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic() - began
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"--{option}: {cpu:.1f} CPU s, {wall:.1f} s, {file.stat().st_size / 1e6:.2f} MB")
    return file


def browse(page: Path) -> None:
    if not (browser := chromium()):
        sys.exit("Install chromium and chromedriver to time the page.")

    def busy() -> float:
        """The CPU time of the page's main thread, which the machine's load affects least."""
        metrics = browser.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
        return 1000 * next(each["value"] for each in metrics if each["name"] == "TaskDuration")

    with browser:
        browser.execute_cdp_cmd("Performance.enable", {"timeDomain": "threadTicks"})
        browser.get(page.as_uri())
        loaded = busy()
        browser.execute_async_script(OPEN_ONE)
        opened = busy()
        browser.execute_async_script(SEARCH)
        print(f"Loading: {loaded:.0f} CPU ms. Opening a target: {opened - loaded:.0f} CPU ms.")
        print(f"A search with a match in every target: {busy() - opened:.0f} CPU ms.")
        painted, ended = browser.execute_script(
            "const first = (type) => performance.getEntriesByType(type)[0];"
            "return [first('paint').startTime, first('navigation').loadEventEnd]"
        )
    print(f"By the clock, it was first painted at {painted:.0f} ms and loaded at {ended:.0f} ms.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--targets", type=int, default=500)
    targets = parser.parse_args().targets
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        with closing(Store(home)) as store:
            record_campaign(store, targets)
        page = write(home, "html")
        write(home, "markdown")
        browse(page)
    print(f"Load average: {os.getloadavg()[0]:.1f}, on {os.cpu_count()} cores.")


if __name__ == "__main__":
    main()
