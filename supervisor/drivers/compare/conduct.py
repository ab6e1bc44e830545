"""Running the cells that are still to be done, with every attempt on record before it spends."""

import fcntl
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from scate.supervisor.drivers.compare.prepare import PreparedComparison
from scate.supervisor.drivers.compare.request import ComparisonRequest
from scate.supervisor.drivers.compare.score import failure_of, score_of
from scate.supervisor.drivers.remote.pool import Pool
from scate.supervisor.drivers.remote.snapshot import Snapshot
from scate.supervisor.drivers.remote.task import errand_for
from scate.supervisor.engine.log import Listener
from scate.supervisor.errors import ScateError
from scate.supervisor.model.comparison import Cell, CellScore, ComparisonPlan
from scate.supervisor.model.remote import RemoteResult
from scate.supervisor.report.words import dollars
from scate.supervisor.report.words import score as percent
from scate.supervisor.settings.home import comparison_folder
from scate.supervisor.settings.model import Settings
from scate.supervisor.store.comparisons import CellState, ComparisonLedger
from scate.supervisor.workspace.checkout import rebase

MOST_ATTEMPTS = 2
"""At a cell whose worker dies, each time that the command is run."""
POLL_SECONDS = 0.25


def conduct(
    request: ComparisonRequest,
    prepared: PreparedComparison,
    ledger: ComparisonLedger,
    pool: Pool,
    listener: Listener,
    is_interrupted: Callable[[], bool],
) -> None:
    with _alone(ledger.plan):
        prepared.keep_snapshot()
        ledger.begin(request.digest)
        ledger.give_up_running()
        cells = Cells(request.agents, prepared.snapshot, ledger, pool, listener, ledger.done())
        try:
            while not is_interrupted() and (cells.start_more() or cells.running):
                cells.hear()
            if cells.running:
                listener({"event": "said", "level": "warning", "text": "Stopping the agents."})
                pool.recall()
            while cells.running:
                cells.hear()
        finally:
            ledger.give_up_running()
        if not is_interrupted():
            ledger.end()
        if len(cells.done) == len(cells.all):
            prepared.drop_snapshot()


@dataclass
class Cells:
    agents: Mapping[str, Settings]
    snapshot: Snapshot
    ledger: ComparisonLedger
    pool: Pool
    listener: Listener
    done: dict[Cell, int]
    running: dict[str, Cell] = field(default_factory=dict)
    losses: Counter[Cell] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        self.all = list(self.ledger.plan.cells())
        self.waiting = [cell for cell in self.all if cell not in self.done]

    def start_more(self) -> bool:
        """A cell whose training failed never starts."""
        teacher, room = self.ledger.plan.teacher, self.pool.size - len(self.running)
        waiting = self.waiting if room > 0 else []
        ready = [cell for cell in waiting if not teacher(cell) or teacher(cell) in self.done][:room]
        for cell in ready:
            self._start(cell)
        return bool(ready)

    def hear(self) -> None:
        if not (news := self.pool.news(POLL_SECONDS)):
            return
        if isinstance(news, RemoteResult):
            self._finish(self.running.pop(news.errand), news)
            return
        self.ledger.book(news)
        if news.event["level"] == "warning":  # such as a long wait for a rate limit
            self.listener(news.event)
        cell = self.running[news.errand]
        doing = news.event.get("doing") or news.event["event"]
        count = f"{len(self.done)}/{len(self.all)} done, {len(self.running)} running"
        self.listener({"level": "debug", "doing": f"{count}. {cell.agent}, {cell.policy}: {doing}"})

    def _start(self, cell: Cell) -> None:
        teacher = self.ledger.plan.teacher(cell)
        history = self.ledger.receipt(self.done[teacher]).history if teacher else ()
        settings, name = self._settings(cell), str(self.ledger.begin_attempt(cell))
        self.pool.submit(errand_for(name, self.snapshot, [cell.target], settings, history))
        self.waiting.remove(cell)
        self.running[name] = cell

    def _settings(self, cell: Cell) -> Settings:
        """A spec's sentences are shared out among all targets, as they would be in one run."""
        plan, snapshot, settings = self.ledger.plan, self.snapshot, self.agents[cell.agent]
        repo, root = Path(snapshot.top, snapshot.repo), Path(snapshot.top, snapshot.root)
        labels = tuple(rebase(each, repo, root) for each in (*plan.targets, *plan.training))
        shared = settings.requirements.model_copy(update={"shared_with": labels})
        own = {"policy": cell.policy, "seed": cell.seed, "requirements": shared}
        return settings.model_copy(update=own)

    def _finish(self, cell: Cell, receipt: RemoteResult) -> None:
        score, failure = score_of(receipt), failure_of(receipt)
        state = (
            CellState.LOST
            if receipt.lost
            else CellState.FAILED
            if failure
            else CellState.INTERRUPTED
        )
        if score and receipt.patch:
            (comparison_folder(self.ledger.plan.id) / patch_name(int(receipt.errand))).write_bytes(
                receipt.patch
            )
        self.ledger.end_attempt(receipt, CellState.DONE if score else state, failure, score)
        if score:
            self.done[cell] = int(receipt.errand)
            text = f"[{len(self.done)}/{len(self.all)}] {cell}: {_figures(score)}"
        else:
            text = f"{cell}: {state}, after {dollars(receipt.spent_usd)}. {failure or ''}".strip()
        self.listener({"event": "said", "level": "info" if score else "warning", "text": text})
        self.losses[cell] += receipt.lost
        if receipt.lost and self.losses[cell] < MOST_ATTEMPTS:
            self.waiting.insert(0, cell)


def patch_name(attempt: int) -> str:
    return f"attempt-{attempt}.patch"


def _figures(score: CellScore) -> str:
    branches, mutants = percent(score.after.branches), percent(score.after.evaluation_mutants)
    return f"branches {branches}, evaluation mutants {mutants}, {dollars(score.cost_usd)}"


@contextmanager
def _alone(plan: ComparisonPlan) -> Iterator[None]:
    comparison_folder(plan.id).mkdir(mode=0o700, parents=True, exist_ok=True)
    with (comparison_folder(plan.id) / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ScateError(f"Comparison {plan.id} is running already. Let it end.") from None
        yield
