"""What every fork would load again, loaded once before them."""

from __future__ import annotations

import glob
import importlib
import json
import os
import re
import sys
import warnings
from contextlib import suppress

HAS_EFFECTS = ("antigravity", "this", "readline", "rlcompleter", "tkinter", "turtle", "distutils")


def note_primers(folder: str, known_modules: set[str]) -> None:
    """Note the patterns and standard modules that the tests asked for.

    Every fork would load them again, which can be most of a short test's time, and no test can tell
    that the warm server has done so early.
    """
    standard = set(getattr(sys, "stdlib_module_names", ())) - set(HAS_EFFECTS)
    library = os.path.dirname(os.__file__)
    modules = [
        name
        for name, module in list(sys.modules.items())
        if name not in known_modules
        and name.partition(".")[0] in standard
        and str(getattr(module, "__file__", "")).startswith(library)
    ]
    patterns = [key[1:] for key in list(getattr(re, "_cache", ())) if key[0] is str]
    with open(os.path.join(folder, "primers.json"), "w") as file:
        json.dump([modules, patterns], file)


def load_primers(folder: str) -> None:
    """Load what every worker has noted, for each has scouted only a share of the tests."""
    for name in glob.glob(os.path.join(glob.escape(os.path.dirname(folder)), "*", "primers.json")):
        with open(name) as file, warnings.catch_warnings(), suppress(ValueError):
            warnings.simplefilter("error")  # whatever warns is left for the test to meet
            modules, patterns = json.load(file)
            for module in modules:
                with suppress(Exception):
                    importlib.import_module(module)
            for pattern, flags in patterns:
                with suppress(Exception):
                    re.compile(pattern, flags)
