"""Private names and patches of the project's own logic are refused, and nothing like them is."""

import textwrap

import pytest

from scate.supervisor.gates.context import GateContext
from scate.supervisor.gates.interface import keep_public
from scate.supervisor.model.survey import NO_BASELINE
from scate.supervisor.python.internals import Internals, list_uncalled
from support.projects import workspace_of, write

PROJECT = {
    "lib/__init__.py": "from ._impl import shown",
    "lib/_impl.py": "def shown(): return 1\ndef unshown(): return 2",
    "lib/net.py": "import requests\nclient = requests.Session()\ndef get(): return client.get()",
    "lib/other.py": "from lib.core import _lent\ndef _aside(): ...",
    "lib/core.py": """
        import time
        from collections import namedtuple
        from time import sleep as _sleep
        from . import net
        __all__ = ["_listed"]
        LIMIT = 3
        _now = time.time
        Pair = namedtuple("Pair", "a b")
        def _listed(): ...
        def _clip(n): return min(n, LIMIT)
        def double(n): return 2 * _clip(n)
        def stamp(): return time.time()
        def fetch(): return net.get()
        def _dead(): return _dead_too()
        def _dead_too(): ...
        def _lent(): return _behind_lent(), "_as_%s", "_if_{kind}"
        def _behind_lent(): ...
        def _as_text(): ...
        def _if_empty(): ...
        def _on_start(): ...
        def dispatch(name): return globals()["_on_" + name]
        class Cart:
            def __init__(self):
                self._items, self.__key = [], 1
            def total(self): return double(len(self._items))
    """,
}
HEAD = "import sys\nfrom unittest import mock\nimport lib\nfrom lib import core\n"
NEW = "tests/test_new.py"
REFUSED = {
    "core._clip(1)": "private name _clip",
    "from lib.core import _clip as clip": "private name _clip",
    "core.Cart()._items": "private name _items",
    "cart = core.Cart(); cart._items = [1]": "private name _items",
    "core.Cart()._Cart__key": "private name _Cart__key",
    "getattr(core.Cart(), '_items')": "private name _items",
    "vars(core.Cart())['_items']": "private name _items",
    "mock.patch('lib.core._clip')": "private name _clip",
    "monkeypatch.setattr(core, '_clip', abs)": "private name _clip",
    "from lib._impl import shown": "import it from lib",
    "lib._impl.shown()": "import it from lib",
    "mock.patch('lib.core.double')": "patches double",
    "mock.patch.object(core.Cart, 'total')": "patches Cart.total",
    "cart = core.Cart(); monkeypatch.setattr(cart, 'total', int)": "patches Cart.total",
    "core.double = abs": "patches double",
    "mocker.patch('lib.shown')": "patches shown",
}
ALLOWED = [
    "core.Cart().__dict__, core.__name__",
    "core.Pair(1, 2)._asdict(), core.Pair._fields",
    "sys._getframe(), mock.Mock()._mock_name",
    "core._listed()",
    "from lib._impl import unshown",
    "class Fake:\n    def __init__(self): self._items = []\nFake()._items",
    "class Big(core.Cart):\n    def size(self): return len(self._items)",
    "def _clip(): ...\n_clip()",
    "mock.patch('lib.core.time.time'), mock.patch('lib.core._sleep'), mock.patch('lib.core._now')",
    "mock.patch('lib.core.stamp'), mock.patch('lib.core.fetch'), mock.patch('lib.core.open')",
    "monkeypatch.setattr(core, 'LIMIT', 9)",
    "cart = core.Cart(); cart.total = 5",
    "mock.patch('lib.core.double', wraps=core.double)",
]


def context_of(root, own_tests=(), name="", target="lib/core.py", **settings):
    files = {f"tests/test_{n}.py": HEAD + text for n, text in enumerate(own_tests)}
    workspace = workspace_of(write(root, PROJECT | files), **settings)
    return GateContext(workspace, NO_BASELINE, {target: ()}, name=name)


def refuse(context, body):
    text = f"{HEAD}def test_it(monkeypatch, mocker):\n{textwrap.indent(body, '    ')}\n"
    return " ".join(each.reason for each in keep_public(context, {NEW: text.encode()})[1])


def test_each_way_round_the_interface_is_refused_and_no_look_alike_is(tmp_path):
    context = context_of(tmp_path)
    assert [body for body, words in REFUSED.items() if words not in refuse(context, body)] == []
    assert [body for body in ALLOWED if refuse(context, body)] == []


@pytest.mark.parametrize(
    ("given", "allowed"),
    [
        ({"tests": {"allow_private": True}}, {"name", "elsewhere", "module", "patch"}),
        ({"own_tests": ["core._dead()", *[""] * 5]}, {"name"}),
        ({"own_tests": ["core._dead()"]}, {"name", "elsewhere", "module"}),
        ({"own_tests": ["mock.patch('lib.core.Cart')"]}, {"patch"}),
        ({"name": "_clip"}, {"name"}),
        ({"target": "lib/_impl.py"}, {"module"}),
    ],
)
def test_the_user_the_projects_tests_and_the_target_can_each_allow_it(tmp_path, given, allowed):
    bodies = {
        "name": "core._clip(1)",
        "elsewhere": "from lib.other import _aside",
        "module": "from lib._impl import shown",
        "patch": "mock.patch('lib.core.double')",
    }
    context = context_of(tmp_path, **given)
    assert {kind for kind, body in bodies.items() if not refuse(context, body)} == allowed


def test_only_what_needs_the_refused_code_goes_with_it(tmp_path):
    old = "def test_old():\n    assert lib.shown()\n"
    good = "\n\ndef test_good():\n    assert core.double(1) == 2\n"
    files = {
        "tests/conftest.py": "import pytest, lib\n@pytest.fixture\ndef f(): lib.core._clip\n",
        "tests/test_0.py": f"{HEAD}{old}{good}\n\ndef test_by_fixture(f):\n    assert f(1)\n",
        NEW: "from lib.core import _clip\nclass TestA:\n    def test_a(self): assert _clip(1)\n",
    }
    draft = {path: text.encode() for path, text in files.items()}
    left, rejected = keep_public(context_of(tmp_path, [old]), draft)
    assert left == {"tests/test_0.py": (HEAD + old + good).encode()}
    assert [each.what for each in rejected] == [
        "tests/test_0.py::test_by_fixture",
        f"{NEW}::TestA::test_a",
    ]


def test_private_code_is_uncalled_only_if_nothing_may_lead_to_it(tmp_path):
    internals = Internals(context_of(tmp_path).workspace)
    names = [each.name for each in list_uncalled(internals, "lib/core.py", spared=())]
    assert names == ["_dead", "_dead_too"]
    assert list_uncalled(internals, "lib/core.py", spared=["_dead"]) == []
