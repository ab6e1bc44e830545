import pytest

from scate.supervisor.python.analysis.fixtures import find_fixtures
from scate.supervisor.python.analysis.gaps import Gaps
from scate.supervisor.python.analysis.setup import Setups
from support.observed import unrun
from support.projects import write


def needs(root, source, name, path="mod.py"):
    observation = unrun(source, path=path)
    gaps = Gaps(observation)
    shortfall = next(s for s in gaps.list_shortfalls() if s.function and s.function.name == name)
    paths = gaps.choose_paths(shortfall, 10)
    return Setups(observation.target, root, gaps).describe(shortfall.function, paths)


def calls_to_goal(root, source, name):
    line = next(n for n, text in enumerate(source.lstrip("\n").split("\n"), 1) if "goal" in text)
    found = {gap.line: text for gap, text in needs(root, source, name).calls.items()}
    return found.get(line, "").removeprefix("On a new object, try ")


@pytest.mark.parametrize(
    ("source", "build"),
    [
        ("class A:\n  x = 1", "`A()`"),
        ("class A:\n  def __init__(me, a, /, b=1, *, c): pass", "`A(a, /, b=1, *, c)`"),
        ("class B:\n  def __init__(self, b): pass\nclass A(B):\n  x = 1", "`A(b)`"),
        ("class A(Unknown):\n  x = 1", "`A(…)`"),
        ("class A(A):\n  x = 1", "`A()`"),
        ("class A(NamedTuple):\n  x: int", "`A(x: int)`"),
        (
            "@dataclass\nclass B:\n  a: int\n@dataclass\nclass A(B):\n  n: ClassVar[int] = 0\n"
            "  b: list = field(default_factory=list)\n  c: int = field(init=False)\n"
            "  _: KW_ONLY\n  d: str",
            "`A(a: int, b: list=list(), *, d: str)`",
        ),
        (
            "class R:\n  def __init__(self, r): pass\nclass B(R): pass\n"
            "class C(R):\n  def __init__(self, c): pass\nclass A(B, C):\n  x = 1",
            "`A(c)`",
        ),
        (
            "class A(ABC):\n  @abstractmethod\n  def area(self): pass",
            "a subclass of `A()` (defining `area`)",
        ),
    ],
)
def test_the_constructor_is_found(tmp_path, source, build):
    assert needs(tmp_path, source + "\n  def f(self):\n    return 1\n", "A.f").build == build


def test_bases_and_collaborators_are_followed_into_other_files(tmp_path):
    write(
        tmp_path,
        {
            "pkg/__init__.py": "from .store import Store\n",
            "pkg/store.py": "class Store:\n  def __init__(self, url): pass\n",
            "pkg/base.py": "class Base:\n  def __init__(self, name):\n    self.on = False\n"
            "  def start(self):\n    self.on = True\n",
        },
    )
    source = """
        from pkg import Store
        from . import base
        class Job(base.Base):
            def save(self, store: "Store"):
                if self.on:
                    store.put(self)
    """
    setup = needs(tmp_path, source, "Job.save", "pkg/mod.py")
    assert (setup.build, setup.collaborators) == ("`Job(name)`", ("`Store(url)`",))
    assert setup.attributes == {"`self.on`": "starts as `False`; `start()` sets `True`"}


ORDER = """
class Order:
    def __init__(self):
        self._state = State.NEW
        self._items = []
    def _require(self, state):
        if self._state is not state:
            raise ValueError(state)
    @property
    def is_sent(self):
        return self._state is State.SENT
    def add(self, item):
        self._require(State.NEW)
        self._items.append(item)
    def pay(self):
        self._require(State.NEW)
        if len(self._items) < 2:
            raise ValueError("too few")
        self._state = State.PAID
    def send(self):
        if self._state is State.PAID:
            self._state = State.SENT
    def refund(self):
        if not self.is_sent:
            return None
        return "goal"
"""


def test_a_state_machine_yields_a_sequence_of_calls(tmp_path):
    sequence = calls_to_goal(tmp_path, ORDER, "Order.refund")
    assert sequence == "`add(item)` (2 times) → `pay()` → `send()` → `refund()`"


def test_attributes_read_through_a_property_come_with_their_setters_and_preconditions(tmp_path):
    assert needs(tmp_path, ORDER, "Order.refund").attributes == {
        "`self._state`": "starts as `State.NEW`; "
        "`pay()` sets `State.PAID` (if `len(self._items) < 2` is false); "
        "`send()` sets `State.SENT` (if `self._state is State.PAID`)"
    }


def test_calls_that_raise_can_build_state_too(tmp_path):
    source = """
class Lock:
    def __init__(self, limit=3):
        self.limit = limit
        self.failures = 0
    def open(self, key):
        if self.failures >= self.limit:
            return "goal"
        if key != 42:
            self.failures += 1
            raise KeyError(key)
"""
    assert calls_to_goal(tmp_path, source, "Lock.open") == (
        "`open(key)` (3 times, it raises, by way of line 9) → `open(key)`"
    )


def test_match_loops_and_handlers_are_walked_through(tmp_path):
    source = """
IDLE = "idle"
@dataclass
class Link:
    mode: str = IDLE
    def feed(self, events):
        for event in events:
            try:
                event()
            except OSError:
                self.mode = "lost"
    def tick(self):
        match self.mode:
            case "lost" | "slow":
                self.mode = "retry"
            case "retry":
                self._recover()
    def _recover(self):
        return "goal"
"""
    assert calls_to_goal(tmp_path, source, "Link._recover") == (
        "`feed(events)` (by way of line 10) → `tick()` (2 times)"
    )


@pytest.mark.parametrize(
    "change", ["del self.jobs[:]", "self.jobs.remove(a)", "self.jobs = [j for j in self.jobs if a]"]
)
def test_taking_from_an_empty_collection_is_not_offered_as_a_way_to_fill_it(tmp_path, change):
    source = f"""
class Queue:
    def __init__(self):
        self.jobs = []
    def drop(self, a):
        {change}
    def first(self):
        if self.jobs:
            return "goal"
"""
    assert calls_to_goal(tmp_path, source, "Queue.first") == ""
    filled = source + "    def push(self, job):\n        self.jobs.append(job)\n"
    assert calls_to_goal(tmp_path, filled, "Queue.first") == "`push(job)` → `first()`"


def test_outside_dependencies_are_named_through_aliases_and_helpers(tmp_path):
    source = """
        import os, requests as web, subprocess
        from datetime import datetime as dt
        def _stamp():
            return dt.now()
        def fetch(path):
            try:
                web.get(os.environ["URL"])
            except subprocess.SubprocessError:
                return open(os.path.join(path, _stamp()))
    """
    assert needs(tmp_path, source, "fetch").outside == (
        "network (`requests.get`), environment (`os.environ`), files (`open`), "
        "clock (`datetime.datetime.now`)"
    )


def test_a_private_function_is_traced_to_its_public_callers():
    gaps = Gaps(
        unrun("""
        def _deep(): _middle()
        def _middle(): _deep()
        def run(): _middle()
        def other(_deep): _deep()
        class Tool:
            def use(self): self._help()
            def _help(self): return _deep
        """)
    )
    through = gaps.calls.describe_ways_in(gaps.outline.find("_deep"))
    assert through == "`run → _middle`, `Tool.use → Tool._help`"


def test_fixtures_about_the_target_come_first_and_unreadable_files_are_passed_over(tmp_path):
    write(
        tmp_path,
        {
            "tests/conftest.py": "@pytest.fixture\ndef clock(): pass\n"
            "@pytest.fixture(autouse=True)\ndef always(): pass\n",
            "tests/test_a.py": "@fixture(name='order')\ndef _order():\n  'Paid.'\n"
            "  return Order()\n@fixture\ndef unrelated(): pass\n",
            "tests/test_broken.py": "@fixture\ndef (",
            "tests/test_binary.py": b"fixture\xff\x00",
        },
    )
    found = find_fixtures(tmp_path, ["tests", "absent"], {"Order"})
    assert [(each.name, each.summary) for each in found] == [("order", "Paid."), ("clock", "")]


def test_storing_a_new_object_is_not_offered_as_a_way_to_make_an_attribute_none(tmp_path):
    source = """
class Line:
    def __init__(self):
        self.socket = connect()
    def redial(self):
        self.socket = connect()
    def close(self):
        self.socket = None
    def send(self):
        if self.socket is None:
            return "goal"
"""
    assert calls_to_goal(tmp_path, source, "Line.send") == "`close()` → `send()`"
