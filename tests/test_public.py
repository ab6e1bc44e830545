"""All that the last release made public is still there. Additions are welcome.

A failure here is a break for someone's script, plugin or templates: fix the code, not the data.
"""

import json
import re
import sys
import tomllib
from contextlib import contextmanager
from pathlib import Path
from typing import ClassVar

import pytest
import yaml

from scate.supervisor.arms.base import Offer
from scate.supervisor.settings.model import Settings
from support import public
from support.outside import (
    FILES,
    PUSH,
    RELEASE,
    WRONG,
    click_group,
    invoke,
    invoke_json,
    make_project,
    read_prompts,
    run_git,
    script_agent,
    write_files,
)

TESTS = Path(__file__).parent
OBSERVED = yaml.safe_load((RELEASE / "observed.yaml").read_text())
DOCUMENTED = yaml.safe_load((RELEASE / "documented.yaml").read_text())
SAMPLES = {
    "text": ["word"],
    "words": [["one", "two"], "one"],
    "flag": [True, False],
    "dollars": [2.5, "$2.50"],
    "seconds": [1.5, "1h30m"],
    "time": ["07:00", "8h"],
    "prices": [{"a": {"input": 1, "output": 2.5}, "b": {"input": 1, "output": 2, "cached": 0.1}}],
    "agents": [{"a": {"command": "a", "args": ["-q"], "env": {"A": "1"}, "options": {"b": True}}}],
}


def find_breaks(pinned, today, place=""):
    """What today's description has lost or changed, or newly demands of a caller."""
    if isinstance(pinned, dict) and isinstance(today, dict):
        for key, value in pinned.items():
            if key in today:
                yield from find_breaks(value, today[key], f"{place} {key}")
            else:
                yield f"{place} {key}: gone"
        for key in today.keys() - pinned.keys():
            if "required " in str(today[key]) and place:
                yield f"{place} {key}: new and required"
    elif isinstance(pinned, list) and isinstance(today, list):
        yield from (f"{place} {each}: gone" for each in pinned if each not in today)
        if place.endswith("takes") and today[: len(pinned)] != pinned:
            yield f"{place}: the order is now {today}"
        if place.endswith(("takes", "keywords")):
            added = (each for each in today if each not in pinned)
            yield from (f"{place} {e}: new and required" for e in added if e.isidentifier())
    elif today not in (pinned, f"repeated {pinned}"):  # an option may come to take several
        yield f"{place}: was {pinned!r}, is {today!r}"


def assert_kept(pinned, today):
    assert list(find_breaks(pinned, today)) == []


@pytest.mark.parametrize(
    ("today", "breaks"),
    [
        ({"-a": "flag", "-b": "text", "takes": ["x", "y=1", "z=2"]}, 0),
        ({"takes": ["x", "y=1"]}, 1),
        ({"-a": "text", "takes": ["x", "y=1"]}, 1),
        ({"-a": "flag", "-b": "required text", "takes": ["x", "y=1"]}, 1),
        ({"-a": "flag", "takes": ["x", "z=2", "y=1"]}, 1),
        ({"-a": "flag", "takes": ["x", "y=1", "z"]}, 1),
    ],
)
def test_only_an_optional_addition_is_no_break(today, breaks):
    pinned = {"-a": "flag", "takes": ["x", "y=1"]}
    assert len(list(find_breaks({"it": pinned}, {"it": today}))) == breaks


def test_commands_and_flags():
    assert_kept(OBSERVED["commands"], public.describe_commands(click_group()))


def test_python_names():
    today = {path: public.describe_name(path) for path in OBSERVED["python"]}
    assert_kept(OBSERVED["python"], today)


def test_all_that_a_report_may_hold():
    assert_kept(OBSERVED["reports"], public.describe_reports())


def test_mcp_tools():
    assert_kept(OBSERVED["tools"], public.describe_tools())


@pytest.mark.parametrize("tour", OBSERVED["json"])
def test_json_keys(tour, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(TESTS))
    assert_kept(OBSERVED["json"][tour], public.describe_tour(tour, tmp_path))


def test_the_defaults_of_settings():
    """test_settings.py holds config.yaml to the real defaults."""
    values = yaml.safe_load((TESTS.parent / "config.yaml").read_text())
    pinned = {name: about[1] for name, about in DOCUMENTED["settings"].items() if about[1:]}
    assert set(pinned.pop("arms")) <= set(Settings().arms)  # a new arm is on by default
    assert {name: _look_up(values, name) for name in pinned} == pinned


def _look_up(values, name):
    section, _, key = name.rpartition(".")
    return (values[section] if section else values)[key]


def test_each_setting_takes_values_of_its_type(tmp_path):
    def load(name, value, status=0):
        section, _, key = name.rpartition(".")
        file = tmp_path / "settings.yaml"
        file.write_text(json.dumps({section: {key: value}} if section else {key: value}))
        invoke("policy", "evaluate", "--policy", "once", "--config", file, status=status)

    for name, (kind, *default) in DOCUMENTED["settings"].items():
        if kind in ("count", "number"):  # near the default, since each has a range of its own
            samples = [default[0] or 1] if kind == "count" else [(default[0] or 0.5) * 0.9]
        else:
            samples = kind if isinstance(kind, list) else SAMPLES[kind]
        for value in samples:
            load(name, value)
    load("mutation.no_such_setting", 1, status=2)


def test_the_names_of_built_in_policies_and_agents(tmp_path):
    names = DOCUMENTED["built_in"]
    invoke("policy", "evaluate", *(f"--policy={each}" for each in names["scate.policies"]))
    # To name one would start it, so they are read from the answer to a wrong name.
    refusal = invoke("run", "--repo", make_project(tmp_path), "--agent", "nobody", status=2)
    assert set(names["scate.agents"]) <= set(re.findall(r"\w+", refusal.stderr))


def test_the_releases_plugin_works_by_its_entry_points(tmp_path, monkeypatch):
    plugin = RELEASE / "plugin"
    groups = tomllib.loads((plugin / "pyproject.toml").read_text())["project"]["entry-points"]
    assert groups.keys() == DOCUMENTED["built_in"].keys()
    points = (f"[{g}]\n{name} = {path}\n" for g in groups for name, path in groups[g].items())
    installed = {"METADATA": "Name: scate-doctests\n", "entry_points.txt": "".join(points)}
    monkeypatch.syspath_prepend(write_files(tmp_path / "site/it-1.dist-info", installed).parent)
    monkeypatch.syspath_prepend(plugin)
    source = (
        'def sign(n):\n    """\n    >>> sign(-4)\n    -1\n    """\n    return -1 if n < 0 else 1\n'
    )
    chosen = yaml.safe_load((plugin / "scate.yaml").read_text())
    root = make_project(tmp_path, FILES | {"signs.py": source}, **chosen)

    with _importing_afresh("scate_doctests"):
        report = invoke_json("run", "signs.py", "--repo", root)
        assert Path(sys.modules["scate_doctests.arm"].__file__).is_relative_to(plugin)

    assert (report["agent"], report["targets"][0]["turns"][0]["arm"]) == ("copyist", "examples")
    assert "assert repr(sign(-4)) == '-1'" in run_git(root, "diff", f"HEAD...{report['branch']}")


@contextmanager
def _importing_afresh(package):
    """Today's example has the same name, and other tests import it."""

    def forget():
        for name in [name for name in sys.modules if name.partition(".")[0] == package]:
            del sys.modules[name]

    forget()
    try:
        yield
    finally:
        forget()


class Spy:
    """An arm with a template of its own. It notes which of the pinned attributes it is shown."""

    name = "spy"
    seen: ClassVar = {}

    def offer(self, context):
        for path, names in DOCUMENTED["context"].items():
            for part in _follow(context, path):
                self.seen[path] = [name for name in names if hasattr(part, name)]
        return Offer("spy.j2", {"word": "a`b"})


def _follow(start, path):
    found = [start]
    for step in re.findall(r"\w+|\[]", path):
        found = [x for e in found for x in (e if step == "[]" else [getattr(e, step)])]
    return found


def mark_templates(folder):
    """The release's templates, each of which also prints a mark for every variable that it gets."""
    shared = DOCUMENTED["shared_variables"]
    pinned = {name: [*own, *shared] for name, own in DOCUMENTED["instructions"].items()}
    pinned |= DOCUMENTED["questions"]
    assert pinned.keys() == {file.name for file in (RELEASE / "templates").iterdir()}
    for name, variables in pinned.items():
        marks = "".join(_mark(each, f"<{name} {each}>") for each in variables)
        write_files(folder, {name: (RELEASE / "templates" / name).read_text() + marks})
    return {name: [v for v in each if "failing[]" not in v] for name, each in pinned.items()}


def _mark(variable, mark):
    many, is_loop, rest = variable.partition("[]")
    if is_loop:
        return f"{{% for each in {many} %}}{_mark('each' + rest, mark)}{{% endfor %}}"
    return f"{{% if {variable} is defined %}}{mark}{{% endif %}}"


def find_marks(prompts):
    found = {}
    for name, variable in re.findall(r"<(\w+\.j2) (\S+?)>", "".join(prompts)):
        found.setdefault(name, []).append(variable)
    return found


def test_the_releases_templates_render_for_every_arm_and_question(tmp_path, monkeypatch):
    monkeypatch.setattr("scate.supervisor.engine.headroom.PATIENCE", 12)  # the agent writes nothing
    templates, arms = tmp_path / "templates", DOCUMENTED["built_in"]["scate.arms"]
    pinned = mark_templates(templates)
    filtered = "".join(f"{{{{ word | {each} }}}}\n" for each in DOCUMENTED["filters"])
    write_files(templates, {"spy.j2": '{% include "_mine.j2" %}', "_mine.j2": filtered})
    root = make_project(
        tmp_path,
        **script_agent(tmp_path),
        templates=str(templates),
        policy="support.outside:EachArm",
        arms=[*arms, f"{__name__}:Spy"],
        max_turns=12,
        patience=12,
        mutation={"limit": 6, "hidden_share": 0, "workers": 1},
        planner={"plans": 2},
        requirements={"judge": "none"},
    )
    (target,) = invoke_json("run", "--repo", root)["targets"]
    prompts = read_prompts(tmp_path)

    assert {turn["arm"] for turn in target["turns"]} == {*arms, "spy"}
    del pinned["plain.j2"], pinned["repair.j2"]
    assert_kept(pinned, find_marks(prompts))
    assert any("``a`b``\n```\na`b\n```" in each.replace(" ", "") for each in prompts)
    assert_kept(DOCUMENTED["context"], Spy.seen)


def test_the_releases_templates_render_a_plain_request_and_a_repair(tmp_path):
    pinned = mark_templates(tmp_path / "templates")
    root = make_project(
        tmp_path,
        **script_agent(tmp_path, {"tests/test_new.py": PUSH.replace("6", "5") + WRONG}),
        templates=str(tmp_path / "templates"),
        policy="support.outside:EachArm",
        arms=["support.outside:Once"],
    )
    invoke("run", "--repo", root)

    expected = {"plain.j2": pinned["plain.j2"], "repair.j2": DOCUMENTED["shared_variables"]}
    assert_kept(expected, find_marks(read_prompts(tmp_path)))
