"""What a function calls: others in its module, and the clock, the network, files and the like."""

import ast
from collections import defaultdict, deque
from collections.abc import Iterable
from functools import cached_property

from scate.supervisor.model.quoting import code, some
from scate.supervisor.python.analysis.definitions import (
    Definition,
    Outline,
    dotted_name,
    is_private,
)

_PREFIXES = {
    "clock": "time.time time.time_ns time.monotonic time.monotonic_ns time.perf_counter "
    "time.sleep time.localtime time.gmtime datetime.datetime.now datetime.datetime.utcnow "
    "datetime.datetime.today datetime.date.today asyncio.sleep django.utils.timezone.now",
    "randomness": "random secrets uuid.uuid1 uuid.uuid4 os.urandom numpy.random",
    "network": "socket.socket socket.create_connection socket.getaddrinfo socket.gethostbyname "
    "urllib.request.urlopen http.client.HTTPConnection http.client.HTTPSConnection smtplib "
    "ftplib requests httpx aiohttp urllib3 boto3 grpc asyncio.open_connection",
    "files": "open io.open codecs.open shutil tempfile glob os.open os.listdir os.scandir os.walk "
    "os.stat os.remove os.unlink os.rename os.replace os.mkdir os.makedirs os.rmdir os.chmod "
    "os.getcwd os.chdir os.path.exists os.path.isfile os.path.isdir os.path.getmtime "
    "os.path.getsize zipfile.ZipFile tarfile.open",
    "environment": "os.environ os.getenv os.name sys.argv sys.platform sys.version_info "
    "platform locale os.path.expanduser pathlib.Path.home",
    "processes": "subprocess multiprocessing signal.signal os.system os.fork os.kill os.popen "
    "asyncio.create_subprocess_exec asyncio.create_subprocess_shell",
    "threads": "threading.Thread threading.Timer concurrent.futures",
    "database": "sqlite3 psycopg psycopg2 pymysql pymongo redis sqlalchemy.create_engine",
    "terminal": "input getpass sys.stdin",
}
_KINDS = {prefix: kind for kind, prefixes in _PREFIXES.items() for prefix in prefixes.split()}
_PATH_METHODS = frozenset(
    {"read_text", "read_bytes", "write_text", "write_bytes", "iterdir", "rglob", "mkdir", "unlink"}
)


class Calls:
    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self._callees: dict[Definition, list[Definition]] = {}
        self._members: dict[str, list[Definition]] = defaultdict(list)
        for definition in outline.definitions:
            if definition.is_method:
                self._members[definition.node.name].append(definition)

    def callees(self, function: Definition) -> list[Definition]:
        """What it calls, passes on or defines."""
        if function not in self._callees:
            named = (found for node in function.nodes for found in self._resolve(function, node))
            self._callees[function] = list(dict.fromkeys([*function.children, *named]))
        return self._callees[function]

    def find_ways_in(self, function: Definition) -> list[list[Definition]]:
        """For a private function, the shortest chain of calls from each public one."""
        chains, seen, pending = [], {function}, deque([[function]])
        while pending:
            chain = pending.popleft()
            if chain[0].is_public and not chain[0].is_class:
                chains.append(chain)
                continue
            callers = [c for c in self._callers.get(chain[0], ()) if c not in seen]
            seen.update(callers)
            pending.extend([caller, *chain] for caller in callers)
        return [chain for chain in chains if len(chain) > 1]

    def describe_ways_in(self, function: Definition | None) -> str:
        """The ways in, in words. Empty for a public function, or if none is known."""
        if function is None or function.is_public:
            return ""
        chains = [[step.name for step in chain[:-1]] for chain in self.find_ways_in(function)]
        return some([code(" → ".join(chain)) for chain in chains], 3)

    def describe_outside_uses(self, function: Definition) -> str:
        """What it and the functions that it calls depend on, in words."""
        near = [function, *(callee for callee in self.callees(function) if not callee.is_class)]
        uses = find_outside_uses(self._outline, (node for each in near for node in each.nodes))
        return ", ".join(
            f"{kind} ({some([code(name, 50) for name in names], 2)})"
            for kind, names in uses.items()
        )

    @cached_property
    def _callers(self) -> dict[Definition, list[Definition]]:
        callers = defaultdict(list)
        for definition in self._outline.definitions:
            called = definition.children if definition.is_class else self.callees(definition)
            for callee in called:
                # Whoever gets hold of a private class can call its public methods.
                if not (definition.is_class and is_private(callee.node.name)):
                    callers[callee].append(definition)
        return callers

    def _resolve(self, function: Definition, node: ast.AST) -> list[Definition]:
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            shadowed = any(parameter.arg == node.id for parameter in function.parameters)
            nested = (self._outline.find(f"{o.name}.{node.id}") for o in function.outwards())
            closure = next((d for d in nested if d and d.parent and not d.parent.is_class), None)
            found = closure or self._outline.find(node.id)
            return [found] if found and not shadowed else []
        if not isinstance(node, ast.Attribute):
            return []
        members = self._members.get(node.attr, [])
        if function.attribute(node):
            return [member for member in members if member.parent is function.owner] or members
        # On another object, only a private name is likely to be this module's.
        return members if is_private(node.attr) else []


def find_outside_uses(outline: Outline, nodes: Iterable[ast.AST]) -> dict[str, list[str]]:
    """The names that these nodes use, by the kind of thing that they depend on."""
    uses: dict[str, dict[str, None]] = {}
    passed: set[ast.AST] = set()
    for node in nodes:
        passed.update(_list_non_uses(node, node in passed))
        if node not in passed and (found := _classify_use(outline, node)):
            kind, name = found
            uses.setdefault(kind, {})[name] = None
    return {kind: list(names) for kind, names in uses.items()}


def _list_non_uses(node: ast.AST, passed: bool) -> list[ast.AST]:
    """List the children that use nothing: the `os` of `os.getenv`, annotations, caught errors."""
    if isinstance(node, ast.Attribute):
        return [node.value] if dotted_name(node) else []
    if passed:
        return list(ast.iter_child_nodes(node))
    named = (getattr(node, part, None) for part in ("annotation", "returns", "type"))
    return [child for child in named if child]


def _classify_use(outline: Outline, node: ast.AST) -> tuple[str, str] | None:
    match node:
        case ast.Call(ast.Name("open" | "input" as name)) if name not in outline.imports:
            return None if outline.find(name) else (_KINDS[name], name)
        case ast.Name() | ast.Attribute() if origin := outline.origin(node):
            parts = origin.split(".")
            prefixes = (".".join(parts[:end]) for end in range(len(parts), 0, -1))
            return next(((_KINDS[p], origin) for p in prefixes if p in _KINDS), None)
        case ast.Attribute(attr=name) if name in _PATH_METHODS:
            return "files", f".{name}"
    return None
