"""The intermediate representation of a report.

`layout` chooses the blocks of a result and their order. A renderer (`terminal_renderer`, `html_renderer` or the
site's blocks.js) determines only their appearance. Class and field names are also used by blocks.html and blocks.js.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from grader.markup.inline import InlineSpan, parse_inline_spans
from grader.models.results import CaseStatus, Diff, Plot

TextRole = Literal["plain", "note", "warning", "error", "finding"]

_MAX_HANGING_INDENT = 20


class VerdictBlock(NamedTuple):
    """The heading of a result."""

    passed: bool
    subject: str  # The problem id, or the path of a file that could not be graded.
    file: str | None  # None if there was no code to grade, in which case `summary` gives the reason.
    summary: str


class TextBlock(NamedTuple):
    """A paragraph."""

    spans: Sequence[InlineSpan]
    role: TextRole


class CodeBlock(NamedTuple):
    """Source code, usually the input of a case."""

    text: str
    comment: str = ""
    can_wrap: bool = False  # The code stays valid if a line is broken at any space.
    is_runnable: bool = False  # No value in the code is abridged.


class StepBlock(NamedTuple):
    """One value that a case's script recorded."""

    text: str
    is_correct: bool


class ValuesBlock(NamedTuple):
    """The expected and actual values of a case."""

    label: str  # The label of `expected`.
    expected: str
    actual: str  # Empty if the solution produced no value.


class DiffBlock(NamedTuple):
    """An element-by-element comparison of the expected and actual values."""

    diff: Diff


class FrameBlock(NamedTuple):
    """One frame of a traceback."""

    text: str
    line: int | None  # The line number in the solution's main file, or None if the frame is elsewhere.


class ChartBlock(NamedTuple):
    """A plot of the expected and actual values of a long vector."""

    plot: Plot


class OutputBlock(NamedTuple):
    """Text that the solution printed."""

    text: str


class ListingLine(NamedTuple):
    """One line of a source listing."""

    label: str  # Displayed in the margin.
    text: str
    start: int = 0  # `text[start:end]` is emphasized.
    end: int = 0
    highlight: Literal["", "marked", "removed", "added"] = ""
    line: int | None = None  # See `FrameBlock.line`.

    @property
    def hanging_indent(self) -> int:
        """The column at which the line continues when it wraps."""
        indent = len(self.text) - len(self.text.lstrip(" "))
        return min(indent + 2, _MAX_HANGING_INDENT)


class ListingBlock(NamedTuple):
    """Numbered lines of a learner's source code."""

    lines: Sequence[ListingLine]


class SectionBlock(NamedTuple):
    """A titled group of blocks."""

    title: str
    blocks: Sequence[Block]
    role: Literal["evidence", "aside", "fix", "cases"] = "aside"


class CollapsibleBlock(NamedTuple):
    """A group of blocks that an HTML page hides until the reader clicks `title`."""

    title: str
    blocks: Sequence[Block]


class CaseBlock(NamedTuple):
    """One test case: a heading, and optionally its details."""

    name: str
    status: CaseStatus
    status_label: str
    summary: str
    blocks: Sequence[Block]
    is_open: bool  # Whether an HTML page initially expands `blocks`.


class CaseCountBlock(NamedTuple):
    """The pass count of a group of cases, such as the hidden ones."""

    label: str
    passed: bool


type Block = (
    VerdictBlock
    | TextBlock
    | CodeBlock
    | StepBlock
    | ValuesBlock
    | DiffBlock
    | FrameBlock
    | ChartBlock
    | OutputBlock
    | ListingBlock
    | SectionBlock
    | CollapsibleBlock
    | CaseBlock
    | CaseCountBlock
)


def make_text_block(text: str, role: TextRole = "plain", *, by_author: bool = False) -> TextBlock:
    """Parse `text` into a paragraph. LaTeX is recognized only if `by_author` is true."""
    return TextBlock(parse_inline_spans(text, by_author=by_author), role)


def get_block_kind(block: Block) -> str:
    """Return the name on which blocks.html and blocks.js dispatch, such as "text" for a `TextBlock`."""
    return type(block).__name__.removesuffix("Block").lower()
