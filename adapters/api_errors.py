"""Sorts a model provider's error into an outcome. Never give it text that a tool printed."""

import re
import time
from datetime import datetime, timedelta

from scate.adapters.base import Outcome
from scate.adapters.cli_events import TurnEnd

# The first match wins: a spent quota also comes as status 429, and a bad key can come as 400.
_SIGNS = {
    Outcome.CONTEXT_OVERFLOW: r"prompt.(is.)?too.long|context.?(window|length|overflow)"
    r"|input token count",
    Outcome.USAGE_LIMIT: r"usage.limit|hit your .{0,20}limit|out of extra usage|billing_error"
    r"|credit balance|insufficient_quota|daily quota|quota exceeded\. check|status:? 402",
    Outcome.BAD_KEY: r"status:? 40[13]|authentication|api.key.not.valid|(incorrect|invalid).api.key"
    r"|not logged in|missing environment variable|ProviderAuthError|(log|sign) in again",
    Outcome.RATE_LIMIT: r"status:? 429|rate.limit|current quota|exhausted your capacity",
    Outcome.OUTAGE: r"status:? (5\d\d|408)|overloaded|at capacity|high demand|internal error"
    r"|server_error|fetch failed|connect|timed out",
}
_DURATION = re.compile(r"(?:again in|retry in|after) ((?:[\d.]{1,12} ?[a-z]+,? ?){1,4})")
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400}
_MESSAGE_CHARACTERS = 4000


def classify(message: str, *, status: int = 0, code: str = "", retry_at: float = 0) -> TurnEnd:
    evidence = f"status {status} {code[:_MESSAGE_CHARACTERS]} {message[:_MESSAGE_CHARACTERS]}"
    matches = (kind for kind, sign in _SIGNS.items() if re.search(sign, evidence, re.IGNORECASE))
    outcome = next(matches, Outcome.CRASHED)
    if outcome not in (Outcome.RATE_LIMIT, Outcome.USAGE_LIMIT):
        return TurnEnd(outcome, message)
    return TurnEnd(outcome, message, retry_at or find_reset_time(evidence, time.time()))


def find_reset_time(message: str, now: float) -> float | None:
    """Return when a message says that a limit resets. A time of day is taken as local."""
    if epoch := re.search(r"limit reached\|(\d{10})", message):
        return float(epoch[1])
    if duration := _DURATION.search(message):
        parts = re.findall(r"(\d+(?:\.\d+)?) ?(ms|[smhd])", duration[1])
        return now + sum(float(n) * _UNITS[unit] for n, unit in parts) if parts else None
    moment = re.search(r"again at (?:(\w+ \d+)\w\w(, \d{4}) )?(\d+:\d\d [AP]M)", message)
    if not moment:
        return None
    today = datetime.fromtimestamp(now)
    day = moment[1] + moment[2] if moment[1] else f"{today:%b %d, %Y}"
    try:
        reset = datetime.strptime(f"{day} {moment[3]}", "%b %d, %Y %I:%M %p")
        if not moment[1] and reset + timedelta(minutes=1) < today:
            reset += timedelta(days=1)
        return reset.timestamp()
    except (ValueError, OverflowError):
        return None
