"""Other interpreters, versions of pytest and plugins, and agreement with cold pytest."""

import os
import subprocess
import sys

import pytest
from uv import find_uv_bin

from support.mutation import Lab
from support.projects import write

pytestmark = pytest.mark.slow

LIB = """
    import functools
    RATE = 2
    def logged(function):
        @functools.wraps(function)
        def wrapper(*args):
            return function(*args)
        return wrapper
    class Till:
        limit = 10
        def __init__(self, start=0):
            self.__total = start
        @property
        def total(self):
            return self.__total
        @logged
        def add(self, amount):
            if amount < 0 or amount > self.limit:
                raise ValueError("amount")
            self.__total += amount * RATE
    def evens(numbers):
        yield from (n for n in numbers if n % 2 == 0)
    async def later(value):
        return -value
"""
TESTS = """
    import asyncio, lib, pytest
    @pytest.mark.parametrize("amount", [1, 3])
    def test_adds(amount):
        till = lib.Till()
        till.add(amount)
        assert till.total == 2 * amount
    def test_refuses():
        with pytest.raises(ValueError):
            lib.Till().add(-1)
    def test_evens(): assert list(lib.evens([1, 2])) == [2]
    def test_later(): assert asyncio.run(lib.later(0)) == 0
"""
FILES = {"lib.py": LIB, "test_lib.py": TESTS, "pytest.ini": "[pytest]\nfilterwarnings = error"}


def environment(folder, version, *packages):
    uv = find_uv_bin()
    made = subprocess.run([uv, "venv", "-q", "--no-python-downloads", "-p", version, folder])
    if made.returncode:
        pytest.skip(f"Python {version} is not installed")
    subprocess.run([uv, "pip", "install", "-q", "-p", folder, *packages], check=True)
    return str(folder / "bin/python")


def test_every_verdict_agrees_with_cold_pytest(tmp_path):
    lab = Lab(tmp_path, FILES, workers=2)
    judgements = lab.tester.judge(lab.target, lab.mutants, lab.coverage, lab.tests)
    env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}

    def fails_cold(mutant):
        files = FILES | {"lib.py": mutant.applied_to(lab.target.text)}
        command = [sys.executable, "-m", "pytest", "-xq", "--tb=no"]
        folder = write(tmp_path / mutant.id, files)
        return subprocess.run(command, cwd=folder, env=env, capture_output=True).returncode != 0

    assert {each.fate for each in judgements} == {"killed", "survived"}
    assert [each for each in judgements if each.caught != fails_cold(each.mutant)] == []


@pytest.mark.parametrize(("version", "pytest_version"), [("3.9", "7.0.1"), ("3.14", "9.*")])
def test_the_oldest_and_newest_versions_give_the_same_verdicts(tmp_path, version, pytest_version):
    python = environment(tmp_path / "venv", version, f"pytest=={pytest_version}")
    theirs = Lab(tmp_path / "theirs", FILES, python=python).judge()
    ours = Lab(tmp_path / "ours", FILES).judge()
    assert {k: each.fate for k, each in theirs.items()} == {k: v.fate for k, v in ours.items()}


def test_django_workers_do_not_share_a_database(tmp_path, plugins):
    python = environment(
        tmp_path / "venv", sys.executable, "pytest-django", "pytest-asyncio", "django"
    )
    files = {
        "pytest.ini": "[pytest]\nDJANGO_SETTINGS_MODULE = settings\nasyncio_mode = auto",
        "settings.py": """
            INSTALLED_APPS = ["shop"]
            DATABASES = {"default": {
                "ENGINE": "django.db.backends.sqlite3", "NAME": "db", "TEST": {"NAME": "test-db"}
            }}
        """,
        "shop/__init__.py": "",
        "shop/models.py": "from lib import Item",
        "lib.py": """
            from django.db import models
            class Item(models.Model):
                price = models.IntegerField(default=3)
                class Meta:
                    app_label = "shop"
            def cheap():
                return Item.objects.filter(price__lt=10).count()
            async def free():
                return 0
        """,
        "test_lib.py": """
            import lib
            from django.test import TestCase
            class Shop(TestCase):
                def test_cheap(self):
                    self.assertEqual(lib.Item.objects.create().price, 3)
                    self.assertEqual(lib.cheap(), 1)
            async def test_free(): assert await lib.free() == 0
        """,
    }
    lab = Lab(tmp_path, files, workers=2, python=python)
    verdicts = lab.verdicts()
    assert verdicts["price = models.IntegerField(default=4)"] == "Shop::test_cheap"
    assert verdicts["return None"] == "Shop::test_cheap"
    assert verdicts["return 1"] == "test_free"
    assert verdicts["return Item.objects.filter(price__lt=11).count()"] == "survived"
    assert not list(lab.root.glob("test-db*"))
