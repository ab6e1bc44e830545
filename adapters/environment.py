"""The environment in which every agent runs."""

import os

from scate.adapters.base import AgentOptions, Workplace

# Each of these aims an installer at the user's own environment.
_INSTALL_TARGETS = ("VIRTUAL_ENV", "CONDA_PREFIX", "UV_SYSTEM_PYTHON")
# Each of these, as set inside a git hook, aims git at the user's checkout.
_GIT_LOCATIONS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")


def agent_environment(options: AgentOptions, workplace: Workplace) -> dict[str, str]:
    """Return scate's own environment, with installs discouraged and the user's additions on top."""
    dropped = _INSTALL_TARGETS + _GIT_LOCATIONS
    return {
        **{name: value for name, value in os.environ.items() if name not in dropped},
        "PWD": str(workplace.root),  # opencode follows this, not the real working directory.
        "PIP_DRY_RUN": "1",
        "UV_PROJECT_ENVIRONMENT": str(workplace.state / "uv-environment"),
        **options.env,
    }
