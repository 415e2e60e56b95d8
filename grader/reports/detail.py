"""Builds the blocks of one case: its input, value comparison, traceback, message, chart and printed output."""

from collections.abc import Iterator

from grader.markup.inline import InlineSpan
from grader.models.results import CaseDetail, Result, SourceLocation
from grader.models.value_formatting import format_json_value
from grader.reports.blocks import (
    Block,
    ChartBlock,
    CodeBlock,
    DiffBlock,
    FrameBlock,
    ListingBlock,
    ListingLine,
    OutputBlock,
    StepBlock,
    TextBlock,
    ValuesBlock,
    make_text_block,
)
from grader.utils.text import escape_unprintable, truncate_text

_MAX_STEP_VALUE_WIDTH = 60


def build_detail_blocks(detail: CaseDetail) -> list[Block]:
    """Return the blocks for every part of `detail` that is present, in display order."""
    is_test = "assertion" in detail or "explanation" in detail
    blocks: list[Block] = [
        *(_build_test_blocks(detail) if is_test else build_input_blocks(detail)),
        *_build_step_blocks(detail),
        *_build_comparison_blocks(detail),
        *build_traceback_blocks(detail),
    ]
    if detail.get("message") and ("expected" in detail or "explanation" not in detail):
        blocks.append(build_message_block(detail))
    if "plot" in detail:
        blocks.append(ChartBlock(detail["plot"]))
    if output := detail.get("output"):
        blocks.append(OutputBlock(output))
    return blocks


def build_message_block(detail: CaseDetail) -> TextBlock:
    """Return the message of `detail`. It may contain LaTeX only if the author's `check` function produced it."""
    is_from_checker = detail.get("checked", False) and detail.get("got") is not None
    return make_text_block(detail.get("message", ""), by_author=is_from_checker)


def build_input_blocks(detail: CaseDetail) -> list[CodeBlock]:
    """Return the case's call or script. It is runnable unless its arguments were too long to store in full."""
    args = detail.get("args", {})
    if "call" not in detail:
        assignments = "\n".join(f"{name} = {format_json_value(value)}" for name, value in args.items())
        blocks = [CodeBlock(assignments, can_wrap=True), CodeBlock(escape_unprintable(detail.get("script", "")))]
        return [block for block in blocks if block.text]
    call = escape_unprintable(detail["call"])
    if "script" in detail or "\n" in call:
        return [CodeBlock(call, is_runnable=True)]
    parameter_names = ", ".join(args) if len(args) > 1 else ""
    has_strings = "'" in call or '"' in call
    return [CodeBlock(call, comment=parameter_names, can_wrap=not has_strings, is_runnable=True)]


def build_traceback_blocks(failure: CaseDetail | Result) -> list[FrameBlock]:
    """Return a block for each frame in the traceback of `failure`."""
    locations = failure.get("places", ())  # Absent from results that the first release stored.
    blocks = []
    for index, frame in enumerate(failure.get("traceback", ())):
        line_number = get_solution_line_number(locations[index]) if index < len(locations) else None
        blocks.append(FrameBlock(frame, line_number))
    return blocks


def get_solution_line_number(location: SourceLocation) -> int | None:
    """Return the line number of `location`, or None if it is in another file or in a notebook cell."""
    return location["line"] if not location["file"] and location["cell"] is None else None


def _build_test_blocks(detail: CaseDetail) -> Iterator[Block]:
    """Yield the statement of a test that failed, with pytest's explanation marked `E`, and the call of the solution."""
    lines = []
    if assertion := detail.get("assertion"):
        yield TextBlock([InlineSpan("text", assertion["file"])], "note")
        code_lines = assertion["code"].expandtabs(4).split("\n")
        lines += [ListingLine(str(number), text) for number, text in enumerate(code_lines, assertion["line"])]
    lines += [
        ListingLine("E", text, highlight="marked")
        for text in detail.get("explanation", "").splitlines()
        if text.strip()
    ]
    yield ListingBlock(lines)
    if "call" in detail and ("expected" in detail or "traceback" in detail):
        yield StepBlock(detail["call"], is_correct=False)
    elif "call" in detail:
        yield TextBlock([InlineSpan("text", "Last call: "), InlineSpan("code", detail["call"])], "note")


def _build_step_blocks(detail: CaseDetail) -> Iterator[StepBlock]:
    """Yield the correct values that a script recorded, followed by the expression that failed."""
    for step in detail.get("earlier", ()):
        value_text = truncate_text(step.get("value_text") or format_json_value(step["value"]), _MAX_STEP_VALUE_WIDTH)
        yield StepBlock(f"{step['expression']} is {value_text}", is_correct=True)
    if "expression" in detail:
        yield StepBlock(detail["expression"], is_correct=False)


def _build_comparison_blocks(detail: CaseDetail) -> Iterator[Block]:
    """Yield the whole values unless the diff covers them, and the diff unless it is one row of a nested value."""
    diff = detail.get("diff")
    if "expected" in detail and (not diff or diff["part"]):
        expected = detail.get("expected_text") or format_json_value(detail["expected"])
        actual = ""
        if detail.get("got") is not None:
            actual = detail.get("got_text") or format_json_value(detail["got"])
        yield ValuesBlock("e.g." if detail.get("checked") else "expected", expected, actual)
    if diff and (len(diff["rows"]) > 1 or not diff["part"]):
        yield DiffBlock(diff)
