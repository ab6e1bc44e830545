"""What an agent printed, kept within a size and without the keys that it was given."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

MAX_TRANSCRIPT_BYTES = 8 * 2**20

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSW|CREDENTIAL|AUTH(?!OR_)|COOKIE", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
_COLOUR = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
_QUOTED_CHARACTERS = 600
_SHORTEST_SECRET = 8  # A shorter value is a switch or a word that ordinary text holds too.


class Redactor:
    """Replaces the values of an environment's secret-looking variables with their names."""

    def __init__(self, env: Mapping[str, str]) -> None:
        found = [(part, name) for name, value in env.items() for part in _secrets(name, value)]
        self._secrets = sorted(found, key=lambda pair: -len(pair[0]))

    def __call__(self, text: str) -> str:
        for secret, name in self._secrets:
            text = text.replace(secret, f"[{name}]")
        return text

    def last_words(self, text: str) -> str:
        """Return the end of what an agent said, on one line, to quote in a message."""
        return " ".join(self(_COLOUR.sub("", text)).split())[-_QUOTED_CHARACTERS:]


class Transcript:
    """A file that stops growing at the limit. Write whole lines, or a key may span two writes."""

    def __init__(self, path: Path, env: Mapping[str, str]) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = path.open("wb")
        self._redact = Redactor(env)
        self._room = MAX_TRANSCRIPT_BYTES

    @property
    def full(self) -> bool:
        return self._room < 0

    def write(self, text: str) -> None:
        if self.full:
            return
        data = self._redact(text).encode(errors="replace")
        self._file.write(data[: self._room])
        self._room -= len(data)
        if self.full:
            self._file.write(b"\n[The transcript reached its limit. The rest is left out.]\n")
        self._file.flush()

    def close(self) -> None:
        self._file.close()


def _secrets(name: str, value: str) -> list[str]:
    parts: list[str] = _URL_PASSWORD.findall(value)
    if _SECRET_NAME.search(name) and not (os.path.isabs(value) and os.path.exists(value)):
        parts += [line.strip() for line in value.splitlines()]
    return [part for part in parts if len(part) >= _SHORTEST_SECRET]
