"""Parses a problem's Markdown: CommonMark without HTML, plus tables and LaTeX between dollar signs."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import accumulate

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from grader.markup.inline import MATH_PATTERN

_FORMULA = re.compile(MATH_PATTERN, re.DOTALL)
CODE_OR_FORMULA = re.compile(rf"\\.|(?<!`)(`+)(?!`).+?(?<!`)\1(?!`)|{MATH_PATTERN}", re.DOTALL)
_PARAGRAPH = re.compile(r"(?:^.*[^\s>].*\n?)+", re.MULTILINE)
_BLOCKQUOTE_PREFIX = re.compile(r"[-+*.)0-9 ]*>")  # The blockquote may be nested in a list.
# These cannot collide with the source text, because the parser has already replaced any NUL in it.
_NEWLINE_PLACEHOLDER, _PIPE_PLACEHOLDER = "\0n", "\0b"


@cache
def get_markdown_parser() -> MarkdownIt:
    """Return the shared parser. A formula becomes a `math_inline` token, with the markup "$" or (display) "$$"."""
    markdown = MarkdownIt("commonmark", {"html": False}).enable("table")
    markdown.core.ruler.before("block", "mask_formulas", _mask_formulas)
    markdown.core.ruler.push("unmask_formulas", _unmask_formulas)
    markdown.inline.ruler.before("escape", "math_inline", _parse_formula)
    return markdown


def walk_tokens(tokens: Iterable[Token]) -> Iterator[Token]:
    """Yield `tokens` and their descendants, depth first."""
    for token in tokens:
        yield token
        yield from walk_tokens(token.children or ())


def list_source_line_numbers(masked_lines: Iterable[str]) -> list[int]:
    """Return the line number in the source of each of the parser's `env["lines"]`, in which a formula is one line."""
    return list(accumulate((1 + line.count(_NEWLINE_PLACEHOLDER) for line in masked_lines), initial=1))


def _parse_formula(state: StateInline, silent: bool) -> bool:
    """Consume a formula at `state.pos`, if there is one. This is a markdown-it inline rule."""
    match = _FORMULA.match(state.src, state.pos, state.posMax)
    if not match:
        return False
    if not silent:
        token = state.push("math_inline", "math", 0)
        token.markup = "$$" if match["display"] else "$"
        token.content = match["display"] or match["inline"]
    state.pos = match.end()
    return True


def _mask_formulas(state: StateCore) -> None:
    """Replace the newlines and pipes inside formulas with placeholders, before the block rules run.

    Otherwise a formula's `+`, `-` or `=` could start a list or a heading, and its `|` would end a table cell.
    """
    if state.inlineMode or "$" not in state.src:
        return
    text = _blank_out_code_blocks(state)
    chunks = []
    position = 0
    for paragraph in _PARAGRAPH.finditer(text):
        for match in CODE_OR_FORMULA.finditer(text, *paragraph.span()):
            if match["display"] or (match["inline"] and "\n" not in match["inline"]):
                line_start = text.rfind("\n", 0, match.start()) + 1
                in_blockquote = bool(_BLOCKQUOTE_PREFIX.match(text, line_start))
                chunks += [state.src[position : match.start()], _mask_formula(match[0], in_blockquote)]
                position = match.end()
    state.src = "".join([*chunks, state.src[position:]])


def _blank_out_code_blocks(state: StateCore) -> str:
    """Return `state.src` with the contents of code blocks replaced by spaces, which preserves all offsets."""
    tokens: list[Token] = []
    state.md.block.parse(state.src, state.md, {}, tokens)
    lines = state.src.split("\n")
    blanked_lines = lines.copy()
    for token in tokens:
        start, end = token.map or (0, 0)
        # An indented line with no blank line before it may continue a formula, after an `=` parsed as a heading.
        is_indented_code = token.type == "code_block" and (start == 0 or not lines[start - 1].strip())
        if token.type == "fence" or is_indented_code:
            blanked_lines[start:end] = [" " * len(line) for line in lines[start:end]]
    return "\n".join(blanked_lines)


def _mask_formula(formula: str, in_blockquote: bool) -> str:
    line_break = r"\n[ >]*" if in_blockquote else r"\n *"
    return re.sub(line_break, _NEWLINE_PLACEHOLDER, formula).replace("|", _PIPE_PLACEHOLDER)


def _unmask_formulas(state: StateCore) -> None:
    """Restore the characters that `_mask_formulas` replaced."""
    for token in walk_tokens(state.tokens):
        if token.type != "inline":  # An inline token's content stays masked, as the table rule received it.
            token.content = token.content.replace(_NEWLINE_PLACEHOLDER, "\n").replace(_PIPE_PLACEHOLDER, "|")
        if token.type == "math_inline":
            token.content = token.content.strip()
    state.env["lines"] = state.src.split("\n")  # The masked lines, which `Token.map` indexes.
