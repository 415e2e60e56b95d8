"""Renders one learner's answer or solution, with the same blocks as the class report."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from markupsafe import Markup

from grader.course.answers.builder import decode_text
from grader.course.review_store import Submission
from grader.models.answers import Attachment
from grader.models.results import Result, SourceLocation
from grader.models.source import Source
from grader.reports.html.code import truncate_listing
from grader.reports.html.entries import render_feedback
from grader.reports.html_renderer import get_template_environment, render_blocks_html
from grader.reports.layout import build_verdict_block
from grader.reports.listing import build_source_listing, find_suspect_locations
from grader.reports.scoring import explain_score_calculation
from grader.review.answer_markdown import render_answer_markdown, render_attached_image
from grader.review.html_filter import filter_html

MAX_HTML_FILE_BYTES = 2 * 2**20  # A larger file is only offered as a download.

_DEFINITION_PATTERN = re.compile(r"(?:def|class) +(\w+)")
_NOT_GRADED_NOTE = "This problem has not been graded for this learner."

type AttachmentReader = Callable[[str], bytes | None]  # Takes a digest.


class _Listing(NamedTuple):
    html: Markup
    line_numbers: list[int]  # For each row of `html`, its line in the source, or 0 if it stands for omitted lines.


def render_submission(
    submission: Submission, defined_names: Sequence[str], read_attachment: AttachmentReader, *, hide_names: bool
) -> str:
    """`defined_names` are those that a solution must define.

    With `hide_names`, file paths are left out, and messages that may contain one are collapsed.
    """
    environment = get_template_environment(__package__)
    if submission.answer:
        return environment.get_template("answer.html").render(
            answer=submission.answer,
            hide_names=hide_names,
            render_markdown=render_answer_markdown,
            render_image=render_attached_image,
            render_code=lambda text: _render_listing(Source(text)),
            filter_html=filter_html,
            render_html_file=lambda attachment: _render_html_file(attachment, read_attachment),
        )
    result, source = submission.result, submission.source
    if not result or result["state"] != "graded":
        note = result.get("message", "") if result else submission.platform_limit or _NOT_GRADED_NOTE
        files = _render_source_files(source, (), hide_names=hide_names) if source else []
        return environment.get_template("solution.html").render(notes=[note], hide_names=hide_names, files=files)
    result = {**result, "fix": submission.fix or result.get("fix")}
    return _render_solution(result, source, defined_names, hide_names=hide_names)


def _render_solution(result: Result, source: Source | None, defined_names: Sequence[str], *, hide_names: bool) -> str:
    notes = [result.pop("note")] if "note" in result else []
    files = []
    if source:
        # A notebook has many skipped statements, and they matter only if something raised an error.
        has_error = any(case["status"] == "error" for case in result["cases"])
        highlights = find_suspect_locations(result if has_error else {**result, "skipped": []})
        files = _render_source_files(source, highlights, hide_names=hide_names)
    else:
        notes.append("The code is not stored. Grade the submissions again to see it.")
    verdict = build_verdict_block({**result, "submission": ""} if hide_names else result)
    template = get_template_environment(__package__).get_template("solution.html")
    return template.render(
        notes=notes,
        hide_names=hide_names,
        verdict=render_blocks_html([verdict]),
        score_steps=explain_score_calculation(result),
        feedback=render_feedback(result, show_hidden=False),
        files=files,
        definition_line=_find_definition_line(source, defined_names) if source else 1,
    )


def _render_source_files(
    source: Source, highlights: Sequence[SourceLocation], *, hide_names: bool
) -> list[tuple[str, _Listing]]:
    """Return the title and the listing of `source`, and of each file that it imports."""
    files = [("", _render_listing(source, highlights))]
    for number, module in enumerate(source.local_modules, 1):
        files.append((f"Imported file {number}" if hide_names else module.path, _render_listing(module)))
    return files


def _render_html_file(attachment: Attachment, read_attachment: AttachmentReader) -> Markup:
    """Return the text of an HTML file, such as Moodle's online text. For any other `attachment` it is empty."""
    if not attachment.name.lower().endswith((".html", ".htm")) or attachment.size > MAX_HTML_FILE_BYTES:
        return Markup()
    return filter_html(decode_text(read_attachment(attachment.digest) or b""))


def _find_definition_line(source: Source, names: Sequence[str]) -> int:
    """Return the line at which the page opens `source`: the first of the last definitions of `names`."""
    lines_by_name = {
        match[1]: number
        for number, line in enumerate(source.text.split("\n"), 1)
        if (match := _DEFINITION_PATTERN.match(line)) and match[1] in names
    }
    return min(lines_by_name.values(), default=1)


def _render_listing(source: Source, highlights: Sequence[SourceLocation] = ()) -> _Listing:
    listing = build_source_listing(source, highlights)
    numbered_lines = [line._replace(line=number) for number, line in enumerate(listing.lines, 1)]
    listing = truncate_listing(listing._replace(lines=numbered_lines))
    return _Listing(render_blocks_html([listing]), [line.line or 0 for line in listing.lines])
