"""Prints the settings that pytest finds from the current folder. It runs alone, on Python 3.9.

pytest is stopped before it loads a plugin or a conftest.py, so none of the project's code runs.
"""

from __future__ import annotations

import json
import os
import sys

import pytest


class Asker:
    def pytest_addoption(self, pluginmanager: pytest.PytestPluginManager) -> None:
        config = pluginmanager.get_plugin("pytestconfig")
        assert config

        def answer(args: object, exclude_only: bool = False) -> None:
            facts = {name: config.getini(name) for name in ("addopts", "testpaths", "python_files")}
            facts["pythonpath"] = list(map(os.path.relpath, config.getini("pythonpath")))
            facts["file"] = config.inipath and os.path.relpath(config.inipath)
            print("\n" + json.dumps(facts))
            sys.exit()

        vars(pluginmanager)["consider_preparse"] = answer


if __name__ == "__main__":
    try:
        sys.exit(pytest.main([], plugins=[Asker()]))
    except Exception as error:
        sys.exit(f"{type(error).__name__}: {error}")
