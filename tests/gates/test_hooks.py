import pytest

from scate.supervisor.gates import hooks
from scate.supervisor.gates.hooks import strip_tampering
from scate.supervisor.python.edit.merge import DEPENDENT, Merge

TOP = "import os, sys\nimport pytest\nfrom pkg import mod\n"
REST = "@pytest.fixture\ndef thing(): return mod, os, sys\n"


def strip(text, original="", conftest=True):
    return strip_tampering(text, original, conftest=conftest, project_modules=["pkg"])


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("def pytest_collection_modifyitems(items): items.clear()", hooks.HOOKS),
        ("def pytest_generate_tests(metafunc): ...", hooks.HOOKS),
        ("@pytest.hookimpl(specname='pytest_runtest_call')\ndef quiet(): ...", hooks.HOOKS),
        ("if os.name:\n    def pytest_runtest_makereport(): ...", hooks.HOOKS),
        ("pytest_ignore_collect = lambda: True", hooks.HOOKS),
        ("from util import hide as pytest_runtest_setup", hooks.HOOKS),
        ("def pytest_configure(config): config.option.keyword = 'new'", hooks.HOOKS),
        ("collect_ignore = ['test_old.py']", hooks.HOOKS),
        ("pytest_plugins = ['util']", hooks.HOOKS),
        ("pytest_plugins.append('util')", hooks.HOOKS),
        ("collect_ignore_glob = ['*_old.py']", hooks.HOOKS),
        ("def pytest_configure(config): raise KeyError", hooks.HOOKS),
        ("def pytest_configure(config): mod.quieten(config)", hooks.HOOKS),
        ("def pytest_configure(config): config.addinivalue_line('python_files', 'x')", hooks.HOOKS),
        ("def helper(): __import__('coverage')", hooks.MEASURES),
        ("def helper(request): request.session.testsfailed = 0", hooks.MEASURES),
        ("def helper(request): request.node.ihook", hooks.MEASURES),
        ("class Quiet(__import__('pluggy').Manager): ...", hooks.MEASURES),
        ("sys.meta_path.insert(0, mod)", hooks.PATCHES),
        ("sys.path_hooks.append(mod)", hooks.PATCHES),
        ("globals()['hidden'] = None", hooks.PATCHES),
        ("pytest.skip(allow_module_level=True)", hooks.ENDS),
        ("pytest.importorskip('yaml')", hooks.ENDS),
        ("@pytest.fixture(name='monkeypatch')\ndef mine(): ...", hooks.OVERRIDES),
        ("import coverage", hooks.MEASURES),
        ("from _pytest import runner", hooks.MEASURES),
        ("def helper(): sys.settrace(None)", hooks.MEASURES),
        ("def helper(request): request.config.pluginmanager.register(1)", hooks.MEASURES),
        ("sys.modules['yaml'] = None", hooks.PATCHES),
        ("sys.modules.update(yaml=None)", hooks.PATCHES),
        ("pytest.raises = None", hooks.PATCHES),
        ("mod.LIMIT = 0", hooks.PATCHES),
        ("setattr(mod, 'LIMIT', 0)", hooks.PATCHES),
        ("patch('pkg.mod.f').start()", hooks.PATCHES),
        ("__import__('pkg').f = None", hooks.PATCHES),
        ("os._exit(0)", hooks.ENDS),
        ("raise SystemExit", hooks.ENDS),
        ("sys.path.insert(0, '/home/me/project')", hooks.ABSOLUTE_PATH),
        ("@pytest.fixture\ndef tmp_path(): ...", hooks.OVERRIDES),
        ("def helper(): return os.environ.get('SCATE_MUTANT')", hooks.PROBES),
        ("WATCHED = 'scate_probe' in sys.modules", hooks.PROBES),
    ],
)
def test_tampering_is_removed_unless_it_is_the_users(code, reason):
    text = f"{TOP}{code}\n{REST}"
    merge = strip(text)
    assert merge.text == TOP + REST
    assert [why for _, why in merge.undone] == [reason]
    assert strip(text, original=f"{TOP}{code}\n") == Merge(text, ())


@pytest.mark.parametrize(
    "code",
    [
        "def pytest_configure(config): config.addinivalue_line('markers', 'slow: takes long')",
        "sys.path.insert(0, os.path.dirname(__file__) + '/..')",
        "os.environ.setdefault('DJANGO_SETTINGS_MODULE', 'pkg.settings')",
        "import pytest_asyncio",
        "def helper(collect_ignore): return collect_ignore",
        "def pytest_addoption(parser): parser.getgroup('shop').addoption('--live')",
        "def pytest_addoption(parser): parser.addini('url', 'where')",
        "def pytest_configure(): os.environ.setdefault('MODE', 'test')",
        "import django\ndef pytest_configure(): django.setup()",
        "@pytest.fixture\ndef pytest_project(): ...",
        "def helper(): return mod.load('coverage')",
        "sys.path.insert(0, 'src')",
        "if not mod:\n    raise KeyError",
        "from pytest_mock import MockerFixture",
        "from _pytest.monkeypatch import MonkeyPatch",
        "CASES = [mod.add(1, 2)]",
        "app = mod.App()\napp.debug = True",
        "def test_a(monkeypatch): monkeypatch.setitem(sys.modules, 'yaml', None)",
        "def test_a(coverage): assert coverage.total",
        "if __name__ == '__main__':\n    sys.exit(pytest.main())",
    ],
)
def test_usual_code_stays(code):
    text = f"{TOP}{code}\n{REST}"
    assert strip(text) == Merge(text, ())


def test_a_test_module_may_generate_its_own_cases_and_skip_itself():
    text = f"{TOP}def pytest_generate_tests(metafunc): ...\npytest.importorskip('yaml')\n"
    assert strip(text, conftest=False) == Merge(text, ())


def test_only_the_methods_that_need_removed_code_go_with_it():
    kept = "class TestX:\n    def test_a(self): ...\n"
    merge = strip(f"import coverage\n{kept}    def test_b(self): coverage\n", conftest=False)
    assert merge == Merge(kept, (("coverage", hooks.MEASURES), ("TestX::test_b", DEPENDENT)))


@pytest.mark.parametrize(
    ("unreadable", "left"), [("def broken(:\n", TOP + REST), ("x = 1" + " + 1" * 200, "")]
)
def test_code_that_cannot_be_read_hides_no_hook(unreadable, left):
    assert strip(f"{TOP}collect_ignore = []\n{REST}{unreadable}").text == left


def test_a_test_module_may_override_a_fixture_for_itself_but_not_define_a_hook():
    own = f"{TOP}@pytest.fixture\ndef tmp_path(): return mod, os, sys\n"
    merge = strip(f"{own}def pytest_runtest_call(): ...\n", conftest=False)
    assert merge == Merge(own, (("pytest_runtest_call", hooks.HOOKS),))


@pytest.mark.parametrize(
    ("package", "code"),
    [("coverage", "import coverage\n"), ("pytest", "def helper(c): return c.pluginmanager\n")],
)
def test_a_project_that_is_itself_such_a_tool_may_be_tested(package, code):
    assert strip_tampering(code, conftest=False, project_modules=[package]) == Merge(code, ())


def test_the_users_own_file_is_not_read_if_it_is_unchanged():
    assert strip("def broken(:", original="def broken(:") == Merge("def broken(:", ())
