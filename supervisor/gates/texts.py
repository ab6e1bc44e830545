"""Python files as text, and back again in their own encoding."""

import io
import tokenize


def decode(content: bytes | None) -> str:
    """Line ends stay as they are. Bytes that do not decode come back unchanged from `encode`."""
    return (content or b"").decode(_encoding(content or b""), "surrogateescape")


def encode(text: str, like: bytes) -> bytes:
    try:
        return text.encode(_encoding(like), "surrogateescape")
    except UnicodeError:
        return text.encode(_encoding(like), "backslashreplace")


def _encoding(content: bytes) -> str:
    try:
        return tokenize.detect_encoding(io.BytesIO(content).readline)[0]
    except SyntaxError:
        return "utf-8"
