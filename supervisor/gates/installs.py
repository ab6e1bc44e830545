"""No test may rely on a package that was installed during the turn."""

import re
from collections.abc import Sequence

from scate.supervisor.gates.context import GateContext
from scate.supervisor.model.work import Rejection
from scate.supervisor.python.source import decode
from scate.supervisor.workspace.copy import Files


def without_installed(
    ground: GateContext, draft: Files, installed: Sequence[str]
) -> tuple[dict[str, bytes], list[Rejection]]:
    """`installed` are the entries of site-packages that changed. scate cannot put them back."""
    if not installed:
        return dict(draft), []
    files = dict(draft)
    rejected = [
        Rejection(name, "install nothing: the environment is the user's") for name in installed
    ]
    names = "|".join(re.escape(name.removesuffix(".py")) for name in installed)
    imports = re.compile(rf"(?m)^\s*(?:from|import(?: [\w. ]+,)*) *\b({names})\b")
    for path, content in draft.items():
        earlier = ground.accepted.files.get(path)
        if content != earlier and (found := imports.search(decode(content))):
            rejected.append(
                Rejection(path, f"it needs {found[1]}, which the project does not have")
            )
            del files[path]
            files |= {} if earlier is None else {path: earlier}
    return files, rejected
