"""Side questions for agents that cannot be kept from writing."""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from scate.adapters.base import AgentUnavailable, Outcome, Reply, Workplace


def ask_in_copy(workplace: Workplace, answer: Callable[[Path], Reply]) -> Reply:
    """Call `answer` with a copy of the project that is thrown away afterwards."""
    workplace.state.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="ask-", dir=workplace.state) as folder:
        copy = Path(folder, workplace.root.name)
        try:
            ignore = shutil.ignore_patterns(".git", "__pycache__")
            shutil.copytree(workplace.root, copy, symlinks=True, ignore=ignore)
            return answer(copy)
        except (OSError, AgentUnavailable) as error:
            return Reply(Outcome.CRASHED, detail=f"The question could not be put: {error}")
