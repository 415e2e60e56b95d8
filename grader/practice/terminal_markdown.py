"""Renders an author's Markdown for a terminal."""

import re
from collections.abc import Callable, Sequence

from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode

from grader.markup.latex_renderer import render_display_formula, render_inline_formula
from grader.markup.markdown import get_markdown_parser
from grader.markup.matrix_layout import get_display_width, pad_to_width
from grader.reports.blocks import CodeBlock
from grader.reports.terminal_renderer import render_blocks
from grader.reports.terminal_writer import NO_BREAK_SPACE, StyledText, TerminalWriter
from grader.utils.text import escape_unprintable

BULLET_PREFIX: StyledText = ("• ", "dim")

_FORMULA_INDENT = 4
_MAX_UNBROKEN_FORMULA_LENGTH = 30
_COLUMN_SEPARATOR = "  "


class MarkdownWriter:
    def __init__(self, terminal: TerminalWriter, locate_image: Callable[[str], str] = str) -> None:
        """`locate_image` maps an image's URL to the location that is printed in its place."""
        self._terminal = terminal
        self._locate_image = locate_image
        # A list marker that has not been written yet. It replaces the end of the next line's indentation.
        self._pending_marker = ""
        self._pending_marker_style = ""

    def write_markdown(self, markdown: str, *, indent: int = 0) -> None:
        for node in _parse_block_nodes(markdown):
            self._write_node(node, indent, "")
            self._terminal.add_blank_line()

    def write_list_item(self, markdown: str, prefix: StyledText, *, indent: int = 0, style: str = "") -> None:
        """Writes `markdown` with `prefix` on its first line, and a matching hanging indent on the others."""
        self._write_list_item_nodes(_parse_block_nodes(markdown), prefix, indent, style)

    def _write_list_item_nodes(
        self, nodes: Sequence[SyntaxTreeNode], prefix: StyledText, indent: int, style: str
    ) -> None:
        marker, self._pending_marker_style = prefix
        self._pending_marker += marker  # If the parent item begins with this list, both markers share a line.
        content_indent = indent + len(marker)
        for node in nodes:
            self._write_node(node, content_indent, style)
        self._flush_pending_marker(content_indent)

    def _flush_pending_marker(self, indent: int) -> None:
        """Writes any pending list marker on a line of its own."""
        if self._pending_marker:
            self._write_paragraph("", "", indent)

    def _write_node(self, node: SyntaxTreeNode, indent: int, style: str) -> None:
        match node.type:
            case "inline":
                self._write_inline_tokens(_get_inline_tokens(node), indent, style)
            case "list_item":
                prefix = (f"{node.info}. ", "dim") if node.info else BULLET_PREFIX
                self._write_list_item_nodes(node.children, prefix, indent, style)
            case "table":
                self._flush_pending_marker(indent)
                self._write_table(node, indent)
            case "fence" | "code_block":
                self._flush_pending_marker(indent)
                render_blocks(self._terminal, [CodeBlock(node.content.rstrip("\n"), can_wrap=True)], indent=indent + 2)
            case _:
                for child in node.children:
                    self._write_node(child, indent, "bold" if node.type == "heading" else style)

    def _write_inline_tokens(self, tokens: Sequence[Token], indent: int, style: str) -> None:
        """Writes each display formula in `tokens` on its own lines, and the text between them as paragraphs."""
        text_start = 0
        for index, token in enumerate(tokens):
            if token.markup == "$$":
                self._write_text_lines(tokens[text_start:index], indent, style)
                self._flush_pending_marker(indent)
                self._write_display_formula(token.content, indent + _FORMULA_INDENT)
                text_start = index + 1
        self._write_text_lines(tokens[text_start:], indent, style)

    def _write_text_lines(self, tokens: Sequence[Token], indent: int, style: str) -> None:
        for line in self._render_inline_tokens(tokens).split("\n"):
            if line.strip():
                self._write_paragraph(line.strip(), style, indent)

    def _write_paragraph(self, text: str, style: str, indent: int) -> None:
        prefix = (self._pending_marker, self._pending_marker_style)
        self._terminal.add_paragraph(text, style, indent=indent - len(self._pending_marker), prefix=prefix)
        self._pending_marker = self._pending_marker_style = ""

    def _write_display_formula(self, latex: str, indent: int) -> None:
        lines = list(map(escape_unprintable, render_display_formula(latex)))
        if len(lines) == 1:
            self._terminal.add_paragraph(lines[0], "bold", indent=indent)
            return
        for line in lines:  # Wrapping would misalign the rows.
            self._terminal.add_line(" " * indent, (line, "bold"))

    def _write_table(self, table: SyntaxTreeNode, indent: int) -> None:
        row_nodes = [*section.children for section in table.children]
        header, *rows = [[self._render_table_cell(cell) for cell in row.children] for row in row_nodes]
        widths = [max(map(get_display_width, column)) for column in zip(header, *rows, strict=True)]
        table_width = sum(widths) + len(_COLUMN_SEPARATOR) * (len(widths) - 1)
        if indent + table_width > self._terminal.width:
            self._write_table_as_records(header, rows, indent)
            return
        right_alignments = ["right" in str(cell.attrs.get("style")) for cell in row_nodes[0].children]

        def write_row(cells: Sequence[str], style: str) -> None:
            columns = zip(cells, widths, right_alignments, strict=True)
            padded_cells = (pad_to_width(cell, width, align_right=align_right) for cell, width, align_right in columns)
            self._terminal.add_line(" " * indent, (_COLUMN_SEPARATOR.join(padded_cells), style))

        write_row(header, "bold")
        write_row(["─" * width for width in widths], "dim")
        for row in rows:
            write_row(row, "")

    def _write_table_as_records(self, header: Sequence[str], rows: Sequence[Sequence[str]], indent: int) -> None:
        """Writes each cell on its own line after its column title, for a table that is wider than the terminal."""
        for row in rows or [[""] * len(header)]:
            self._terminal.add_blank_line()
            for title, cell in zip(header, row, strict=True):
                self._terminal.add_paragraph(cell, indent=indent, prefix=(f"{title}: " if title else "", "bold"))

    def _render_table_cell(self, cell: SyntaxTreeNode) -> str:
        tokens = [*_get_inline_tokens(child) for child in cell.children]
        return re.sub(r"\s+", " ", self._render_inline_tokens(tokens)).strip()

    def _render_inline_tokens(self, tokens: Sequence[Token]) -> str:
        fragments = []
        link_suffix = ""
        for token in tokens:
            match token.type:
                case "math_inline":
                    formula = render_inline_formula(token.content)
                    is_short = len(formula) <= _MAX_UNBROKEN_FORMULA_LENGTH
                    fragments.append(formula.replace(" ", NO_BREAK_SPACE) if is_short else formula)
                case "image":
                    caption = self._render_inline_tokens(token.children or ())
                    label = f"Image: {caption}" if caption else "Image"
                    fragments.append(f"[{label}] ({self._locate_image(str(token.attrGet('src')))})")
                case "link_open":  # The text of an autolink is its URL already.
                    link_suffix = "" if token.info == "auto" else f" ({token.attrGet('href')})"
                case "link_close":
                    fragments.append(link_suffix)
                case "softbreak":
                    fragments.append(" ")
                case "hardbreak":
                    fragments.append("\n")
                case "code_inline":
                    fragments.append(f"`{token.content}`")
                case _:
                    fragments.append(token.content)
        return escape_unprintable("".join(fragments))  # Again, because the parser decodes entities such as `&#27;`.


def _parse_block_nodes(markdown: str) -> list[SyntaxTreeNode]:
    return SyntaxTreeNode(get_markdown_parser().parse(escape_unprintable(markdown))).children


def _get_inline_tokens(node: SyntaxTreeNode) -> list[Token]:
    return node.token.children if node.token and node.token.children else []
