"""The cell, which the reader of each notebook format produces, and what those readers share."""

import re
from typing import Literal, NamedTuple

type CellKind = Literal["code", "Markdown", "raw"]  # A code cell that is set not to run counts as raw.

_COMMENT_OR_STRING = re.compile(
    r"""\#.*|(\"\"\"|''')(?:\\(?s:.)|(?!\1)(?s:.))*+\1?|"(?:\\(?s:.)|[^"\n])*+"?|'(?:\\(?s:.)|[^'\n])*+'?"""
)


class Cell(NamedTuple):
    number: int  # From 1, in the order of the file, counting cells of every kind.
    kind: CellKind
    text: str


def get_first_cell_number(yaml_header: str) -> int:
    """Return 2 if Jupyter shows `yaml_header` as a raw cell, as it does for any key but the notebook's metadata."""
    return 2 if re.search(r"^(?!jupyter:|jupytext:|kernelspec:)[^\s#]", yaml_header, re.MULTILINE) else 1


def mask_strings(code: str, *, empty_line: str = "") -> str:
    """Return `code` with a double quote for each character of each string, and `empty_line` for an empty line in one.

    By default, offsets and lines stay the same.
    """

    def mask(match: re.Match[str]) -> str:
        if match[0].startswith("#"):
            return match[0]
        return "\n".join('"' * len(line) or empty_line for line in match[0].split("\n"))

    return _COMMENT_OR_STRING.sub(mask, code)
