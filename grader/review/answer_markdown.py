"""Renders a learner's Markdown as HTML that loads nothing and runs nothing."""

import re
from collections.abc import Sequence
from urllib.parse import unquote

from markdown_it.token import Token
from markupsafe import Markup

from grader.markup.html import HtmlRenderer
from grader.markup.inline import MATH_PATTERN
from grader.markup.markdown import get_markdown_parser, list_source_line_numbers
from grader.models.answers import Attachment
from grader.utils.text import truncate_text

MAX_MARKDOWN_LENGTH = 50_000  # Some patterns take quadratic time. Longer text is shown as it was typed.

_DATA_URL_PATTERN = re.compile(r"data:image/(?:png|jpeg|gif|webp|svg\+xml);base64,[A-Za-z0-9+/=]*")
# Jupyter also displays an <img> tag, an environment without dollar signs, and a formula with spaces inside them.
_JUPYTER_SYNTAX = re.compile(
    rf"(?P<ticks>`{{1,3}}).+?(?P=ticks)|{MATH_PATTERN}"
    r"|(?P<environment>\\begin\{(?P<name>[a-z]+\*?)\}.{0,5000}?\\end\{(?P=name)\})"
    r"""|<img\b[^<>\n]{0,500}?src=["'](?P<image_url>[^"'<>\n]{1,500})[^<>\n]{0,500}>"""
    r"|\\.|\$(?!\d)(?P<padded>[^$\n]+)\$(?!\d)",
    re.DOTALL,
)
_COMMENTABLE_TOKEN_TYPES = ("paragraph_open", "heading_open", "list_item_open")


def render_answer_markdown(text: str, attachments: Sequence[Attachment] = ()) -> Markup:
    """Return `text` as HTML in which each paragraph has the number of its first line as `data-line`."""
    data_urls: dict[str, str] = {}  # By placeholder. Colab embeds images, which must not count towards the length.

    def replace_data_url(match: re.Match[str]) -> str:
        placeholder = f"embedded:{len(data_urls)}"
        data_urls[placeholder] = match[0]
        return placeholder

    text = _DATA_URL_PATTERN.sub(replace_data_url, text)
    if len(text) > MAX_MARKDOWN_LENGTH:
        return Markup('<pre class="printed">{}</pre>').format(text)
    parser = get_markdown_parser()
    environment: dict[str, list[str]] = {}
    tokens = parser.parse(_JUPYTER_SYNTAX.sub(_convert_jupyter_syntax, text), environment)
    line_numbers = list_source_line_numbers(environment["lines"])
    marked_indexes = set()
    for token in tokens:
        if token.type in _COMMENTABLE_TOKEN_TYPES and token.map and token.map[0] not in marked_indexes:
            marked_indexes.add(token.map[0])
            token.attrSet("data-line", line_numbers[token.map[0]])
    return Markup(_AnswerRenderer(attachments, data_urls).render(tokens, parser.options, {}))


def render_attached_image(attachment: Attachment, description: str) -> Markup:
    """Return an image without a source. attachments.js fetches it, which needs the token."""
    template = Markup('<img data-digest="{}" data-type="{}" alt="{}">')
    return template.format(attachment.digest, attachment.media_type, description)


def _convert_jupyter_syntax(match: re.Match[str]) -> str:
    if match["image_url"]:
        return f"![](<{match['image_url']}>)"
    if match["environment"]:
        return f"$${match['environment']}$$"
    if match["padded"] and match["padded"].strip():
        return f"${match['padded'].strip()}$"
    return match[0]


class _AnswerRenderer(HtmlRenderer):
    def __init__(self, attachments: Sequence[Attachment], data_urls: dict[str, str]) -> None:
        super().__init__()
        self._data_urls = data_urls
        self._attachments_by_url = {unquote(attachment.name): attachment for attachment in attachments}

    def image(self, tokens: Sequence[Token], index: int, *_: object) -> str:
        url, description = str(tokens[index].attrGet("src")), tokens[index].content or "Image"
        if attachment := self._attachments_by_url.get(unquote(url)):
            return str(render_attached_image(attachment, description))
        if data_url := self._data_urls.pop(url, None):  # Only once, so that repeats cannot inflate the page.
            return str(Markup('<img src="{}" alt="{}">').format(data_url, description))
        note = Markup('<span class="notice">This image was not handed in: {}</span>')
        return str(note.format(truncate_text(unquote(url), 200)))

    def link_open(self, tokens: Sequence[Token], index: int, *_: object) -> str:
        url = str(tokens[index].attrGet("href"))
        if not url.startswith(("https://", "http://")):
            return "<a>"
        return str(Markup('<a href="{0}" title="{0}" target="_blank" rel="noreferrer">').format(url))
