"""Converts a result into blocks. This module determines the content and order of a result in every format."""

from collections.abc import Iterator, Sequence
from typing import Literal

from grader.judge.requirements import VIOLATION_PENALTY
from grader.markup.inline import render_spans
from grader.models.results import (
    CaseDetail,
    CaseResult,
    Result,
    describe_pass,
    format_percent,
    format_skipped_statements,
    get_findings,
)
from grader.reports.blocks import (
    Block,
    CaseBlock,
    CaseCountBlock,
    ChartBlock,
    OutputBlock,
    SectionBlock,
    TextBlock,
    VerdictBlock,
    make_text_block,
)
from grader.reports.detail import build_detail_blocks, build_message_block, build_traceback_blocks
from grader.reports.listing import build_fix_blocks
from grader.utils.text import format_count, get_first_sentence, join_with_and, truncate_text

# "brief" fits about one screen, "full" includes every failure, and "collapsible" is for HTML, where a click expands
# a case.
View = Literal["brief", "full", "collapsible"]

# Limits of the brief view.
_MAX_OUTPUT_LINES = 3
_MAX_OUTPUT_WIDTH = 72
_MAX_CASES_WITH_OUTPUT = 4
_MAX_LISTED_CASES = 12
_MAX_SKIPPED_STATEMENTS = 8

_STATUS_LABELS = {"timeout": "too slow", "memory": "out of memory"}
_ONLY_HIDDEN_FAILURES_MESSAGE = (
    "Only hidden cases fail. Try the edges of the problem's constraints: the smallest and largest inputs."
)


def build_result_blocks(result: Result, view: View = "brief", *, show_hidden: bool = False) -> list[Block]:
    """Return the blocks of `result`, starting with its verdict.

    Unless `show_hidden` is true, hidden cases are only counted, even if `result` contains their details.
    """
    blocks: list[Block] = [build_verdict_block(result)]
    if result["state"] != "graded":
        return blocks
    if "note" in result:
        blocks.append(make_text_block(result["note"], "note"))
    if "message" in result:
        blocks += [*build_traceback_blocks(result), make_text_block(result["message"], "error")]
    blocks += build_feedback_blocks(result)
    if fix := result.get("fix"):
        blocks += build_fix_blocks(fix)
    elif names := result.get("matching_variables"):
        blocks.append(make_text_block(_describe_matching_variables(names), "finding"))
    blocks += build_counterexample_blocks(result, view)
    if view == "collapsible":
        blocks += _build_chart_section(result)
    blocks += _build_load_diagnostic_blocks(result, view)
    if "message" not in result:
        blocks.append(SectionBlock("Cases", list(_build_case_blocks(result, view, show_hidden)), "cases"))
    return blocks


def _describe_matching_variables(names: Sequence[str]) -> str:
    subject = join_with_and([f"`{name}`" for name in names])
    verb = "matches an intermediate value" if len(names) == 1 else "match intermediate values"
    return f"Your {subject} already {verb} of the reference solution. Look at the other steps first."


def build_verdict_block(result: Result) -> VerdictBlock:
    """Return the heading of `result`: its problem, file and score, or the reason that it was not graded."""
    if result["state"] != "graded":
        subject = result["submission"] or result["problem"] or ""
        return VerdictBlock(passed=False, subject=subject, file=None, summary=result.get("message", ""))
    if result["passed"]:
        summary = f"{describe_pass(result)} ({format_count(len(result['cases']), 'case')})"
    else:
        summary = f"score {format_percent(result['score'])}"
        score_without_penalties = result["score"] + VIOLATION_PENALTY * len(result["broken"])
        if result["broken"] and score_without_penalties > 1 - 1e-9:
            summary += ", right values"
    return VerdictBlock(result["passed"], result["problem"] or "", result["submission"] or "", summary)


def build_feedback_blocks(result: Result) -> list[TextBlock]:
    """Return the known mistakes, then the pattern in the incorrect values, then the requirement violations."""
    blocks = [
        make_text_block(finding["message"], "finding", by_author=finding in result["diagnosis"])
        for finding in get_findings(result)
    ]
    if result["pattern"]:
        blocks.insert(len(result["diagnosis"]), make_text_block(result["pattern"], "finding"))
    is_unexplained_failure = not (blocks or result["passed"] or "message" in result)
    if is_unexplained_failure and all(case["hidden"] or case["status"] == "passed" for case in result["cases"]):
        blocks.append(make_text_block(_ONLY_HIDDEN_FAILURES_MESSAGE, "finding"))
    return blocks


def build_counterexample_blocks(result: Result, view: View) -> list[Block]:
    """Return the section for the counterexample of `result`, or an empty list if it has none."""
    if not result["counterexample"]:
        return []
    counterexample = result["counterexample"].copy()
    if _repeats_requirement_violation(counterexample, result):
        counterexample["message"] = ""
    blocks = _truncate_output_blocks(build_detail_blocks(counterexample), view)
    return [SectionBlock("Smallest failing input", blocks, "evidence")]


def is_abridged(result: Result) -> bool:
    """Return whether the brief view of `result` omits a failure or a case's printed output."""
    if "message" in result:
        return False
    selection = _CaseSelection(result, show_hidden=False)
    return len(selection.expanded) < len(selection.failed) or len(selection.with_output) > _MAX_CASES_WITH_OUTPUT


def _build_chart_section(result: Result) -> list[Block]:
    """Return the first chart among the visible cases as a separate section, since its case may be collapsed."""
    for case in result["cases"]:
        if "plot" in case and not case["hidden"]:
            return [SectionBlock(f"Expected against got: {case['name']}", [ChartBlock(case["plot"])], "evidence")]
    return []


def _build_load_diagnostic_blocks(result: Result, view: View) -> Iterator[Block]:
    """Yield the statements that were skipped, and the output that was printed, while the solution loaded."""
    skipped = format_skipped_statements(result)
    if skipped and result["passed"] and view == "brief":
        yield make_text_block("Skipped some top-level code that the solution does not need.", "note")
    elif skipped:
        if view == "brief" and len(skipped) > _MAX_SKIPPED_STATEMENTS:
            skipped = [*skipped[:_MAX_SKIPPED_STATEMENTS], f"and {len(skipped) - _MAX_SKIPPED_STATEMENTS} more"]
        yield SectionBlock("Skipped while the file loaded", [make_text_block(line, "warning") for line in skipped])
    if "output" in result:
        blocks = _truncate_output_blocks([OutputBlock(result["output"])], view)
        yield SectionBlock("Printed while the file loaded", blocks)


class _CaseSelection:
    """Selects the cases of a result that a view lists, and how much of each it displays.

    `cases` holds the cases that may be displayed. The other attributes are lists of indices into `cases`.
    """

    def __init__(self, result: Result, show_hidden: bool) -> None:
        self.cases = [case for case in result["cases"] if show_hidden or not case["hidden"]]
        indexed_cases = list(enumerate(self.cases))
        self.handwritten = [index for index, case in indexed_cases if not case.get("generated")]
        self.failed = [index for index, case in indexed_cases if case["status"] not in ("passed", "skipped")]
        self.with_output = [index for index, case in indexed_cases if case.get("output")]
        self.with_chart = [index for index in self.failed if "plot" in self.cases[index]][:1]
        self.expanded = self._select_expanded_indices(result)

    def _select_expanded_indices(self, result: Result) -> list[int]:
        """Select the first failure, unless the counterexample of `result` is a failure of the same kind."""
        for index in self.failed:
            case = self.cases[index]
            if not _repeats_requirement_violation(case, result):
                is_same_kind = _get_failure_signature(case) == _get_failure_signature(result["counterexample"] or {})
                return [] if is_same_kind else [index]
        return []

    def select_listed_indices(self, view: View) -> set[int]:
        """Return the indices of the cases that `view` lists by name."""
        if view == "collapsible":
            return set(range(len(self.cases)))
        if view == "full":
            return {*self.handwritten, *self.failed, *self.with_output}
        indices = self.handwritten if len(self.handwritten) <= _MAX_LISTED_CASES else self.failed[:_MAX_LISTED_CASES]
        return {*indices, *self.expanded, *self.with_chart, *self.with_output[:_MAX_CASES_WITH_OUTPUT]}

    def build_case_body(self, index: int, view: View) -> list[Block]:
        """Return the blocks that `view` displays under the heading of the case at `index`."""
        case = self.cases[index]
        if view == "collapsible":
            return build_detail_blocks(case)
        if view == "full":
            return build_detail_blocks(case) if index in self.failed or index in self.with_output else []
        if index in self.expanded:
            return _truncate_output_blocks(build_detail_blocks(case), view)
        blocks: list[Block] = []
        if index in self.with_chart:
            blocks.append(ChartBlock(case["plot"]))
        if index in self.with_output[:_MAX_CASES_WITH_OUTPUT]:
            blocks.append(_truncate_output(OutputBlock(case["output"])))
        return blocks


def _build_case_blocks(result: Result, view: View, show_hidden: bool) -> Iterator[Block]:
    """Yield the cases that `view` lists, followed by pass counts for the groups that it does not list in full."""
    selection = _CaseSelection(result, show_hidden)
    listed_indices = selection.select_listed_indices(view)
    yield from _build_listed_case_blocks(selection, sorted(listed_indices), view)
    visible_cases = [case for case in result["cases"] if not case["hidden"]]
    if not listed_indices.issuperset(selection.handwritten):
        yield from _build_case_count_blocks("visible", [case for case in visible_cases if not case.get("generated")])
    if view != "collapsible":
        yield from _build_case_count_blocks("generated", [case for case in visible_cases if case.get("generated")])
    yield from _build_case_count_blocks("hidden", [case for case in result["cases"] if case["hidden"]])


def _build_listed_case_blocks(selection: _CaseSelection, indices: Sequence[int], view: View) -> Iterator[CaseBlock]:
    """Yield a block for each of `indices`. In text views, a summary that is displayed elsewhere is omitted."""
    seen_summaries: set[str] = set()
    indices_with_message_in_body = selection.failed if view == "full" else selection.expanded
    for index in indices:
        case = selection.cases[index]
        summary = get_first_sentence(render_spans(build_message_block(case).spans))
        if view == "collapsible":
            is_open = index in selection.expanded or index in selection.with_output[:1]
            if not summary and index in selection.with_output:
                summary = "Printed something"
        else:
            is_open = True
            is_redundant = summary in seen_summaries or index in indices_with_message_in_body
            seen_summaries.add(summary)
            if is_redundant:
                summary = ""
        name = f"{case['name']} (hidden)" if case["hidden"] else case["name"]
        status_label = _STATUS_LABELS.get(case["status"], case["status"])
        yield CaseBlock(name, case["status"], status_label, summary, selection.build_case_body(index, view), is_open)


def _build_case_count_blocks(group_name: str, cases: Sequence[CaseResult]) -> Iterator[CaseCountBlock]:
    """Yield the pass count of `cases`, unless there are none."""
    if cases:
        passed_count = sum(case["status"] == "passed" for case in cases)
        yield CaseCountBlock(f"{group_name} cases: {passed_count} of {len(cases)} pass", passed_count == len(cases))


def _truncate_output_blocks(blocks: list[Block], view: View) -> list[Block]:
    """Return `blocks`, with printed output truncated if `view` is "brief"."""
    if view != "brief":
        return blocks
    return [_truncate_output(block) if isinstance(block, OutputBlock) else block for block in blocks]


def _truncate_output(block: OutputBlock) -> OutputBlock:
    lines = block.text.rstrip("\n").split("\n")
    retained_lines = [truncate_text(line.expandtabs(), _MAX_OUTPUT_WIDTH) for line in lines[:_MAX_OUTPUT_LINES]]
    if len(lines) > _MAX_OUTPUT_LINES:
        retained_lines.append("[output cut]")
    return OutputBlock("\n".join(retained_lines))


def _repeats_requirement_violation(detail: CaseDetail, result: Result) -> bool:
    """Return whether the message of `detail` restates a violation that the feedback on `result` already reports."""
    if not result["broken"]:
        return False
    sentence = get_first_sentence(detail.get("message", ""))
    return any(sentence == get_first_sentence(violation["message"]) for violation in result["broken"])


def _get_failure_signature(detail: CaseDetail) -> set[str]:
    """Return the keys of `detail` that distinguish one kind of failure from another."""
    return detail.keys() & {"call", "diff", "traceback", "message"}
