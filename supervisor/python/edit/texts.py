"""Python files as text, and back again in their own encoding."""

import io
import re
import tokenize
from collections.abc import Mapping
from pathlib import PurePosixPath


def decode(content: bytes | None) -> str:
    """Line ends stay as they are. Bytes that do not decode come back unchanged from `encode`."""
    return (content or b"").decode(_encoding(content or b""), "surrogateescape")


def encode(text: str, like: bytes) -> bytes:
    try:
        return text.encode(_encoding(like), "surrogateescape")
    except UnicodeError:
        return text.encode(_encoding(like), "backslashreplace")


def is_imported(path: str, files: Mapping[str, bytes]) -> bool:
    """Whether another of these files may import this one."""
    name = re.escape(PurePosixPath(path).stem.encode())
    pattern = re.compile(rb"(?m)^\s*(from|import)\b.*\b" + name + rb"\b")
    return any(pattern.search(content) for other, content in files.items() if other != path)


def _encoding(content: bytes) -> str:
    try:
        return tokenize.detect_encoding(io.BytesIO(content).readline)[0]
    except SyntaxError:
        return "utf-8"
