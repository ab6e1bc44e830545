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

from scate.supervisor.gates import side_effects
from scate.supervisor.gates.context import GateContext
from scate.supervisor.gates.trial import GateTrial
from scate.supervisor.python.baseline import measure_baseline
from scate.supervisor.python.provision import create_workspace
from scate.supervisor.settings.model import Settings
from scate.supervisor.workspace.project import find_project
from scate.supervisor.workspace.workspace import locate_workspace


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
        folder = Path(name).resolve()
        root = release.copy_to(folder / "project")
        own = read_files(root / "tests", "**/test_*.py")
        draft = read_files(options.tests, "*.py") if options.tests else own
        for path in {*own, *draft}:
            (root / path).unlink(missing_ok=True)
        chosen = {"python": str(release.python), "project": {"installed_from": str(release.root)}}
        settings = Settings.model_validate(chosen)
        project = find_project(root, [], settings, folder / "home")
        workspace = locate_workspace(project, [], settings, folder / "run", folder / "cache")
        create_workspace(workspace)
        trial = GateTrial(GateContext(workspace, measure_baseline(workspace, []), {}), draft)
        gates = (side_effects.check_writes_at_import, side_effects.check_writes_alone)
        refused = {each.what: each.reason for gate in gates for each in [*gate(trial)][::-1]}
    print(*(f"{what}: {reason}" for what, reason in refused.items()), sep="\n")
    ended = Counter(str(result.status) for result in trial.together.results.values())
    print(f"{len(refused)} of {len(trial.fresh)} cases refused. They ended: {dict(ended)}")


if __name__ == "__main__":
    main()
