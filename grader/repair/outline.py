"""Splits source text into top-level definitions and logical lines, to compare programs up to names and layout.

A hostile file can crash Python's parser, so this uses only a regular expression. Its idea of a variable is
approximate, which is safe because every edit that is based on it is tested.
"""

import builtins
import hashlib
import keyword
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

TOKEN_PATTERN = re.compile(
    r"""
    \#[^\n]*
    | (?P<string> [A-Za-z]{0,2} (?:
        (?P<quotes>'{3}|"{3}) (?: \\. | (?!(?P=quotes)) . )*+ (?P=quotes)?
        | (?P<quote>['"]) (?: \\. | (?!(?P=quote)) [^\n] )*+ (?P=quote)?
    ))
    | (?P<name> (?:self\.)? [^\W\d]\w* )
    | \d[\w.]* | \\\r?\n | \n | (?: \*\* | // | << | >> | [-+*/%@&|^<>=!] ) =? | \S
    """,
    re.VERBOSE | re.DOTALL,
)
MAX_OUTLINED_CHARACTERS = 50_000
RESERVED_NAMES = frozenset([*keyword.kwlist, *vars(builtins)])
_ASSIGNMENT_OPERATORS = {"=", "+=", "-=", "*=", "/=", "//=", "%=", "**=", "@=", "&=", "|=", "^="}
_BRACKET_DEPTH_CHANGES = dict.fromkeys("([{", 1) | dict.fromkeys(")]}", -1)


class Token(NamedTuple):
    text: str
    start: int
    end: int
    bracket_depth: int
    is_name: bool  # An identifier or an attribute of `self`, but not a keyword, attribute or keyword argument.


class LogicalLine(NamedTuple):
    """A simple statement or the header of a compound one, which may span several physical lines."""

    depth: int  # The number of enclosing blocks.
    start: int  # The offset of its indentation.
    end: int  # The offset of the newline that ends it.
    tokens: tuple[Token, ...]
    words: tuple[str, ...]  # The text of each token.
    bound_names: frozenset[str]

    @property
    def is_block_header(self) -> bool:
        return self.tokens[-1].text == ":"

    def get_words(self, replacements: Mapping[str, str]) -> tuple[str, ...]:
        """Returns the text of each token, with `replacements` applied to the names."""
        return tuple(replacements.get(token.text, token.text) if token.is_name else token.text for token in self.tokens)


class Definition:
    """A top-level statement of `text`. Unless it defines a function or a class, its `name` is empty."""

    def __init__(self, text: str, lines: Sequence[LogicalLine], undefined_names: Iterable[str] = ()) -> None:
        """`undefined_names` count as variables, although nothing binds them."""
        self.text = text
        self.lines = lines
        header = lines[0].words
        self.name = header[1] if header[0] in ("def", "class") and len(header) > 1 else ""
        self.names = list(dict.fromkeys(token.text for line in lines for token in line.tokens if token.is_name))
        bound_names = {*line.bound_names for line in lines} if self.name else set()
        bound_names.update(undefined_names)
        self.variables = [name for name in self.names if name in bound_names]  # In order of first occurrence.

    @cached_property
    def shapes(self) -> list[tuple[str, ...]]:
        """The words of each line, with one placeholder for every variable."""
        placeholders = dict.fromkeys(self.variables, "$")
        return [line.get_words(placeholders) for line in self.lines]

    @cached_property
    def lines_by_prefix(self) -> dict[tuple[str, ...], list[tuple[LogicalLine, tuple[str, ...]]]]:
        """Each line with its shape, by the first two words of that."""
        lines_by_prefix: dict[tuple[str, ...], list[tuple[LogicalLine, tuple[str, ...]]]] = {}
        for line, shape in zip(self.lines, self.shapes, strict=True):
            lines_by_prefix.setdefault(shape[:2], []).append((line, shape))
        return lines_by_prefix

    @cached_property
    def canonical_form(self) -> str:
        """Equal for definitions that differ only in layout, comments, docstrings and the names of local variables."""
        renamable = [name for name in self.variables if name not in RESERVED_NAMES and "." not in name]
        numbers = {name: f"${number}" for number, name in enumerate(renamable)}
        return repr([(line.depth, line.get_words(numbers)) for line in self.lines])


def split_definitions(text: str) -> list[Definition]:
    groups: list[list[LogicalLine]] = []
    for line in _iter_logical_lines(text):
        if line.depth == 0 or not groups:
            groups.append([])
        groups[-1].append(line)
    return [Definition(text, lines) for lines in groups]


def remove_guard_clauses(definition: Definition) -> Definition | None:
    """If `definition` is one `if` statement whose `else` follows a `return`, returns it with that block as its body.

    That block is indented more deeply than the same code in a solution that has no such guard.
    """
    header, *body = definition.lines
    indices = [index for index, line in enumerate(body) if line.depth == 1]
    keywords = " ".join(body[index].words[0] for index in indices)
    if not re.fullmatch("if (elif )*else", keywords) or body[indices[-1] - 1].words[0] != "return":
        return None
    else_line, *block = body[indices[-1] :]
    dedented_block = [line._replace(depth=line.depth - 1) for line in block]
    return Definition(definition.text, [header._replace(end=else_line.end), *dedented_block])


def compute_canonical_digest(text: str) -> str:
    """Returns a hash that is equal for programs which are the same up to local names and layout."""
    forms = [definition.canonical_form for definition in split_definitions(text)]
    return hashlib.sha256(repr(forms).encode()).hexdigest()


def _iter_logical_lines(text: str) -> Iterator[LogicalLine]:
    """Yields the logical lines of `text`, other than docstrings."""
    indentation_widths = [0]
    matches: list[re.Match[str]] = []
    line_start = bracket_depth = 0
    for match in TOKEN_PATTERN.finditer(f"{text}\n"):
        word = match.group()
        if word != "\n":
            if word[0] not in "#\\":
                matches.append(match)
                bracket_depth += _BRACKET_DEPTH_CHANGES.get(word, 0)
        elif bracket_depth <= 0:
            if matches and not (len(matches) == 1 and matches[0]["string"]):
                width = matches[0].start() - line_start
                while width < indentation_widths[-1]:
                    indentation_widths.pop()
                if width > indentation_widths[-1]:
                    indentation_widths.append(width)
                tokens = tuple(_iter_tokens(matches))
                words = tuple(token.text for token in tokens)
                bound_names = frozenset(_iter_bound_names(tokens, words))
                yield LogicalLine(len(indentation_widths) - 1, line_start, match.start(), tokens, words, bound_names)
            matches, line_start, bracket_depth = [], match.end(), 0


def _iter_tokens(matches: Sequence[re.Match[str]]) -> Iterator[Token]:
    words = [match.group() for match in matches]
    bracket_depth = 0
    for match, previous, word, following in zip(matches, ["", *words], words, [*words[1:], ""], strict=False):
        is_keyword_argument = bracket_depth > 0 and following == "=" and words[0] != "def"
        is_name = bool(match["name"]) and previous != "." and not keyword.iskeyword(word) and not is_keyword_argument
        yield Token(word, match.start(), match.end(), bracket_depth, is_name)
        bracket_depth += _BRACKET_DEPTH_CHANGES.get(word, 0)


def _iter_bound_names(tokens: Sequence[Token], words: Sequence[str]) -> Iterator[str]:
    """Yields the parameters, the loop variables and the assignment targets in a line."""
    is_top_level = [token.bracket_depth == 0 for token in tokens]
    assignments = [index for index, word in enumerate(words) if word in _ASSIGNMENT_OPERATORS and is_top_level[index]]
    is_in_target_list = False
    for index, token in enumerate(tokens[:-1]):
        if token.text in ("for", "lambda", "in", ":"):
            is_in_target_list = token.text in ("for", "lambda")
        is_parameter = words[0] == "def" and token.bracket_depth == 1 and words[index - 1] in ("(", ",", "*", "**")
        is_target = assignments and index < assignments[-1] and is_top_level[index] and words[index + 1] not in "([."
        if token.is_name and (is_in_target_list or is_parameter or is_target):
            yield token.text
