import pytest

from scate.supervisor.python.mutation.workers import MutationWorker


@pytest.fixture
def trials(monkeypatch):
    """The route and the tests of each job that had a mutant."""
    seen, run = [], MutationWorker.run

    def note(worker, job):
        steps = run(worker, job)
        if job["edit"] or job["swap"]:
            seen.append((job["route"], [step.test.partition("::")[2] for step in steps[1:]]))
        return steps

    monkeypatch.setattr(MutationWorker, "run", note)
    return seen
