"""Putting the stop hook into an agent's settings for one project, and taking it out again."""

import hashlib
import json
import os
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scate.supervisor.errors import ScateError
from scate.supervisor.settings.home import scate_home

SECONDS = 1800
"""The time that the CLI gives one call of the hook."""
MARK = "scate.supervisor hook answer "

Json = dict[str, Any]


@dataclass(frozen=True)
class AgentCli:
    file: str
    event: str
    timeout: int
    trust: str
    """What the user must do before it will run the hook."""


CLIS = {
    "claude": AgentCli(
        ".claude/settings.local.json",
        "Stop",
        SECONDS,
        "Claude Code runs it once you have trusted the folder, and always with -p.",
    ),
    "gemini": AgentCli(
        ".gemini/settings.json",
        "AfterAgent",
        SECONDS * 1000,
        "Gemini CLI runs it only in a trusted folder. Headless, set "
        "GEMINI_CLI_TRUST_WORKSPACE=true; --skip-trust is not enough.",
    ),
    "codex": AgentCli(
        ".codex/hooks.json",
        "Stop",
        SECONDS,
        "Codex skips it silently until you trust both the project and the hook (/hooks). "
        "Headless, --dangerously-bypass-hook-trust stands for the second.",
    ),
}


def install(cli: AgentCli, repo: Path, command: str) -> Path:
    """Add the hook, in place of any earlier one of scate's, and return its file."""
    file = (repo / cli.file).resolve()
    before = file.read_bytes() if file.exists() else None
    settings = _parse(cli, file, before)
    theirs = _remove_ours(cli, settings)
    if theirs == settings:
        _locate_backup(file).unlink(missing_ok=True)
        if before is not None:
            _replace(_locate_backup(file), before)
    hooks = theirs.get("hooks", {})
    ours = {"hooks": [{"type": "command", "command": command, "timeout": cli.timeout}]}
    merged = theirs | {"hooks": hooks | {cli.event: [*hooks.get(cli.event, []), ours]}}
    if merged != settings:
        _replace(file, _encode(merged))
    return file


def uninstall(cli: AgentCli, repo: Path) -> Path | None:
    """Take the hook out, and return its file. Unless edited since, that is exactly as it was."""
    file = (repo / cli.file).resolve()
    settings = _parse(cli, file, file.read_bytes() if file.exists() else None)
    theirs, backup = _remove_ours(cli, settings), _locate_backup(file)
    if theirs == settings:
        return None
    original = backup.read_bytes() if backup.exists() else None
    if _prune(cli, _parse(cli, backup, original)) != _prune(cli, theirs):
        _replace(file, _encode(_prune(cli, theirs)))
    elif original is not None:
        _replace(file, original)
    else:
        file.unlink()
        with suppress(OSError):
            file.parent.rmdir()  # if it is empty
    backup.unlink(missing_ok=True)
    return file


def _parse(cli: AgentCli, file: Path, content: bytes | None) -> Json:
    try:
        text = (content or b"").decode("utf-8-sig").strip() or "{}"
        settings = json.loads(text, object_pairs_hook=_refuse_duplicates)
        _encode(settings)
        hooks = settings.get("hooks", {}) if isinstance(settings, dict) else None
        if not isinstance(hooks, dict) or not isinstance(hooks.get(cli.event, []), list):
            raise ValueError(f"hooks.{cli.event} is not a list within objects")
    except (ValueError, RecursionError) as error:
        raise ScateError(
            f"{file} cannot be rewritten without loss ({error}), so it was left alone. "
            "Make it plain JSON, with no comments, and try again."
        ) from None
    return dict(settings)


def _refuse_duplicates(pairs: list[tuple[str, Any]]) -> Json:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a key is given twice")
    return dict(pairs)


def _remove_ours(cli: AgentCli, settings: Json) -> Json:
    groups = []
    for group in settings.get("hooks", {}).get(cli.event, []):
        hooks = group.get("hooks") if isinstance(group, dict) else None
        if not isinstance(hooks, list) or not any(map(_is_ours, hooks)):
            groups.append(group)
        elif theirs := [hook for hook in hooks if not _is_ours(hook)]:
            groups.append(group | {"hooks": theirs})
    if cli.event not in settings.get("hooks", {}):
        return settings
    return settings | {"hooks": settings["hooks"] | {cli.event: groups}}


def _is_ours(hook: object) -> bool:
    return isinstance(hook, dict) and MARK in str(hook.get("command"))


def _prune(cli: AgentCli, settings: Json) -> Json:
    """Leave out the list and the object that only the hook needed."""
    hooks = {k: v for k, v in settings.get("hooks", {}).items() if v or k != cli.event}
    return {k: v for k, v in (settings | {"hooks": hooks}).items() if v or k != "hooks"}


def _encode(settings: object) -> bytes:
    text = json.dumps(settings, indent=2, ensure_ascii=False, allow_nan=False)
    return f"{text}\n".encode(errors="backslashreplace")


def _locate_backup(file: Path) -> Path:
    return scate_home() / "hooks" / hashlib.sha256(bytes(file)).hexdigest()[:16]


def _replace(file: Path, content: bytes) -> None:
    """Write a file all at once. A new one is for the user alone, since settings may hold keys."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=file.parent) as folder:
        draft = Path(folder, file.name)
        with draft.open("wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        draft.chmod(file.stat().st_mode if file.exists() else 0o600)
        draft.replace(file)
