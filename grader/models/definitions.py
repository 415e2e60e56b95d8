"""Finds definitions by searching code as text, since it may have a syntax error or be crafted to crash a parser."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from grader.models.answer_key import AnswerKey

# Comments and single-line strings are matched too, so that triple quotes inside them do not open a string.
COMMENT_OR_STRING_PATTERN = re.compile(r"""\#.*|(\"\"\"|''')(?s:.*?)(?:\1|\Z)|"[^"\n]*"?|'[^'\n]*'?""")
# The name is in group 1 for `def` and `class`, and in group 2 for an assigned lambda.
DEFINITION_PATTERN = re.compile(
    r"^[ \t]*(?:(?:async +)?def|class)[ \t]+(\w+)|^(\w+)[ \t]*=[ \t]*lambda\b", re.MULTILINE
)
# The libraries with which a notebook checks itself: grader, otter, okpy and Gofer. Each includes its submodules.
CHECKER_MODULES = ("grader", "otter", "client.api", "gofer")
# One target, as in `a =`, `(a, *b) =` or `a: int =`.
_TARGET_PATTERN = re.compile(r"[(\[]?([\w, \t*]{1,200}+)[)\]]? *(?::[^=]{1,99}+)?=(?!=)[ \t]*")
_LOOP_TARGET_PATTERN = re.compile(r"for ([\w, ()]{1,200}?) in ")
_KEYWORD_PREFIX_PATTERN = re.compile(r"(?:(?:el)?if|else|try|except|finally|with|while)\b[^:]*+:[ \t]*")
_STUB_BODY_PATTERN = re.compile(r"(?:pass|\.\.\.|return(?:None)?|raiseNotImplemented(?:Error)?(?:\(\))?)*")
_MAX_STUB_LENGTH = 1000
_MAX_TEXT_CELL_LENGTH = 10_000
_TEXT_CELL_DEFINITION_PATTERN = re.compile(r"^[ \t]*(?:def +\w+ *[(\[]|class +\w+ *[(:\[])", re.MULTILINE)
_COMMENTED_TEXT_CELL_PATTERN = re.compile(r"^# (Markdown|raw) cell, which is not run:((?:\n#> .*)+)", re.MULTILINE)


class Definition(NamedTuple):
    """A function or a class."""

    name: str
    line: int
    indent: int
    lines: list[str]  # Without comments and strings.

    @property
    def body(self) -> str:
        """The text after the signature, without whitespace."""
        return _strip_signature("".join("".join(self.lines).split()))

    @property
    def is_stub(self) -> bool:
        """Whether the body has only `pass`, `...`, an empty `return` or `raise NotImplementedError`."""
        return bool(_STUB_BODY_PATTERN.fullmatch(self.body[:_MAX_STUB_LENGTH]))


class TextCell(NamedTuple):
    """A notebook cell that contains a definition but is never run."""

    kind: str  # "Markdown" or "raw".
    line: int
    text: str


def is_implemented(definition: Definition, answer_key: AnswerKey) -> bool:
    """Whether the body of `definition` is neither a stub nor the same as in the problem's starter."""
    starter_definitions = find_definitions(answer_key["lesson"]["starter"])
    starter_bodies = (starter.body for starter in starter_definitions if starter.name == definition.name)
    return not definition.is_stub and definition.body not in starter_bodies


def find_definitions(code: str) -> list[Definition]:
    """Returns the functions and classes in `code` that are not nested in another, in order."""
    return split_definitions(COMMENT_OR_STRING_PATTERN.sub(lambda match: "\n" * match[0].count("\n"), code))


def split_definitions(code: str) -> list[Definition]:
    """Like `find_definitions`, for `code` from which comments and strings have already been removed."""
    definitions = []
    current: Definition | None = None
    for line_number, line in enumerate(code.split("\n"), 1):
        content = line.lstrip()
        if not content:
            continue
        indent = len(line) - len(content)
        if current and (indent > current.indent or content[0] == ")"):
            current.lines.append(line)
        elif match := DEFINITION_PATTERN.match(line):
            current = Definition(match[1] or match[2], line_number, indent, [line])
            definitions.append(current)
        else:
            current = None
    return definitions


def find_assignments(code: str) -> dict[str, list[str]]:
    """Returns the values that `code` assigns to each variable outside its functions and classes, in order.

    A value is the rest of its line, without whitespace or a comment, and with each string in hexadecimal.
    """
    masked_code = COMMENT_OR_STRING_PATTERN.sub(_mask_comment_or_string, code)
    assignments: dict[str, list[str]] = {}
    for statement in _iter_module_level_lines(masked_code):
        if prefix := _KEYWORD_PREFIX_PATTERN.match(statement):
            statement = statement[prefix.end() :]
        names, offset = [], 0
        while target := _LOOP_TARGET_PATTERN.match(statement, offset) or _TARGET_PATTERN.match(statement, offset):
            names += re.findall(r"\w+", target[1])
            offset = target.end()
        value = "".join(statement[offset:].split())
        for name in names:
            assignments.setdefault(name, []).append(value)
    return assignments


def _mask_comment_or_string(match: re.Match[str]) -> str:
    return "" if match[0].startswith("#") else f"'{match[0].encode(errors='replace').hex()}'"


def _iter_module_level_lines(masked_code: str) -> Iterator[str]:
    """Yields the first line of each statement that is outside a function or a class, without its indentation."""
    definition_indent: int | None = None
    bracket_depth = 0
    for line in masked_code.split("\n"):
        content = line.lstrip()
        indent = len(line) - len(content)
        if not indent and " = " in content:
            bracket_depth = 0  # A bracket that is never closed must not hide the rest of a notebook.
        if content and not bracket_depth and (definition_indent is None or indent <= definition_indent):
            is_definition = content.startswith(("def ", "class ", "async def "))
            definition_indent = indent if is_definition else None
            if not is_definition:
                yield from map(str.strip, content.split(";"))
        bracket_depth = max(0, bracket_depth + sum(map(content.count, "([{")) - sum(map(content.count, ")]}")))


def comment_out_text_cell(kind: str, text: str) -> list[str]:
    """Returns the comment lines that represent a Markdown or raw cell, or none unless `text` has a definition."""
    if len(text) > _MAX_TEXT_CELL_LENGTH or not _TEXT_CELL_DEFINITION_PATTERN.search(text):
        return []
    return [f"# {kind} cell, which is not run:", *(f"#> {line}" for line in text.replace("\0", "").splitlines())]


def extract_text_cells(code: str) -> list[TextCell]:
    """Returns the cells that `comment_out_text_cell` put into `code`."""
    if "\n#> " not in code:
        return []
    cells = []
    line_number = 1
    offset = 0
    for match in _COMMENTED_TEXT_CELL_PATTERN.finditer(code):
        line_number += code.count("\n", offset, match.start())
        offset = match.start()
        cells.append(TextCell(match[1], line_number, match[2].replace("\n#> ", "\n")))
    return cells


def _strip_signature(definition_text: str) -> str:
    """Returns the text after the first colon that is outside brackets."""
    bracket_depth = 0
    for match in re.finditer(r"[][():]", definition_text):
        if match[0] in "([":
            bracket_depth += 1
        elif match[0] in ")]":
            bracket_depth -= 1
        elif bracket_depth == 0:
            return definition_text[match.end() :]
    return ""
