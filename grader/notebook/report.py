"""What `grader.check` returns."""

import sys

from grader.models.results import Fix, Result, format_percent
from grader.notebook.frontend import detect_frontend, get_ipython_shell, render_output_html
from grader.reports.blocks import CollapsibleBlock
from grader.reports.layout import build_result_blocks
from grader.reports.listing import build_fix_blocks
from grader.reports.terminal_renderer import render_blocks
from grader.reports.terminal_writer import TerminalWriter
from grader.reports.text import format_result, render_result


class Report:
    """The outcome of one check. It is true if it passed, and `result` has the fields of the JSON result."""

    def __init__(self, result: Result) -> None:
        self.result = result
        self._displayed_in_cell: int | None = None  # IPython's execution count.

    @property
    def passed(self) -> bool:
        return self.result["passed"]

    @property
    def score(self) -> float:
        """From 0 to 1, over the cases that are not hidden."""
        return self.result["score"]

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return f"<Report {self.result['problem']}: {'passed' if self.passed else format_percent(self.score)}>"

    def __str__(self) -> str:
        return format_result(self.result)

    def display(self) -> None:
        """Display the report as HTML in a notebook, and otherwise print it."""
        if frontend := detect_frontend():
            frontend.display_html(self._repr_html_(), str(self))
        else:
            writer = TerminalWriter.for_stream(sys.stdout)
            render_result(writer, self.result, verbose=False, suggest_options=False)
            writer.write_to(sys.stdout)
            sys.stdout.flush()
        if shell := get_ipython_shell():
            self._displayed_in_cell = shell.execution_count

    def _repr_html_(self) -> str:
        blocks = build_result_blocks(self.result, "collapsible")
        # A notebook may hold many reports, so each lists its cases only on request, unless it has nothing else to show.
        has_output = any(case.get("output") for case in self.result["cases"])
        if not has_output and (self.passed or self.result["counterexample"]):
            passed_count = sum(case["status"] == "passed" for case in self.result["cases"])
            blocks[-1] = CollapsibleBlock(f"Cases: {passed_count} of {len(self.result['cases'])} pass", blocks[-1:])
        return render_output_html(blocks)

    def _ipython_display_(self) -> None:
        """IPython calls this for a cell's last value. If that is a call of `check`, the report is already displayed."""
        if self._displayed_in_cell != get_ipython_shell().execution_count:
            self.display()


def display_fix(fix: Fix) -> None:
    """Display `fix` below the report, which was displayed before the search began."""
    blocks = build_fix_blocks(fix)
    writer = TerminalWriter.for_stream(sys.stdout)
    writer.add_line()
    render_blocks(writer, blocks, indent=2)
    if frontend := detect_frontend():
        frontend.display_html(render_output_html(blocks), writer.to_plain_text())
    else:
        writer.write_to(sys.stdout)
