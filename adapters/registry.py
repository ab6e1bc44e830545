"""The built-in agents, by name."""

import shutil

CLIS = ("claude", "gemini", "codex", "opencode")

BUILT_IN = {
    "claude": "scate.adapters.claude:ClaudeAgent",
    "gemini": "scate.adapters.gemini:GeminiAgent",
    "codex": "scate.adapters.codex:CodexAgent",
    "opencode": "scate.adapters.opencode:OpencodeAgent",
    "command": "scate.adapters.command:CommandAgent",
    "acp": "scate.adapters.acp:AcpAgent",
    "pty": "scate.adapters.pty:PtyAgent",
    "openai": "scate.adapters.openai:OpenAIAgent",
    "pynguin": "scate.adapters.pynguin:PynguinAgent",
}
CHOICES = tuple(name for name in BUILT_IN if name != "command")
"""What to offer for `--agent`. A command is given with `--agent-cmd`."""


def find_on_path() -> str | None:
    """Return the name of the first agent CLI that is installed."""
    return next((name for name in CLIS if shutil.which(name)), None)
