"""The loop, for an agent that scate starts. It goes on from wherever the store says it stood."""

from collections.abc import Callable

from scate.supervisor.engine.conversation import Conversation
from scate.supervisor.engine.engine import Engine
from scate.supervisor.model.job import Job, Stop
from scate.supervisor.model.turn import Stage


def supervise(
    engine: Engine, conversation: Conversation, meanwhile: Callable[[Engine, Job], None]
) -> Stop | None:
    """Work through the targets. Return what ended the run early, if anything."""
    job, audience = engine.last_job(), conversation.audience
    while isinstance(found := engine.next_job(job, audience), Job):
        job = engine.start(found, audience)  # observe, offer, choose, prepare; or stop
        if job.stage is Stage.INSTRUCTED and not job.stop:
            meanwhile(engine, job)  # starts what can be done while the agent thinks
            job = conversation.instruct(job)  # what was paid for is now safe on disk
        if job.stage is Stage.ANSWERED:
            job = engine.finish(job)  # gates, measuring, the arm's review, the reward
    return found
