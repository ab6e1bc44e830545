"""Describes what the installed scate makes public, in the form of a release's observed.yaml.

To record a release, run this from `tests/` with that release's interpreter:

    RELEASE/.venv/bin/python -m support.public data/release-NAME
"""

import asyncio
import csv
import dataclasses
import enum
import inspect
import itertools
import json
import os
import pkgutil
import sys
import tempfile
import typing
from collections import defaultdict
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

import click
import yaml

from support.agents import scate_command
from support.outside import (
    PUSH,
    WRONG,
    click_group,
    hold_turn,
    invoke,
    invoke_json,
    make_project,
    read_prompts,
    script_agent,
    start_scate,
    wait_until,
    write_files,
)

# The keys of these mappings are data, such as the names of tests, so a path has `*` for them.
KEYED_BY_DATA = {"earned", "classes", "agents", "policies", "files", "testFiles", "weights"}
KEYED_BY_DATA |= {"arms", "decisions", "added", "forgotten", "cost_sources", "choices"}
BUG = """

@pytest.mark.xfail(strict=True, reason="a pull moves it")
def test_pull():
    assert Door().push(-1) == 0


def test_push_again():
    assert Door().push(3) == 6
"""


def describe_commands(command, name="scate", parent=None):
    context = click.Context(command, parent, **command.context_settings)
    found, places = {name: {}}, itertools.count(1)
    for each in command.get_params(context):
        is_argument = isinstance(each, click.Argument)
        for flag in [f"argument {next(places)}"] if is_argument else each.opts:
            found[name][flag] = _describe_parameter(each)
    for word, inner in getattr(command, "commands", {}).items():
        found |= describe_commands(inner, f"{name} {word}", context)
    return found


def _describe_parameter(parameter):
    about = parameter.to_info_dict()
    kind = "flag" if about.get("is_flag") else about["type"]["name"]
    words = ["required"] * parameter.required + ["repeated"] * parameter.multiple + [kind]
    words += {1: [], -1: ["..."]}.get(parameter.nargs, [f"x{parameter.nargs}"])
    if "range" in kind:
        words.append(f"{about['type']['min']}..{about['type']['max'] or ''}")
    if (default := about["default"]) is not None and default is not False:
        words.append(f"= {json.dumps(default)}")
    text, choices = " ".join(words), about["type"].get("choices")
    return {"kind": text, "choices": list(choices)} if choices else text


def describe_name(path):
    """A class's `takes` is its signature, which for a dataclass is its fields in order."""
    thing = pkgutil.resolve_name(path)
    if not callable(thing):
        return {"value": thing}
    if not isinstance(thing, type):
        return _describe_signature(thing)
    if issubclass(thing, enum.Enum):
        return {"is": _builtin_bases(thing), "members": {each.name: each.value for each in thing}}
    if issubclass(thing, Exception):
        return {"is": [base.__name__ for base in thing.__mro__[1:-2]]}
    found, fields = {}, getattr(thing, "__dataclass_fields__", {})
    if fields:
        found = {"frozen": thing.__dataclass_params__.frozen, **_describe_signature(thing)}
    for name, member in inspect.getmembers(thing):
        if not name.startswith("_") and name not in fields:
            found[f".{name}"] = _describe_signature(member) if callable(member) else {}
    return found


def _builtin_bases(kind):
    return [base.__name__ for base in kind.__mro__[:-1] if base.__module__ == "builtins"]


def _describe_signature(function):
    fields = dataclasses.fields(function) if dataclasses.is_dataclass(function) else ()
    made = {f.name: f.default_factory() for f in fields if callable(f.default_factory)}
    found = defaultdict(list, takes=[])
    for name, each in inspect.signature(function).parameters.items():
        text = str(each.replace(annotation=each.empty, default=made.get(name, each.default)))
        found["keywords" if each.kind >= each.KEYWORD_ONLY else "takes"].append(text)
    return dict(found)


def describe_report(kind, path="."):
    """The fields of a report and of all that it may hold, whether or not a given run fills them."""
    if not dataclasses.is_dataclass(kind):
        inner = {tuple: "[]", list: "[]", dict: ".*", Mapping: ".*"}.get(
            typing.get_origin(kind), ""
        )
        found = (describe_report(each, path + inner) for each in typing.get_args(kind))
        return {place: keys for each in found for place, keys in each.items()}
    found, hints = (
        {path: [each.name for each in dataclasses.fields(kind)]},
        typing.get_type_hints(kind),
    )
    for name in found[path]:
        found |= describe_report(hints[name], f"{path.rstrip('.')}.{name}")
    return found


def describe_reports():
    module = pkgutil.resolve_name("scate.supervisor.report.summary")
    return {name: describe_report(getattr(module, name)) for name in ("RunReport", "MeasureReport")}


def describe_json(document):
    """The keys of each object, by its path."""
    found = defaultdict(dict)

    def visit(value, path):
        if isinstance(value, list):
            for each in value:
                visit(each, f"{path}[]")
        elif isinstance(value, dict):
            is_data = path.rpartition(".")[2] in KEYED_BY_DATA
            for key, each in value.items():
                if not is_data:
                    found[path or "."][key] = None
                visit(each, f"{path}.{'*' if is_data else key}")

    visit(document, "")
    return {path: list(keys) for path, keys in found.items()}


def describe_tools():
    from mcp import ClientSession, StdioServerParameters, stdio_client

    command, *args = scate_command("mcp")
    server = StdioServerParameters(command=command, args=args, env=dict(os.environ))

    async def list_tools():
        async with stdio_client(server) as streams, ClientSession(*streams) as client:
            await client.initialize()
            return (await client.list_tools()).tools

    def describe(about):
        if "default" in about:
            return f"{about['type']} = {json.dumps(about['default'])}"
        return f"required {about['type']}"

    return {
        tool.name: {name: describe(each) for name, each in tool.input_schema["properties"].items()}
        for tool in asyncio.run(list_tools())
    }


def tour_run(folder):
    """A run that keeps, drops and rejects a test and finds a bug, and what reads it afterwards."""
    agent = script_agent(folder, {"tests/test_new.py": f"import pytest\n{PUSH}{WRONG}{BUG}"})
    settings = {"mutation": {"limit": 4, "workers": 1}, "requirements": {"judge": "none"}}
    root, file = make_project(folder, **agent, **settings), folder / "policy.json"
    yield "run", invoke_json("run", "--repo", root, "--policy", "fixed:continue", "--max-turns", 1)
    yield "runs", invoke_json("runs")
    yield "report", invoke_json("report")
    yield "report --mutation-json", json.loads(invoke("report", "--mutation-json", "-").stdout)
    yield "policy show", invoke_json("policy", "show")
    yield "policy evaluate", invoke_json("policy", "evaluate", "--policy", "fixed:continue")
    yield "policy export", invoke_json("policy", "export", file)
    yield "policy export's file", json.loads(file.read_text())
    yield "policy reset", invoke_json("policy", "reset")
    yield "policy import", invoke_json("policy", "import", file)
    yield "clean", invoke_json("clean", "--days", 0)


def tour_checks(folder):
    root = make_project(folder, **script_agent(folder), mutation={"limit": 1, "workers": 1})
    yield "measure", invoke_json("measure", "--repo", root)
    yield "doctor", invoke_json("doctor", "--repo", root)


def tour_step(folder):
    root = make_project(folder, agent="someone", policy="fixed:continue")
    yield "step", invoke_json("step", "--repo", root)
    write_files(root, {"tests/test_new.py": PUSH + WRONG})
    yield "step --finish", invoke_json("step", "--repo", root, "--finish")


def tour_campaign(folder):
    root = make_project(folder, **script_agent(folder), policy="fixed:continue", max_turns=1)
    start = "campaign", "start", "--repo", root
    yield "campaign start --dry-run", invoke_json(*start, "--dry-run")
    with ExitStack() as stack:
        with hold_turn(folder, 0):
            daemon = stack.enter_context(start_scate(*start, "--foreground", "--json"))
            wait_until(
                lambda: read_prompts(folder) and invoke_json("campaign", "status")["workers"]
            )
            for command in ("status", "pause", "resume"):
                yield f"campaign {command}", invoke_json("campaign", command)
        yield "campaign start --foreground", json.loads(daemon.communicate()[0])
    yield "campaign stop", invoke_json("campaign", "stop")
    lines = invoke("campaign", "logs", "--json").stdout.splitlines()
    # Which events there are, and what else each holds, is not public.
    yield (
        "campaign logs",
        dict.fromkeys(sorted(set.intersection(*map(set, map(json.loads, lines))))),
    )


def tour_compare(folder):
    root, table = make_project(folder, **script_agent(folder)), folder / "cells.csv"
    policies = "--policy", "once", "--policy", "fixed:continue", "--max-turns", 1
    yield "compare", invoke_json("compare", "--repo", root, *policies, "--csv", table)
    yield "compare --csv", next(csv.DictReader(table.read_text().splitlines()))


TOURS = {
    tour.__name__.removeprefix("tour_"): tour
    for tour in (tour_run, tour_checks, tour_step, tour_campaign, tour_compare)
}


def describe_tour(name, folder):
    return {command: describe_json(printed) for command, printed in TOURS[name](folder)}


class _Dumper(yaml.SafeDumper):
    def represent_mapping(self, tag, mapping, flow_style=None):
        return super().represent_mapping(tag, mapping, flow_style=False)


def record(release):
    documented = yaml.safe_load((release / "documented.yaml").read_text())
    paths = [f"{module}:{name}" for module, names in documented["python"].items() for name in names]
    found = {
        "commands": describe_commands(click_group()),
        "python": {path: describe_name(path) for path in paths},
        "reports": describe_reports(),
        "json": {},
    }
    # The manual names the public fields of `Context`, and the others may change.
    takes = found["python"]["scate.supervisor.arms.base:Context"]["takes"]
    takes[:] = [each for each in takes if each.partition("=")[0] in documented["context"]["."]]
    os.environ["PYTHONPATH"] = str(Path(__file__).parents[1])
    for name in TOURS:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["SCATE_HOME"] = f"{folder}/home"
            found["json"][name] = describe_tour(name, Path(folder))
    found["tools"] = describe_tools()
    heading = "# What the release did, as recorded by tests/support/public.py. Never edit it.\n"
    text = yaml.dump(found, Dumper=_Dumper, sort_keys=False, default_flow_style=None, width=100)
    (release / "observed.yaml").write_text(heading + text)


if __name__ == "__main__":
    record(Path(sys.argv[1]))
