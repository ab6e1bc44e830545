"""The run and the store as the loop sees them from inside a worker."""

from dataclasses import dataclass, replace

from scate.adapters.base import Outcome, Reply
from scate.supervisor.drivers.campaign.drafts import Drafts
from scate.supervisor.drivers.campaign.messages import UNAVAILABLE
from scate.supervisor.engine.disk import require_space
from scate.supervisor.engine.instruct import NOT_THE_AGENTS_DOING
from scate.supervisor.engine.run import Run
from scate.supervisor.model.gain import Gain
from scate.supervisor.model.job import Job
from scate.supervisor.model.turn import Cost
from scate.supervisor.settings.home import scate_home
from scate.supervisor.store.campaigns import CampaignLedger
from scate.supervisor.store.store import Store
from scate.supervisor.workspace.copy import PrivateCopy


@dataclass(frozen=True)
class SeatedRun(Run):
    """A run as one worker sees it: the daemon has decided what it may spend."""

    number: int = 0
    allowance: float = 0.0

    @property
    def seat(self) -> str:
        return f"{self.id}/{self.number}"

    @property
    def spent(self) -> float:
        return CampaignLedger(self.store, self.id).spent

    @property
    def left(self) -> float:
        return self.allowance - CampaignLedger(self.store, self.id).booked(self.number)

    @property
    def can_afford_a_turn(self) -> bool:
        return True


class SeatedStore(Store):
    def __init__(self, drafts: Drafts, copy: PrivateCopy) -> None:
        super().__init__(scate_home())
        self._drafts, self._copy = drafts, copy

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
        super().add_reply(run, turn, instruction, reply, cost, transcript, is_side=is_side)
        is_whole = reply.outcome not in (*NOT_THE_AGENTS_DOING, Outcome.INTERRUPTED)
        if turn and is_whole and not is_side:
            require_space(scate_home())  # or the agent may have written only half
            self._drafts.keep(turn, reply, self._copy)

    def end_turn(self, run: str, number: int, job: Job, gain: Gain) -> None:
        """An agent that was unavailable neither ends the target nor uses up one of its turns."""
        require_space(scate_home())
        turn = job.turns[-1]
        if turn.outcome not in UNAVAILABLE:
            super().end_turn(run, number, job, gain)
        elif not turn.result.idle:
            super().end_turn(run, number, replace(job, stop=None, stop_detail=""), gain)
        self._drafts.drop(number)
