"""Renders blocks as HTML, and configures Jinja for the class report and the site."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from grader.markup.inline import render_span
from grader.reports.blocks import Block, get_block_kind
from grader.reports.chart import compute_svg_geometry
from grader.utils.text import escape_unprintable


def render_blocks_html(blocks: Iterable[Block]) -> Markup:
    """Render `blocks` as HTML that needs no JavaScript.

    Place it in an element of the class `blocks`, on a page that includes `read_blocks_css()`.
    """
    macros = get_template_environment("grader.reports").get_template("blocks.html").module
    return Markup(macros.render_blocks(blocks))  # type: ignore[attr-defined]


def read_blocks_css() -> str:
    return (Path(__file__).with_name("templates") / "blocks.css").read_text(encoding="utf-8")


def read_page_css() -> str:
    """Return the styles that the class report and the review app share, including those of the blocks."""
    return read_blocks_css() + (Path(__file__).with_name("templates") / "page.css").read_text(encoding="utf-8")


@cache
def get_template_environment(package: str) -> Environment:
    """Return an autoescaping Jinja environment for the `templates` directory of `package`."""
    environment = Environment(
        loader=PackageLoader(package),
        autoescape=True,
        finalize=_sanitize_template_value,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals.update(
        get_block_kind=get_block_kind, render_span=render_span, compute_svg_geometry=compute_svg_geometry
    )
    return environment


def _sanitize_template_value(value: object) -> object:
    """Escape control characters and workflow commands in `value`, since HTML may be printed to a terminal or CI log."""
    if isinstance(value, Markup) or not isinstance(value, str):
        return value
    if value.isprintable() and "##[" not in value and "::" not in value:
        return value  # Autoescaping is sufficient.
    html = str(escape(escape_unprintable(value)))
    return Markup(html.replace("##[", "#&#35;[").replace("::", ":&#58;"))
