"""What generated tests and mutants can reach while they run unattended."""

import os
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from scate.supervisor.errors import ScateError
from scate.supervisor.settings.model import SandboxSettings

TMPDIR = "/tmp/sandboxed"
"""Not /tmp itself, so that a test's own files can be told from the user's that lie there."""
HARMLESS_VARIABLES = (
    *("PATH", "LANG", "LANGUAGE", "LC_*", "TZ", "USER", "LOGNAME", "SHELL", "CI"),
    *("LD_LIBRARY_PATH", "DYLD_*", "SSL_CERT_*", "OPENBLAS_*", "OMP_*", "MKL_*"),
    *("DJANGO_SETTINGS_MODULE", "DJANGO_CONFIGURATION", "PYTHONUTF8"),
    *("PYTEST_PLUGINS", "PYTEST_DISABLE_PLUGIN_AUTOLOAD", "COVERAGE_RCFILE"),
)


@dataclass(frozen=True)
class Sandbox:
    bubblewrap: str | None
    network: bool
    why_not: str = ""

    @property
    def isolates(self) -> bool:
        """Whether two runs of the tests share no port, service or temporary folder."""
        return bool(self.bubblewrap) and not self.network

    def wrap(
        self,
        *,
        readable: Iterable[Path],
        writable: Sequence[Path],
        frozen: Sequence[Path] = (),
        stand_ins: Sequence[tuple[Path, Path]] = (),
    ) -> tuple[str, ...]:
        """The words to put before a command. `frozen` folders lie within `writable` ones.

        Each of `stand_ins` is a folder, and the place at which it is seen.
        """
        if not self.bubblewrap:
            return ()
        # /run holds the sockets of the machine's services, which are as good as a network.
        emptied = ["/tmp"] if self.network or not os.path.isdir("/run") else ["/tmp", "/run"]
        hidden = {str(p) for p in readable if any(p.is_relative_to(each) for each in emptied)}
        words = [self.bubblewrap, "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
        words += ["--unshare-pid", "--unshare-ipc", *(() if self.network else ["--unshare-net"])]
        words += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
        mounts = (
            [("--tmpfs", folder) for folder in emptied]
            + [("--dir", TMPDIR)]
            + [("--ro-bind-try", path, path) for path in sorted(hidden - set(emptied))]
            + [("--bind", str(path), str(path)) for path in writable]
            + [("--bind", str(folder), str(place)) for folder, place in stand_ins]
            + [("--ro-bind-try", str(path), str(path)) for path in frozen]
        )
        return (*words, *(word for mount in mounts for word in mount), "--")

    def __str__(self) -> str:
        always = "no keys in the environment, and limits of time, memory and output"
        if not self.bubblewrap:
            return f"no sandbox ({self.why_not}), so tests run with your rights; {always}"
        network = "the network is open" if self.network else "loopback only"
        return f"bubblewrap: writes only in the copy and temporary folders, {network}, {always}"


def find_sandbox(settings: SandboxSettings) -> Sandbox:
    if settings.mode == "off":
        return Sandbox(None, True, "sandbox.mode is off")
    sandbox = Sandbox(shutil.which("bwrap"), settings.network)
    problem = _find_problem(sandbox)
    if problem and settings.mode == "required":
        raise ScateError(f"sandbox.mode is required, but {problem}. Fix that, or set it to auto.")
    return Sandbox(None, True, problem) if problem else sandbox


def select_variables(settings: SandboxSettings) -> dict[str, str]:
    """Select what tests may see, by an allow-list: no list of the names of keys is complete."""
    patterns = (*HARMLESS_VARIABLES, *settings.pass_env)
    return {k: v for k, v in os.environ.items() if any(fnmatch(k, each) for each in patterns)}


def list_link_folders(program: Path) -> Iterator[Path]:
    """List the folders on a program's chain of links, each of which must be in sight."""
    yield program.parent
    while program.is_symlink():
        program = Path(os.path.normpath(program.parent.resolve() / program.readlink()))
        yield program.parent


def _find_problem(sandbox: Sandbox) -> str:
    if not sandbox.bubblewrap:
        return "bubblewrap is not installed"
    trial = [*sandbox.wrap(readable=(), writable=()), "/bin/sh", "-c", ":"]
    done = subprocess.run(trial, cwd="/", capture_output=True, text=True)
    return f"bubblewrap does not work here: {done.stderr.strip()}" if done.returncode else ""
