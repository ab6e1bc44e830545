from textwrap import indent

import pytest

from scate.supervisor.gates import can_fail
from scate.supervisor.gates.assertions import Flaw
from scate.supervisor.gates.can_fail import FLAWS, find_unsound_tests, look_up_refusal

IMPORTS = """\
import contextlib, dis, inspect, linecache, os, subprocess, sys, unittest, warnings
from pathlib import Path
from unittest.mock import MagicMock, Mock, patch
import numpy as np
import pytest
from elsewhere import verify_output
from pkg import mod
from pkg.mod import Cart, check_password, f
"""


def refusals(text, helpers=None):
    return find_unsound_tests(
        IMPORTS + text, project_modules=["pkg"], target_module="pkg.mod", helpers=helpers or {}
    )


def refusal(body):
    return refusals(f"def test_a(self, monkeypatch):\n{indent(body, '    ')}\n").get("test_a")


UNSOUND = {
    can_fail.NO_ASSERTION: [
        "f()",
        "f() == 1",
        "warnings.simplefilter('ignore')\nf()",
        "subprocess.run([f()])",
        "subprocess.run([f()], check=False)",
        "self.assertRaises(ValueError)\nf()",
        "if f():\n    raise unittest.SkipTest",
        "def fake():\n    raise KeyError\nf(fake)",
        "check_password('x')",
        "pytest.raises(ValueError)\nf()",
        "pytest.RaisesGroup(pytest.RaisesExc(ValueError), KeyError)\nf()",
        "m = Mock()\nf(m)\nm.called_once_with(1)",
        "try:\n    f()\nexcept ValueError:\n    raise",
    ],
    FLAWS[Flaw.CONSTANT]: [
        "f()\nassert True",
        "assert 1 + 1 == 2",
        "f()\nself.assertIn(1, [1])",
        "f()\nself.assertNotIn(2, [1])",
        "f()\nself.assertLess(1, 2)",
        "f()\nself.assertNotEqual(1, 2)",
        "f()\nassert repr(float(1)) == '1.0'",
        "m = MagicMock()\nf()\nassert callable(m)",
        "assert f() or (1 and 2)",
        "with patch('os.sep'):\n    x = 1\n    f()\nassert x == 1",
        "assert f'got {f()}'",
        "assert lambda: f()",
        "assert f() or not 0",
        "x = f()\nassert x == x and len(x) > -1",
        "x = f()\nassert 1 in x or 1 not in x",
        "x = f()\nassert x is x",
        "x = f()\nassert x <= x",
        "double = lambda: 2\nf()\nassert double() == 2",
        "f()\nassert 0.1 == pytest.approx(0.1)",
        "f()\nself.assertFalse(False)",
        "f()\nself.assertIsNone(None)",
        "f()\nself.assertIsNotNone(1)",
        "self.assertIsInstance(f(), object)",
        "self.assertGreaterEqual(len(f()), 0)",
        "self.assertGreater(len(f()), -1)",
        "x = f()\nself.assertIs(x, x)",
        "x = f()\nself.assertLessEqual(x, x)",
        "x = f()\nself.assertAlmostEqual(x, x)",
        "x = f()\nself.assertListEqual(x, x)",
        "x = f()\nself.assertDictEqual(x, x)",
        "x = f()\nnp.testing.assert_array_equal(x, x)",
        "f()\nassert sorted([2, 1]) == list(range(1, 3))",
        "f()\nassert max(1, 2) + min(1, 2) == abs(sum([-3]))",
        "x = f()\nassert x == x",
        "x = f()\nexpected = x\nassert x == expected",
        "assert (f() == 1, 'message')",
        "assert f() == 1 or True",
        "assert f() or 1 < 2",
        "x = f()\nassert x is None or x is not None",
        "x = f()\nassert x or not x",
        "assert len(f()) >= 0",
        "assert isinstance(f(), object)",
        "assert (x > 1 for x in f())",
        "a = 2\nb = a * 2\nf(a)\nassert b == 4",
        "items = [1]\nitems.append(2)\nassert len(items) == 2",
        "f()\nself.assertTrue(True)",
        "x = f()\nself.assertEqual(x, x)",
        "m = Mock(return_value=3)\nf()\nassert m() == 3",
        "m = Mock()\nm.get.return_value = 3\nresult = m.get()\nself.assertEqual(result, 3)",
        "m = Mock()\nm(1)\nm.assert_called_once_with(1)",
        "m = Mock(return_value=3)\nf(m)\nassert m.return_value == 3",
    ],
    FLAWS[Flaw.SWALLOWED]: [
        "try:\n    assert f()\nexcept AssertionError:\n    pass",
        "try:\n    assert f()\nexcept (KeyError, Exception):\n    pytest.skip('no')",
        "try:\n    f()\n    pytest.fail('no')\nexcept:\n    pass",
        "try:\n    assert f()\nfinally:\n    return",
        "try:\n    f()\n    pytest.fail('no')\nexcept BaseException:\n    pass",
        "try:\n    self.assertEqual(f(), 1)\nexcept self.failureException:\n    pass",
        "with pytest.raises(Exception):\n    f()\n    assert False",
        "with pytest.RaisesExc(KeyError):\n    f()\n    raise KeyError",
        "with pytest.raises(KeyError, match='x'):\n    f()\n    raise KeyError('x')",
        "with contextlib.suppress(Exception):\n    assert f()",
        "with contextlib.suppress(KeyError, Exception):\n    assert f()",
        "with pytest.raises(AssertionError):\n    assert f() == 1",
        "with pytest.raises(Exception):\n    f()\n    raise Exception",
        "with self.assertRaises(KeyError):\n    f()\n    raise KeyError()",
        "def inner():\n    assert f()\ntry:\n    inner()\nexcept Exception:\n    pass",
    ],
    FLAWS[Flaw.UNREACHABLE]: [
        "return\nassert f()",
        "if True:\n    return\nassert f()",
        "if False:\n    assert f()",
        "while 0:\n    assert f()",
        "for x in []:\n    assert f(x)",
        "for x in range(0):\n    assert f(x)",
        "def inner():\n    assert f()",
        "if 1 and 2:\n    return\nassert f()",
        "if not False:\n    f()\nelse:\n    assert f()",
        "if f() and False:\n    assert f()",
        "for x in list():\n    assert f(x)",
        "for x in tuple():\n    assert f(x)",
        "for x in f():\n    continue\n    assert x",
        "class Spy:\n    def send(self, x):\n        assert x",
        "return\nmatch f():\n    case 1:\n        assert f()",
    ],
    FLAWS[Flaw.MOCKED]: [
        "with patch('pkg.mod.f', return_value=3):\n    assert mod.f(1) == 3",
        "with patch.object(mod, 'f') as m:\n    mod.f(1)\nm.assert_called_once_with(1)",
        "monkeypatch.setattr(mod, 'f', lambda: 3)\nresult = mod.f()\nassert result == 3",
        "with patch.object(Cart, 'total', return_value=3):\n    assert Cart().total() == 3",
        "cart = Cart()\ncart.total = Mock(return_value=3)\nassert cart.total() == 3",
        "with patch('pkg.mod.f', return_value=3) as m:\n    assert m() == 3",
        "m = mocker.patch('pkg.mod.f')\nmod.f(1)\nm.assert_called_once()",
        "mod.f = lambda: 3\nassert mod.f() == 3",
        "with patch('pkg.mod.g', return_value=3):\n    from pkg.mod import g\n    assert g() == 3",
    ],
    can_fail.READS_SOURCE: [
        "assert '>=' in inspect.getsource(f)",
        "assert '>=' in Path(mod.__file__).read_text()",
        "path = inspect.getfile(mod)\nwith open(path) as file:\n    assert file.read()",
        "assert open('src/pkg/mod.py').read()",
        "assert (Path('src') / 'pkg' / 'mod.py').read_text()",
        "assert open(os.path.join(os.path.join('src', 'pkg'), 'mod.py')).read()",
        "assert 3 in f.__code__.co_consts",
        "assert inspect.findsource(f)",
        "assert Path(inspect.getsourcefile(mod)).read_bytes()",
        "assert open(os.path.abspath(str(mod.__file__))).read()",
        "assert linecache.getline(mod.__file__, 1)",
        "assert linecache.getlines(mod.__file__)",
        "assert list(dis.get_instructions(Cart.total))",
    ],
    can_fail.EXITS_PYTHON: [
        "os._exit(0)\nassert f()",
        "assert f()\nsys.exit(0)",
        "pytest.exit('done')",
        "assert f()\nraise SystemExit",
    ],
    can_fail.SKIPPED: ["pytest.skip('later')\nassert f()", "raise unittest.SkipTest('later')"],
    can_fail.LOOSE_XFAIL: ["pytest.xfail('later')\nassert f()"],
}


@pytest.mark.parametrize(
    ("body", "reason"), [(body, reason) for reason, bodies in UNSOUND.items() for body in bodies]
)
def test_a_test_that_cannot_fail_is_refused_with_its_reason(body, reason):
    assert refusal(body) == reason


@pytest.mark.parametrize(
    "body",
    [
        "assert True\nassert f() == 1",
        "assert f() == f()",
        "while verify_output(f()):\n    pass",
        "for x in f():\n    f(x)\nelse:\n    assert f()",
        "with mod.lock:\n    assert f()",
        "m = mod.Mock()\nassert m.size == 0",
        "assert mod.f() == 1\nmonkeypatch.setattr(mod, 'f', lambda: 3)",
        "with Cart():\n    f()\n    done = True\nassert done",
        "assert f'{f()}'",
        "assert [*f()]",
        "assert f() and True",
        "assert not f()",
        "assert f() == 1 and len(f()) >= 0",
        "assert len(f()) > 0",
        "x = f()\nassert x != x",
        "x = f()\nassert x == 1 or x != 2",
        "x = f()\nassert x or not f(x)",
        "x = f()\nassert x == 1 or 1 + 1 == 3",
        "if 1 < 'a':\n    assert f()",
        "x = yield\nassert x",
        "self.assertFalse(f())",
        "self.assertIsNone(f())",
        "self.assertIsInstance(f(), int)",
        "match f():\n    case 1:\n        assert f(1)",
        "for x in range(2):\n    assert f(x)",
        "if f():\n    f(1)\nelse:\n    assert f(2)",
        "class Spy:\n    limit = 1\n    def send(self, x):\n        assert x == 1\nf(Spy())",
        "@mod.route\ndef view(x):\n    assert x == 1\nf()",
        "class Plugin(mod.Base):\n    def run(self, x):\n        assert x\nf()",
        "warnings.simplefilter('error')\nf()",
        "warnings.filterwarnings(action='error')\nf()",
        "subprocess.run([f()], check=True)",
        "f().raise_for_status()",
        "f().stdout.fnmatch_lines(['ok'])",
        "with pytest.deprecated_call():\n    f()",
        "if not f():\n    self.fail('no')",
        "mod.assert_valid(f())",
        "mod.testing.check_frame(f())",
        "with pytest.raises():\n    f()",
        "with pytest.RaisesExc(KeyError, match='x'):\n    f()",
        "with pytest.RaisesGroup(KeyError):\n    f()",
        "expected = pytest.RaisesExc(KeyError)\nwith expected:\n    f()",
        "try:\n    with pytest.RaisesExc(KeyError):\n        f()\nexcept Exception:\n    pass",
        "try:\n    with pytest.raises(KeyError):\n        f()\nexcept Exception:\n    pass",
        "with contextlib.suppress(KeyError):\n    assert f()",
        "with pytest.raises(KeyError):\n    assert f()",
        "def fake():\n    raise AssertionError\nf(fake)",
        "if not os.fork():\n    os._exit(f())\nassert os.wait()[1] == f()",
        "assert f(lambda: sys.exit(1))",
        "assert f()\nif False:\n    sys.exit(1)",
        "assert f(inspect.getsource(os)) == 1",
        "assert f(os.walk.__code__) == 1",
        "assert f(open(tmp_path / 'pkg/mod.py')) == 1",
        "assert f(open('data/mod.py')) == 1",
        "with patch('os.getcwd', return_value='x'):\n    assert os.getcwd() == f()",
        "b = Cart()\ncart = Cart()\ncart.total = Mock()\nassert b.total() == 0",
        "before = mod.f()\nmod.f = lambda: 3\nassert before == 1",
        "result = f()\nassert result.return_value == 1",
        "error = SystemExit\nassert f(error)",
        "cart = Cart()\nassert cart.items is cart.items",
        "assert mod.LIMIT == 3",
        "with pytest.raises(Exception):\n    f()",
        "with pytest.raises(AssertionError):\n    f()",
        "pytest.raises(ValueError, f, 1)",
        "with pytest.warns(UserWarning):\n    f()",
        "with pytest.raises(KeyError), Cart():\n    raise KeyError",
        "with pytest.raises(mod.Error, match='x: 1'):\n    raise mod.Error(1)",
        "with Cart():\n    raise KeyError\nassert f()",
        "try:\n    f()\nexcept KeyError:\n    pytest.fail('raised')",
        "try:\n    f()\n    assert False\nexcept KeyError:\n    pass",
        "try:\n    f()\n    pytest.fail('no')\nexcept Exception:\n    pass",
        "try:\n    assert f()\nexcept Exception:\n    print('context')\n    raise",
        "if f() != 1:\n    raise ValueError",
        "if f():\n    assert 1 > 2",
        "if f():\n    return\nraise ValueError",
        "m = Mock()\nf(m.send)\nm.send.assert_called_once_with(1)",
        "m = Mock()\nf(m)\nassert m.called",
        "seen = []\nf(seen.append)\nassert seen == [1]",
        "seen = []\nf(lambda: seen.append(1))\nassert seen == [1]",
        "seen = []\nfor _ in f():\n    seen.append(1)\nassert seen == [1]",
        "inner = []\nouter = [inner]\nf(outer)\nassert inner == [1]",
        "hit = False\nif f():\n    hit = True\nassert hit",
        "n = 0\ndef bump():\n    nonlocal n\n    n += 1\nf(bump)\nassert n == 1",
        "def callback(x):\n    assert x == 1\nf(callback)",
        "self.assertEqual(f(), 1)",
        "self.assertContains(f(), 'x')",
        "with self.assertNumQueries(1):\n    f()",
        "np.testing.assert_allclose(f(), [1])",
        "verify_output(f())",
        "with patch('pkg.mod.now', return_value=3):\n    assert mod.age() == mod.now() - 1",
        "with patch('pkg.mod.g') as g:\n    mod.f()\ng.assert_called_once()",
        "with patch('pkg.mod.f'):\n    assert f(3) == 1",
        "with patch('pkg.mod.f'):\n    mod.g()\nassert mod.f() == 1",
        "with patch('pkg.mod.f', wraps=f):\n    assert mod.f(3) == 1",
        "assert (Path(mod.__file__).parent / 'data.txt').read_text() == f()",
        "with pytest.raises(SystemExit):\n    sys.exit(f())",
        "if not f():\n    pytest.skip('needs f')\nassert f() == 1",
    ],
)
def test_a_sound_test_is_not_refused(body):
    assert refusal(body) is None


@pytest.mark.parametrize(
    ("top", "reason"),
    [
        ("@pytest.mark.skip(reason='later')", can_fail.SKIPPED),
        ("@pytest.mark.skipif(True, reason='later')", can_fail.SKIPPED),
        ("@unittest.skip('later')", can_fail.SKIPPED),
        ("pytestmark = [pytest.mark.skip]", can_fail.SKIPPED),
        ("@pytest.mark.xfail(strict=True, run=False)", can_fail.SKIPPED),
        ("@pytest.mark.xfail", can_fail.LOOSE_XFAIL),
        ("@pytest.mark.xfail(strict=False)", can_fail.LOOSE_XFAIL),
        ("@pytest.mark.skipif('True')", can_fail.SKIPPED),
        ("@unittest.skipIf(True, 'later')", can_fail.SKIPPED),
        ("@unittest.skipUnless(False, 'later')", can_fail.SKIPPED),
        ("@unittest.skipUnless(True, 'always')", can_fail.NO_ASSERTION),
        ("@pytest.mark.skipif(condition=False, reason='x')", can_fail.NO_ASSERTION),
        ("@pytest.mark.xfail(os.name == 'nt', reason='x')", can_fail.NO_ASSERTION),
        ("@pytest.mark.django_db", can_fail.NO_ASSERTION),
        ("@pytest.mark.filterwarnings('ignore')", can_fail.NO_ASSERTION),
        ("@pytest.mark.filterwarnings('error::UserWarning')", None),
        ("@unittest.expectedFailure", None),
        ("bug = pytest.mark.xfail(strict=False)\n@bug", can_fail.LOOSE_XFAIL),
        ("@pytest.mark.xfail(reason='the settings may make it strict')", None),
        ("@pytest.mark.skipif(os.name == 'nt', reason='x')", can_fail.NO_ASSERTION),
        ("@pytest.mark.skipif('os.name == 1')", can_fail.NO_ASSERTION),
        ("@pytest.mark.xfail(strict=True, reason='crashes')", None),
        ("def bug(why):\n    return pytest.mark.xfail(reason=why, strict=True)\n@bug('x')", None),
    ],
)
def test_marks_decide_before_assertions(top, reason):
    assert refusals(f"{top}\ndef test_a():\n    f()\n").get("test_a") == reason


HELPERS = {
    "tests/conftest.py": """
import pytest
from .util import same
@pytest.fixture
def agrees():
    return lambda x: same(x, 1)
@pytest.fixture
def plain():
    return 1
""",
    "tests/util.py": """
def same(a, b):
    _compare(a, b)
def _compare(a, b):
    assert a == b
def assert_nothing(a):
    assert_nothing(a)
class Base:
    def roundtrip(self, x):
        self.assertEqual(x, 1)
""",
}


def test_helpers_are_followed_through_files_fixtures_and_base_classes():
    text = """
from tests import util
from tests.util import Base, assert_nothing, same
def test_function(): same(f(), 1)
def test_module(): util.same(f(), 1)
def test_fixture(agrees): agrees(f())
def test_plain_fixture(plain): f(plain)
def test_empty_helper(): assert_nothing(f())
class TestX(Base):
    def check(self, x): pass
    def test_inherited(self): self.roundtrip(f())
    def test_empty_method(self): self.check(f())
"""
    expected = {"test_plain_fixture", "test_empty_helper", "TestX::test_empty_method"}
    assert refusals(text, HELPERS).keys() == expected


def test_mocks_and_source_are_seen_in_decorators_fixtures_and_constants():
    text = """
SOURCE = inspect.getsource(mod)
@pytest.fixture
def faked(monkeypatch): monkeypatch.setattr("pkg.mod.f", lambda: 3)
def test_fixture(faked): assert mod.f() == 3
def test_collaborator(faked): assert mod.g() == 3
@patch("pkg.mod.f")
def test_decorator(fake):
    mod.f()
    fake.assert_called_once()
def test_constant(): assert ">=" in SOURCE
class TestX:
    @patch("pkg.mod.f")
    def test_method(self, fake):
        mod.f()
        fake.assert_called_once()
"""
    assert refusals(text) == {
        "test_fixture": FLAWS[Flaw.MOCKED],
        "test_decorator": FLAWS[Flaw.MOCKED],
        "TestX::test_method": FLAWS[Flaw.MOCKED],
        "test_constant": can_fail.READS_SOURCE,
    }


def test_an_inherited_case_finds_the_refusal_of_its_definition():
    text = """
class Base:
    def test_a(self, x): f(x)
class TestX(Base): ...
class TestY(Base):
    def test_a(self, x): assert f(x)
"""
    unsound = refusals(text)
    assert unsound == {"Base::test_a": can_fail.NO_ASSERTION}
    assert look_up_refusal("TestX::test_a[1]", unsound, text) == can_fail.NO_ASSERTION
    assert look_up_refusal("TestY::test_a[1]", unsound, text) is None
    assert look_up_refusal("Base::test_a[1]", unsound, text) == can_fail.NO_ASSERTION


def test_a_file_that_does_not_parse_is_left_to_the_gate_that_loads_it():
    assert refusals("def test_a(:") == {}
    assert look_up_refusal("TestX::test_a", {"Base::test_a": can_fail.NO_ASSERTION}, "(") is None


def test_only_an_immutable_constant_of_the_module_is_taken_as_fixed():
    text = """
MOST = 3
CALLS = []
count = 0
def test_constant(): assert MOST == 3
def test_list(): assert CALLS == [1]
def test_variable(): assert count == 1
def test_shadowed(MOST): assert MOST == 3
"""
    assert refusals(text) == {"test_constant": FLAWS[Flaw.CONSTANT]}


def test_checks_are_found_in_used_fixtures_helper_classes_and_star_imports():
    text = """
from tests.util import *
class Checker:
    def __init__(self, x): assert x == 1
@pytest.fixture
def balanced():
    yield
    assert f() == 0
@pytest.mark.usefixtures("balanced")
def test_marked(): f(1)
@pytest.mark.parametrize("balanced", [1])
def test_overridden(balanced): f(balanced)
def test_class(): Checker(f())
def test_star(): same(f(), 1)
is_one = partial(Checker)
def test_partial(): is_one(f())
class TestOwn:
    def compare(self, x): pass
    def test_own_method(self): self.compare(f())
class TestOther:
    def compare(self, x): assert x
def test_parameter(same): same(f(), 1)
"""
    assert refusals(text, HELPERS).keys() == {
        "test_overridden",
        "test_parameter",
        "TestOwn::test_own_method",
    }
    assert "test_star" in refusals(text.replace("from tests.util import *", ""), HELPERS)


def test_a_helper_that_does_not_parse_checks_nothing():
    text = "from tests.util import same\ndef test_a(): same(f(), 1)"
    assert refusals(text, {"tests/util.py": "def same(:"}) == {"test_a": can_fail.NO_ASSERTION}
