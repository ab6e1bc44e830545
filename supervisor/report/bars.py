"""What is being done just now, above a bar and an estimate for whatever is being counted."""

from collections.abc import Mapping
from math import inf
from typing import Any

from rich.console import Console, Group
from rich.live import Live
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TimeRemainingColumn
from rich.spinner import Spinner
from rich.text import Text

from scate.supervisor.model.quoting import printable


class Bars:
    """Shows `working` events. One that counts has a `unit`, a number `done` and a `total`."""

    def __init__(self, out: Console) -> None:
        columns = BarColumn(), MofNCompleteColumn(), "{task.description},", TimeRemainingColumn()
        self._progress = Progress(*columns, "left", console=out, speed_estimate_period=inf)
        self._spinner, self._tasks = Spinner("dots", style="status.spinner"), dict[str, TaskID]()
        whole = Group(self._spinner, self._progress)
        self.live = Live(whole, console=out, refresh_per_second=6, transient=True)

    def show(self, event: Mapping[str, Any]) -> None:
        words = " ".join(event["doing"].split())[: self.live.console.width - 4]
        self._spinner.update(text=Text(printable(words), "dim"))
        if not (unit := event.get("unit")):
            return
        if unit not in self._tasks:
            self._tasks[unit] = self._progress.add_task(unit, completed=event["done"])
        self._progress.update(self._tasks[unit], completed=event["done"], total=event["total"])
        if event["done"] >= event["total"]:
            self._progress.remove_task(self._tasks.pop(unit))
