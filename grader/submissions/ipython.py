"""Translates or removes the IPython syntax in a notebook cell or a script. Line numbers are preserved."""

import re
import tokenize
import warnings
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

_TIMED_LINE = re.compile(r"([ \t]*(?:\w+[ \t]*=[ \t]*)?)%time[ \t]+(.*)")
_IPYTHON_LINE = re.compile(
    r"""^([ \t]*)(?: [%!?] | \w[\w., \t]*=[ \t]*[%!] | [\w.]+\?+[ \t]*$ | pip[ ]install[ ] | get_ipython\(\) )""",
    re.VERBOSE | re.MULTILINE,
)
# The magics that bind names, both as typed and as the calls in an exported script.
_MAGIC = r"""[ \t]*(?:%|get_ipython\(\)\.(?:run_line_)?magic\(['"])"""
_RUN_MAGIC = re.compile(_MAGIC + r"""run\b['", ]+(?:-\w+ +)*['"]?(?:\./)?([\w/]+)(?:\.py|\.ipynb)?(?![\w.-])""")
_PYLAB_MAGIC = re.compile(_MAGIC + r"pylab\b")
_PYLAB_IMPORTS = (
    "import numpy, numpy as np, matplotlib.pyplot as plt; from matplotlib.pyplot import *; from numpy import *; "
    "from builtins import abs, bool, max, min, pow, round"
)
# In a function, only this form is an IPython command. Any other, such as `last = !last`, is a Python syntax error.
_COMMAND = re.compile(r"[ \t]*(?:%+[a-zA-Z]|![^=]|pip install |get_ipython\(\))")
_RAISE_SYNTAX_ERROR = "raise SyntaxError('This line is not Python. To negate a value, write `not`')"
_FUNCTION_HEADER = re.compile(r"(?:async[ \t]+)?def[ \t]")
# A line without these characters is a complete logical line, and need not be tokenized.
_MAY_CONTINUE = re.compile(r"""[(\[{"'\\]""")


class TranslatedCode(NamedTuple):
    lines: list[str]  # One line of Python for each input line.
    removed_magics: list[tuple[int, str]]  # The 1-based number and the text of each line that has no translation.


def may_have_magics(code: str) -> bool:
    """A fast pre-check: return False only if `translate_magics` would leave `code` unchanged."""
    has_marker = any(marker in code for marker in ("%", "!", "?", "pip ", "get_ipython"))
    return has_marker and bool(_IPYTHON_LINE.search(code))


def translate_magics(lines: list[str], *, in_notebook: bool = False) -> TranslatedCode:
    """Return `lines` as Python. `in_notebook` defers a syntax error in a function until its line is run."""
    output_lines: list[str] = []
    removed_magics = []
    last_magic_number = max((number for number, line in enumerate(lines, 1) if _IPYTHON_LINE.match(line)), default=0)
    remaining_lines = iter(lines)
    function_indent: int | None = None  # That of the outermost enclosing `def`, if any.
    with warnings.catch_warnings(action="ignore"):  # The tokenizer warns of invalid escapes and literals.
        while len(output_lines) < last_magic_number:
            line = next(remaining_lines)
            code = line.lstrip()
            if not code or code.startswith("#"):
                output_lines.append(line)
                continue
            indent = len(line) - len(code)
            if function_indent is None or indent <= function_indent:
                function_indent = indent if _FUNCTION_HEADER.match(code) else None

            magic = _IPYTHON_LINE.match(line)
            translated = _translate_magic_line(line, is_top_level=not magic[1]) if magic else line
            if translated is None and function_indent is not None and not _COMMAND.match(line):
                # IPython accepts the definition, so in a notebook only a call that reaches the line fails.
                translated = line[:indent] + _RAISE_SYNTAX_ERROR if in_notebook else line
            if translated is not None:
                output_lines += _read_logical_line(translated, remaining_lines)
                continue

            removed_magics.append((len(output_lines) + 1, line.strip()))
            output_lines.append(f"{line[:indent]}pass" if indent else "")
            while line.endswith("\\") and len(output_lines) < len(lines):
                line = next(remaining_lines)
                output_lines.append("")
    return TranslatedCode([*output_lines, *remaining_lines], removed_magics)


def _translate_magic_line(line: str, *, is_top_level: bool) -> str | None:
    """Return the Python equivalent of the IPython `line`, or None if it has none."""
    if match := _TIMED_LINE.match(line):
        assignment, statement = match.groups()
        return assignment + statement
    if is_top_level and (match := _RUN_MAGIC.match(line)):
        module_parts = match[1].split("/")
        if all(map(str.isidentifier, module_parts)):
            return f"from {'.'.join(module_parts)} import *"
    if is_top_level and _PYLAB_MAGIC.match(line):
        return _PYLAB_IMPORTS
    return line if line.lstrip().startswith("get_ipython") else None


def _read_logical_line(first_line: str, remaining_lines: Iterator[str]) -> list[str]:
    """Return `first_line` and the `remaining_lines` that continue it, so that `% 2)` in brackets is not a magic.

    Only the tokenizer reads the code. Unlike the parser, it does not recurse, so deep nesting cannot crash it.
    """
    if not _MAY_CONTINUE.search(first_line):
        return [first_line]
    consumed_lines: list[str] = []

    def feed_lines() -> Iterator[str]:
        for line in chain([first_line], remaining_lines):
            consumed_lines.append(line)
            yield f"{line}\n"

    with suppress(tokenize.TokenError, SyntaxError, ValueError):  # The sandbox reports the syntax error.
        for token in tokenize.generate_tokens(feed_lines().__next__):
            if token.type == tokenize.NEWLINE:
                break
    return consumed_lines
