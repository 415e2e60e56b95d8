"""Builds size-limited listings of a learner's files, so that one huge file cannot exhaust the report's size limit."""

from collections.abc import Collection, Sequence

from grader.models.results import Result, SourceLocation
from grader.models.source import Source
from grader.reports.blocks import Block, CollapsibleBlock, ListingBlock, ListingLine, make_text_block
from grader.reports.listing import build_source_listing, find_suspect_locations
from grader.utils.text import format_count, truncate_text

_MAX_LEADING_LINES = 1500
_MAX_LINES = 2 * _MAX_LEADING_LINES
_MAX_LINE_LENGTH = 500
_CONTEXT_LINES = 20
_MAX_LOCAL_MODULES = 10


def build_source_blocks(source: Source, result: Result) -> list[Block]:
    """Return `source` with the suspect lines of `result` highlighted, followed by its local modules."""
    blocks: list[Block] = [truncate_listing(build_source_listing(source, find_suspect_locations(result)))]
    for module in source.local_modules[:_MAX_LOCAL_MODULES]:
        blocks.append(CollapsibleBlock(module.path, [truncate_listing(build_source_listing(module, ()))]))
    if omitted_modules := source.local_modules[_MAX_LOCAL_MODULES:]:
        blocks.append(make_text_block(f"And {format_count(len(omitted_modules), 'more file')}.", "note"))
    return blocks


def build_candidate_blocks(candidates: Sequence[Source]) -> list[Block]:
    """Return a collapsed listing of each of `candidates`, the files that answer a problem but were not graded."""
    return [
        CollapsibleBlock(f"Not graded: {source.path}", [build_highlighted_listing(source, ())]) for source in candidates
    ]


def build_highlighted_listing(source: Source, line_numbers: Collection[int]) -> ListingBlock:
    """Return `source` with `line_numbers` highlighted. They count the lines of `source.text`, not of a cell."""
    locations: list[SourceLocation] = [
        {"file": "", "cell": cell, "line": line} for cell, line in map(source.get_cell_and_line, line_numbers)
    ]
    return truncate_listing(build_source_listing(source, locations))


def truncate_listing(listing: ListingBlock) -> ListingBlock:
    """Reduce a long `listing` to its leading lines and the context of its highlighted lines."""
    highlighted_indices = [index for index, line in enumerate(listing.lines) if line.highlight][:_MAX_LEADING_LINES]
    context_indices = {*range(index - _CONTEXT_LINES, index + _CONTEXT_LINES + 1) for index in highlighted_indices}
    lines: list[ListingLine] = []
    omitted_count = 0
    for index, line in enumerate(listing.lines):
        if index < _MAX_LEADING_LINES or (index in context_indices and len(lines) < _MAX_LINES):
            lines += _build_omission_lines(omitted_count)
            lines.append(line._replace(text=truncate_text(line.text, _MAX_LINE_LENGTH)))
            omitted_count = 0
        else:
            omitted_count += 1
    return ListingBlock(lines + _build_omission_lines(omitted_count))


def _build_omission_lines(omitted_count: int) -> list[ListingLine]:
    """Return a placeholder for `omitted_count` lines, or an empty list if it is 0."""
    return [ListingLine("…", f"({format_count(omitted_count, 'line')} left out)")] if omitted_count else []
