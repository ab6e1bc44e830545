"""Other interpreters, versions of pytest and plugins, and agreement with cold pytest."""

import os
import subprocess
import sys

import pytest

from scate.supervisor.python.mutation.generate import draw_sample
from support.kinds import FRAMEWORKS, NEWEST, OLDEST
from support.mutation import Lab
from support.observed import target_of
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


# Each folder gets a plain pytest. Forking spares only the import of pytest itself.
COLD = """
import os, sys, pytest
for folder in sys.argv[1:]:
    if not os.fork():
        os.chdir(folder)
        os._exit(pytest.main(["-x", "-p", "no:terminal"]))
    print(os.wait()[1], flush=True)
"""


def fates(judgements):
    return {each.mutant.id: each.fate for each in judgements}


def judge_all(folder, **options):
    lab = Lab(folder, FILES, **options)
    return lab.tester.judge(lab.target, lab.mutants, lab.coverage, lab.tests)


@pytest.fixture(scope="module")
def cold_fates(tmp_path_factory):
    folder, target = tmp_path_factory.mktemp("cold"), target_of(LIB, path="lib.py")
    mutants = draw_sample(target, seed=0, limit=1000, hidden_share=0).mutants
    for each in mutants:
        write(folder / each.id, FILES | {"lib.py": each.applied_to(target.text)})
    ids, env = [each.id for each in mutants], os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    statuses = subprocess.check_output([sys.executable, "-c", COLD, *ids], cwd=folder, env=env)
    found = ["killed" if int(each) else "survived" for each in statuses.split()]
    assert set(found) == {"killed", "survived"}
    return dict(zip(ids, found, strict=True))


def test_every_verdict_agrees_with_cold_pytest(tmp_path, cold_fates):
    assert fates(judge_all(tmp_path, workers=2)) == cold_fates


@pytest.mark.parametrize("kind", [OLDEST, NEWEST], ids=["oldest", "newest"])
def test_so_do_those_of_other_versions(tmp_path, shared_environment, cold_fates, kind):
    assert fates(judge_all(tmp_path, python=shared_environment(*kind))) == cold_fates


def test_django_workers_do_not_share_a_database(tmp_path, shared_environment, plugins):
    python = shared_environment(*FRAMEWORKS)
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
