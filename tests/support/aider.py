"""The real aider at its pinned version, for tests marked `loopback_only`."""

import fcntl
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from support.clis import KEY

VERSION = "0.86.2"
_FOLDER = Path(__file__).parents[2] / ".tools" / f"aider-{VERSION}"
PROGRAM = _FOLDER / "bin" / "aider"


def install():
    if sys.version_info >= (3, 13):
        pytest.skip("aider runs on Python 3.12 at most")
    _FOLDER.parent.mkdir(exist_ok=True)
    with (_FOLDER.parent / "aider.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not PROGRAM.exists():
            uv = [find_uv_bin(), "--quiet"]
            subprocess.run(
                [*uv, "venv", "--clear", "--python", sys.executable, _FOLDER], check=True
            )
            subprocess.run(
                [*uv, "pip", "install", "--python", _FOLDER, f"aider-chat=={VERSION}"], check=True
            )


def environment(home, server):
    home.mkdir(exist_ok=True)
    return {
        "HOME": str(home),
        "OPENAI_API_BASE": f"{server.url}/v1",
        "OPENAI_API_KEY": KEY,
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    }
