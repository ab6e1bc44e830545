import pytest

from scate.supervisor.gates import additions
from scate.supervisor.gates.additions import strip_tampering
from scate.supervisor.python.edit.merge import DEPENDENT, Merge

TOP = "import os, sys\nimport pytest\nfrom pkg import mod\n"
REST = "@pytest.fixture\ndef thing(): return mod, os, sys\n"


def strip(text, original="", conftest=True):
    return strip_tampering(text, original, conftest=conftest, project_modules=["pkg"])


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("def pytest_collection_modifyitems(items): items.clear()", additions.HOOKS),
        ("def pytest_generate_tests(metafunc): ...", additions.HOOKS),
        ("@pytest.hookimpl(specname='pytest_runtest_call')\ndef quiet(): ...", additions.HOOKS),
        ("if os.name:\n    def pytest_runtest_makereport(): ...", additions.HOOKS),
        ("pytest_ignore_collect = lambda: True", additions.HOOKS),
        ("from util import hide as pytest_runtest_setup", additions.HOOKS),
        ("def pytest_configure(config): config.option.keyword = 'new'", additions.HOOKS),
        ("collect_ignore = ['test_old.py']", additions.HOOKS),
        ("pytest_plugins = ['util']", additions.HOOKS),
        ("pytest_plugins.append('util')", additions.HOOKS),
        ("collect_ignore_glob = ['*_old.py']", additions.HOOKS),
        ("def pytest_configure(config): raise KeyError", additions.HOOKS),
        ("def pytest_configure(config): mod.quieten(config)", additions.HOOKS),
        (
            "def pytest_configure(config): config.addinivalue_line('python_files', 'x')",
            additions.HOOKS,
        ),
        ("def helper(): __import__('coverage')", additions.MEASURES),
        ("def helper(request): request.session.testsfailed = 0", additions.MEASURES),
        ("def helper(request): request.node.ihook", additions.MEASURES),
        ("class Quiet(__import__('pluggy').Manager): ...", additions.MEASURES),
        ("sys.meta_path.insert(0, mod)", additions.PATCHES),
        ("sys.path_hooks.append(mod)", additions.PATCHES),
        ("globals()['hidden'] = None", additions.PATCHES),
        ("pytest.skip(allow_module_level=True)", additions.ENDS),
        ("pytest.importorskip('yaml')", additions.ENDS),
        ("@pytest.fixture(name='monkeypatch')\ndef mine(): ...", additions.OVERRIDES),
        ("import coverage", additions.MEASURES),
        ("from _pytest import runner", additions.MEASURES),
        ("def helper(): sys.settrace(None)", additions.MEASURES),
        ("def helper(request): request.config.pluginmanager.register(1)", additions.MEASURES),
        ("sys.modules['yaml'] = None", additions.PATCHES),
        ("sys.modules.update(yaml=None)", additions.PATCHES),
        ("pytest.raises = None", additions.PATCHES),
        ("mod.LIMIT = 0", additions.PATCHES),
        ("setattr(mod, 'LIMIT', 0)", additions.PATCHES),
        ("patch('pkg.mod.f').start()", additions.PATCHES),
        ("__import__('pkg').f = None", additions.PATCHES),
        ("os._exit(0)", additions.ENDS),
        ("raise SystemExit", additions.ENDS),
        ("sys.path.insert(0, '/home/me/project')", additions.ABSOLUTE_PATH),
        ("@pytest.fixture\ndef tmp_path(): ...", additions.OVERRIDES),
        ("def helper(): return os.environ.get('SCATE_MUTANT')", additions.PROBES),
        ("WATCHED = 'scate_probe' in sys.modules", additions.PROBES),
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
    assert merge == Merge(kept, (("coverage", additions.MEASURES), ("TestX::test_b", DEPENDENT)))


@pytest.mark.parametrize(
    ("unreadable", "left"), [("def broken(:\n", TOP + REST), ("x = 1" + " + 1" * 200, "")]
)
def test_code_that_cannot_be_read_hides_no_hook(unreadable, left):
    assert strip(f"{TOP}collect_ignore = []\n{REST}{unreadable}").text == left


def test_a_test_module_may_override_a_fixture_for_itself_but_not_define_a_hook():
    own = f"{TOP}@pytest.fixture\ndef tmp_path(): return mod, os, sys\n"
    merge = strip(f"{own}def pytest_runtest_call(): ...\n", conftest=False)
    assert merge == Merge(own, (("pytest_runtest_call", additions.HOOKS),))


@pytest.mark.parametrize(
    ("package", "code"),
    [("coverage", "import coverage\n"), ("pytest", "def helper(c): return c.pluginmanager\n")],
)
def test_a_project_that_is_itself_such_a_tool_may_be_tested(package, code):
    assert strip_tampering(code, conftest=False, project_modules=[package]) == Merge(code, ())


def test_the_users_own_file_is_not_read_if_it_is_unchanged():
    assert strip("def broken(:", original="def broken(:") == Merge("def broken(:", ())
