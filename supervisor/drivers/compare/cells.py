"""Running the cells that are still to be done, with every attempt on record before it spends."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from scate.supervisor.drivers.compare.prepare import PreparedComparison
from scate.supervisor.drivers.compare.request import ComparisonRequest
from scate.supervisor.drivers.compare.summary import BRANCHES, MUTANTS, percent
from scate.supervisor.drivers.remote.pool import Pool
from scate.supervisor.drivers.remote.snapshot import Snapshot
from scate.supervisor.drivers.remote.task import make_task
from scate.supervisor.engine.agent import choose_agent
from scate.supervisor.engine.log import Listener
from scate.supervisor.model.comparison import Cell, CellScore, Point
from scate.supervisor.model.job import Stop
from scate.supervisor.model.remote import RemoteResult
from scate.supervisor.model.requirements import RequirementStatus
from scate.supervisor.model.results import function_of
from scate.supervisor.report.words import dollars
from scate.supervisor.settings.home import comparison_folder
from scate.supervisor.settings.model import Settings
from scate.supervisor.store.comparisons import CellState, ComparisonLedger
from scate.supervisor.workspace.checkout import rebase
from scate.supervisor.workspace.locks import hold_lock

MOST_ATTEMPTS = 2
"""At a cell whose worker dies, each time that the command is run."""
POLL_SECONDS = 0.25
CUT_SHORT = (Stop.USAGE_LIMIT, Stop.AGENT_FAILED, Stop.ERROR)


def run_cells(
    request: ComparisonRequest,
    prepared: PreparedComparison,
    ledger: ComparisonLedger,
    pool: Pool,
    listener: Listener,
    is_interrupted: Callable[[], bool],
) -> None:
    """Run the cells that are left. One that was cut off goes on from its last stored turn."""
    name = ledger.plan.id
    refusal = f"Comparison {name} is running already. Let it end."
    with hold_lock(comparison_folder(name) / "lock", lambda _: refusal):
        prepared.keep_snapshot()
        ledger.begin(request.digest)
        ledger.give_up_running()
        cells = CellRunner(
            request.agents, prepared.snapshot, ledger, pool, listener, ledger.find_done()
        )
        try:
            while not is_interrupted() and (cells.start_more() or cells.running):
                cells.poll()
            if cells.running:
                listener({"event": "said", "level": "warning", "text": "Stopping the agents."})
                pool.interrupt()
            while cells.running:
                cells.poll()
        finally:
            ledger.give_up_running()
        if not is_interrupted():
            ledger.end()
        if len(cells.done) == len(cells.all):
            prepared.drop_snapshot()


@dataclass
class CellRunner:
    agents: Mapping[str, Settings]
    snapshot: Snapshot
    ledger: ComparisonLedger
    pool: Pool
    listener: Listener
    done: dict[Cell, int]
    running: dict[str, tuple[Cell, int]] = field(default_factory=dict)
    """For each task: its cell, and how many calls earlier attempts at that had made."""
    losses: Counter[Cell] = field(default_factory=Counter)
    said: set[str] = field(default_factory=set)
    """What holds of the project or of an agent comes from every cell, and is passed on once."""

    def __post_init__(self) -> None:
        self.all = list(self.ledger.plan.cells())
        self.waiting = [cell for cell in self.all if cell not in self.done]

    def start_more(self) -> bool:
        """Fill the pool, and return whether a cell started. Failed training holds a cell back."""
        teacher, room = self.ledger.plan.teacher, self.pool.size - len(self.running)
        waiting = self.waiting if room > 0 else []
        ready = [cell for cell in waiting if not teacher(cell) or teacher(cell) in self.done][:room]
        for cell in ready:
            self._start(cell)
        return bool(ready)

    def poll(self) -> None:
        if not (message := self.pool.poll(POLL_SECONDS)):
            return
        cell, earlier_calls = self.running[message.task]
        if message.rows:
            self.ledger.book(int(message.task), message.rows, earlier_calls)
        if isinstance(message, RemoteResult):
            del self.running[message.task]
            self._finish(cell, message)
            return
        text = message.event.get("text")
        if message.event["level"] == "warning" and text not in self.said:
            self.listener(message.event)  # such as a long wait for a rate limit
            if text and not message.event.get("recurs"):
                self.said.add(text)
        doing = message.event.get("doing") or message.event["event"]
        count = f"{len(self.done)}/{len(self.all)} done, {len(self.running)} running"
        self.listener({"level": "debug", "doing": f"{count}. {cell.agent}, {cell.policy}: {doing}"})

    def _start(self, cell: Cell) -> None:
        settings, history = self._make_settings(cell), None
        if teacher := self.ledger.plan.teacher(cell):
            taught = self.ledger.read_result(self.done[teacher])
            history = {choose_agent(settings).learner: taught.history, **taught.higher_rungs}
        name = str(self.ledger.begin_attempt(cell))
        task = make_task(name, self.snapshot, [cell.target], settings, history)
        rows = self.ledger.read_checkpoint(cell)
        self.pool.submit(replace(task, rows=rows))
        self.waiting.remove(cell)
        self.running[name] = cell, len(rows.replies)

    def _make_settings(self, cell: Cell) -> Settings:
        """Make a cell's settings. A spec is shared out among all targets, as in one run."""
        plan, snapshot, settings = self.ledger.plan, self.snapshot, self.agents[cell.agent]
        repo, root = Path(snapshot.top, snapshot.repo), Path(snapshot.top, snapshot.root)
        labels = tuple(rebase(each, repo, root) for each in (*plan.targets, *plan.training))
        shared = settings.requirements.model_copy(update={"shared_with": labels})
        own = {"policy": cell.policy, "seed": cell.seed, "requirements": shared}
        return settings.model_copy(update=own)

    def _finish(self, cell: Cell, result: RemoteResult) -> None:
        score, failure = _score_cell(result), _find_failure(result)
        state = CellState.FAILED if failure else CellState.INTERRUPTED
        state, attempt = CellState.LOST if result.lost else state, int(result.task)
        if score and result.patch:
            (comparison_folder(self.ledger.plan.id) / name_patch(attempt)).write_bytes(result.patch)
        self.ledger.end_attempt(result, CellState.DONE if score else state, failure, score)
        if score:
            self.done[cell] = attempt
            text = f"[{len(self.done)}/{len(self.all)}] {cell}: {_describe_score(score)}"
        else:
            spent = dollars(self.ledger.list_attempts(attempt)[0].spent_usd)
            text = f"{cell}: {state}, after {spent}. {failure or ''}".strip()
        self.listener({"event": "said", "level": "info" if score else "warning", "text": text})
        self.losses[cell] += result.lost
        if result.lost and self.losses[cell] < MOST_ATTEMPTS:
            self.waiting.insert(0, cell)


def name_patch(attempt: int) -> str:
    return f"attempt-{attempt}.patch"


def _describe_score(score: CellScore) -> str:
    branches, mutants = percent(BRANCHES.of(score)), percent(MUTANTS.of(score))
    return f"branches {branches}, evaluation mutants {mutants}, {dollars(score.cost_usd)}"


def _find_failure(result: RemoteResult) -> str | None:
    """Say why a cell failed. One that its agent cut short counts, as it shows no policy."""
    if result.failure or not result.report:
        return result.failure
    stopped = (job for job in result.jobs if job.stop in CUT_SHORT)
    return next((job.stop_detail or str(job.stop) for job in stopped), None)


def _score_cell(result: RemoteResult) -> CellScore | None:
    report = result.report
    if not report or report.interrupted or _find_failure(result):
        return None
    (target,), (job,) = report.targets, result.jobs
    cost = report.cost_usd - report.cost_sources.get("estimated", 0.0)  # no fault of its policy
    curve = [Point(0.0, target.before)]
    for turn in job.turns[:-1]:
        assert turn.figures
        curve.append(Point(curve[-1].cost_usd + turn.result.cost_usd, turn.figures))
    return CellScore(
        target.before,
        target.after,
        sum(each.status is not RequirementStatus.UNJUDGED for each in target.requirements),
        len(report.tests),
        len({function_of(each.test) for each in target.suspected_bugs}),
        len(target.turns),
        cost,
        report.cost_sources,
        sum(turn.result.gain for turn in job.turns),
        target.stop_reason,
        dict(Counter(turn.arm for turn in target.turns)),
        (*curve, Point(cost, target.after)),
        report.rungs,
    )
