"""Templates to one HTML file that may not use the network, with its line charts as SVG."""

import base64
import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from scate.supervisor.model.observation import share
from scate.supervisor.model.quoting import count, printable
from scate.supervisor.report.words import dollars, score


def render_page(template: str, *, script: str = "", **values: object) -> str:
    """`template` extends base.html.j2. `script` names a file that runs after page.js."""
    code = "\n".join(_read_asset(name) for name in ("page.js", script) if name)
    digest = base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
    style = Markup(_read_asset("page.css"))
    return render(template, style=style, script=Markup(code), script_digest=digest, **values)


def render(template: str, **values: object) -> Markup:
    return Markup(_environment().get_template(template).render(values))


def make_visible(text: str) -> str:
    """Spell out what escaping leaves: control characters, marks of direction, lone surrogates."""
    return text if text.replace("\n", "").isprintable() else printable(text)


def _read_asset(name: str) -> str:
    return files(__package__).joinpath("templates", name).read_text(encoding="utf-8")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        finalize=_finalize,
    )
    environment.filters |= {"score": score, "dollars": dollars, "counted": count, "share": share}
    return environment


def _finalize(value: object) -> object:
    return value if type(value) is Markup or not isinstance(value, str) else make_visible(value)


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
    x_ticks = [x for x in ticks(0, width) if x <= width * 1.001]
    shares = [y for each in series for _, y in each.points]
    shares += [low for each in series for _, low, _ in each.band]
    y_ticks = ticks(min(0.8, *shares) if shares else 0, 1)

    def place(x: float, y: float) -> tuple[float, float]:
        down = (y_ticks[-1] - min(y, 1)) / (y_ticks[-1] - y_ticks[0])
        return round(100 * x / width, 2), round(100 * down, 2)

    def drawn(number: int, each: Series) -> dict[str, object]:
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
        series=[drawn(*each) for each in enumerate(series)],
        x_ticks=[(place(x, 1)[0], x_text(x)) for x in x_ticks],
        y_ticks=[(place(0, y)[1], f"{y:.0%}") for y in y_ticks],
    )


def ticks(low: float, high: float) -> list[float]:
    """A few round numbers, from at most `low` to at least `high`."""
    rough = (high - low) / 5
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * each for each in (1, 2, 5, 10) if power * each >= rough * 0.999)
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    return [float(f"{number * step:.12g}") for number in range(first, last + 1)]
