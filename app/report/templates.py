"""The pages' templates, and what they share."""

from base64 import b64encode
from pathlib import Path

import jinja2
import numpy as np

from faceskull.diagnostics.pictures import Picture
from faceskull.geometry.sites import unsided


def template(name: str) -> jinja2.Template:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"embedded": _embedded, "figure": _figure, "unsided": unsided}
    return templates.get_template(name)


def _embedded(picture: Picture | bytes) -> str:
    png = picture if isinstance(picture, bytes) else picture.png()
    return "data:image/png;base64," + b64encode(png).decode()


def _figure(value: float, spec: str = ".1f") -> str:
    text = format(value, spec) if np.isfinite(value) else "\N{EN DASH}"
    return text.replace("-", "\N{MINUS SIGN}")
