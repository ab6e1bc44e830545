"""Tests that pass only here and today, through the gates and real pytest."""

import sysconfig

import pytest

from scate.supervisor.python.portability.own_tests import list_dropped
from support.gates import beside_a_sound_test, context_for, judge, names
from support.kinds import environment
from support.projects import write
from support.shop import FILES, NEW, shop

PROJECT = {"pyproject.toml": f"[project]\nrequires-python = '>=3.9'\n{FILES['pyproject.toml']}"}


@pytest.mark.slow
def test_newer_pythons_the_checkouts_path_and_cases_from_a_set_are_refused(tmp_path):
    own = {"tests/test_own.py": "import itertools\ndef test_own(): assert itertools.pairwise"}
    root = shop(tmp_path, PROJECT | own)
    tests = f"""
        import itertools
        from datetime import UTC, timedelta
        def test_utc(): assert price(UTC.utcoffset(None).days) == 0
        def test_days(): assert price(timedelta(1).days) == 10
        def test_like_the_projects(): assert price(len(list(itertools.pairwise("ab")))) == 10
        def test_checkout(): assert price(len(open("{root}/src/shop/__init__.py").read())) == 0
        @pytest.mark.parametrize("word", {{"ab", "cd"}})
        def test_cases(word): assert price(len(word)) == 20
    """
    work, rejected = judge(context_for(root), beside_a_sound_test(tests))
    assert names(work.tests) == {"test_member", "test_days", "test_like_the_projects"}
    assert "3.11 for datetime.UTC, and the project supports 3.9" in rejected[f"{NEW}::test_utc"]
    assert "the checkout's own folder" in rejected[f"{NEW}::test_checkout"]
    assert "aborts pytest -n" in rejected[f"{NEW}::test_cases[ab]"]


@pytest.mark.slow
def test_what_a_fresh_clone_lacks_is_named_but_what_the_suite_needs_is_not(tmp_path):
    python = environment(tmp_path / "venv")
    site = tmp_path / sysconfig.get_path("purelib", vars={"base": tmp_path / "venv"})
    write(site, {"pytest.pth": sysconfig.get_path("purelib"), "extra.py": "ONE = 1"})
    own = {".gitignore": "built.py\nlocal.py", "src/shop/__init__.py": "from . import built"}
    root = write(shop(tmp_path, own), {"src/shop/built.py": "", "tests/local.py": "1"})
    tests = """
        import extra
        def test_undeclared(): assert price(extra.ONE) == 10
        def test_asks_first(): assert price(pytest.importorskip("extra").ONE) == 10
        def test_ignored(): assert price(int(open("tests/local.py").read())) == 10
    """
    context = context_for(root, python=python, sandbox={"mode": "off"})
    work, rejected = judge(context, beside_a_sound_test(tests))
    assert names(work.tests) == {"test_member", "test_asks_first"}
    assert "without extra, which is installed here" in rejected[f"{NEW}::test_undeclared"]
    assert "without tests/local.py, which git ignores" in rejected[f"{NEW}::test_ignored"]
    (note,) = list_dropped(context.workspace)
    assert "fails without src/shop/built.py" in note
