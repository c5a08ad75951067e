"""Rendering the HTML pages."""

import functools
import html

import jinja2

from tabtwin.report import charts, diagram, sentences
from tabtwin.report.data.figures import Data


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tabtwin.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"charts": charts, "diagram": diagram, "sentences": sentences}
    environment.filters["number"] = sentences.number
    return environment


def render(template: str, figures: Data, title: str) -> str:
    return _environment().get_template(template).render(figures, result=figures, title=title)


def framed(page: str) -> str:
    """A page inside a notebook, with its styles kept apart from the notebook's own."""
    return f'<iframe sandbox srcdoc="{html.escape(page)}" style="width:100%;height:720px;border:0"></iframe>'
