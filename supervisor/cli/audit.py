"""`scate audit`."""

from typing import Any

import click

from scate.supervisor.cli import options
from scate.supervisor.cli.output import print_report


@click.command()
@options.project_options
@options.json_option
def audit(targets: tuple[str, ...], as_json: bool, **arguments: Any) -> None:
    """Find what is wrong with your own tests, at no cost.

    It names those that cannot fail, repeat another, are flaky, depend on order or are not
    portable, each with its evidence, and changes nothing. A TARGET is a file or folder of tests, a
    test's id, or source code, which stands for the tests that run it. By default it is all tests.

    \b
    Examples:
      scate audit
      scate audit tests/test_cart.py src/shop/tax.py --json
    """
    from scate.supervisor import api
    from scate.supervisor.report.audit import show_audit
    from scate.supervisor.report.progress import live_progress

    with live_progress() as listener:
        report = api.audit(*targets, listener=listener, **arguments)
    print_report(report, as_json, show_audit)
