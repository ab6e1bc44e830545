"""How agents that cannot edit files hand in their tests."""

import itertools
from pathlib import Path


def write_beside(test_file: Path, label: str, source: str) -> Path:
    """Write `test_x_<label>_<n>.py` with the first free number, and return its path."""
    test_file.parent.mkdir(parents=True, exist_ok=True)
    # A project that names its files `x_test.py` may collect no others.
    stem = test_file.stem.removesuffix("_test")
    ending = test_file.name.removeprefix(stem)
    paths = (test_file.with_name(f"{stem}_{label}_{n}{ending}") for n in itertools.count(1))
    path = next(path for path in paths if not path.exists() and not path.is_symlink())
    with path.open("x", encoding="utf-8") as file:
        file.write(source)
    return path


def take_free_name(wanted: str, taken: set[str]) -> str:
    """Return `wanted`, with a number if it is taken, and add that to `taken`."""
    name, number = wanted, 1
    while name in taken:
        number += 1
        name = f"{wanted}_{number}"
    taken.add(name)
    return name
