"""How often the gate on the user's files refuses tests that people and models really wrote.

    python benchmarks/file_changes.py NAME==VERSION [--tests FOLDER] [--needs PACKAGE ...]

The release's test files are taken out, so that they excuse nothing, and then judged as new. With
FOLDER, its files are judged in their place. Only a reader can tell whether a refusal is wrong.
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

from releases import PYTEST, fetch
from wrong_refusals import open_workspace

from scate.supervisor.gates import side_effects
from scate.supervisor.gates.context import GateContext
from scate.supervisor.gates.trial import GateTrial
from scate.supervisor.python.baseline import measure_baseline


def read_files(folder: Path, pattern: str) -> dict[str, bytes]:
    return {f"tests/{file.relative_to(folder)}": file.read_bytes() for file in folder.glob(pattern)}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("release")
    parser.add_argument("--tests", type=Path)
    parser.add_argument("--needs", nargs="*", default=[])
    options = parser.parse_args()
    release = fetch(*options.release.split("=="), [PYTEST, *options.needs])
    with tempfile.TemporaryDirectory() as name:
        root = release.copy_to(Path(name, "project").resolve())
        own = read_files(root / "tests", "**/test_*.py")
        draft = read_files(options.tests, "*.py") if options.tests else own
        for path in {*own, *draft}:
            (root / path).unlink(missing_ok=True)
        workspace = open_workspace(release, root, "run")
        trial = GateTrial(GateContext(workspace, measure_baseline(workspace, []), {}), draft)
        gates = (side_effects.check_writes_at_import, side_effects.check_writes_alone)
        refused = {each.what: each.reason for gate in gates for each in [*gate(trial)][::-1]}
    print(*(f"{what}: {reason}" for what, reason in refused.items()), sep="\n")
    ended = Counter(str(result.status) for result in trial.together.results.values())
    print(f"{len(refused)} of {len(trial.fresh)} cases refused. They ended: {dict(ended)}")


if __name__ == "__main__":
    main()
