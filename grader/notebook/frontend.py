"""Detects the program that displays the caller's output, and sends it HTML or Markdown."""

import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, Protocol

from grader.reports.blocks import Block
lazy from grader.reports.html_renderer import read_blocks_css, render_blocks_html

# The last two stop MathJax from typesetting the dollar signs in a value or in printed output.
_OUTPUT_CLASSES = "grader-output tex2jax_ignore mathjax_ignore"


class Frontend(Protocol):
    def display_html(self, html: str, plain_text: str) -> None: ...

    def display_markdown(self, markdown: str) -> None: ...


class _JupyterFrontend:
    """Any client of an IPython kernel, such as JupyterLab or VS Code."""

    def __init__(self, shell: Any) -> None:
        self._publisher = shell.display_pub

    def display_html(self, html: str, plain_text: str) -> None:
        self._publisher.publish({"text/html": html, "text/plain": plain_text})

    def display_markdown(self, markdown: str) -> None:
        self._publisher.publish({"text/markdown": markdown, "text/plain": markdown})


class _MarimoFrontend:
    def __init__(self, marimo: Any) -> None:
        self._marimo = marimo

    def display_html(self, html: str, plain_text: str) -> None:
        self._marimo.output.append(self._marimo.Html(html))

    def display_markdown(self, markdown: str) -> None:
        self._marimo.output.append(self._marimo.md(markdown))


def detect_frontend() -> Frontend | None:
    """Return None in a script or a terminal, including IPython's. It imports neither IPython nor marimo."""
    if (marimo := sys.modules.get("marimo")) and marimo.running_in_notebook():
        return _MarimoFrontend(marimo)
    shell = get_ipython_shell()
    return _JupyterFrontend(shell) if hasattr(shell, "kernel") else None


def get_ipython_shell() -> Any:
    """Return the running IPython shell, or None if there is none."""
    ipython = sys.modules.get("IPython")
    return ipython.get_ipython() if ipython else None


def render_output_html(blocks: Iterable[Block]) -> str:
    """Return `blocks` as self-contained HTML, with no script. Its styles affect nothing else on the page."""
    content = render_blocks_html(blocks)
    return f'<div class="{_OUTPUT_CLASSES}"><div class="blocks">{content}</div><style>{_read_css()}</style></div>'


@cache
def _read_css() -> str:
    """The doubled class outweighs a frontend's own rules for `p`, `pre` and `table`. Every output stores a copy."""
    css = Path(__file__).with_name("output.css").read_text(encoding="utf-8") + read_blocks_css()
    return " ".join(f".grader-output.grader-output {{ {css} }}".split())
