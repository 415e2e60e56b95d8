"""Converts a result into a flat list of test items, for the JUnit format and the pytest plugin."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from grader.markup.inline import render_spans
from grader.models.results import CaseDetail, CaseResult, Result, format_skipped_statements
from grader.reports.blocks import Block, TextBlock
from grader.reports.detail import build_detail_blocks, build_message_block
from grader.reports.layout import build_counterexample_blocks, build_feedback_blocks
from grader.reports.listing import build_fix_blocks
from grader.reports.terminal_renderer import render_blocks
from grader.reports.terminal_writer import TerminalWriter

ItemStatus = Literal["passed", "failure", "error", "skipped"]

# By case status. Any other status is an "error".
_ITEM_STATUSES: dict[str, ItemStatus] = {"passed": "passed", "wrong": "failure", "skipped": "skipped"}
_DEFAULT_MESSAGES = {
    "wrong": "Wrong answer.",
    "error": "It ended in an error.",
    "timeout": "Ran out of time.",
    "memory": "Ran out of memory.",
    "skipped": "Not run.",
}


class ReportItem(NamedTuple):
    """A case, or another finding about a solution, presented as one test."""

    name: str
    status: ItemStatus
    message: str = ""  # A single line.
    details: str = ""


def build_report_items(result: Result) -> list[ReportItem]:
    """Return an item for each case of `result`, followed by items for its other findings.

    Names are made unique, because JUnit consumers discard duplicates.
    """
    items_by_name: dict[str, ReportItem] = {}
    for item in _iter_report_items(result):
        name = item.name
        while name in items_by_name:
            name += " (again)"
        items_by_name[name] = item._replace(name=name)
    return list(items_by_name.values())


def _iter_report_items(result: Result) -> Iterator[ReportItem]:
    if "message" in result:
        yield _build_load_error_item(result)
        for case in result["cases"]:
            yield ReportItem(case["name"], "skipped", "The file did not load.")
        return
    yield from map(_build_case_item, result["cases"])
    for violation in result["broken"]:
        yield _build_item_from_detail(f"requirement: {violation['id']}", "failure", {"message": violation["message"]})
    if result["diagnosis"] or result["pattern"] or result["counterexample"] or result.get("fix"):
        yield _build_diagnosis_item(result)
    if not result["passed"] and (skipped_statements := format_skipped_statements(result)):
        name = "notebook" if "cell_errors" in result else "skipped code"
        yield _build_item_from_detail(name, "error", {"message": "\n".join(skipped_statements)})


def _build_load_error_item(result: Result) -> ReportItem:
    """Return the item for a file that is missing, unreadable or unmatched, or that failed to load."""
    name = "loading" if result["state"] == "graded" else result["state"]
    detail: CaseDetail = {
        "message": result["message"],
        "traceback": result.get("traceback", []),
        "output": result.get("output", ""),
    }
    return _build_item_from_detail(name, "error", detail)


def _build_case_item(case: CaseResult) -> ReportItem:
    status = _ITEM_STATUSES.get(case["status"], "error")
    if status == "passed":
        return ReportItem(case["name"], status)
    default_message = _DEFAULT_MESSAGES[case["status"]]
    if case["hidden"]:
        default_message += " A hidden case shows no more."
    detail = case.copy()
    detail.setdefault("message", default_message)
    return _build_item_from_detail(case["name"], status, detail)


def _build_item_from_detail(name: str, status: ItemStatus, detail: CaseDetail) -> ReportItem:
    message = _render_first_line(build_message_block(detail))
    return ReportItem(name, status, message, _render_as_text(build_detail_blocks(detail)))


def _build_diagnosis_item(result: Result) -> ReportItem:
    feedback = build_feedback_blocks(result)
    message = _render_first_line(feedback[0]) if feedback else "The smallest failing input."
    blocks: list[Block] = [*feedback]
    if fix := result.get("fix"):
        blocks += build_fix_blocks(fix)
    blocks += build_counterexample_blocks(result, "full")
    return ReportItem("diagnosis", "failure", message, _render_as_text(blocks))


def _render_first_line(block: TextBlock) -> str:
    return render_spans(block.spans).partition("\n")[0]


def _render_as_text(blocks: Iterable[Block]) -> str:
    return render_blocks(TerminalWriter(), blocks).to_plain_text()
