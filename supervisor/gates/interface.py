"""New tests go through the public interface, unless the project's own do not."""

from scate.supervisor.gates.context import GateContext
from scate.supervisor.gates.offences import DraftCutter, Offence, drop_unchanged
from scate.supervisor.model.work import Rejection
from scate.supervisor.python.internals import Intrusion, Kind
from scate.supervisor.python.source import decode
from scate.supervisor.workspace.copy import Files

REASONS = {
    Kind.NAME: "it uses the private name {0.name}: go through the public interface",
    Kind.MODULE: "it takes {0.name} from a private module: import it from {0.exporter}",
    Kind.PATCH: "it patches {0.name}, which is the project's own logic: let that run, and patch "
    "only the clock, I/O and other libraries",
}


def keep_public(context: GateContext, files: Files) -> tuple[Files, list[Rejection]]:
    """Cut out the new code that reaches for the project's internals, and what needs that."""
    if context.workspace.settings.tests.allow_private:
        return files, []
    offences = [
        Offence(path, each.line, REASONS[each.kind].format(each))
        for path, content in files.items()
        if path.endswith(".py") and content != context.accepted.files.get(path)
        for each in _list_new_intrusions(context, path, content)
        if not _is_the_target(context, each) and not context.internals.is_customary(each)
    ]
    cutter = DraftCutter(files, context.read_original)
    left, rejected = cutter.cut(offences)
    unused = (Rejection(each.path, each.reason) for each in offences if not cutter.list_lost(each))
    return drop_unchanged(context, left) if offences else left, [*rejected, *unused]


def _list_new_intrusions(context: GateContext, path: str, content: bytes) -> list[Intrusion]:
    if not (found := context.internals.list_intrusions(decode(content))):
        return []
    # What the user's tests or an earlier target's do in this file is no new offence.
    standing = context.accepted.files.get(path) or context.read_original(path)
    earlier = context.internals.list_intrusions(decode(standing))
    return [each for each in found if all(each.name != other.name for other in earlier)]


def _is_the_target(context: GateContext, intrusion: Intrusion) -> bool:
    """Whether it reaches for a private module or function that was named as the target."""
    if intrusion.kind is Kind.MODULE:
        return not intrusion.homes.isdisjoint(context.spans)
    return intrusion.kind is Kind.NAME and intrusion.name in context.name.split(".")
