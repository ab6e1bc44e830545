"""A file that was there before is only added to, and no file meddles with other tests."""

from collections.abc import Iterable
from pathlib import PurePosixPath

from scate.supervisor.gates.context import GateContext
from scate.supervisor.gates.hooks import strip_tampering
from scate.supervisor.model.work import Rejection
from scate.supervisor.python.edit.merge import keep_additions
from scate.supervisor.python.source import decode, encode
from scate.supervisor.workspace.copy import Files


def only_additions(ground: GateContext, files: Files) -> tuple[dict[str, bytes], list[Rejection]]:
    kept = {**ground.protected.files, **files}
    rejected: list[Rejection] = []
    for path, content in files.items():
        original = ground.original(path)
        if path.endswith(".py") and content not in (original, ground.accepted.files.get(path)):
            text, undone = _harmless(ground, path, decode(content))
            kept[path] = encode(text, like=content if original is None else original)
            rejected += (
                Rejection(f"{path}::{name}" if name else path, why) for name, why in undone
            )
        is_emptied = original is None and content.strip() and not kept[path].strip()
        if is_emptied or (kept[path] == original and path not in ground.protected.files):
            del kept[path]
    return kept, rejected


def _harmless(ground: GateContext, path: str, text: str) -> tuple[str, Iterable[tuple[str, str]]]:
    original, undone = ground.original_text(path), []
    if original:
        merged = keep_additions(original, text)
        text, undone = merged.text, list(merged.undone)
    stripped = strip_tampering(
        text,
        original,
        conftest=PurePosixPath(path).name == "conftest.py",
        project_modules=ground.project_modules,
    )
    return stripped.text, [*undone, *stripped.undone]
