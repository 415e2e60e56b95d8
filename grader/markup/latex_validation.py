"""Detects LaTeX that the site's KaTeX would reject. katex.json lists the commands and environments that it supports."""

import json
import re
from pathlib import Path

from grader.markup.latex_renderer import get_environment_name, tokenize_latex

_KATEX_NAMES = {
    kind: set(names.split()) for kind, names in json.loads(Path(__file__).with_name("katex.json").read_bytes()).items()
}
KATEX_COMMANDS = _KATEX_NAMES["commands"]
_ARGUMENT_COUNTS = (
    {"^": 1, "_": 1} | dict.fromkeys(_KATEX_NAMES["one_argument"], 1) | dict.fromkeys(_KATEX_NAMES["two_arguments"], 2)
)
_MACRO_DEFINITION = re.compile(r"\\([gex]?def|let|(re)?newcommand|providecommand|verb)\b")
_DISPLAY_ONLY = re.compile(r"\\tag|\\begin\s*\{(align|alignat|gather|equation|split|CD)\*?\}")
_TEXT_COMMAND = re.compile(r"\\(text(rm|sf|tt|normal|bf|md|it|up)?|emph|hbox)")
_DELIMITER_COMMAND = re.compile(r"\\(left|right|middle|[bB]igg?[lrm]?)")
_MAX_DEPTH = 100


class _LatexSyntaxError(Exception):
    """Aborts validation. Its message describes the error to the author."""


def find_latex_error(latex: str, *, displayed: bool) -> str:
    """Describe the first error in `latex` as a clause, or return an empty string if there is none.

    `displayed` is true for a `$$` formula. A formula that defines macros is not validated.
    """
    if escape := re.search(r"[\a\b\f\v]|\t(?=[a-z]{2})", latex):
        return f"it contains the character {escape[0]!r}. In YAML, put LaTeX in single quotes or a `|` block"
    if _MACRO_DEFINITION.search(latex):
        return ""
    validator = _LatexValidator([token for token in tokenize_latex(latex) if not token.isspace()], displayed)
    try:
        validator.validate_group(opening="", closing="", in_text_mode=False, depth=0)
    except _LatexSyntaxError as error:
        return str(error)
    return ""


class _LatexValidator:
    """A recursive-descent parser that raises `_LatexSyntaxError` at the first error, and builds no tree."""

    def __init__(self, tokens: list[str], displayed: bool) -> None:
        self.remaining_tokens = ["", *reversed(tokens)]  # A stack. The empty string marks the end of the formula.
        self.displayed = displayed

    def validate_group(self, opening: str, closing: str, in_text_mode: bool, depth: int) -> None:
        """Consume tokens through `closing`, which is an empty string for the end of the formula."""
        script_operators: set[str] = set()  # The `^` and `_` applied to the current symbol.
        started_in_text_mode = in_text_mode
        while True:
            token = self.remaining_tokens.pop()
            if not token or (token != "&" and _is_closing_token(token)):
                break
            if token == "&" and not get_environment_name(opening):
                raise _LatexSyntaxError(
                    "`&` belongs in an environment such as `aligned`. For a literal `&`, write `\\&`"
                )
            if token in script_operators:
                raise _LatexSyntaxError(f"one symbol has two `{token}`. Group them with braces")
            script_operators = script_operators | {token} if token in ("^", "_") else set()
            if token == "$" and started_in_text_mode:
                in_text_mode = not in_text_mode
            elif token != "&":
                self._validate_element(token, in_text_mode, depth + 1)
        if token.replace(" ", "") != closing:
            raise _LatexSyntaxError(
                f"`{opening}` has no `{closing}`" if opening else f"`{token}` has no opening delimiter"
            )
        if token == "\\right":
            self._validate_delimiter(token)

    def _validate_element(self, token: str, in_text_mode: bool, depth: int) -> None:
        """Validate `token`, and consume the delimiter, group or arguments that it introduces."""
        self._validate_token(token, in_text_mode, depth)
        if _DELIMITER_COMMAND.fullmatch(token):
            self._validate_delimiter(token)
        if token == "{":
            self.validate_group(token, "}", in_text_mode, depth)
        elif token == "\\left":
            self.validate_group(token, "\\right", in_text_mode, depth)
        elif name := get_environment_name(token):
            self.validate_group(token, f"\\end{{{name}}}", False, depth)
        elif not _DELIMITER_COMMAND.fullmatch(token):
            self._validate_arguments(token, in_text_mode or bool(_TEXT_COMMAND.fullmatch(token)), depth)

    def _validate_token(self, token: str, in_text_mode: bool, depth: int) -> None:
        """Check that KaTeX supports `token` and permits it in this context."""
        if depth > _MAX_DEPTH:
            raise _LatexSyntaxError("it is nested too deeply")
        starts_hex_color = token == "#" and re.fullmatch("[0-9a-fA-F]", self.remaining_tokens[-1])
        if token in ("%", "$", "#") and not starts_hex_color:
            raise _LatexSyntaxError(f"for a literal `{token}`, write `\\{token}`")
        if name := get_environment_name(token):
            if name not in _KATEX_NAMES["environments"]:
                raise _LatexSyntaxError(f"there is no environment `{name}`")
        elif token.startswith("\\") and token not in KATEX_COMMANDS and not token[1:].isspace():
            raise _LatexSyntaxError(f"there is no command `{token}`")
        if in_text_mode and (token in ("^", "_") or token in _KATEX_NAMES["not_in_text"]):
            raise _LatexSyntaxError(
                f"`{token}` is not allowed in text mode" + (". Write `\\_`" if token == "_" else "")
            )
        if not self.displayed and _DISPLAY_ONLY.fullmatch(token):
            raise _LatexSyntaxError(f"`{token}` needs `$$`")

    def _validate_arguments(self, token: str, in_text_mode: bool, depth: int) -> None:
        argument_count = _ARGUMENT_COUNTS.get(token, 0)
        for _ in range(argument_count):
            next_token = self.remaining_tokens[-1]
            if not next_token or _is_closing_token(next_token) or next_token in ("^", "_"):
                raise _LatexSyntaxError(f"`{token}` needs {'two arguments' if argument_count > 1 else 'an argument'}")
            self._validate_element(self.remaining_tokens.pop(), in_text_mode, depth + 1)

    def _validate_delimiter(self, token: str) -> None:
        """Consume the bracket that must follow `token`, a sizing command such as `\\left`."""
        next_token = self.remaining_tokens[-1]
        if next_token == "{" and token not in ("\\left", "\\right"):
            return
        if not next_token or next_token.isalnum() or next_token in "{}":
            raise _LatexSyntaxError(f"`{token}` needs a bracket after it, such as `(`, `\\{{` or `.`")
        self._validate_token(self.remaining_tokens.pop(), False, 0)


def _is_closing_token(token: str) -> bool:
    return token in ("}", "\\right", "&") or (token.startswith("\\end") and bool(get_environment_name(token)))
