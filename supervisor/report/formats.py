"""The files that `scate report` can write, by the name of each one's option."""

from collections.abc import Callable

from scate.supervisor.report import words
from scate.supervisor.report.account import Account
from scate.supervisor.report.coverage_files import cobertura, lcov
from scate.supervisor.report.markdown import markdown
from scate.supervisor.report.mutation_file import mutation_json
from scate.supervisor.report.page.run import run_page

FORMATS: dict[str, Callable[[Account], str]] = {
    "html": run_page,
    "markdown": markdown,
    "cobertura": cobertura,
    "lcov": lcov,
    "mutation_json": mutation_json,
}


def caveat(account: Account) -> str:
    """What the formats of other tools have no place to say."""
    is_exact = all(each.has_exact_detail for each in account.targets)
    return f"{account.notice} {'' if is_exact else words.INEXACT}".strip()
