"""Renders a learner's entry in the class report: a heading, and a body with the grade, feedback and source code."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import msgspec
from markupsafe import Markup

from grader.models.results import Result, format_percent, get_findings
from grader.models.source import Source
from grader.reports.grades import GradeNote, explain_grade_calculation
from grader.reports.html.code import build_candidate_blocks, build_source_blocks
from grader.reports.html.fragments import CompressedFragment, render_compressed_template
from grader.reports.html.overview import get_histogram_bin, get_score_color
from grader.reports.html_renderer import render_blocks_html
from grader.reports.layout import build_result_blocks, build_verdict_block
from grader.reports.notes import collect_grade_notes
from grader.reports.rows import LearnerRow
from grader.reports.scoring import explain_score_calculation
from grader.utils.text import truncate_text

_MAX_UNMATCHED_FILES = 20
_MAX_NOTES_PER_PROBLEM = 4
_MAX_FEEDBACK_HTML_LENGTH = 2**20  # Per result, so that one learner's output cannot exhaust the report's size limit.
_MAX_SEARCH_TEXT_LENGTH = 200  # Per message.
_LEARNER_SPECIFIC_KEYS = ("learner", "submission", "source_sha256")


class DisplayedSolution(NamedTuple):
    """Everything that the report may display about one graded solution."""

    result: Result
    source: Source | None
    other_candidates: Sequence[Source]  # The files that also answer the problem, but were not graded.
    shows_hidden: bool  # If true, `result` contains its hidden cases in full.


class Badge(NamedTuple):
    text: str
    css_class: str


class LearnerHeading(NamedTuple):
    """The part of an entry that is visible while it is collapsed."""

    learner: str
    grade_text: str
    score: float
    filter_tags: list[str]
    badges: list[Badge]
    search_text: str  # Searched in addition to the name and the badges.


class _SolutionPanel(NamedTuple):
    passed: bool
    verdict: Markup
    score_steps: list[str]
    feedback: Markup
    code: Markup


def render_learner_entries(
    rows: list[tuple[LearnerRow, list[DisplayedSolution]]],
) -> list[tuple[LearnerHeading, CompressedFragment]]:
    """Return the heading and body for each of `rows`. This uses no other state, so it can run in a worker process."""
    entries = []
    for row, solutions in rows:
        notes = collect_grade_notes(row)
        entries.append((_build_learner_heading(row, notes), _render_entry_body(row, notes, solutions)))
    return entries


def _build_learner_heading(row: LearnerRow, notes: Sequence[GradeNote]) -> LearnerHeading:
    problem_results = [result for result in row.results if result["problem"]]
    unmatched_results = [result for result in row.results if not result["problem"]]
    concerns = list(dict.fromkeys(note.concern for note in notes if note.concern))

    filter_tags = ["passed" if row.passed else "failed"]
    if row.grade.has_score:
        filter_tags.append(f"band{get_histogram_bin(row.score)}")
    if concerns:
        filter_tags += ["concern", *(concern.replace(" ", "-") for concern in concerns)]
    badges = [_build_result_badge(result) for result in problem_results]
    badges += [
        Badge(concern, "flag") for concern in concerns if not any(badge.text.endswith(concern) for badge in badges)
    ]
    for problem, grade in row.grade.problem_grades.items():
        if grade.override is not None and not grade.is_manual:
            badges.append(Badge(f"{problem} overridden", "cyan"))
            filter_tags.append("overridden")
    search_text = _build_search_text(
        problem_results + unmatched_results[:_MAX_UNMATCHED_FILES], notes[:_MAX_UNMATCHED_FILES]
    )
    return LearnerHeading(row.learner, row.grade.summary_text, row.score, filter_tags, badges, search_text)


def _render_entry_body(
    row: LearnerRow, notes: Sequence[GradeNote], solutions: Sequence[DisplayedSolution]
) -> CompressedFragment:
    problem_count = sum(1 for result in row.results if result["problem"])
    max_notes = _MAX_UNMATCHED_FILES + _MAX_NOTES_PER_PROBLEM * problem_count
    return render_compressed_template(
        "entry.html",
        grade_text=row.grade.summary_text,
        grade_steps=explain_grade_calculation(row.grade) if row.grade.uses_points or problem_count > 1 else [],
        notes=notes[:max_notes],
        omitted_note_count=len(notes[max_notes:]),
        panels=[_render_solution_panel(solution) for solution in solutions],
    )


def _render_solution_panel(solution: DisplayedSolution) -> _SolutionPanel:
    result = solution.result
    code_blocks = build_source_blocks(solution.source, result) if solution.source else []
    return _SolutionPanel(
        passed=result["passed"],
        verdict=render_blocks_html([build_verdict_block(result)]),
        score_steps=explain_score_calculation(result),
        feedback=render_feedback(result, show_hidden=solution.shows_hidden),
        code=render_blocks_html(code_blocks + build_candidate_blocks(solution.other_candidates)),
    )


def render_feedback(result: Result, *, show_hidden: bool) -> Markup:
    """Render `result` without its verdict, and so without the learner's name or the path of the solution."""
    anonymized_result = {key: value for key, value in result.items() if key not in _LEARNER_SPECIFIC_KEYS}
    return _render_feedback_html(msgspec.json.encode(anonymized_result), show_hidden=show_hidden)


@lru_cache(maxsize=64)
def _render_feedback_html(result_json: bytes, *, show_hidden: bool) -> Markup:
    """Render an anonymized result, without its verdict. This is cached, since many learners have identical results."""
    result: Result = {"submission": None, **msgspec.json.decode(result_json)}  # type: ignore[typeddict-item]
    if not result["passed"]:
        html = render_blocks_html(build_result_blocks(result, "collapsible", show_hidden=show_hidden)[1:])
        if len(html) <= _MAX_FEEDBACK_HTML_LENGTH:
            return html
    return render_blocks_html(build_result_blocks(result, "brief", show_hidden=show_hidden)[1:])


def _build_result_badge(result: Result) -> Badge:
    problem = result["problem"]
    if result["state"] != "graded":
        return Badge(f"{problem} {result['state']}", "dim")
    if result["passed"]:
        return Badge(f"{problem} ✓", "green")
    text = f"{problem} {format_percent(result['score'])}"
    if "message" in result:
        text += " · did not load"
    elif findings := get_findings(result):
        text += f" · {findings[0]['id']}"
    return Badge(text, get_score_color(min(result["score"], 0.99)))  # A failed result is never green.


def _build_search_text(results: Sequence[Result], notes: Sequence[GradeNote]) -> str:
    """Join the distinct notes, paths and messages that the report's search box matches."""
    texts = [note.text for note in notes]
    for result in results:
        counterexample = result["counterexample"] or {}
        texts += [result["submission"] or "", result.get("message", ""), counterexample.get("message", "")]
    return " ".join(dict.fromkeys(truncate_text(text, _MAX_SEARCH_TEXT_LENGTH) for text in texts if text))
