"""What is stored of a run as a whole."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from scate.supervisor.model.job import Stop

IN_SESSION = "in its own session"
"""The version of an agent that scate did not start, and that writes in the user's checkout."""


@dataclass(frozen=True)
class RunHeader:
    """What a run was asked to do."""

    version: str
    agent: str
    agent_version: str
    learner: str
    head: str | None
    sandbox: str
    settings: Mapping[str, Any]
    """Without the agents' own, which may hold keys."""
    process: tuple[int, float] | None = None
    """The id and the start time of the process that last worked on it."""
    arm_titles: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """Each arm's title and description."""
    config: str | None = None
    """The settings file that was named, from which a resumed run reads the agents' own."""
    apply: bool = False
    python: str = "python"
    """The interpreter that ran the project's tests."""
    rungs: Mapping[str, str] = field(default_factory=dict)
    """For a ladder of models, each rung's learner. `learner` is the first."""
    extra_roots: tuple[str, ...] = ()
    """The source roots that plain pytest would not import from, relative to where it runs."""

    @property
    def learners(self) -> Mapping[str, str]:
        """As `rungs`, but without a ladder there is one, with no name."""
        return self.rungs or {"": self.learner}


@dataclass(frozen=True)
class Carried:
    """What a run has taken into its copy from earlier runs' unmerged branches."""

    branches: Mapping[str, str]
    """Each one's name, and its tip at the time."""
    base: str | None
    """The commit in the user's repository on which the new branch will lie."""
    origin: str
    """In the copy's own history: the checkout alone."""
    joined: str
    """Likewise, the checkout with the branches, before any of their tests was mended."""
    paths: tuple[str, ...]
    tests: tuple[str, ...]
    removed: tuple[str, ...]
    """The `xfail` test functions that the user has taken off the branches."""
    is_altered: bool
    """Merging the branches themselves would not give `base`."""
    notes: tuple[str, ...]


@dataclass(frozen=True)
class RunEnding:
    stop: Stop | None = None
    """What ended the run before its last target had finished."""
    error: str | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class StepSession:
    """What `scate step` and the stop hook keep between calls, beside the run's own record."""

    run: str
    targets: tuple[str, ...]
    options: Mapping[str, str]
    takes_questions: bool = False
    judged: Mapping[str, str] = field(default_factory=dict)
    """A digest of each changed file in the checkout, as it was last judged."""
    told: frozenset[str] = frozenset()
    """A digest of each rejection that has been reported."""
    idle_calls: int = 0
    """Calls in a row that found nothing new."""
    is_unseen: bool = False
    """A call has taken a reply in and not yet shown what follows. If killed, it is run again."""
    unmeasured: tuple[str, ...] = ()
    """Source files whose change is being taken in, so that a killed call does so again."""
    changed_source: tuple[str, ...] = ()
    outdated: frozenset[str] = frozenset()
    """Accepted tests that did not hold for the changed source."""
    closing: str | None = None
    """The last words, once it is done."""
    change: str = ""
    """With `--since`, a digest of the change as it then stood."""
