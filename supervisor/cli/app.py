"""The `scate` command, and how each of its commands ends when something is wrong."""

import signal
import sqlite3
import sys
from typing import Any

import click
from click.shell_completion import get_completion_class

from scate.supervisor.cli import (
    audit,
    bugs,
    calibrate,
    campaign,
    compare,
    doctor,
    policy,
    report,
    run,
    step,
)
from scate.supervisor.errors import ScateError

INTERRUPTED = 130


class App(click.Group):
    def list_commands(self, context: click.Context) -> list[str]:
        """List them as they were added, which is by what a user comes to do."""
        return list(self.commands)

    def invoke(self, context: click.Context) -> Any:
        # Being told to end is like Ctrl-C: what has been accepted is kept.
        for each in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(each) is signal.SIG_DFL:  # nohup has the last word
                signal.signal(each, signal.default_int_handler)
        try:
            return super().invoke(context)
        except ScateError as error:
            _leave(str(error), error.exit_status)
        except BrokenPipeError:
            raise
        except OSError as error:
            _leave(f"{error}. Check the path, its permissions and the free space.", 1)
        except sqlite3.Error as error:
            from scate.supervisor.settings.home import scate_home
            from scate.supervisor.store.database import explain_error

            _leave(explain_error(error, scate_home()), 1)
        except KeyboardInterrupt:
            _leave("Interrupted.", INTERRUPTED)


def _leave(message: str, status: int) -> None:
    from scate.supervisor.model.quoting import printable

    click.echo(f"scate: {printable(message)}", err=True)
    sys.exit(status)


@click.group(cls=App, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="scate")
def app() -> None:
    """Supervise a coding agent that writes Python tests.

    After each of the agent's turns, scate measures coverage and mutants for itself, keeps only
    sound tests, and chooses the next instruction or stops.

    \b
    Examples:
      scate doctor
      scate run src/shop/cart.py --agent claude --budget 2
      scate report --html report.html
    """


for command in (
    run.run,
    run.measure,
    audit.audit,
    campaign.campaign,
    compare.compare,
    bugs.bugs,
    bugs.dismiss,
    report.report,
    report.runs,
    step.step,
    step.hook,
    step.mcp,
    doctor.init,
    doctor.doctor,
    policy.policy,
    calibrate.calibrate,
    report.clean,
):
    app.add_command(command)


@app.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print a shell's script for completing commands and options.

    \b
    Example, for ~/.bashrc or ~/.zshrc:
      eval "$(scate completion bash)"
    """
    completer = get_completion_class(shell)
    assert completer
    click.echo(completer(context.find_root().command, {}, "scate", "_SCATE_COMPLETE").source())
