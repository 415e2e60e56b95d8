"""Decides whether a listed file holds code. The name decides, except for Markdown, which may be a notebook or prose."""

from grader.submissions.files import ZIP_ERRORS, FileEntry
from grader.submissions.reading import (
    MARKDOWN_SAMPLE_BYTES,
    UnreadableFileError,
    is_markdown_notebook,
    may_be_markdown_notebook,
    may_contain_code,
)
from grader.submissions.size_limits import MAX_NOTEBOOK_BYTES


def is_code_file(file: FileEntry) -> bool:
    """Return whether `file` is a Python file, a notebook of any format, or an archive."""
    if may_contain_code(file.name):
        return True
    if file.ignore_reason or not may_be_markdown_notebook(file.name):
        return False
    try:
        with file.open(MAX_NOTEBOOK_BYTES) as stream:
            return is_markdown_notebook(file.name, stream.read(MARKDOWN_SAMPLE_BYTES))
    except (UnreadableFileError, *ZIP_ERRORS):
        return False
