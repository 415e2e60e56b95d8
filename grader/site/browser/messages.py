"""Builds the JSON-serializable messages that the worker posts to the page. python-client.js handles them."""

from collections.abc import Callable, Iterable

from grader.judge.cases import TestCase
from grader.judge.failure_messages import explain_failure
from grader.models.answer_key import AnswerKey
from grader.models.source import Source
from grader.reports.blocks import (
    Block,
    CaseBlock,
    ChartBlock,
    CollapsibleBlock,
    ListingBlock,
    SectionBlock,
    get_block_kind,
    make_text_block,
)
from grader.reports.chart import compute_svg_geometry
from grader.reports.detail import build_input_blocks
from grader.sandbox.execution_result import ExecutionResult
from grader.site.browser.in_process import InProcessSandbox

type JsonObject = dict[str, object]
type PostMessage = Callable[[JsonObject], object]


def serialize_blocks(blocks: Iterable[Block]) -> list[JsonObject]:
    """Converts `blocks` to the objects that blocks.js renders: each has the block's fields and its `kind`."""
    return [_serialize_block(block) for block in blocks]


def _serialize_block(block: Block) -> JsonObject:
    fields = compute_svg_geometry(block.plot) if isinstance(block, ChartBlock) else block._asdict()
    if isinstance(block, SectionBlock | CollapsibleBlock | CaseBlock):
        fields["blocks"] = serialize_blocks(block.blocks)
    elif isinstance(block, ListingBlock):
        fields["lines"] = [{**line._asdict(), "hanging_indent": line.hanging_indent} for line in block.lines]
    return {"kind": get_block_kind(block), **fields}


def build_call_started_message(
    answer_key: AnswerKey, description: str, cpu_seconds: float, test_case: TestCase | None = None
) -> JsonObject:
    """Returns the message that starts the page's timer for a call, with the blocks to show if it is terminated.

    `description` completes the sentence "Your code was ended ...". `cpu_seconds` is the limit for native Python; the
    timer and the timeout message both use the scaled limit.
    """
    timeout_seconds = cpu_seconds * InProcessSandbox.time_scale
    scaled_key: AnswerKey = {**answer_key, "rules": {**answer_key["rules"], "cpu_seconds": timeout_seconds}}
    detail = explain_failure(ExecutionResult("timeout"), scaled_key, Source(""))
    timeout_message = detail["message"].replace(" while the file was loading", "")
    return {
        "kind": "call_started",
        "description": description,
        "timeout_seconds": timeout_seconds,
        "timeout_blocks": serialize_blocks([make_text_block(timeout_message, "error")]),
        "input_blocks": serialize_blocks(build_input_blocks(test_case.base_detail)) if test_case else [],
    }
