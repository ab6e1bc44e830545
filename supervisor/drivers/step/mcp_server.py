"""`scate mcp`. It answers the handshake first, and loads the rest of scate at the first call."""

import threading
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from typing import TYPE_CHECKING

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from scate.supervisor.errors import ScateError

if TYPE_CHECKING:
    from scate.supervisor.drivers.step.tools import ToolContext, ToolSource

TARGET = (
    "`target` is a source file or file.py::Name. Leave it out for the one being worked on. "
    "With `since`, a git revision, only changed lines count, by default those of all files."
)
ANALYZE = (
    "List the least-covered functions of a Python file, the paths in them that no test takes, "
    f"and what they depend on. It counts the tests written so far. {TARGET}"
)
CHECK_TEST = (
    "Try a draft without saving it. `code` is a whole pytest file, with its imports. Says which "
    f"of its tests would be kept, which rejected and why, and what they newly cover. {TARGET}"
)


def serve(open_source: Callable[[], "ToolSource"]) -> None:
    """Serve the tools on standard input and output, until the client leaves."""
    server = MCPServer("scate", version=version("scate"), log_level="WARNING")
    source, one_at_a_time = cache(open_source), threading.Lock()

    def answer(tool: Callable[["ToolContext"], str], target: str, since: str) -> str:
        from scate.supervisor.drivers.step.tools import NothingToTest

        with one_at_a_time:
            try:
                return tool(source().open(target, since))
            except NothingToTest as reason:
                return str(reason)
            except (ScateError, OSError) as error:
                raise ToolError(str(error)) from None

    reading = ToolAnnotations(read_only_hint=True)

    @server.tool(description=ANALYZE, annotations=reading, structured_output=False)
    def analyze(target: str = "", limit: int = 10, since: str = "") -> str:
        from scate.supervisor.drivers.step import tools

        return answer(lambda context: tools.analyze(context, limit), target, since)

    # Not marked as read-only: it runs the code that it is given.
    @server.tool(description=CHECK_TEST, structured_output=False)
    def check_test(code: str, target: str = "", since: str = "") -> str:
        from scate.supervisor.drivers.step import tools

        return answer(lambda context: tools.check_test(context, code), target, since)

    try:
        server.run()
    finally:
        if source.cache_info().currsize:
            source().close()
