"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import sys


def main() -> None:
    if sys.platform == "win32":
        sys.exit("scate does not run on Windows. Install it inside WSL and run it there.")
    from scate.supervisor.cli.app import app

    app(prog_name="scate")
