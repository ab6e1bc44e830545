"""Judging requirements, as late as possible."""

from scate.supervisor.arms.base import Offer
from scate.supervisor.job import Job
from scate.supervisor.questions import Ask
from scate.supervisor.run import Run


def judge_listed(run: Run, job: Job, offer: Offer, ask: Ask | None) -> tuple[Job, Offer]:
    return job, offer
