"""Converts a problem's Markdown to that of a notebook, where HTML is allowed and any two dollar signs are a formula."""

import re
from collections.abc import Callable
from itertools import groupby

from grader.markup.markdown import CODE_OR_FORMULA, get_markdown_parser

_URL = (
    r"(?P<url_prefix>\]\(\s*|^ {0,3}\[[^]\n]+\]: *)"  # An inline link, or a reference definition.
    r"(?:<(?P<bracketed_url>[^<>\n]*)>|(?P<url>(?:[^\s()<$]|\([^\s()<$]*\))+))"
)
_AUTOLINK = r"<[A-Za-z][-+.A-Za-z0-9]+:[^\s<>]*>"
_TOKEN = re.compile(f"{CODE_OR_FORMULA.pattern}|{_URL}|{_AUTOLINK}|[<$]", re.DOTALL | re.MULTILINE)
# MathJax would still pair a bare entity with the next one, but it does not look across elements.
_LITERAL_DOLLAR = "<span>&#36;</span>"
_ESCAPES = {"<": "&lt;", "\\<": "&lt;", "$": _LITERAL_DOLLAR, "\\$": _LITERAL_DOLLAR}


def convert_to_notebook_markdown(markdown: str, replace_url: Callable[[str], str | None] = lambda url: None) -> str:
    """Escape what is literal text in `markdown`. `replace_url` returns the new target of a link or image, if any."""

    def convert_token(match: re.Match[str]) -> str:
        url = match["bracketed_url"] or match["url"]
        if url and (new_url := replace_url(get_markdown_parser().normalizeLink(url))):
            return match["url_prefix"] + new_url
        return _ESCAPES.get(match[0], match[0])

    code_line_indices = {
        *range(*token.map)
        for token in get_markdown_parser().parse(markdown)
        if token.map and token.type in ("fence", "code_block")
    }
    lines = markdown.split("\n")
    chunks = []
    # Neither inline code nor a formula continues past a blank line.
    for is_prose, indices in groupby(
        range(len(lines)), key=lambda index: index not in code_line_indices and bool(lines[index].strip())
    ):
        chunk = "\n".join(lines[index] for index in indices)
        chunks.append(_TOKEN.sub(convert_token, chunk) if is_prose else chunk)
    return "\n".join(chunks).strip("\n")


def format_code_block(code: str, language: str = "python") -> str:
    """Return `code` in a fence that is longer than any run of backticks in it."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}{language}\n{code}\n{fence}"
