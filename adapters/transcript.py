"""What an agent printed, kept within a size and without the keys that it was given."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

MAX_TRANSCRIPT_BYTES = 8 * 2**20

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSW|CREDENTIAL|AUTH(?!OR_)|COOKIE", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
_KEY_SHAPE = re.compile(
    r"\b(?:sk-(?=[\w-]*\d)[\w-]{32,}|AIza[\w-]{35}|ya29\.[\w-]{40,}"
    r"|gh[oprsu]_\w{36,}|github_pat_\w{60,}|(?:AKIA|ASIA)[A-Z0-9]{16}\b)"
)
_PIECE = 8
_WORD = re.compile(rf"[\w+/-]{{{_PIECE},}}")
_ELLIPSES = ("...", "…")
# SONAR_PROJECT_KEY, for one, may well be the name of the package under test.
_UNLIKE_A_NAME = re.compile(r"(?![a-z_]+\d?$)(?:(?=.*\d).{12,}|[^\s./]{16,})")
_COLOUR = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
_QUOTED_CHARACTERS = 600
_SHORTEST_SECRET = 8  # A shorter value is a switch or a word that ordinary text holds too.


class Redactor:
    """Replaces the values of an environment's secret-looking variables with their names."""

    def __init__(self, env: Mapping[str, str] | Iterable[tuple[str, str]]) -> None:
        named = env.items() if isinstance(env, Mapping) else env
        found = [(part, name) for name, value in named for part in _list_secrets(name, value)]
        self._secrets = sorted(found, key=lambda pair: -len(pair[0]))
        self._keys = [pair for pair in self._secrets if _UNLIKE_A_NAME.fullmatch(pair[0])]

    def __call__(self, text: str) -> str:
        """Take the keys out of a text.

        For prose. It also takes out what has a provider's shape, as from an agent's login.
        """
        return _KEY_SHAPE.sub("[KEY]", self._remove_pieces(_replace(text, self._secrets)))

    def in_code(self, text: str) -> str:
        """Take out only what is surely a key.

        For text that must still work: a password such as `postgres`, or a made-up key, stays.
        """
        return self._remove_pieces(_replace(text, self._keys))

    def last_words(self, text: str) -> str:
        """Return the end of what an agent said, on one line, to quote in a message."""
        return " ".join(self(_COLOUR.sub("", text)).split())[-_QUOTED_CHARACTERS:]

    def _remove_pieces(self, text: str) -> str:
        """Take out the two ends of a key.

        pytest shortens a long value to its two ends, with an ellipsis between.
        """

        def hide(word: re.Match[str]) -> str:
            is_start = text.startswith(_ELLIPSES, word.end())
            is_end = text.endswith(_ELLIPSES, 0, word.start())
            for key, name in self._keys:
                if (is_start and key.startswith(word[0])) or (is_end and key.endswith(word[0])):
                    return f"[{name}]"
            return word[0]

        ends = (end for key, _ in self._keys for end in (key[:_PIECE], key[-_PIECE:]))
        return _WORD.sub(hide, text) if any(end in text for end in ends) else text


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


def _replace(text: str, secrets: Iterable[tuple[str, str]]) -> str:
    for secret, name in secrets:
        text = text.replace(secret, f"[{name}]")
    return text


def _list_secrets(name: str, value: str) -> list[str]:
    parts: list[str] = _URL_PASSWORD.findall(value)
    if _SECRET_NAME.search(name) and not (os.path.isabs(value) and os.path.exists(value)):
        parts += [line.strip() for line in value.splitlines()]
    return [part for part in parts if len(part) >= _SHORTEST_SECRET]
