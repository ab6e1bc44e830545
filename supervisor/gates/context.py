"""What a draft is judged against."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from structlog.typing import FilteringBoundLogger

from scate.supervisor.gates.installs import hide_installs
from scate.supervisor.model.survey import Baseline
from scate.supervisor.model.work import Work
from scate.supervisor.python.internals import Internals
from scate.supervisor.python.portability.own_tests import OwnTests
from scate.supervisor.workspace.launcher import Launcher
from scate.supervisor.workspace.targets import source_root
from scate.supervisor.workspace.workspace import Workspace


@dataclass(frozen=True)
class GateContext:
    """The project, its baseline, and the work that earlier turns have had accepted."""

    workspace: Workspace
    baseline: Baseline
    spans: Mapping[str, tuple[range, ...]]
    """The lines of each target file that count."""
    module: str = ""
    """The target that the agent was asked about."""
    accepted: Work = field(default_factory=Work)
    protected: Work = field(default_factory=Work)
    """The part of `accepted` that, like the user's tests, may only be added to."""
    related: tuple[str, ...] | None = None
    """The tests to run beside those of the draft's own files. None for the whole suite."""
    is_last_check: bool = False
    """The tests have passed their turns, so existing ones are not run after them again."""
    untraced: tuple[str, ...] = ()
    """The tests whose coverage need not be measured again."""
    flaky: frozenset[str] = frozenset()
    """The digests of the tests that earlier turns rejected because their result varied."""
    unreliable: set[str] = field(default_factory=set)
    """Existing tests found to fail by themselves now and then. The gates add to it."""
    installed: Collection[str] = ()
    """The entries of site-packages that have changed since the run began."""
    old_side: Mapping[str, bytes | None] = field(default_factory=dict)
    """With a change, the files that take it back."""
    passed_before: dict[str, bool] = field(default_factory=dict)
    """Whether each test on trial passes without the change. The gates fill it in."""
    name: str = ""
    """The definition in that target, if one was named."""
    log: FilteringBoundLogger | None = None
    unmended: Collection[str] = ()
    """Files with findings. They are checked again, since the cure may lie in another file."""
    _originals: dict[str, bytes | None] = field(default_factory=dict)

    def read_original(self, path: str) -> bytes | None:
        """Read the version of a file that must survive."""
        if path in self.protected.files:
            return self.protected.files[path]
        if path not in self._originals:
            self._originals[path] = self.workspace.copy.original(path)
        return self._originals[path]

    @cached_property
    def internals(self) -> Internals:
        return Internals(self.workspace)

    @cached_property
    def launcher(self) -> Launcher:
        return hide_installs(self.workspace.launcher, self.workspace.project.python, self.installed)

    @cached_property
    def own_tests(self) -> OwnTests:
        return OwnTests(self.workspace, self.baseline)

    @cached_property
    def project_modules(self) -> frozenset[str]:
        """The names that the project's own code is imported by."""
        project = self.workspace.project
        roots = {*project.source_roots, *(source_root(project, path) for path in self.spans)}
        prefixes = sorted((f"{root}/".removeprefix("./") for root in roots), key=len, reverse=True)
        sources = filter(project.is_source, project.files)
        inside = (
            next((path.removeprefix(each) for each in prefixes if path.startswith(each)), "")
            for path in sources
        )
        names = {path.partition("/")[0].removesuffix(".py") for path in inside}
        return frozenset(filter(str.isidentifier, names))
