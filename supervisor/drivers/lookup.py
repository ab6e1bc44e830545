"""The store, and which project, and so which run, a command means if it names none."""

from contextlib import AbstractContextManager, closing
from pathlib import Path

from scate.supervisor.errors import UsageError
from scate.supervisor.settings.home import scate_home
from scate.supervisor.store.reading import NO_RUN, list_repos, list_run_ids
from scate.supervisor.store.store import Store
from scate.supervisor.workspace.checkout import find_checkout
from scate.supervisor.workspace.project import PROJECT_MARKS

CODE = ("*.py", "*/__init__.py", "src/*/__init__.py", "tests")
"""What shows a project that has neither git nor a file of settings."""


def open_store() -> AbstractContextManager[Store]:
    return closing(Store(scate_home()))


def find_repo(store: Store, here: Path) -> Path:
    """Find the nearest folder round `here` that has runs, or else the top of its checkout."""
    checkout = find_checkout(here)
    folders = (checkout.repo, *checkout.repo.parents)
    inside = (e for e in folders if e.is_relative_to(checkout.top) or not checkout.versioned)
    return next((each for each in inside if list_run_ids(store, str(each))), checkout.top)


def find_latest(store: Store, here: Path) -> str:
    """Find the latest run of the project that `here` lies in. Outside any, the latest of all."""
    if not (repos := list_repos(store)):
        raise UsageError(NO_RUN)
    within = (each for each in repos if Path(each).is_relative_to(here.resolve()))
    for repo in (str(find_repo(store, here)), *within, *([] if is_in_project(here) else repos)):
        if runs := list_run_ids(store, repo):
            return runs[0]
    raise UsageError(
        f"No run is on record for the project in {here.resolve()}. Start one with `scate run`, "
        "or give the id of another project's, from `scate runs`."
    )


def is_in_project(here: Path) -> bool:
    """Tell a project's folder from one such as a home, where no one project can be meant."""
    checkout = find_checkout(here)
    folders = (checkout.repo, *checkout.repo.parents)
    is_marked = any((folder / mark).is_file() for folder in folders for mark in PROJECT_MARKS)
    return checkout.versioned or is_marked or any(any(here.glob(each)) for each in CODE)
