"""Writes the terminal summary of a class: a line per learner, then each problem's pass rate and common mistakes."""

from typing import TextIO

from grader.models.results import Result, format_percent, get_findings
from grader.reports.mistakes import MistakeStatistics
from grader.reports.rows import LearnerRow, Results, iter_learner_rows
from grader.reports.statistics import ClassStatistics, ProblemStatistics
from grader.reports.terminal_writer import FAIL_SYMBOL, PASS_SYMBOL, TerminalWriter
from grader.reports.text import summarize_auxiliary_files
from grader.utils.text import escape_to_one_line, format_count

_MAX_COMMON_MISTAKES = 3
_MAX_BUFFERED_LINES = 1000
_NAME_WIDTH = 24


def write_learner_rows(results: Results, stream: TextIO) -> None:
    """Write each learner's grade, notes and failed problems to `stream`."""
    writer = TerminalWriter.for_stream(stream)
    for row in iter_learner_rows(results):
        _render_learner_row(writer, row)
        if len(writer.lines) > _MAX_BUFFERED_LINES:
            writer.write_to(stream)
            writer.lines.clear()
    writer.add_line()
    writer.write_to(stream)


def _render_learner_row(writer: TerminalWriter, row: LearnerRow) -> None:
    remarks = [note.text for note in row.grade.notes]
    for result in row.results:
        if result["problem"] and row.is_result_required(result) and not result["passed"]:
            remarks.append(f"{result['problem']}: {_get_failure_reason(result)}")
    grade_width = (21 if row.grade.manual_grades else 14) if row.grade.uses_points else 4
    heading = f"{row.learner:{_NAME_WIDTH}} {row.grade.summary_text:>{grade_width}}  "
    writer.add_line(PASS_SYMBOL if row.passed else FAIL_SYMBOL, heading, (", ".join(remarks), "dim"))
    for result in row.results:
        if result["problem"] is None:
            warning = f"{result['state']}: {result['submission']}: {result.get('message')}"
            writer.add_paragraph(warning, "yellow", indent=4)
        elif "note" in result:
            writer.add_paragraph(f"{result['problem']}: {result['note']}", "yellow", indent=4)
    if auxiliary_summary := summarize_auxiliary_files(row.auxiliary_results):
        writer.add_line("    ", (auxiliary_summary, "dim"))


def _get_failure_reason(result: Result) -> str:
    """Return the state of an ungraded `result`, the id of its first finding, or the status of its first failure."""
    if result["state"] != "graded":
        return result["state"]
    if findings := get_findings(result):
        return findings[0]["id"]
    return next((case["status"] for case in result["cases"] if case["status"] != "passed"), "failed")


def write_class_totals(statistics: ClassStatistics, stream: TextIO) -> None:
    """Write the pass rate and most common mistakes of each problem to `stream`, then the totals of the class."""
    writer = TerminalWriter.for_stream(stream)
    mistakes = statistics.mistakes.rank_by_learner_count()
    for problem, problem_statistics in statistics.problems.items():
        _render_problem_totals(writer, problem, problem_statistics)
        _render_problem_mistakes(writer, problem, mistakes)
    if cross_problem_mistakes := [mistake for mistake in mistakes if len(mistake.learners_by_problem) > 1]:
        writer.add_line(("Learners with one mistake, across problems", "bold"))
        for mistake in cross_problem_mistakes[:_MAX_COMMON_MISTAKES]:
            _render_mistake(writer, len(mistake.all_learners), mistake.id, ", ".join(mistake.learners_by_problem))
    totals = f"{statistics.passed_count:,} of {format_count(statistics.learner_count, 'learner')} passed everything."
    if (
        not statistics.problems and statistics.passed_count
    ):  # Only an assignment of manual items has no problem to fail.
        totals = f"{format_count(statistics.learner_count, 'learner')}, and no problem to grade automatically."
    for state, file_count in statistics.ungraded_file_counts.items():
        totals += f" {format_count(file_count, f'{state} file')}."
    writer.add_line((totals, "bold"))
    writer.write_to(stream)


def _render_problem_totals(writer: TerminalWriter, problem: str, statistics: ProblemStatistics) -> None:
    graded_count = len(statistics.scores)
    totals = f"{statistics.passed_count:,} of {graded_count:,} passed"
    if graded_count:
        totals += f", mean score {format_percent(sum(statistics.scores) / graded_count)}"
    if missing_count := statistics.states["missing"]:
        totals += f", {missing_count:,} missing"
    writer.add_line((f"{problem}  ", "bold"), totals)


def _render_problem_mistakes(writer: TerminalWriter, problem: str, mistakes: list[MistakeStatistics]) -> None:
    """Render those of `mistakes` that the most learners made in `problem`."""
    problem_mistakes = [mistake for mistake in mistakes if problem in mistake.learners_by_problem]
    problem_mistakes.sort(key=lambda mistake: len(mistake.learners_by_problem[problem]), reverse=True)
    for mistake in problem_mistakes[:_MAX_COMMON_MISTAKES]:
        description = mistake.group.description if mistake.group else ""
        _render_mistake(writer, len(mistake.learners_by_problem[problem]), mistake.id, description)


def _render_mistake(writer: TerminalWriter, learner_count: int, mistake_id: str, description: str) -> None:
    writer.add_line(f"  {learner_count:>6,} × {mistake_id}")
    if description:
        writer.add_paragraph(escape_to_one_line(description), "dim", indent=11)
