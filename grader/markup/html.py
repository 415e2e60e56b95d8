"""Renders parsed Markdown as HTML, for the practice site and the review app."""

from collections.abc import Sequence

from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markupsafe import Markup


class HtmlRenderer(RendererHTML):
    """markdown-it calls each public method to render the tokens whose type is the method's name."""

    def math_inline(self, tokens: Sequence[Token], index: int, *_: object) -> str:
        """Emit the LaTeX source, which math.js typesets."""
        token = tokens[index]
        class_names = "math display wide" if token.markup == "$$" else "math"
        return str(Markup('<span class="{}">{}</span>').format(class_names, token.content))

    def table_open(self, *_: object) -> str:
        return '<div class="wide"><table>'

    def table_close(self, *_: object) -> str:
        return "</table></div>"
