"""Every decision, instruction, transcript, cost and verdict. Each method is one transaction."""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from scate.adapters.base import Reply
from scate.policies.base import Choice, Experience, Result, Situation
from scate.supervisor.model.gain import Gain
from scate.supervisor.model.job import Job
from scate.supervisor.model.reports import RunReport
from scate.supervisor.model.run import RunHeader, StepSession
from scate.supervisor.model.serial import from_json, to_json
from scate.supervisor.model.survey import Survey
from scate.supervisor.model.turn import Cost
from scate.supervisor.store.database import connect
from scate.supervisor.store.history import experiences
from scate.supervisor.workspace.workspace import Workspace, workspace_from_json, workspace_to_json

if TYPE_CHECKING:
    from scate.supervisor.model.work import FinalTests


class Store:
    def __init__(self, home: Path) -> None:
        self.db = connect(home)

    def close(self) -> None:
        self.db.close()

    @contextmanager
    def atomically(self) -> Iterator[None]:
        """What is written within goes in together, or not at all."""
        if self.db.in_transaction:
            yield
            return
        with self.db:
            self.db.execute("BEGIN IMMEDIATE")
            yield

    def begin_run(self, run: str, workspace: Workspace, header: RunHeader, survey: Survey) -> None:
        self._write(
            "INSERT INTO runs (id, started, repo, header, survey, workspace)"
            " VALUES (?, ?, ?, ?, ?, ?)",
            *(run, time.time(), str(workspace.project.checkout.repo)),
            *(to_json(header), to_json(survey), workspace_to_json(workspace)),
        )

    def open_run(self, run: str) -> tuple[Workspace, RunHeader, Survey] | None:
        """What another process needs to carry on with a run that has not ended."""
        query = "SELECT workspace, header, survey FROM runs WHERE id = ? AND ended IS NULL"
        if row := self.db.execute(query, [run]).fetchone():
            return (
                workspace_from_json(row[0]),
                from_json(RunHeader, row[1]),
                from_json(Survey, row[2]),
            )
        return None

    def report(self, run: str) -> RunReport | None:
        row = self.db.execute("SELECT report FROM runs WHERE id = ?", [run]).fetchone()
        return from_json(RunReport, row[0]) if row and row[0] else None

    def session(self, repo: Path) -> StepSession | None:
        query = "SELECT session FROM sessions WHERE repo = ?"
        row = self.db.execute(query, [str(repo)]).fetchone()
        return from_json(StepSession, row[0]) if row else None

    def save_session(self, repo: Path, session: StepSession) -> None:
        self._write("REPLACE INTO sessions VALUES (?, ?)", str(repo), to_json(session))

    def forget_session(self, repo: Path) -> None:
        self._write("DELETE FROM sessions WHERE repo = ?", str(repo))

    def end_run(self, report: RunReport, final: "FinalTests") -> None:
        update = "UPDATE runs SET ended = ?, report = ?, final = ?, workspace = NULL WHERE id = ?"
        self._write(update, time.time(), to_json(report), to_json(final), report.run)

    def begin_job(self, run: str, job: Job, source: str) -> None:
        insert = "INSERT INTO targets (run, label, source, job) VALUES (?, ?, ?, ?)"
        self._write(insert, run, job.target.label, source, to_json(job))

    def save_job(self, run: str, job: Job) -> None:
        update = "UPDATE targets SET job = ? WHERE run = ? AND label = ?"
        self._write(update, to_json(job), run, job.target.label)

    def begin_turn(
        self,
        run: str,
        job: Job,
        learner: str,
        situation: Situation,
        weights: Mapping[str, float],
        choice: Choice,
    ) -> int:
        part_of = job.plans[-1].turn if job.mid_plan else None
        return self._write(
            "INSERT INTO turns"
            " (run, target, started, learner, situation, weights, arm, probability, part_of)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(run, job.target.label, time.time(), learner, to_json(situation)),
            *(json.dumps(dict(weights)), choice.arm, choice.probability, part_of),
        )

    def add_reply(
        self,
        run: str,
        turn: int | None,
        instruction: str,
        reply: Reply,
        cost: Cost,
        transcript: str,
        *,
        is_side: bool = False,
    ) -> None:
        self._write(
            "INSERT INTO replies"
            " (run, turn, cost_usd, cost_source, instruction, reply, transcript, side)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            *(run, turn, cost.usd, cost.source, instruction, to_json(reply), transcript, is_side),
        )

    def end_turn(self, run: str, number: int, job: Job, gain: Gain) -> None:
        """The tests and the record of the job's last turn go in together, or not at all."""
        turn, bugs = job.turns[-1], job.own.bugs
        verdicts = [
            *((test, "kept", "") for test in turn.kept if test not in bugs),
            *((test, "suspected_bug", bugs[test].reason) for test in turn.kept if test in bugs),
            *((each.what, "rejected", each.reason) for each in turn.rejected),
        ]
        with self.atomically():
            self.db.execute(
                "UPDATE turns SET gain = ?, result = ?, learnable = ? WHERE id = ?",
                (to_json(gain), to_json(turn.result), not turn.lost, number),
            )
            rows = [(number, *verdict) for verdict in verdicts]
            self.db.executemany("INSERT INTO verdicts VALUES (?, ?, ?, ?)", rows)
            self.save_job(run, job)

    def end_unspoken(self, number: int, result: Result) -> None:
        """The arm's questions left it nothing to say. That is no turn, but its cost is learned."""
        update = "UPDATE turns SET gain = ?, result = ?, learnable = 1 WHERE id = ?"
        self._write(update, to_json(Gain()), to_json(result), number)

    def jobs(self, run: str) -> list[Job]:
        """In the order in which they began, each on top of the one before."""
        jobs: list[Job] = []
        for (text,) in self.db.execute(
            "SELECT job FROM targets WHERE run = ? ORDER BY rowid", [run]
        ):
            job = from_json(Job, text)
            jobs.append(replace(job, earlier=jobs[-1].work) if jobs else job)
        return jobs

    def costs(self, run: str) -> dict[str, float]:
        """Dollars spent, by how they are known."""
        query = "SELECT cost_source, sum(cost_usd) FROM replies WHERE run = ? GROUP BY 1"
        return dict(self.db.execute(query, [run]).fetchall())

    def turn_cost(self, turn: int) -> float:
        """With its side questions, and every time that it was tried."""
        query = "SELECT total(cost_usd) FROM replies WHERE turn = ?"
        return float(self.db.execute(query, [turn]).fetchone()[0])

    def turns_taken(self, run: str) -> int:
        query = "SELECT count(*) FROM turns WHERE run = ? AND gain IS NOT NULL"
        return int(self.db.execute(query, [run]).fetchone()[0])

    def history(self, learner: str) -> list[Experience]:
        return experiences(self.db, learner)

    def _write(self, statement: str, *values: object) -> int:
        with self.atomically():
            return self.db.execute(statement, values).lastrowid or 0
