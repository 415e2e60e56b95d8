"""Buffers styled lines for a terminal. No information is conveyed by style alone."""

import os
import re
import shutil
import textwrap
from typing import TextIO

lazy from rich.console import Console
lazy from rich.text import Text

StyledText = tuple[str, str]  # Text and a rich style, as `rich.text.Text.assemble` takes them.

NO_BREAK_SPACE = "\xa0"  # `add_paragraph` displays it as a space, but never wraps at it.
PASS_SYMBOL: StyledText = ("✓ ", "bold green")
FAIL_SYMBOL: StyledText = ("✗ ", "bold red")

_DEFAULT_WIDTH = 80
_MIN_WIDTH, _MAX_WIDTH = 40, 100
_MIN_PARAGRAPH_WIDTH = 20


class TerminalWriter:
    """Collects lines of styled text, and writes them with or without ANSI colors."""

    def __init__(self, width: int = _DEFAULT_WIDTH) -> None:
        self.width = width
        self.lines: list[list[StyledText]] = []
        self._has_deferred_blank_line = False

    @classmethod
    def for_stream(cls, stream: TextIO) -> TerminalWriter:
        """Create a writer with the terminal's width if `stream` is a terminal, and the default width otherwise."""
        if not stream.isatty():
            return cls()
        return cls(max(_MIN_WIDTH, min(_MAX_WIDTH, shutil.get_terminal_size().columns)))

    def add_line(self, *spans: StyledText | str) -> None:
        """Append one line made of `spans`, without wrapping it."""
        if self._has_deferred_blank_line and spans:
            self.add_blank_line()
        self._has_deferred_blank_line = False
        self.lines.append([(span, "") if isinstance(span, str) else span for span in spans])

    def add_blank_line(self) -> None:
        """Append a blank line, unless the buffer is empty or already ends with one."""
        if self.lines and self.lines[-1]:
            self.add_line()

    def defer_blank_line(self) -> None:
        """Insert a blank line before the next line, if another is added."""
        self._has_deferred_blank_line = True

    def add_paragraph(self, text: str, style: str = "", *, indent: int = 0, prefix: StyledText = ("", "")) -> None:
        """Append `text` after `prefix`, wrapped with a hanging indent. Words are not split, so code can be pasted."""
        prefix_text, _ = prefix
        hanging_indent = " " * len(prefix_text)
        text_width = max(_MIN_PARAGRAPH_WIDTH, self.width - indent - len(hanging_indent))
        for line in text.split("\n"):
            for wrapped_line in _wrap_line(line, text_width):
                self.add_line(" " * indent, prefix, (wrapped_line.replace(NO_BREAK_SPACE, " "), style))
                prefix = (hanging_indent, "")

    def to_plain_text(self) -> str:
        """Return the lines without styles or trailing whitespace."""
        lines = ("".join(text for text, _ in spans).rstrip() + "\n" for spans in self.lines)
        return escape_workflow_commands("".join(lines))

    def write_to(self, stream: TextIO) -> None:
        """Write the lines to `stream`, in color if it is a terminal or `FORCE_COLOR` is set."""
        if not stream.isatty() and not os.environ.get("FORCE_COLOR"):
            stream.write(self.to_plain_text())
            return
        styled_text = Text("\n").join(
            Text.assemble(*[(escape_workflow_commands(text), style) for text, style in spans]) for spans in self.lines
        )
        styled_text.highlight_regex("`[^`\n]+`", "cyan")
        # On Windows, rich would detect a pipe as a legacy console and drop the colors.
        Console(file=stream, soft_wrap=True, legacy_windows=None if stream.isatty() else False).print(styled_text)


def _wrap_line(line: str, width: int) -> list[str]:
    if len(line) <= width:
        return [line]
    return textwrap.wrap(line, width, break_long_words=False, break_on_hyphens=False)


def escape_workflow_commands(text: str) -> str:
    """Insert a space into `##[` and a line's leading `::`, which a GitHub Actions runner would execute from its log."""
    text = text.replace("##[", "## [")
    if "::" not in text:
        return text
    return re.sub(r"^([^\S\n]*):(?=:)", r"\1: ", text, flags=re.MULTILINE)
