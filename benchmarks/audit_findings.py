"""Every finding of `scate audit` on releases from PyPI, for a reader to judge.

python benchmarks/audit_findings.py [NAME ...]
"""

import argparse
import time
from collections import Counter

from releases import PYTEST, fetch

from scate.supervisor import api
from scate.supervisor.report.audit import show_audit
from scate.supervisor.report.terminal import console

SUBJECTS = {
    "schedule": ("1.2.2", "pytz"),
    "six": ("1.17.0",),
    "toolz": ("1.0.0",),
    "semver": ("3.0.4", "pytest-cov"),
    "sqlparse": ("0.5.3",),
    "isodate": ("0.7.2",),
    "inflection": ("0.5.1",),
    "pyjwt": ("2.10.1",),
    "boltons": ("25.0.0",),
}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(SUBJECTS))
    names = parser.parse_args().names or list(SUBJECTS)
    if unknown := set(names) - SUBJECTS.keys():
        parser.error(f"{', '.join(unknown)} is not one of {', '.join(SUBJECTS)}")
    for name in names:
        version, *needs = SUBJECTS[name]
        release, started = fetch(name, version, (PYTEST, *needs)), time.monotonic()
        report = api.audit(repo=release.root, python=str(release.python))
        kinds = dict(Counter(each.kind.value for each in report.findings))
        print(f"\n{name} {version}, in {time.monotonic() - started:.0f} s: {kinds}", flush=True)
        show_audit(console(), report)


if __name__ == "__main__":
    main()
