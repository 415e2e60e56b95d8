"""Reads a file within its size limit, and decodes it to source code."""

import hashlib
import os
import re
import stat
from importlib.util import decode_source
from pathlib import Path

from grader.models.source import Source
from grader.submissions.ipython import may_have_magics, translate_magics
from grader.submissions.size_limits import (
    MAX_ARCHIVE_BYTES,
    MAX_CODE_BYTES,
    MAX_NOTEBOOK_BYTES,
    format_size_limit_message,
)
lazy from grader.submissions.cells import Cell
lazy from grader.submissions.marimo_notebook import parse_marimo_cells
lazy from grader.submissions.markdown_notebook import parse_markdown_cells
lazy from grader.submissions.notebook import NotebookError, join_cells, parse_notebook
lazy from grader.submissions.script_notebook import parse_script_cells

NOTEBOOK_SUFFIXES = (".ipynb", ".ipynb.json", ".ipynb.txt")  # A browser may append the second suffix.
CODE_SUFFIXES = (".py", *NOTEBOOK_SUFFIXES)
MARKDOWN_SUFFIXES = (".md", ".qmd", ".rmd")  # Only its content shows whether such a file is a notebook.
MARKDOWN_SAMPLE_BYTES = 2**16
ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".tar.zst")
_CHECKPOINT_SUFFIXES = (".pth.tar", ".pt.tar")  # PyTorch checkpoints, which are not archives of code.
GRADESCOPE_METADATA = "submission_metadata.yml"

_NOTEBOOK_START = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"(?:cells|nbformat\w*|metadata)"\s*:')

SYMLINK_MESSAGE = "It is a link, or lies behind one. Only the file itself is graded."


class UnreadableFileError(Exception):
    """The file cannot be graded. The message gives the reason, without the file's name."""


def get_size_limit(file_name: str) -> int:
    """Return the limit in bytes that applies before `file_name` is read. A file of any name may be a notebook."""
    return MAX_ARCHIVE_BYTES if is_archive(file_name) else MAX_NOTEBOOK_BYTES


def may_contain_code(file_name: str) -> bool:
    """Return whether `file_name` has the suffix of a Python file, a notebook or an archive."""
    return file_name.lower().endswith(CODE_SUFFIXES) or is_archive(file_name)


def may_be_markdown_notebook(file_name: str) -> bool:
    """Return whether `file_name` has one of `MARKDOWN_SUFFIXES`. A README is never taken for a notebook."""
    lowercase_name = file_name.lower()
    return lowercase_name.endswith(MARKDOWN_SUFFIXES) and not lowercase_name.rpartition(".")[0].endswith("readme")


def is_markdown_notebook(file_name: str, sample: bytes) -> bool:
    """Return whether a Markdown file is a Python notebook, from a `sample` of its first `MARKDOWN_SAMPLE_BYTES`."""
    try:
        return bool(parse_markdown_cells(file_name, _decode_markdown(sample)))
    except NotebookError:
        return True


def _decode_markdown(data: bytes) -> str:
    return data.decode("utf-8-sig", "replace").replace("\r\n", "\n")


def is_archive(file_name: str) -> bool:
    lowercase_name = file_name.lower()
    return lowercase_name.endswith(ARCHIVE_SUFFIXES) and not lowercase_name.endswith(_CHECKPOINT_SUFFIXES)


def check_size_limit(size: int, max_bytes: int) -> None:
    """Raise `UnreadableFileError` if `size` exceeds `max_bytes`."""
    if size > max_bytes:
        raise UnreadableFileError(format_size_limit_message(max_bytes))


def traverses_symlink(path: Path) -> bool:
    """Return whether `path` is a symlink, or has one among its ancestors below the working directory.

    In CI, a learner controls the symlinks below the working directory, and none above it.
    """
    working_directory = Path.cwd()
    ancestors = (ancestor for ancestor in (working_directory / path).parents if working_directory in ancestor.parents)
    return any(ancestor.is_symlink() for ancestor in ancestors) or path.is_symlink()


def read_regular_file(path: str | Path) -> bytes:
    """Return the content of `path`. Raise `UnreadableFileError` unless it is a regular file within its size limit."""
    try:
        status = os.lstat(path)
        # A symlink could point to a reference solution, and a pipe could block indefinitely.
        if not stat.S_ISREG(status.st_mode):
            raise UnreadableFileError(SYMLINK_MESSAGE if stat.S_ISLNK(status.st_mode) else "It is not a regular file.")
        check_size_limit(status.st_size, get_size_limit(os.fspath(path)))
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError as error:
        raise UnreadableFileError(f"It cannot be read: {error.strerror}.") from None


def parse_source(file_name: str, data: bytes) -> Source:
    """Return the code in `data`, which is a script or a notebook. Raise `UnreadableFileError` if it is neither."""
    is_json = file_name.lower().endswith(NOTEBOOK_SUFFIXES) or bool(_NOTEBOOK_START.match(data))
    check_size_limit(len(data), MAX_NOTEBOOK_BYTES if is_json else MAX_CODE_BYTES)
    sha256 = hashlib.sha256(data).hexdigest()
    try:
        if is_json:
            source = parse_notebook(data)
        elif file_name.lower().endswith(MARKDOWN_SUFFIXES):
            source = join_cells(_read_markdown_cells(file_name, data))
        else:
            text = _decode_script(data)
            if not (cells := read_script_cells(text)):
                return _parse_script(text, sha256)
            source = join_cells(cells)
    except NotebookError as error:
        raise UnreadableFileError(str(error)) from None
    check_size_limit(len(source.text), MAX_CODE_BYTES)
    return source._replace(sha256=sha256)


def _decode_script(data: bytes) -> str:
    if b"\0" in data:
        raise UnreadableFileError("It is binary or UTF-16, not Python source. Save it as plain text in UTF-8.")
    try:
        return decode_source(data)
    except SyntaxError, ValueError, LookupError:
        raise UnreadableFileError("It is not valid UTF-8, or its `coding:` line is wrong. Save it as UTF-8.") from None


def _read_markdown_cells(file_name: str, data: bytes) -> list[Cell]:
    cells = parse_markdown_cells(file_name, _decode_markdown(data)) if may_be_markdown_notebook(file_name) else []
    if not cells:
        raise UnreadableFileError("It is Markdown, and not a notebook with Python cells.")
    return cells


def read_script_cells(text: str) -> list[Cell]:
    """Return the cells of `text` if it is a marimo or Jupytext notebook. A plain script costs four substring tests."""
    if "marimo" in text and (cells := parse_marimo_cells(text)):
        return cells
    may_have_cells = "# %%" in text or "#%%" in text or "# jupyter:" in text
    return parse_script_cells(text) if may_have_cells else []


def parse_source_text(text: str) -> Source:
    """Return the code in the script `text`, which does not come from a file."""
    data = text.encode(errors="replace")
    check_size_limit(len(data), MAX_CODE_BYTES)
    return _parse_script(data.decode("utf-8-sig").replace("\r\n", "\n"), hashlib.sha256(data).hexdigest())


def _parse_script(text: str, sha256: str) -> Source:
    """Return the script `text` without IPython magics, which remain in a notebook that is exported as a .py file."""
    if not may_have_magics(text):
        return Source(text, sha256)
    translated = translate_magics(text.split("\n"))
    return Source("\n".join(translated.lines), sha256, magics=tuple(translated.removed_magics))
