"""Lays out LaTeX matrices, `cases` and aligned equations as lines of text."""

import unicodedata
from collections.abc import Sequence
from itertools import cycle, zip_longest
from typing import NamedTuple

TextBox = list[str]  # Lines of text. The middle line is aligned with the surrounding text.

_BRACKETS_BY_ENVIRONMENT = {"pmatrix": "()", "bmatrix": "[]", "Bmatrix": "{}", "vmatrix": "||", "Vmatrix": "‖‖"}
_CASES_ENVIRONMENTS = ("cases", "dcases")
_MATRIX_ENVIRONMENTS = ("matrix", "smallmatrix", "array", "darray", *_BRACKETS_BY_ENVIRONMENT)
# The top, side, middle and bottom characters of each multiline bracket.
_BRACKET_PARTS = {
    "(": "⎛⎜⎜⎝",
    ")": "⎞⎟⎟⎠",
    "[": "⎡⎢⎢⎣",
    "]": "⎤⎥⎥⎦",
    "{": "⎧⎪⎨⎩",
    "}": "⎫⎪⎬⎭",
    "|": "││││",
    "‖": "‖‖‖‖",
}


class MatrixLayout(NamedTuple):
    """The rendered cells of a tabular LaTeX environment."""

    environment: str
    rows: list[list[TextBox]]
    outer_brackets: str = ""  # A pair of brackets that the author wrote around the environment.

    @property
    def brackets(self) -> str:
        """The opening and closing bracket. `cases` has only the first, and some environments have neither."""
        if self.outer_brackets:
            return self.outer_brackets
        if self.environment in _CASES_ENVIRONMENTS:
            return "{"
        return _BRACKETS_BY_ENVIRONMENT.get(self.environment, "")

    def render_inline(self) -> str:
        """Render the rows on one line, separated by semicolons."""
        cell_separator = ", " if self.environment in (*_MATRIX_ENVIRONMENTS, *_CASES_ENVIRONMENTS) else " "
        rows = []
        for row in self.rows:
            cells = [" ".join(cell) for cell in row]
            rows.append(cell_separator.join(cell for cell in cells if cell))
        brackets = "{}" if self.brackets == "{" else self.brackets
        return f"{brackets[:1]}{'; '.join(rows)}{brackets[1:]}"

    def render_multiline(self) -> TextBox:
        """Render the rows with aligned columns, between brackets of the same height."""
        widths = [max(map(_get_box_width, column)) for column in zip_longest(*self.rows, fillvalue=[""])]
        if self.environment in _MATRIX_ENVIRONMENTS:
            alignments, separator = ["right"], "  "
        elif self.environment in _CASES_ENVIRONMENTS:
            alignments, separator = ["left"], "   "
        else:
            alignments = ["right", "left"] if len(widths) > 1 else ["left"]
            separator = " "
        lines: TextBox = []
        for row in self.rows:
            boxes: list[TextBox] = []
            for cell, width, alignment in zip(row, widths, cycle(alignments), strict=False):
                if boxes:
                    boxes.append([separator])
                boxes.append(_pad_box(cell, width, align_right=alignment == "right"))
            lines += join_horizontally(boxes)
        if not self.brackets:
            return join_horizontally([lines])  # Pads the lines to equal width.
        left = _build_bracket(self.brackets[:1], len(lines))
        right = _build_bracket(self.brackets[1:], len(lines))
        return join_horizontally([left, [" "], lines, [" "], right])


def join_horizontally(boxes: Sequence[TextBox]) -> TextBox:
    """Place `boxes` side by side, with their middle lines aligned."""
    height = max(map(len, boxes))
    columns = []
    for box in boxes:
        top_padding = (height - 1) // 2 - (len(box) - 1) // 2
        bottom_padding = height - top_padding - len(box)
        lines = [""] * top_padding + box + [""] * bottom_padding
        columns.append(_pad_box(lines, _get_box_width(box), align_right=False))
    return ["".join(parts) for parts in zip(*columns, strict=True)]


def get_display_width(text: str) -> int:
    """Return the number of terminal columns that `text` occupies."""
    if text.isascii():
        return len(text)
    spacing_characters = (character for character in text if not unicodedata.combining(character))
    return sum(2 if unicodedata.east_asian_width(character) in ("W", "F") else 1 for character in spacing_characters)


def pad_to_width(text: str, width: int, *, align_right: bool) -> str:
    """Pad `text` with spaces to `width` terminal columns."""
    padding = " " * (width - get_display_width(text))
    return padding + text if align_right else text + padding


def _get_box_width(box: TextBox) -> int:
    return max(map(get_display_width, box), default=0)


def _pad_box(box: TextBox, width: int, *, align_right: bool) -> TextBox:
    return [pad_to_width(line, width, align_right=align_right) for line in box]


def _build_bracket(bracket: str, height: int) -> TextBox:
    """Return `bracket` stretched to `height` lines."""
    if height < 2 or not bracket:
        return [bracket]
    top, side, middle, bottom = list(_BRACKET_PARTS[bracket])
    inner_lines = [middle if index == (height - 1) // 2 else side for index in range(1, height - 1)]
    return [top, *inner_lines, bottom]
