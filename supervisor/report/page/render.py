"""Templates to one HTML file that may not use the network."""

import base64
import hashlib
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from scate.supervisor.model.observation import share
from scate.supervisor.model.quoting import count, printable
from scate.supervisor.model.requirements import verdict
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
    environment.filters["verdict"] = verdict
    return environment


def _finalize(value: object) -> object:
    return value if type(value) is Markup or not isinstance(value, str) else make_visible(value)
