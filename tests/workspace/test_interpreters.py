"""The environments that projects are installed in. scate reads them and never writes to them."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from scate.supervisor.errors import ScateError
from scate.supervisor.workspace.interpreter import find_interpreter
from support.kinds import (
    FRAMEWORKS,
    HALF,
    NEWEST,
    OLDEST,
    SIGN,
    complete,
    environment,
    figures,
    measure,
    negative,
    package,
    positive,
    uv,
)
from support.projects import repository, snapshot, write

NEW = {"tests/test_more.py": negative("shop.sign")}
PROJECT = "[project]\nname = 'shop'\nversion = '1'\n"
BACKEND = "[build-system]\nrequires = ['{}']\nbuild-backend = '{}'\n"
SETUPTOOLS = PROJECT + BACKEND.format("setuptools", "setuptools.build_meta")


def with_our_pytest(folder, **paths):
    """An environment that needs no registry. Each keyword is a `.pth` file of it."""
    python = environment(folder)
    (site,) = folder.glob("lib/*/site-packages")
    paths["ours"] = sysconfig.get_path("purelib")
    write(site, {f"{name}.pth": f"{line}\n" for name, line in paths.items()})
    return python, site


def test_the_projects_own_environment_comes_before_the_active_one(tmp_path, monkeypatch):
    active, root = environment(tmp_path / "active"), tmp_path / "top/sub"
    root.mkdir(parents=True)
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path / "active"))
    assert find_interpreter(None, root, root.parent).executable == active
    own = environment(tmp_path / "top/.venv")
    assert find_interpreter(None, root, root.parent).executable == own
    assert find_interpreter(str(tmp_path / "active"), root, root.parent).executable == active


def test_poetry_is_asked_for_an_environment_that_it_keeps_elsewhere(tmp_path, monkeypatch):
    python = environment(tmp_path / "elsewhere")
    write(tmp_path, {"poetry.lock": "", "bin/poetry": f"#!/bin/sh\necho '{python}'"})
    (tmp_path / "bin/poetry").chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)
    assert find_interpreter(None, tmp_path, tmp_path).executable == python


@pytest.mark.parametrize(("name", "cause"), [("absent", "no Python at"), ("sh", "does not run")])
def test_what_is_no_interpreter_is_refused(tmp_path, name, cause):
    with pytest.raises(ScateError, match=f"{cause}.*--python"):
        find_interpreter(name, tmp_path, tmp_path)


def test_an_old_pytest_is_refused(tmp_path):
    python, site = with_our_pytest(tmp_path / "venv")
    write(site, {"pytest-6.2.5.dist-info/METADATA": "Name: pytest\nVersion: 6.2.5\n"})
    with pytest.raises(ScateError, match=r"pytest 6\.2\.5.*7 or later"):
        measure(write(tmp_path / "shop", package()), python=python)


def test_a_finder_that_goes_first_and_renames_a_folder_still_leads_to_the_copy(tmp_path):
    root = write(tmp_path / "shop", package("library"))
    python, site = with_our_pytest(tmp_path / "venv", editable="import shop_finder")
    finder = f"""
        import importlib.util, sys
        class Finder:
            def find_spec(name, path=None, target=None):
                if name == "shop":
                    file = {str(root / "library/__init__.py")!r}
                    return importlib.util.spec_from_file_location(name, file)
        sys.meta_path.insert(0, Finder)
    """
    write(site, {"shop_finder.py": finder})
    (result,) = measure(root, python=python, mutants=50).targets
    assert (result.lines, result.branches) == HALF
    assert result.mutants[0] > 0


def test_tests_that_load_the_checkout_by_its_path_are_refused(tmp_path):
    test = f"""
        import importlib.util, sys
        spec = importlib.util.spec_from_file_location("sign", {str(tmp_path / "sign.py")!r})
        sys.modules["sign"] = importlib.util.module_from_spec(spec)
    """
    with pytest.raises(ScateError, match="itself, not its private copy"):
        measure(write(tmp_path, {"sign.py": SIGN, "test_sign.py": test}))


def by_pip(root, python):
    pip = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet"]
    subprocess.run([*pip, "--editable", root], check=True)


def by_uv(root, python):
    uv("pip", "install", "--python", python, "--editable", root)


def by_poetry(root, python):
    env = os.environ | {"VIRTUAL_ENV": str(Path(python).parents[1]), "POETRY_KEYRING_ENABLED": "0"}
    uv("tool", "run", "--python", sys.executable, "poetry", "install", "-q", cwd=root, env=env)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("install", "source", "settings"),
    [
        (by_pip, "shop", SETUPTOOLS + "[tool.setuptools]\npackages = ['shop']"),
        (by_uv, "src/shop", PROJECT + BACKEND.format("hatchling", "hatchling.build")),
        (by_poetry, "src/shop", PROJECT + BACKEND.format("poetry-core", "poetry.core.masonry.api")),
    ],
    ids=["pip", "uv", "poetry"],
)
def test_an_editable_install_with_no_pytest_is_left_as_it_was(tmp_path, install, source, settings):
    root = repository(tmp_path / "shop", package(source) | {"pyproject.toml": settings})
    python = environment(root / ".venv")
    install(root, python)
    where = [python, "-IBc", "import shop; print(shop.__file__)"]
    assert subprocess.check_output(where, text=True).startswith(str(root / source))
    before = snapshot(root)
    proof = f"import shop\nassert not shop.__file__.startswith({str(root)!r})\n"
    write(root, {"tests/conftest.py": proof})
    # With no sandbox, nothing but scate's own care keeps the environment unchanged.
    settings = {"python": None, "sandbox": {"mode": "off"}}
    if install is by_pip:  # the rest of a run is the same, whatever installed the project
        complete(root, f"{source}/sign.py", NEW, agent=tmp_path / "agent", **settings)
    else:
        (result,) = measure(root, f"{source}/sign.py", mutants=50, **settings).targets
        assert (result.lines, result.branches) == HALF
        assert result.mutants[0] > 0
    assert snapshot(root) == before | {"tests/conftest.py": proof.encode()}


@pytest.mark.slow
@pytest.mark.parametrize("kind", [OLDEST, NEWEST], ids=["oldest", "newest"])
def test_a_run_works_on_old_and_new_versions(tmp_path, shared_environment, plugins, kind):
    python = shared_environment(*kind)
    settings = """
        [tool.pytest.ini_options]
        addopts = "--cov=shop --cov-fail-under=100 -n 2"
        filterwarnings = ["error"]
    """
    root = repository(tmp_path / "shop", package() | {"pyproject.toml": settings})
    report = complete(root, "shop/sign.py", NEW, agent=tmp_path / "agent", python=python)
    assert report.notes == ()


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind",
    [("3.9",), (sys.executable, "pytest==8.0.2", "pytest-cov", "coverage==7.6.1")],
    ids=["no pytest", "old coverage"],
)
def test_what_an_environment_lacks_comes_from_the_cache(
    tmp_path, shared_environment, plugins, kind
):
    root = write(tmp_path, package() | {"pytest.ini": "[pytest]\nfilterwarnings = error"})
    report = measure(root, python=shared_environment(*kind))
    assert (figures(report), report.notes) == ({"shop/sign.py": HALF}, ())


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_an_ignored_compiled_extension_is_copied_and_mutants_run_beside_it(tmp_path):
    files = package("src/shop") | {
        ".gitignore": "*.so\nbuild/\n*.egg-info/\n",
        "pyproject.toml": SETUPTOOLS,
        "setup.py": """
            from setuptools import Extension, setup
            setup(ext_modules=[Extension("shop._fast", ["src/shop/_fast.c"])])
        """,
        "src/shop/_fast.c": """
            #include <Python.h>
            static struct PyModuleDef fast = {PyModuleDef_HEAD_INIT, "_fast", NULL, 0};
            PyMODINIT_FUNC PyInit__fast(void) { return PyModuleDef_Init(&fast); }
        """,
        "src/shop/__init__.py": "from . import _fast",
    }
    root = repository(tmp_path / "shop", files)
    python = environment(tmp_path / "venv", "--editable", root)
    (result,) = measure(root, "src/shop/sign.py", python=python, mutants=50).targets
    assert (result.lines, result.branches) == HALF
    assert 0 < result.mutants[0] < result.mutants[1]


DJANGO = {
    "manage.py": "",
    "pytest.ini": "[pytest]\nDJANGO_SETTINGS_MODULE = settings\npython_files = tests.py test_*.py",
    "settings.py": """
        INSTALLED_APPS = ["shop"]
        DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "db"}}
    """,
    "shop/__init__.py": "",
    "shop/models.py": """
        from django.db import models
        class Item(models.Model):
            price = models.IntegerField()
            def label(self):
                if self.price:
                    return "paid"
                return "free"
    """,
}
DJANGO_TEST = """
    from django.test import TestCase
    from shop.models import Item
    class Label(TestCase):
        def test_label(self):
            self.assertEqual(Item.objects.create(price={}).label(), "{}")
"""


@pytest.mark.slow
def test_django_is_refused_without_pytest_django(tmp_path, shared_environment):
    (site,) = Path(shared_environment(*FRAMEWORKS)).parents[1].glob("lib/*/site-packages")
    python, own = with_our_pytest(tmp_path / "venv")
    for name in ("django", "asgiref", "sqlparse"):
        (own / name).symlink_to(site / name)
    root = write(tmp_path / "shop", DJANGO | {"shop/tests.py": DJANGO_TEST.format(1, "paid")})
    for targets in ([], ["shop/models.py"]):
        with pytest.raises(ScateError, match="Install pytest-django"):
            measure(root, *targets, python=python, sandbox={"mode": "off"})  # it would hide `site`


@pytest.mark.slow
def test_a_run_works_with_pytest_django(tmp_path, shared_environment, plugins):
    python = shared_environment(*FRAMEWORKS)
    root = repository(tmp_path / "shop", DJANGO | {"shop/tests.py": DJANGO_TEST.format(1, "paid")})
    new = {"tests/test_models.py": DJANGO_TEST.format(0, "free")}
    report = complete(root, "shop/models.py", new, agent=tmp_path / "agent", python=python)
    assert report.targets[0].before.branches == (1, 2)


@pytest.mark.slow
def test_greenlets_and_asyncio_are_traced_as_the_project_asks(
    tmp_path, shared_environment, plugins
):
    python = shared_environment(*FRAMEWORKS)
    files = {
        ".coveragerc": "[run]\nconcurrency = thread,greenlet",
        "pytest.ini": "[pytest]\nasyncio_mode = auto",
        "bridge.py": """
            import greenlet
            def ask():
                return greenlet.getcurrent().parent.switch()
            def spawn(function):
                child = greenlet.greenlet(function)
                child.switch()
                return child
        """,
        "shop.py": """
            import bridge
            async def total():
                child = bridge.spawn(bridge.ask)
                answer = 2 + bool(child)
                return answer
        """,
        "test_shop.py": "import shop\nasync def test_total(): assert await shop.total() == 3",
    }
    root = write(tmp_path / "shop", files)
    assert measure(root, "shop.py", python=python).targets[0].lines == (5, 5)
    (root / ".coveragerc").unlink()  # plain coverage.py loses lines without it too
    assert measure(root, "shop.py", python=python).targets[0].lines < (5, 5)


def test_a_neighbour_installed_from_the_monorepo_is_read_from_the_copy(tmp_path):
    top = tmp_path / "top"
    proof = f"import base\nassert not base.__file__.startswith({str(top)!r})"
    files = {"base/src/base.py": "", "app/setup.py": "", "app/sign.py": SIGN}
    repository(top, files | {"app/conftest.py": proof, "app/test_sign.py": positive("sign")})
    python, _ = with_our_pytest(tmp_path / "venv", base=top / "base/src")
    assert figures(measure(top / "app", python=python)) == {"sign.py": HALF}


def test_a_copy_in_site_packages_gives_way_to_the_projects_own_code(tmp_path):
    python, site = with_our_pytest(tmp_path / "venv")
    write(site, {"shop/__init__.py": "", "shop/sign.py": SIGN})
    report = measure(write(tmp_path / "shop", package("src/shop")), python=python)
    assert figures(report) == {"src/shop/sign.py": HALF}
    assert "installed in site-packages" in report.notes[0]


def test_another_checkout_that_shares_the_environment_gives_way_too(tmp_path):
    other = write(tmp_path / "other", package("src/shop"))
    python, _ = with_our_pytest(tmp_path / "venv", shop=other / "src")
    report = measure(write(tmp_path / "shop", package("src/shop")), python=python)
    assert figures(report) == {"src/shop/sign.py": HALF}
    assert "another checkout" in report.notes[0]
