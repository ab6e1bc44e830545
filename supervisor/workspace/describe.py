"""Prints what scate needs to know of an interpreter. It runs alone, on any Python 3."""

import json
import os
import platform
import site
import sys
import sysconfig


def packages():  # type: ignore[no-untyped-def]
    try:
        from importlib.metadata import distributions
    except ImportError:
        return {}
    found = [(each["Name"], each["Version"]) for each in (d.metadata for d in distributions())]
    return {name.lower().replace("_", "-"): version for name, version in found[::-1] if name}


if __name__ == "__main__":
    facts = {
        "executable": sys.executable,
        "version": sys.version_info[:3],
        "abi": sysconfig.get_config_var("SOABI"),
        "prefixes": [sys.prefix, sys.base_prefix],
        "site_packages": sysconfig.get_path("purelib"),
        "user_base": site.getuserbase(),
        "path": sys.path[1:],
        "packages": packages(),  # type: ignore[no-untyped-call]
        "platform": {
            "sys.platform": sys.platform,
            "sys.implementation.name": sys.implementation.name,
            "os.name": os.name,
            "platform.system()": platform.system(),
            "platform.python_implementation()": platform.python_implementation(),
        },
    }
    print("\n" + json.dumps(facts))
