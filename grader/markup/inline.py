"""Parses and renders a single line, such as a title or a message, whose only markup is inline code and LaTeX."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

lazy from grader.markup.latex_renderer import render_inline_formula

# Pandoc's rule, under which "$5 and $6" is not a formula: no space just inside the delimiters, and no digit after them.
MATH_PATTERN = r"\$\$(?P<display>(?:\\.|[^$\\]|\$(?!\$))+)\$\$|\$(?!\s)(?P<inline>(?:\\.|[^$\\])+)(?<!\s)\$(?!\d)"
_CODE_PATTERN = r"`(?P<code>[^`\n]+)`"


class InlineSpan(NamedTuple):
    kind: Literal["text", "code", "math"]
    text: str  # Without delimiters.


def parse_inline_spans(line: str, *, by_author: bool = True) -> list[InlineSpan]:
    """Split `line` into nonempty spans. Unless `by_author` is true, a dollar sign is literal text."""
    pattern = f"{_CODE_PATTERN}|{MATH_PATTERN}" if by_author and "$" in line else _CODE_PATTERN
    spans = []
    position = 0
    for match in re.finditer(pattern, line):
        group_name = match.lastgroup or ""
        spans.append(InlineSpan("text", line[position : match.start()]))
        spans.append(InlineSpan("code" if group_name == "code" else "math", match[group_name]))
        position = match.end()
    spans.append(InlineSpan("text", line[position:]))
    return [span for span in spans if span.text]


def render_span(span: InlineSpan) -> str:
    """Render `span` as plain text: code in backticks, and a formula in Unicode."""
    if span.kind == "math":
        return render_inline_formula(span.text)
    return f"`{span.text}`" if span.kind == "code" else span.text


def render_spans(spans: Iterable[InlineSpan]) -> str:
    return "".join(map(render_span, spans))


def render_plain_text(line: str) -> str:
    """Convert the formulas in an author's `line` to Unicode, for output that cannot typeset LaTeX."""
    return render_spans(parse_inline_spans(line))
