"""Starts pytest so that a test finds what it would find if the user had typed `pytest`."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence

import pytest

from .identity import Identity


def run_pytest(args: Sequence[str], plugins: Sequence[object]) -> int:
    """Run pytest in the current folder, which is the project's root."""
    sys.argv[:] = [os.path.join(os.path.dirname(pytest.__file__), "__main__.py")]
    if hasattr(sys, "orig_argv"):
        sys.orig_argv[1:] = ["-m", "pytest"]
    return pytest.main(list(args), plugins=[Identity(os.getcwd()), *plugins])
