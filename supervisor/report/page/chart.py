"""Line charts as SVG."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from scate.supervisor.report.page.render import render

COLOURS = 8
MOST_DOTS = 40


@dataclass(frozen=True)
class Series:
    name: str
    points: Sequence[tuple[float, float]]
    """In order of x, from 0 up. Each y is a share, from 0 to 1."""
    band: Sequence[tuple[float, float, float]] = ()
    """x, low and high, to shade around the line."""


def line_chart(
    series: Sequence[Series],
    *,
    title: str,
    x_title: str,
    x_text: Callable[[float], str] = "{:g}".format,
) -> Markup:
    """Draw in percentages, to stay legible at any width. `title` is for those who cannot see."""
    width = max((x for each in series for x, _ in each.points), default=0) or 1
    x_ticks = [x for x in list_ticks(0, width) if x <= width * 1.001]
    shares = [y for each in series for _, y in each.points]
    shares += [low for each in series for _, low, _ in each.band]
    y_ticks = list_ticks(min(0.8, *shares) if shares else 0, 1)

    def place(x: float, y: float) -> tuple[float, float]:
        down = (y_ticks[-1] - min(y, 1)) / (y_ticks[-1] - y_ticks[0])
        return round(100 * x / width, 2), round(100 * down, 2)

    def draw(number: int, each: Series) -> dict[str, object]:
        outline = [(x, low) for x, low, _ in each.band]
        outline += [(x, high) for x, _, high in reversed(each.band)]
        dots = each.points if len(each.points) <= MOST_DOTS else each.points[-1:]
        return {
            "name": each.name,
            "colour": number % COLOURS + 1,
            "line": [place(*point) for point in each.points],
            "band": [place(*point) for point in outline],
            "dots": [(*place(x, y), f"{each.name}: {y:.1%} at {x_text(x)}") for x, y in dots],
        }

    return render(
        "chart.html.j2",
        title=title,
        x_title=x_title,
        series=[draw(*each) for each in enumerate(series)],
        x_ticks=[(place(x, 1)[0], x_text(x)) for x in x_ticks],
        y_ticks=[(place(0, y)[1], f"{y:.0%}") for y in y_ticks],
    )


def list_ticks(low: float, high: float) -> list[float]:
    """List a few round numbers, from at most `low` to at least `high`."""
    rough = (high - low) / 5
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * each for each in (1, 2, 5, 10) if power * each >= rough * 0.999)
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    return [float(f"{number * step:.12g}") for number in range(first, last + 1)]
