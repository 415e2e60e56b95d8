"""Rebuilds the HTML output of a notebook cell from its text and its structure alone."""

from html.parser import HTMLParser

from markupsafe import Markup, escape

_VOID_TAGS = {"br", "hr"}
_CONTAINER_TAGS = {
    *("table", "caption", "thead", "tbody", "tfoot", "tr", "th", "td", "ul", "ol", "li", "dl", "dt", "dd"),
    *("p", "pre", "blockquote", "code", "b", "strong", "i", "em", "u", "sub", "sup"),
}
_REPLACED_TAGS = dict.fromkeys(("div", "h1", "h2", "h3", "h4", "h5", "h6"), "section")
_TAGS_WITHOUT_VISIBLE_TEXT = {"script", "style", "title"}
_MAX_DEPTH = 50
_MAX_CELL_SPAN = 1000


def filter_html(html: str) -> Markup:
    """Return the tables, lists and text of `html`. No tag, attribute or URL is copied from it."""
    parser = _FilteringParser()
    parser.feed(html)
    parser.close()
    return Markup("".join([*parser.chunks, *(f"</{tag}>" for tag in reversed(parser.open_tags))]))


class _FilteringParser(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.chunks: list[str] = []
        self.open_tags: list[str] = []
        self._is_text_visible = True

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._is_text_visible = tag not in _TAGS_WITHOUT_VISIBLE_TEXT
        if tag in _VOID_TAGS:
            self.chunks.append(f"<{tag}>")
        elif (tag in _CONTAINER_TAGS or tag in _REPLACED_TAGS) and len(self.open_tags) < _MAX_DEPTH:
            self.open_tags.append(_REPLACED_TAGS.get(tag, tag))
            spans = "".join(
                f' {name}="{min(int(value), _MAX_CELL_SPAN)}"'
                for name, value in attrs
                if name in ("colspan", "rowspan") and value and value.isdecimal() and len(value) < 10
            )
            self.chunks.append(f"<{self.open_tags[-1]}{spans}>")

    def handle_endtag(self, tag: str) -> None:
        self._is_text_visible = True
        tag = _REPLACED_TAGS.get(tag, tag)
        if tag in self.open_tags:  # Any other end tag could close an element of the page.
            closed_tag = ""
            while closed_tag != tag:
                closed_tag = self.open_tags.pop()
                self.chunks.append(f"</{closed_tag}>")

    def handle_data(self, data: str) -> None:
        if self._is_text_visible:
            self.chunks.append(escape(data))
