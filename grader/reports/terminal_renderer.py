"""Renders blocks as lines of text, for a terminal or a file."""

import textwrap
from collections.abc import Iterable

from grader.markup.inline import render_spans
from grader.models.results import Diff, Plot
from grader.reports.blocks import (
    Block,
    CaseBlock,
    CaseCountBlock,
    ChartBlock,
    CodeBlock,
    CollapsibleBlock,
    DiffBlock,
    FrameBlock,
    ListingBlock,
    OutputBlock,
    SectionBlock,
    StepBlock,
    TextBlock,
    ValuesBlock,
    VerdictBlock,
)
from grader.reports.chart import ChartScale
from grader.reports.terminal_writer import FAIL_SYMBOL, PASS_SYMBOL, StyledText, TerminalWriter
from grader.utils.text import truncate_text

_BAR_CHARACTERS = " ▁▂▃▄▅▆▇█"  # Indexed by height, in eighths of a row.
_PLOT_ROW_COUNT = 2
_MAX_BAR_WIDTH = 3
_LABEL_WIDTH = 10
_MAX_OUTPUT_LINES = 100
_TEXT_STYLES = {"plain": "", "note": "dim", "warning": "yellow", "error": "bold", "finding": "bold yellow"}
_DIFF_MARKERS = {"removed": ("- ", "red"), "added": ("+ ", "green")}
_CASE_SYMBOLS = {"passed": PASS_SYMBOL, "skipped": ("- ", "dim")}


def render_blocks(writer: TerminalWriter, blocks: Iterable[Block], *, indent: int = 0) -> TerminalWriter:
    """Append `blocks` to `writer` and return it. Blocks that follow a verdict are indented under it."""
    for block in blocks:
        _render_block(writer, block, indent)
        if isinstance(block, VerdictBlock):
            indent += 2
    return writer


def _render_block(writer: TerminalWriter, block: Block, indent: int) -> None:
    margin = " " * indent
    match block:
        case VerdictBlock():
            _render_verdict(writer, block, margin)
        case TextBlock(spans, "finding"):
            style = _TEXT_STYLES["finding"]
            writer.add_blank_line()
            writer.add_paragraph(render_spans(spans), style, indent=indent, prefix=("▸ ", style))
            writer.defer_blank_line()
        case TextBlock(spans, role):
            writer.add_paragraph(render_spans(spans), _TEXT_STYLES[role], indent=indent)
        case CodeBlock():
            _render_code(writer, block, indent)
        case StepBlock(text, is_correct):
            symbol, style = (PASS_SYMBOL, "dim") if is_correct else (FAIL_SYMBOL, "bold")
            writer.add_paragraph(text, style, indent=indent, prefix=symbol)
        case ValuesBlock(label, expected, actual):
            writer.add_paragraph(expected, "green", indent=indent, prefix=_format_label(label))
            if actual:
                writer.add_paragraph(actual, "red", indent=indent, prefix=_format_label("got"))
        case DiffBlock(diff):
            _render_diff(writer, diff, margin)
        case FrameBlock(text):
            writer.add_paragraph(text, "yellow", indent=indent)
        case ChartBlock(plot):
            _render_plot(writer, plot, margin)
        case OutputBlock(text):
            _render_output(writer, text, margin)
        case ListingBlock():
            _render_listing(writer, block, margin)
        case SectionBlock():
            _render_section(writer, block, indent)
        case CollapsibleBlock():
            writer.add_blank_line()
            render_blocks(writer, block.blocks, indent=indent)
        case CaseBlock():
            _render_case(writer, block, indent)
        case CaseCountBlock(label, passed):
            writer.add_line(margin, PASS_SYMBOL if passed else FAIL_SYMBOL, label)


def _format_label(label: str) -> StyledText:
    return label.ljust(_LABEL_WIDTH), "dim"


def _render_verdict(writer: TerminalWriter, verdict: VerdictBlock, margin: str) -> None:
    if verdict.file is None:
        writer.add_line(margin, FAIL_SYMBOL, (f"{verdict.subject}: ", "bold"), verdict.summary)
        return
    symbol, style = (PASS_SYMBOL, "green") if verdict.passed else (FAIL_SYMBOL, "red")
    file = f"{verdict.file}  " if verdict.file else ""
    writer.add_line(margin, symbol, (f"{verdict.subject}  ", "bold"), (file, "dim"), (verdict.summary, style))


def _render_case(writer: TerminalWriter, case: CaseBlock, indent: int) -> None:
    remaining_width = writer.width - indent - 4 - len(case.name)
    summary = f"  {truncate_text(case.summary, remaining_width)}" if case.summary and remaining_width > 10 else ""
    writer.add_line(" " * indent, _CASE_SYMBOLS.get(case.status, FAIL_SYMBOL), case.name, (summary, "dim"))
    render_blocks(writer, case.blocks, indent=indent + 4)


def _render_output(writer: TerminalWriter, output: str, margin: str) -> None:
    lines = output.rstrip("\n").split("\n")
    if len(lines) > _MAX_OUTPUT_LINES:
        lines = [*lines[:_MAX_OUTPUT_LINES], "[output cut]"]
    for line in lines:
        writer.add_line(margin, ("│ ", "dim"), line)


def _render_section(writer: TerminalWriter, section: SectionBlock, indent: int) -> None:
    if section.role == "cases":
        render_blocks(writer, section.blocks, indent=indent)
        return
    is_prominent = section.role != "aside"
    if is_prominent:
        writer.add_blank_line()
    writer.add_line(" " * indent, (section.title, "bold" if is_prominent else "dim"))
    render_blocks(writer, section.blocks, indent=indent + 2)
    if is_prominent:
        writer.defer_blank_line()


def _render_code(writer: TerminalWriter, code: CodeBlock, indent: int) -> None:
    """Render `code`, with its comment on the same line if both fit and above it otherwise."""
    margin = " " * indent
    if code.comment:
        trailing_comment = f"  # {code.comment}"
        if indent + len(code.text) + len(trailing_comment) <= writer.width:
            writer.add_line(margin, (code.text, "cyan"), (trailing_comment, "dim"))
            return
        for comment_line in textwrap.wrap(code.comment, writer.width - indent - 2):
            writer.add_line(margin, (f"# {comment_line}", "dim"))
    for line in code.text.split("\n"):
        if code.can_wrap:
            # Passing the first four characters as the prefix indents continuation lines by four columns.
            writer.add_paragraph(line[4:], "cyan", indent=indent, prefix=(line[:4], "cyan"))
        else:
            writer.add_line(margin, (line.expandtabs(4), "cyan"))


def _render_listing(writer: TerminalWriter, listing: ListingBlock, margin: str) -> None:
    label_width = max((len(line.label) for line in listing.lines), default=0)
    for line in listing.lines:
        marker, style = _DIFF_MARKERS.get(line.highlight, ("│ ", "cyan"))
        writer.add_line(margin, (f"{line.label:>{label_width}} ", "dim"), (marker + line.text, style))
        if line.end > line.start:
            carets = "^" * (line.end - line.start)
            writer.add_line(margin, " " * (label_width + 3 + line.start), (carets, "bold yellow"))


def _render_diff(writer: TerminalWriter, diff: Diff, margin: str) -> None:
    rows = diff["rows"]
    index_width = max(len(row["index"]) for row in rows)
    expected_width = max(len("expected"), *(len(row["expected"]) for row in rows))
    actual_width = max(len("got"), *(len(row["got"]) for row in rows))
    writer.add_line(margin, (f"{'':{index_width}}  {'expected':>{expected_width}}  {'got':>{actual_width}}", "dim"))
    if diff["before"]:
        writer.add_line(margin, (f"… {diff['before']:,} before", "dim"))
    for row in rows:
        expected_style, actual_style, marker = ("green", "bold red", "  ✗") if row["wrong"] else ("", "", "")
        writer.add_line(
            margin,
            (f"{row['index']:{index_width}}  ", "dim"),
            (f"{row['expected']:>{expected_width}}  ", expected_style),
            (f"{row['got']:>{actual_width}}{marker}", actual_style),
        )
    if diff["after"]:
        writer.add_line(margin, (f"… {diff['after']:,} more", "dim"))


def _render_plot(writer: TerminalWriter, plot: Plot, margin: str) -> None:
    """Render the expected and actual values of `plot` as two bar charts on one scale."""
    scale = ChartScale(plot)
    available_width = writer.width - len(margin) - _LABEL_WIDTH
    bar_width = max(1, min(_MAX_BAR_WIDTH, available_width // len(plot["t"])))
    for label, values, style in (("expected", plot["expected"], "green"), ("got", plot["got"], "red")):
        for row in reversed(range(_PLOT_ROW_COUNT)):
            bars = "".join(_get_bar_character(scale, value, row) * bar_width for value in values)
            writer.add_line(margin, _format_label("" if row else label), (bars, style))
    if any(plot["wrong"]):
        markers = "".join(("^" if is_wrong else "·") * bar_width for is_wrong in plot["wrong"])
        writer.add_line(margin, _format_label("wrong"), (markers, "red"))
    caption = f"t from 0 to {plot['length'] - 1}; height from {scale.low:.3g} to {scale.high:.3g}"
    writer.add_line(margin, (" " * _LABEL_WIDTH + caption, "dim"))


def _get_bar_character(scale: ChartScale, value: float | str, row: int) -> str:
    """Return the part of the bar for `value` in `row`, where row 0 is the lowest. A non-finite value is `?`."""
    if isinstance(value, str):
        return " " if row else "?"
    height_in_eighths = 1 + round(scale.normalize_value(value) * (8 * _PLOT_ROW_COUNT - 1))
    return _BAR_CHARACTERS[max(0, min(8, height_in_eighths - 8 * row))]
