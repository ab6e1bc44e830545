"""What code uses that a test has to control: the clock, the network, files and the like."""

import ast
from collections.abc import Iterable

from scate.supervisor.python.analysis.definitions import Outline, dotted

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


def outside_uses(outline: Outline, nodes: Iterable[ast.AST]) -> dict[str, list[str]]:
    """The names that these nodes use, by the kind of thing that they depend on."""
    uses: dict[str, dict[str, None]] = {}
    passed: set[ast.AST] = set()
    for node in nodes:
        passed.update(_not_uses(node, node in passed))
        if node not in passed and (found := _use(outline, node)):
            kind, name = found
            uses.setdefault(kind, {})[name] = None
    return {kind: list(names) for kind, names in uses.items()}


def _not_uses(node: ast.AST, passed: bool) -> list[ast.AST]:
    """The `os` of `os.getenv`, and whatever is only named in an annotation or an `except`."""
    if isinstance(node, ast.Attribute):
        return [node.value] if dotted(node) else []
    if passed:
        return list(ast.iter_child_nodes(node))
    named = (getattr(node, part, None) for part in ("annotation", "returns", "type"))
    return [child for child in named if child]


def _use(outline: Outline, node: ast.AST) -> tuple[str, str] | None:
    match node:
        case ast.Call(ast.Name("open" | "input" as name)) if name not in outline.imports:
            return None if outline.named(name) else (_KINDS[name], name)
        case ast.Name() | ast.Attribute() if origin := outline.origin(node):
            parts = origin.split(".")
            prefixes = (".".join(parts[:end]) for end in range(len(parts), 0, -1))
            return next(((_KINDS[p], origin) for p in prefixes if p in _KINDS), None)
        case ast.Attribute(attr=name) if name in _PATH_METHODS:
            return "files", f".{name}"
    return None
