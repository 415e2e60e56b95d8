"""Builds listings of a learner's source code: the lines of a fix, or a whole file with highlighted lines."""

from collections.abc import Iterable, Iterator

from grader.models.results import Fix, LineChange, Result, SourceLocation
from grader.models.source import Source
from grader.reports.blocks import Block, CollapsibleBlock, ListingBlock, ListingLine, SectionBlock, make_text_block
from grader.reports.detail import get_solution_line_number
from grader.utils.text import escape_unprintable


def build_fix_blocks(fix: Fix) -> list[Block]:
    """Return the section that shows the lines to change, with the edit itself if `fix` includes it."""
    lines = [
        ListingLine(
            label=_format_line_label(location["cell"], location["line"]),
            text=location["text"],
            start=location["start"],
            end=location["end"],
            highlight="marked",
            line=get_solution_line_number(location),
        )
        for location in fix["marked"]
    ]
    blocks: list[Block] = [make_text_block(fix["message"]), ListingBlock(lines)]
    if changes := fix.get("changes"):
        diff_lines = [*_build_diff_lines(change) for change in changes]
        blocks.append(CollapsibleBlock("Show the change", [ListingBlock(diff_lines)]))
    return [SectionBlock("Where to look", blocks, "fix")]


def build_source_listing(source: Source, highlights: Iterable[SourceLocation]) -> ListingBlock:
    """Return all lines of `source`. Locations in `highlights` are highlighted, unless they are in another file."""
    highlighted_lines = {(location["cell"], location["line"]) for location in highlights if not location["file"]}
    lines = []
    for file_line_number, text in enumerate(source.text.rstrip("\n").split("\n"), 1):
        cell, line_number = source.get_cell_and_line(file_line_number)
        code = escape_unprintable(text.removesuffix("\r").expandtabs(4))
        label = _format_line_label(cell, line_number)
        lines.append(ListingLine(label, code, highlight="marked" if (cell, line_number) in highlighted_lines else ""))
    return ListingBlock(lines)


def find_suspect_locations(result: Result) -> list[SourceLocation]:
    """Return the lines of the fix, the skipped statements, and the solution's innermost frame in each traceback."""
    locations: list[SourceLocation] = []
    if fix := result.get("fix"):
        locations += fix["marked"]
    locations += result.get("skipped", ())
    for detail in (result, result["counterexample"], *result["cases"]):
        if detail:
            solution_frames = [location for location in detail.get("places", ()) if not location["file"]]
            locations += solution_frames[-1:]
    return locations


def _build_diff_lines(change: LineChange) -> Iterator[ListingLine]:
    for line_number, text in enumerate(change["before"], change["line"]):
        yield ListingLine(_format_line_label(change["cell"], line_number), text, highlight="removed")
    for line_number, text in enumerate(change["after"], change["line"]):
        yield ListingLine(_format_line_label(change["cell"], line_number), text, highlight="added")


def _format_line_label(cell: int | None, line_number: int) -> str:
    return str(line_number) if cell is None else f"[{cell}] {line_number}"
