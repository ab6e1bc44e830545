"""The one folder under which scate keeps all its state."""

import os
from pathlib import Path

import platformdirs


def scate_home() -> Path:
    chosen = os.environ.get("SCATE_HOME")
    return (Path(chosen).expanduser() if chosen else platformdirs.user_data_path("scate")).resolve()


def run_folder(run: str) -> Path:
    return scate_home() / "runs" / run


def cache_folder() -> Path:
    return scate_home() / "cache"


def comparison_folder(comparison: str) -> Path:
    return scate_home() / "comparisons" / comparison
