"""A second `measure` repeats the first while nothing has changed, and a long one shows a bar."""

import io
import json
import sys
from dataclasses import asdict
from types import SimpleNamespace

import pytest
from rich.console import Console

from scate.supervisor import api
from scate.supervisor.drivers import measure as driver
from scate.supervisor.python.baseline_cache import LIFE_SECONDS
from scate.supervisor.report import progress
from scate.supervisor.report.progress import Bars
from support.projects import repository, write

FILES = {
    "sign.py": """
        class Sign:
            def of(self, n):
                '''Returns -1 if n is negative. Raises TypeError if n is text.'''
                return -1 if n < 0 else 1
    """,
    "unused.py": "def double(n):\n    return 2 * n\n",
    "test_sign.py": "from sign import Sign\ndef test_it(): assert Sign().of(-3) == -1\n",
}


class MeasuredAfresh(Exception):
    pass


def test_a_report_is_repeated_until_something_that_it_depends_on_changes(tmp_path, monkeypatch):
    root, spec = repository(tmp_path / "shop", FILES), tmp_path / "spec.md"
    (root / "link.txt").symlink_to(root / "unused.py")
    spec.write_text("`double` must return twice its argument.")
    requirements = {"limit": 1, "spec": [str(spec)]}

    def measure(*targets, **changes):
        events = []
        settings = {"python": sys.executable, "mutation": {"limit": 3}} | changes
        report = api.measure(
            *targets, repo=root, listener=events.append, requirements=requirements, **settings
        )
        return json.dumps(asdict(report)), [e["event"] for e in events if e["level"] == "warning"]

    def refuse(_):
        raise MeasuredAfresh

    def is_repeated(*targets, **changes):
        try:
            return measure(*targets, **changes) == first
        except MeasuredAfresh:
            return False

    first = measure()
    assert first[1] == ["leaving out requirements"]
    assert json.loads(first[0])["targets"][1]["fates"]["uncovered"] == 3
    monkeypatch.setattr(driver, "fill_workspace", refuse)
    assert is_repeated()

    assert not is_repeated("sign.py")
    assert not is_repeated(seed=1)
    assert not is_repeated(judge=True)
    for path in ("sign.py", "test_sign.py"):
        write(root, {path: "changed = True"})
        assert not is_repeated()
        write(root, {path: FILES[path]})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("scate.supervisor.python.baseline_cache.LIFE_SECONDS", -LIFE_SECONDS)
        assert not is_repeated()
    assert is_repeated()
    spec.write_text("`double` must never return an odd number.")
    assert not is_repeated()


def test_what_is_counted_gets_a_bar_and_an_estimate_until_it_is_done():
    now = [0.0]
    out = Console(file=io.StringIO(), width=100, get_time=lambda: now[0])
    bars = Bars(out)

    def show(seconds, **event):
        now[0] = seconds
        bars.show({"doing": "Measuring [bold]x.py"} | event)
        with out.capture() as shown:
            out.print(bars.live.renderable)
        return shown.get()

    for done in range(3):
        show(10 * done, unit="targets", done=done, total=20)
    both = show(20, unit="mutants", done=1, total=2)
    assert "Measuring [bold]x.py" in both
    assert "2/20 targets, 0:03:00 left" in both
    assert "1/2" in both
    assert "mutants" not in show(21, unit="mutants", done=2, total=2)


def test_a_log_is_told_what_is_being_done_only_after_a_long_silence(monkeypatch, capsys):
    clock = SimpleNamespace(monotonic=lambda: now)
    monkeypatch.setattr(progress, "time", clock)
    now = 0
    with progress.live_progress() as listen:
        for now in (10, 31, 60, 62):
            listen({"level": "debug", "event": "working", "doing": f"At {now}"})
    assert capsys.readouterr().err == "  (At 31)\n  (At 62)\n"
