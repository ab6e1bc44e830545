"""`scate bugs` and `scate dismiss`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from scate.supervisor.cli import options
from scate.supervisor.cli.output import print_json

if TYPE_CHECKING:
    from scate.supervisor.report.bugs import Bug
    from scate.supervisor.store.store import Store

which_bug = options.together(click.argument("name", metavar="ID"), options.repo_option)


class BugCommands(click.Group):
    """Whatever does not begin with a command is for `list`, so that `scate bugs RUN` works."""

    def parse_args(self, context: click.Context, args: list[str]) -> list[str]:
        is_own = args and args[0] in (*self.commands, *context.help_option_names)
        is_listing = not is_own and not context.resilient_parsing
        return super().parse_args(context, ["list", *args] if is_listing else args)


@click.group(cls=BugCommands, subcommand_metavar="[RUN | COMMAND ID]")
def bugs() -> None:
    """List a project's bugs, best first, or act on one.

    Without a command this is `scate bugs list`, and takes its options: --all, --json and --repo.
    RUN is either end of an id from `scate runs`, and ID is a bug's id from the list.

    \b
    Examples:
      scate bugs
      scate bugs b1ac --json
      scate bugs show 3f9c2e1
    """


@bugs.command("list")
@click.argument("run", metavar="[RUN]", required=False)
@options.repo_option
@click.option("--all", "shows_all", is_flag=True, help="Refuted, fixed and dismissed ones too.")
@options.json_option
def list_(run: str | None, repo: str, shows_all: bool, as_json: bool) -> None:
    """List the bugs of all the project's runs, or of one. This is the default.

    If the source has changed, their tests are first run on a copy of it, to notice fixes.

    \b
    Example:
      scate bugs list --all
    """
    from scate.supervisor.drivers.bugs import list_bugs, notice_fixes
    from scate.supervisor.drivers.lookup import open_store
    from scate.supervisor.report.bugs import dump_bug, show_bugs
    from scate.supervisor.report.progress import live_progress
    from scate.supervisor.report.terminal import console

    with open_store() as store, live_progress() as listener:
        found = notice_fixes(store, list_bugs(store, Path(repo), run), listener)
    if as_json:
        print_json({"bugs": [dump_bug(each) for each in found]})
    else:
        show_bugs(console(), found, shows_all=shows_all)


@bugs.command()
@which_bug
def show(name: str, repo: str) -> None:
    """Show a bug's line, evidence and fix, and how to reproduce it.

    \b
    Example:
      scate bugs show 3f9c2e1
    """
    from scate.supervisor.report.bugs import open_bug_file, show_bug
    from scate.supervisor.report.terminal import console

    with _open_bug(name, repo) as (store, bug):
        show_bug(console(), bug, open_bug_file(store, bug))


@bugs.command()
@which_bug
def issue(name: str, repo: str) -> None:
    """Print a bug as Markdown for a tracker. Its first line is the title.

    \b
    Example:
      scate bugs issue 3f9c2e1 > issue.md
    """
    from scate.supervisor.report.bugs import open_bug_file, write_issue

    with _open_bug(name, repo) as (store, bug):
        click.echo(write_issue(bug, open_bug_file(store, bug)))


@bugs.command()
@which_bug
def fix(name: str, repo: str) -> None:
    """Write a bug's trial fix into your checkout.

    It also takes the xfail mark off the bug's tests.

    \b
    Example:
      scate bugs fix 3f9c2e1 && git diff
    """
    from scate.supervisor.drivers.bugs import fix_bug
    from scate.supervisor.model.quoting import printable

    with _open_bug(name, repo) as (store, bug):
        click.echo(printable("\n".join(fix_bug(store, bug))))


@click.command()
@which_bug
@click.option("--why", default="", metavar="TEXT", help="The reason, for your team.")
def dismiss(name: str, repo: str, why: str) -> None:
    """Keep an unwanted bug or test from being delivered again.

    ID is a bug's id, or a test's node id. The record is a small file that you can commit.

    \b
    Examples:
      scate dismiss 3f9c2e1 --why 'An empty cart is meant to raise.'
      scate bugs dismiss tests/test_cart.py::test_repr
    """
    from scate.supervisor.drivers import bugs
    from scate.supervisor.drivers.lookup import open_store
    from scate.supervisor.model.quoting import printable

    with open_store() as store:
        entry, file = bugs.dismiss(store, Path(repo).resolve(), name, why)
    done = f"is now in {file}. Commit that file to share it." if file else "was dismissed already."
    click.echo(printable(f"{entry.bug or entry.test} {done}"))
    click.echo(printable(f"If you have taken {entry.test}, it is yours to delete."))


bugs.add_command(dismiss)  # beside `show` and `fix` is where people look for it


@contextmanager
def _open_bug(name: str, repo: str) -> Iterator[tuple["Store", "Bug"]]:
    from scate.supervisor.drivers.bugs import find_bug, notice_fixes
    from scate.supervisor.drivers.lookup import open_store
    from scate.supervisor.report.progress import live_progress

    with open_store() as store:
        with live_progress() as listener:
            (bug,) = notice_fixes(store, [find_bug(store, Path(repo), name)], listener)
        yield store, bug
