"""Finds Markdown and LaTeX that would not be displayed as the author intended."""

import re
from collections.abc import Collection, Iterable, Iterator
from urllib.parse import unquote

from markdown_it.token import Token

from grader.markup.images import list_markdown_fields, read_statement_images
from grader.markup.inline import parse_inline_spans
from grader.markup.latex_validation import KATEX_COMMANDS, find_latex_error
from grader.markup.markdown import get_markdown_parser, walk_tokens
from grader.models.answer_key import AnswerKey
from grader.problems.bank import ProblemBank
from grader.utils.text import truncate_text

_HTML_TAG = re.compile(r"<(/[a-z][a-z0-9]*|(br|hr) ?/?|img [^<>]*)>")
_TABLE_DELIMITER_ROW = re.compile(r"\|? *:?-+:? *(\| *:?-+:? *)+\|?")
_LATEX_COMMAND = re.compile(r"(?<![\w:.])\\[A-Za-z]{2,}")  # The lookbehind excludes Windows paths.
_MAX_EXCERPT_LENGTH = 50


def lint_problem_markup(bank: ProblemBank, key: AnswerKey) -> Iterator[str]:
    """Yield a sentence for each markup error in the title, mistake messages, statement and images of `key`."""
    yield from _format_errors("the title", _lint_inline_text(key["card"]["title"]))
    for mistake in key["mistakes"]:
        yield from _format_errors(f"the message of `{mistake['id']}`", _lint_inline_text(mistake["message"]))
    for label, markdown in list_markdown_fields(key["lesson"]):
        yield from _format_errors(label, lint_markdown(markdown, bank.problem_ids))
    _, image_errors = read_statement_images(bank, key)
    yield from image_errors


def lint_markdown(markdown: str, problem_ids: Collection[str] = ()) -> Iterator[str]:
    """Yield a clause for each error in `markdown`. `problem_ids` are the valid targets of `#/` links."""
    parser_environment: dict[str, list[str]] = {}
    for token in walk_tokens(get_markdown_parser().parse(markdown, parser_environment)):
        if token.type == "math_inline":
            yield from _lint_formula(token.content, displayed=token.markup == "$$")
        elif token.type == "text":
            yield from _lint_plain_text(token.content)
        elif token.type == "table_open":
            yield from _lint_table(token, parser_environment["lines"])
        elif token.type == "link_open":
            yield from _lint_link(str(token.attrGet("href")), problem_ids)


def _format_errors(label: str, errors: Iterable[str]) -> list[str]:
    """Turn each distinct clause in `errors` into a sentence about the field called `label`."""
    return [f"In {label}, {error}." for error in dict.fromkeys(errors)]


def _lint_link(url: str, problem_ids: Collection[str]) -> Iterator[str]:
    """Check a fragment link. The site reads the text after `#` or `#/` as a problem id, and none as its index."""
    target = unquote(url.removeprefix("#").removeprefix("/"))
    if url.startswith("#") and target and target not in problem_ids:
        yield f"the link to `{_format_excerpt(unquote(url))}` leads nowhere. After `#/`, write the id of a problem"


def _lint_inline_text(line: str) -> Iterator[str]:
    for span in parse_inline_spans(line):
        if span.kind == "math":
            yield from _lint_formula(span.text, displayed=False)
        elif span.kind == "text":
            yield from _lint_plain_text(span.text)


def _lint_formula(latex: str, *, displayed: bool) -> Iterator[str]:
    if error := find_latex_error(latex, displayed=displayed):
        yield f"the formula `{_format_excerpt(latex)}` will not render: {error}"


def _lint_plain_text(text: str) -> Iterator[str]:
    """Check `text`, which was parsed as literal text, for LaTeX, HTML or table syntax."""
    commands = [command for command in _LATEX_COMMAND.findall(text) if command in KATEX_COMMANDS]
    if "$$" in text:
        yield "a `$$` has no partner. A formula cannot hold a blank line"
    elif commands:
        yield f"`{commands[0]}` is outside a formula. Put it between dollar signs, with no space just inside them"
    if tag := _HTML_TAG.search(text):
        yield f"`{_format_excerpt(tag[0])}` will show as it is written, since HTML is not rendered"
    if _TABLE_DELIMITER_ROW.fullmatch(text):
        yield f"the table with the line `{_format_excerpt(text)}` will not render: its heading needs as many cells"


def _lint_table(table: Token, source_lines: list[str]) -> Iterator[str]:
    """Check for rows of `table` that have more cells than its header, since the parser drops the excess."""
    start, end = table.map or (0, 0)
    cell_counts = [_count_table_cells(line) for line in source_lines[start:end]]
    for number, cell_count in enumerate(cell_counts[2:], 1):  # Skips the header and the delimiter row.
        if cell_count > cell_counts[1]:
            yield f"row {number} of a table has more cells than the header. For a literal `|`, write `\\|`"


def _count_table_cells(line: str) -> int:
    row = line.lstrip("> ").strip().removeprefix("|").removesuffix("|")
    return len(re.split(r"(?<!\\)\|", row))


def _format_excerpt(text: str) -> str:
    return truncate_text(" ".join(text.split()), _MAX_EXCERPT_LENGTH)
