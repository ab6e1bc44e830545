"""An arm's questions. Their answers are stored, so none is paid for twice."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace

from scate.adapters.base import Agent, Outcome, Reply, Request
from scate.supervisor.engine.budget import Budget
from scate.supervisor.engine.signals import hold_signals
from scate.supervisor.model.job import Job
from scate.supervisor.model.questions import AT_ONCE
from scate.supervisor.settings.keys import redactor_for

Respond = Callable[[Job, Sequence[str], str | None], list[Reply]]
"""Gets questions answered, by the named model if there is one, and books each reply."""
NOT_SENT = Reply(Outcome.INTERRUPTED, cost_usd=0.0)


class AnswersComeLater(BaseException):
    """A driver that returns in order to ask raises this through the arm, which may not catch it."""

    def __init__(self, questions: Sequence[str]) -> None:
        self.questions = tuple(questions)


class TurnQuestions:
    """The questions of one call of `prepare`. It first hands out what earlier calls paid for."""

    def __init__(self, budget: Budget, job: Job, respond: Respond) -> None:
        self._budget, self._job, self._respond = budget, job, respond
        self._stored = defaultdict[str, list[tuple[Reply, float]]](list)
        for text, reply, usd in budget.store.list_questions(budget.run, job.target.label):
            self._stored[text].append((reply, usd))

    def ask(self, texts: Sequence[str], model: str | None = None) -> list[str]:
        texts = list(map(redactor_for(self._budget.settings).in_code, texts))
        known = [self._stored[text].pop(0)[0] if self._stored[text] else None for text in texts]
        missing = [text for text, reply in zip(texts, known, strict=True) if reply is None]
        can_pay = missing and self._budget.left > 0
        fresh = iter(self._respond(self._job, missing, model) if can_pay else ())
        return [read_answer(reply or next(fresh, None)) for reply in known]

    @property
    def cost_usd(self) -> float:
        return self._budget.store.sum_turn_cost(self._budget.run, self._job.target.label)

    def spent(self, opening: str) -> tuple[int, float]:
        """Those not yet handed out are left out, so that a later call decides as the first did."""
        count, usd = self._budget.store.sum_question_costs(self._budget.run, opening)
        to_come = [
            e for text, all_ in self._stored.items() if text.startswith(opening) for e in all_
        ]
        answered = sum(reply.outcome is Outcome.DONE for reply, _ in to_come)
        return count - answered, max(usd - sum(cost for _, cost in to_come), 0.0)


def ask_at_once(
    agent: Agent, texts: Sequence[str], like: Request, book: Callable[[int, Request, Reply], None]
) -> list[Reply]:
    """Ask questions that share the budget of `like`. Each is booked as it ends, however it does."""
    requests = [
        replace(
            like,
            text=text,
            transcript=like.transcript.with_suffix(f".{number}"),
            budget_usd=like.budget_usd / len(texts),
        )
        for number, text in enumerate(texts)
    ]
    with ThreadPoolExecutor(AT_ONCE) as pool:
        futures = [pool.submit(lambda r: make_storable(agent.ask(r)), each) for each in requests]
        waiting = {future: number for number, future in enumerate(futures)}
        try:
            for future in as_completed(futures):
                with hold_signals():
                    number = waiting.pop(future)
                    book(number, requests[number], future.result())
                if future.result().outcome is Outcome.INTERRUPTED:
                    raise KeyboardInterrupt
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            agent.close()
            for future, number in waiting.items():
                if future.cancelled() or not future.exception():
                    reply = NOT_SENT if future.cancelled() else future.result()
                    book(number, requests[number], reply)
            raise
    return [future.result() for future in futures]


def read_answer(reply: Reply | None) -> str:
    return reply.text if reply and reply.outcome is Outcome.DONE else ""


def make_storable(reply: Reply) -> Reply:
    """Mend half a surrogate pair, which JSON from an agent can hold and SQLite refuses."""

    def mend(text: str) -> str:
        return text.encode(errors="replace").decode()

    denied = tuple(map(mend, reply.denied))
    return replace(reply, text=mend(reply.text), detail=mend(reply.detail), denied=denied)
