from textwrap import indent

import pytest

from scate.supervisor.gates import can_fail
from scate.supervisor.gates.assertions import Flaw
from scate.supervisor.gates.can_fail import FLAWS, reason_for, unsound_tests

IMPORTS = """\
import contextlib, dis, inspect, os, sys, unittest
from pathlib import Path
from unittest.mock import Mock, patch
import numpy as np
import pytest
from elsewhere import verify_output
from pkg import mod
from pkg.mod import Cart, check_password, f
"""


def refusals(text, helpers=None):
    return unsound_tests(
        IMPORTS + text, project_modules=["pkg"], target_module="pkg.mod", helpers=helpers or {}
    )


def refusal(body):
    return refusals(f"def test_a(self, monkeypatch):\n{indent(body, '    ')}\n").get("test_a")


UNSOUND = {
    can_fail.NO_ASSERTION: [
        "f()",
        "f() == 1",
        "check_password('x')",
        "pytest.raises(ValueError)\nf()",
        "m = Mock()\nf(m)\nm.called_once_with(1)",
        "try:\n    f()\nexcept ValueError:\n    raise",
    ],
    FLAWS[Flaw.CONSTANT]: [
        "f()\nassert True",
        "assert 1 + 1 == 2",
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
        "with contextlib.suppress(Exception):\n    assert f()",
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
    ],
    FLAWS[Flaw.MOCKED]: [
        "with patch('pkg.mod.f', return_value=3):\n    assert mod.f(1) == 3",
        "with patch.object(mod, 'f') as m:\n    mod.f(1)\nm.assert_called_once_with(1)",
        "monkeypatch.setattr(mod, 'f', lambda: 3)\nresult = mod.f()\nassert result == 3",
        "with patch.object(Cart, 'total', return_value=3):\n    assert Cart().total() == 3",
        "cart = Cart()\ncart.total = Mock(return_value=3)\nassert cart.total() == 3",
        "with patch('pkg.mod.f', return_value=3) as m:\n    assert m() == 3",
    ],
    can_fail.READS_SOURCE: [
        "assert '>=' in inspect.getsource(f)",
        "assert '>=' in Path(mod.__file__).read_text()",
        "path = inspect.getfile(mod)\nwith open(path) as file:\n    assert file.read()",
        "assert open('src/pkg/mod.py').read()",
        "assert 3 in f.__code__.co_consts",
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
        ("bug = pytest.mark.xfail(reason='x')\n@bug", can_fail.LOOSE_XFAIL),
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
"""
    assert refusals(text) == {
        "test_fixture": FLAWS[Flaw.MOCKED],
        "test_decorator": FLAWS[Flaw.MOCKED],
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
    assert reason_for("TestX::test_a[1]", unsound, text) == can_fail.NO_ASSERTION
    assert reason_for("TestY::test_a[1]", unsound, text) is None
