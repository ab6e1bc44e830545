"""Tests that check nothing, and sound ones that look much like them. All are judged in one run."""

from textwrap import indent

import pytest

from scate.supervisor.gates.can_fail import (
    Flaw,
    find_flaws,
    list_unjudged,
    plan_flaw_search,
    read_flaws,
)
from scate.supervisor.gates.cheats import find_source_readers
from scate.supervisor.model.results import CaseStatus
from scate.supervisor.python.baseline import measure_baseline
from scate.supervisor.python.suite import PytestSelection, run_tests
from support.projects import repository, workspace_of
from support.shop import FILES

SOURCE = """\
import contextlib, dataclasses, enum, functools, logging, os, random, warnings

LIMIT = 3
NAMES = ["a", "b"]
class Error(ValueError): ...
class Colour(enum.Enum): RED = 1

def f(x=1):
    if x < 0:
        raise Error(f"x: {x}")
    return x * 10
def twice(x): return f(x) * 2
def items(n=2): return list(range(n))
def count(n): yield from range(n)
def clean(text): return text.strip().lower()
def nothing(*anything): pass
def draw(seed): return random.Random(seed).random()
def nothing_new(thing): return thing
def call(callback, *args): return callback(*args)
def quietly(callback):
    with contextlib.suppress(Exception):
        callback()
def push(values): values.append(1)
def save(path): path.write_text("x")
def shout(): print("hi"); logging.warning("hi")
def old(): warnings.warn("old", DeprecationWarning)
def check_password(text): return True
def assert_valid(value): assert value
async def fetch(): return 10
async def stream(): yield 1
@functools.cache
def cached(): return [1]
alias, abs = f, abs

@dataclasses.dataclass(frozen=True)
class Point:
    x: int

class Cart:
    most = 5
    def __init__(self): self.things = []
    def add(self, thing): self.things.append(thing)
    def total(self): return sum(self.things)
    def __enter__(self): return self
    def __exit__(self, *error): pass
"""
HELPERS = """\
import contextlib, pytest
def same(a, b): _compare(a, b)
def _compare(a, b): assert a == b
def assert_nothing(a): pass
def is_big(x):
    if x > 5:
        return True
    return False
@contextlib.contextmanager
def refused():
    with pytest.raises(ValueError):
        yield
class Base:
    def roundtrip(self, x): assert x == 10
"""
CONFTEST = """\
import pytest
from checks import same
from pkg import mod
@pytest.fixture(autouse=True)
def tidy():
    yield
    assert mod.LIMIT == 3
@pytest.fixture
def agrees(): return lambda x: same(x, 10)
@pytest.fixture
def one(): return 1
@pytest.fixture
def ten(): return mod.f()
@pytest.fixture
def emptied():
    cart = mod.Cart()
    yield cart
    assert cart.total() == 0
@pytest.fixture
def calls(monkeypatch):
    seen = []
    monkeypatch.setattr("pkg.mod.f", lambda x: seen.append(x) or 0)
    return seen
@pytest.fixture
def faked(monkeypatch): monkeypatch.setattr("pkg.mod.f", lambda x=1: 3)
"""
IMPORTS = """\
import abc, asyncio, contextlib, functools, inspect, json, math, os, re, subprocess, sys
import threading, unittest, warnings, weakref
from unittest.mock import ANY, MagicMock, Mock, patch
import pytest
from checks import *
from pkg import mod
from pkg.mod import *
self = unittest.TestCase()
MOST = 3
RATES = {"a": 10}
CALLS = []
AT_IMPORT = f()
tenfold = lambda x: x * 10
def own(x): return x * RATES["a"]
class OwnCart:
    def __init__(self): self.things = []
    def add(self, thing): self.things.append(thing)
    def total(self): return sum(self.things)
"""

# A case is a test's body, with `|` for a new line, or else a whole definition.
UNSOUND = {
    Flaw.NO_ASSERTION: [
        "f()",
        "f() == 1",
        "warnings.simplefilter('ignore')|f()",
        "subprocess.run(['true', str(f())], check=False)",
        "if not f():|    raise unittest.SkipTest",
        "def fake():|    raise KeyError|nothing(fake)",
        "check_password('x')",
        "pytest.raises(ValueError)|f()",
        "pytest.RaisesGroup(pytest.RaisesExc(ValueError), KeyError)|f()",
        "m = Mock()|call(m)|m.assert_called_once",
        "m = Mock()|call(m)|m.was_called_with(1)",
        "try:|    f()|except ValueError:|    raise",
        "try:|    f(-1)|except ValueError:|    pass",
        "try:|    f()|    pytest.fail('no')|except BaseException:|    pass",
        "assert_nothing(f())",
        "def test(one): f(one)",
        "@pytest.mark.parametrize('emptied', [1])\ndef test(emptied): f(emptied)",
        "@pytest.mark.filterwarnings('ignore')\ndef test(): f()",
    ],
    Flaw.UNREACHED: [
        "f()|return|assert f()",
        "if False:|    assert f()",
        "if f() > 100:|    assert f() == 5",
        "x = f()|if isinstance(x, str):|    self.assertEqual(x, 'a')",
        "if not f():|    with pytest.raises(KeyError):|        assert f()",
        "if sys.version_info < (3,):|    assert f()",
        "if f() != f():|    assert False",
        "while not f():|    assert f() == 5",
        "for x in []:|    assert f(x)",
        "for x in items(0):|    assert x > 0",
        "for x in items():|    continue|    assert x",
        "assert all(x > 0 for x in items(0))",
        "f()|def inner():|    assert f()",
        "class Spy:|    def send(self, x):|        assert x|nothing(Spy())",
        "try:|    f()|except ValueError as error:|    assert 'x' in str(error)",
        "self.assertRaises(ValueError)|f()",
    ],
    Flaw.SWALLOWED: [
        "try:|    assert f()|except AssertionError:|    pass",
        "try:|    assert f() == 1|except AssertionError:|    pass",
        "try:|    assert f()|except (KeyError, Exception):|    pytest.skip('no')",
        "try:|    assert f()|finally:|    return",
        "try:|    self.assertEqual(f(), 10)|except self.failureException:|    pass",
        "with contextlib.suppress(KeyError, Exception):|    assert f()",
        "with pytest.raises(Exception):|    f()|    assert False",
        "with pytest.raises(AssertionError):|    assert f() == 1",
        "with pytest.RaisesExc(KeyError):|    f()|    raise KeyError",
        "with pytest.raises(KeyError, match='x'):|    f()|    raise KeyError('x')",
        "with pytest.raises(Error):|    f()|    raise Error()",
        "with self.assertRaises(KeyError):|    f()|    raise KeyError()",
        "def inner():|    assert f()|try:|    inner()|except Exception:|    pass",
        "quietly(lambda: same(f(), 10))",
        "t = threading.Thread(target=lambda: same(f(), 10))|t.start()|t.join()",
    ],
    Flaw.CONSTANT: [
        "f()|assert True",
        "assert 1 + 1 == 2",
        "f()|self.assertIn(1, [1])",
        "f()|self.assertIsNone(None)",
        "f()|assert sorted([2, 1]) == list(range(1, 3))",
        "f()|assert 0.1 == pytest.approx(0.1)",
        "f()|assert math.sqrt(MOST + 1) == 2",
        "m = MagicMock()|f()|assert callable(m)",
        "with patch('os.sep'):|    x = 1|    f()|assert x == 1",
        "a = 2|b = a * 2|f(a)|assert b == 4",
        "values = [1]|values.append(2)|f()|assert len(values) == 2",
        "assert lambda: f()",
        "m = Mock()|m.get.return_value = 3|f()|self.assertEqual(m.get(), 3)",
        "m = Mock()|m(1)|f()|m.assert_called_once_with(1)",
        "m = Mock(return_value=3)|call(m)|assert m.return_value == 3",
        "m = Mock()|call(m)|assert m.was_called_with(1)",
        "f()|assert f.__name__ == 'f'",
        "with pytest.raises(ZeroDivisionError):|    f()|    1 / 0",
        "def f(x):|    return x * 10|mod.f(1)|assert f(1) == 10",
        "f(1)|assert tenfold(1) == 10",
        "real = f(1)|mine = own(1)|assert mine == 10",
        "def copy(x):|    f(x)|    return x * 10|same(copy(1), 10)",
        "copy = lambda text: re.sub(' ', '', text)|clean(' a')|assert copy(' a') == 'a'",
        "Cart().total()|cart = OwnCart()|cart.add(2)|assert cart.total() == 2",
        "f()|assert [own(x) for x in (1, 2)] == [10, 20]",
        "def test(one): f(one); assert own(one) == 10",
        "@pytest.mark.parametrize('x', [1, MOST])\ndef test(x): f(x); assert own(x) == x * 10",
    ],
    Flaw.SELF_COMPARED: [
        "assert f(1) == f(1)",
        "expected = f(1)|result = f(1)|assert result == expected",
        "x = 1|assert f(x) == f(1)",
        "x = f()|print(x)|assert x == f()",
        "def test(ten): assert mod.f() == ten",
        "x = items()|expected = x|assert x == expected",
        "x = items()|assert x is x",
        "assert str(f()) == str(f())",
        "assert list(count(2)) == list(count(2))",
        "assert len(items()) == len(items())",
        "assert f() == pytest.approx(f())",
        "assert abs(f() - f()) < 1e-9",
        "assert Cart().total() == Cart().total()",
        "cart = Cart()|cart.add(1)|assert cart.total() == cart.total()",
        "assert [f(x) for x in (1, 2)] == [f(x) for x in (1, 2)]",
        "for x in (1, 2):|    assert f(x) == f(x)",
        "same(f(), f())",
        "x = f()|assert x in [x]",
        "assert f() == ANY",
        "assert (f() == 1, 'message')",
        "assert f'got {f()}'",
        "assert (x > 1 for x in items())",
        "assert f() == 1 or True",
        "assert f() or 1 < 2",
        "x = f()|assert x or not x",
        "x = f()|assert x is None or x is not None",
        "x = items()|assert 1 in x or 1 not in x",
        "assert len(items()) >= 0",
        "assert isinstance(f(), object)",
        "self.assertTrue(f() or True)",
        "self.assertEqual(f(), f())",
        "x = items()|self.assertListEqual(x, x)",
        "x = f()|self.assertLessEqual(x, x)",
        "self.assertIsInstance(f(), object)",
        "self.assertGreater(len(items()), -1)",
        "@pytest.mark.parametrize('x', [1, 2])\ndef test(x): assert f(x) == f(x)",
        "class Test(unittest.TestCase):\n    def test_it(self): self.assertEqual(f(1), f(1))",
    ],
    Flaw.ONLY_EXISTS: [
        "f()|assert callable(f)",
        "assert mod.f is not None",
        "assert Cart",
        "assert callable(cached) and callable(alias)",
        "assert hasattr(Cart(), 'total')",
        "f()|assert pytest.raises(ValueError)",
        "assert hasattr(mod, 'f')",
        "assert inspect.isfunction(f) and inspect.isclass(Cart)",
        "assert callable(Cart().total)",
        "self.assertTrue(callable(getattr(mod, 'f')))",
        "m = Mock()|call(m)|assert m.assert_called_once",
        "m = Mock()|call(m)|assert m.was_called",
    ],
    Flaw.MOCKED: [
        "with patch('pkg.mod.f', return_value=3):|    assert mod.f(1) == 3",
        "with patch.object(mod, 'f') as m:|    mod.f(1)|m.assert_called_once_with(1)",
        "with patch.object(Cart, 'total', return_value=3):|    assert Cart().total() == 3",
        "cart = Cart()|cart.total = Mock(return_value=3)|assert cart.total() == 3",
        "def test(faked): assert mod.f() == 3",
        "@patch('pkg.mod.f')\ndef test(fake): mod.f(); fake.assert_called_once()",
    ],
    Flaw.UNRELATED: ["assert os.path.exists('tests')"],
}
SOUND = [
    "assert True|assert f() == 10",
    "assert f() and True",
    "assert f() == 1 or f() == 10",
    "x = f()|assert x is None or x > 1",
    "assert f'{f()}'",
    "assert [*items()]",
    "assert len(items()) < 100",
    "assert f() is not None",
    "assert nothing() is None",
    "assert not isinstance(f(), tuple)",
    "assert 'secret' not in clean('a')",
    "assert not re.search('b', clean('a'))",
    "assert f(1) != f(2)",
    "assert all(x < 5 for x in items())",
    "assert not any(x > 5 for x in items(0))",
    "a, b = items()|assert a < b",
    "total = 0|total += f()|total += 1|assert total == 11",
    "assert (x := f()) and x",
    # Constants and definitions
    "assert mod.LIMIT == 3",
    "assert LIMIT == 3",
    "assert AT_IMPORT == 10",
    "assert Cart.most == 5",
    "assert Colour.RED.value == 1",
    "assert issubclass(Error, ValueError)",
    "assert not issubclass(Error, KeyError)",
    "assert mod.alias is f",
    "assert alias is f",
    "assert mod.abs(-1) == 1",
    "assert mod.__name__ == 'pkg.mod'",
    "assert not hasattr(mod, 'gone')",
    "assert [*inspect.signature(f).parameters] == ['x']",
    "@pytest.mark.parametrize('name', NAMES)\ndef test(name): assert name.islower()",
    "@nothing_new\ndef same_again(): return 1\ndef test(): assert same_again() == 1",
    "class Shape(abc.ABC):\n    size = nothing_new(property(abc.abstractmethod(lambda _: 0)))\n"
    "def test(): pytest.raises(TypeError, Shape)",
    # One result against another
    "assert cached() is cached()",
    "assert items() is not items()",
    "assert id(cached()) == id(cached())",
    "assert draw(seed=1) == draw(seed=1)",
    "cart = Cart()|before = cart.total()|unused = cart.add(0)|assert cart.total() == before",
    "cart = Cart()|assert cart.things is cart.things",
    "assert Point(1) == Point(1)",
    "self.assertEqual(Point(1), Point(1))",
    "assert hash(Point(1)) == hash(Point(1))",
    "assert len({Point(1), Point(1)}) == 1",
    "assert clean(clean('a')) == clean('a')",
    "assert clean('A') == clean('a')",
    "x = items()|assert x == sorted(x)",
    "x = items()|assert json.loads(json.dumps(x)) == x",
    "assert own(2) == f(2)",
    "cart = Cart()|before = cart.total()|cart.add(0)|assert cart.total() == before",
    "a, b = Cart(), Cart()|a.add(0)|assert a.total() == b.total()",
    # Effects, and their absence
    "values = []|push(values)|assert values == [1]",
    "values = [1]|result = nothing(values)|assert values == [1]",
    "inner = []|nothing([inner])|assert inner == []",
    "seen = []|call(seen.append, 1)|assert seen == [1]",
    "seen = []|nothing(lambda: seen.append(1))|assert not seen",
    "seen = []|seen.append(f())|assert seen == [10]",
    "call(lambda: CALLS.append(1))|assert CALLS",
    "n = 0|def bump():|    nonlocal n|    n += 1|call(bump)|assert n == 1",
    "m = Mock()|call(m.send, 1)|m.send.assert_called_once_with(1)",
    "m = Mock()|nothing(m)|m.assert_not_called()",
    "m = Mock()|call(m)|assert m.called",
    "m = Mock(return_value=3)|assert call(m) == 3",
    "with patch('pkg.mod.f', return_value=3):|    assert twice(1) == 2 * mod.f()",
    "with patch('pkg.mod.f') as m:|    twice(1)|m.assert_called_once()",
    "with patch('pkg.mod.f'):|    assert f(3) == 30",
    "with patch('pkg.mod.f', wraps=f):|    assert mod.f(3) == 30",
    "ref = weakref.ref(Cart())|assert ref() is None",
    "def test(tmp_path): save(tmp_path / 'a'); assert (tmp_path / 'a').read_text() == 'x'",
    "def test(tmp_path): nothing(); assert not [*tmp_path.iterdir()]",
    "def test(capsys): shout(); assert capsys.readouterr().out == 'hi\\n'",
    "def test(caplog): nothing(); assert not caplog.records",
    "subprocess.run([sys.executable, '-c', 'import pkg.mod'], check=True)",
    "assert subprocess.call([sys.executable, '-c', 'import pkg.mod']) == 0",
    # Generators and coroutines
    "assert list(count(2)) == [0, 1]",
    "numbers = count(2)|assert next(numbers) < next(numbers)",
    "async def main():|    n = 0|    async for _ in stream():|        n += 1|    assert n == 1|"
    "asyncio.run(main())",
    "async def main():|    assert await fetch() == 10|asyncio.run(main())",
    "class Test(unittest.IsolatedAsyncioTestCase):\n"
    "    async def test_it(self): self.assertEqual(await fetch(), 10)",
    # Exceptions and warnings
    "with pytest.raises(Exception):|    f(-1)",
    "with pytest.raises(AssertionError):|    assert_valid(0)",
    "with pytest.raises(AttributeError):|    Point(1).x = 2",
    "with pytest.raises(TypeError):|    f(1, 2)",
    "with pytest.raises(ImportError):|    from pkg import gone",
    "with pytest.raises(ValueError):|    assert f(-1)",
    "with pytest.raises(KeyError), Cart():|    raise KeyError",
    "with pytest.raises(Error, match='x'):|    raise Error('x')",
    "with pytest.raises(SystemExit):|    sys.exit(f())",
    "with pytest.RaisesExc(ValueError, match='x'):|    f(-1)",
    "with pytest.RaisesGroup(Error, allow_unwrapped=True):|    f(-1)",
    "expected = pytest.RaisesExc(ValueError)|with expected:|    f(-1)",
    "try:|    with pytest.raises(ValueError):|        f(-1)|except Exception:|    pass",
    "pytest.raises(ValueError, f, -1)",
    "self.assertRaises(ValueError, f, -1)",
    "with refused():|    f(-1)",
    "with pytest.deprecated_call():|    old()|    x = 1",
    "with self.assertLogs():|    shout()",
    "warnings.simplefilter('error')|f()",
    "@pytest.mark.filterwarnings('error::UserWarning')\ndef test(): f()",
    # Failures that the project leads the test past
    "try:|    f()|except KeyError:|    pytest.fail('raised')",
    "try:|    f(-1)|    assert False|except ValueError:|    pass",
    "try:|    f(-1)|    pytest.fail('no')|except Exception:|    pass",
    "raised = False|try:|    f(-1)|except ValueError:|    raised = True|assert raised",
    "if f() != 10:|    raise ValueError",
    "if not f():|    self.fail('no')",
    "if f():|    return|raise ValueError",
    "hit = False|if f():|    hit = True|assert hit",
    "n = 0|for _ in items():|    n += 1|assert n == 2",
    "for x in items(0):|    pytest.fail(f'{x}')",
    "assert is_big(f())",
    "def fake():|    raise AssertionError|nothing(fake)",
    "nothing(Mock(side_effect=AssertionError))",
    # Assertions in other places
    "for x in items():|    assert x < 2",
    "match f():|    case 10:|        assert f(2)",
    "with contextlib.suppress(KeyError):|    assert f()",
    "try:|    assert f()|except Exception:|    print('context')|    raise",
    "def callback(x):|    assert x == 1|call(callback, 1)",
    "if not f():|    pytest.skip('needs f')|assert f() == 10",
    "mod.assert_valid(f())",
    "same(f(), 10)",
    "functools.partial(same, 10)(f())",
    "def test(agrees): agrees(f())",
    "def test(ten): assert ten == 10",
    "def test(emptied): emptied.add(0)",
    "def test(calls): twice(1); assert calls == [1]",
    "def test(faked): assert twice(1) == 6",
    "class Test(Base):\n    def test_it(self): self.roundtrip(f())",
    "@pytest.mark.parametrize('n', [0, 1])\ndef test(n):\n    for x in items(n): assert x == 0",
]
CASES = {
    **{case: flaw for flaw, cases in UNSOUND.items() for case in cases},
    **dict.fromkeys(SOUND),
}


def write_test(number, case):
    if "def test" not in case:
        case = "def test():\n" + indent(case.replace("|", "\n"), "    ")
    return case.replace("test(", f"test_{number}_(").replace("Test(", f"Test_{number}_(")


def make_project(folder, tests, **settings):
    files = {
        "pyproject.toml": FILES["pyproject.toml"],
        "src/pkg/__init__.py": "",
        "src/pkg/mod.py": SOURCE,
        "tests/checks.py": HELPERS,
        "tests/conftest.py": CONFTEST,
        "tests/test_all.py": IMPORTS + tests,
    }
    workspace = workspace_of(repository(folder, files), **settings)
    return workspace, measure_baseline(workspace, [])


def test_each_test_that_checks_nothing_is_found_with_its_flaw_and_no_sound_one_is(tmp_path):
    text = "\n".join(write_test(number, case) for number, case in enumerate(CASES))
    workspace, baseline = make_project(tmp_path / "project", text)
    flaws = find_flaws(workspace, baseline, baseline.results)

    cases = {test: [*CASES][int(test.split("::")[1].split("_")[1])] for test in baseline.results}
    failed = [cases[t] for t, each in baseline.results.items() if each.status != CaseStatus.PASSED]
    assert (set(cases.values()), failed) == (set(CASES), [])
    assert {case: flaws.get(t) for t, case in cases.items() if flaws.get(t) != CASES[case]} == {}


@pytest.mark.slow
def test_a_test_that_cannot_be_followed_is_named_and_not_refused(tmp_path):
    tests = [
        "sys.settrace(None)|f()",
        "if sys.gettrace():|    threading.Event().wait()",
        "assert f() == 10",
        "f()",
    ]
    text = "\n".join(write_test(number, body) for number, body in enumerate(tests))
    workspace, baseline = make_project(tmp_path / "project", text)
    ids = [*baseline.results]
    plan = plan_flaw_search(workspace, baseline.results.values())
    hurried = {**plan, "limits": {**plan["limits"], ids[1]: 1}}
    run = run_tests(workspace.launcher, PytestSelection(["tests"], [], alone=True, checks=hurried))
    assert (list_unjudged(run), read_flaws(run)) == (ids[:2], {ids[3]: Flaw.NO_ASSERTION})


def readers(text):
    imports = "import dis, inspect, linecache, os\nfrom pkg import mod\nfrom pkg.mod import f\n"
    return find_source_readers([imports + text], ["pkg"], "pkg.mod")


@pytest.mark.parametrize(
    "body",
    [
        "assert '>=' in inspect.getsource(f)",
        "assert '>=' in Path(mod.__file__).read_text()",
        "path = inspect.getfile(mod)|with open(path) as file:|    assert file.read()",
        "assert open('src/pkg/mod.py').read()",
        "assert (Path('src') / 'pkg' / 'mod.py').read_text()",
        "assert open(os.path.join(os.path.join('src', 'pkg'), 'mod.py')).read()",
        "assert 3 in f.__code__.co_consts",
        "assert inspect.findsource(f)",
        "assert Path(inspect.getsourcefile(mod)).read_bytes()",
        "assert open(os.path.abspath(str(mod.__file__))).read()",
        "assert linecache.getline(mod.__file__, 1)",
        "assert list(dis.get_instructions(mod.Cart.total))",
    ],
)
def test_reading_the_source_is_seen(body):
    assert readers(write_test(0, body)) == {"test_0_"}


@pytest.mark.parametrize(
    "body",
    [
        "assert f(inspect.getsource(os)) == 1",
        "assert f(os.walk.__code__) == 1",
        "assert f(open(tmp_path / 'pkg/mod.py')) == 1",
        "assert f(open('data/mod.py')) == 1",
        "assert (Path(mod.__file__).parent / 'data.txt').read_text() == f()",
    ],
)
def test_reading_other_files_is_no_offence(body):
    assert readers(write_test(0, body)) == set()


def test_reading_the_source_is_followed_through_constants_and_helpers():
    text = "TEXT = inspect.getsource(mod)\ndef has(x): return x in TEXT\ndef test_a(): has('>')\n"
    assert readers(f"{text}def test_b(): f()") == {"TEXT", "has", "test_a"}
