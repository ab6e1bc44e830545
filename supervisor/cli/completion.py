"""`scate completion`."""

import click
from click.shell_completion import get_completion_class


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes scate's commands and options in a shell.

    \b
    Example, for ~/.bashrc or ~/.zshrc:
      eval "$(scate completion bash)"
    """
    completer = get_completion_class(shell)
    assert completer
    click.echo(completer(context.find_root().command, {}, "scate", "_SCATE_COMPLETE").source())
