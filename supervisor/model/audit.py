"""What an audit found. The fields are the keys of `--json`."""

from dataclasses import dataclass
from enum import StrEnum

from scate.supervisor.model.quoting import clip

FAILURE = " The failure: "
"""What precedes it in a finding's `why` is the cause, which other tests may share."""


def quote_failure(message: str) -> str:
    return FAILURE + clip(message.partition("\n")[0], 200)


class AuditKind(StrEnum):
    CANNOT_FAIL = "cannot_fail"
    FLAKY = "flaky"
    ORDER_DEPENDENT = "order_dependent"
    NOT_PORTABLE = "not_portable"
    REDUNDANT = "redundant"


@dataclass(frozen=True)
class AuditFinding:
    test: str
    """A node id. Without a case, it stands for all the cases of its function."""
    kind: AuditKind
    why: str


@dataclass(frozen=True)
class AuditReport:
    findings: tuple[AuditFinding, ...]
    audited: int = 0
    """How many tests were looked at."""
    notes: tuple[str, ...] = ()
