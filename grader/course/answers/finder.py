"""Finds the answer to each manual item among one learner's files."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import partial
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from grader.course.answers.builder import (
    MARKDOWN_SUFFIXES,
    MAX_TEXT_LENGTH,
    AnswerBuilder,
    ExtractedAnswer,
    decode_text,
    get_display_path,
)
from grader.course.answers.documents import (
    Cell,
    contains_words,
    parse_notebook_cells,
    select_labelled_cells,
    select_otter_question,
    select_section,
    split_words,
)
from grader.course.manual_items import ManualItem
from grader.submissions.files import DOCUMENT_SUFFIXES
from grader.submissions.notebook import NotebookError
from grader.submissions.reading import NOTEBOOK_SUFFIXES, UnreadableFileError, is_archive, read_script_cells
from grader.submissions.selection import CANVAS_DUPLICATE_SUFFIX
from grader.submissions.uploads import Attempt, Upload

MAX_FILES = 20  # In one answer.
MAX_SEARCHED_BYTES = 128 * 2**20  # Of one learner's notebooks and Markdown files.

_BOILERPLATE_NAME_PATTERN = re.compile(r"(?i)(requirements.*|licen[cs]e|changelog)\.\w+")
_GUESS_NOTE = "No answer was found in the expected location, so these are the learner's other documents."

type _CellSelector = Callable[[Sequence[Cell]], Sequence[Cell]]


class FoundAnswer(NamedTuple):
    extracted: ExtractedAnswer
    attempt: Attempt
    is_guess: bool


def find_answers(uploads: Iterable[Upload], items: Mapping[str, ManualItem]) -> dict[str, FoundAnswer]:
    """Return the answers that one learner's `uploads` have to `items`, each from the latest attempt that has one."""
    files = [upload for upload in uploads if not (upload.file.ignore_reason or is_archive(upload.name))]
    files.sort(key=attrgetter("attempt"), reverse=True)
    reader = _DocumentReader()
    answers: dict[str, FoundAnswer] = {}
    guesses: dict[str, FoundAnswer] = {}
    for attempt, attempt_files in groupby(files, attrgetter("attempt")):
        finder = _AttemptFinder(list(attempt_files), items, reader)
        found = {item: answer for item in items if (answer := finder.find_answer(item))}
        answers = {item: FoundAnswer(answer, attempt, is_guess=False) for item, answer in found.items()} | answers
        unanswered = [item for item in items if item not in answers and item not in guesses]
        if unanswered and (guess := finder.guess_answer({*answer.files for answer in found.values()})):
            guesses |= dict.fromkeys(unanswered, FoundAnswer(guess, attempt, is_guess=True))
    return guesses | answers


def is_notebook_name(name: str) -> bool:
    return name.lower().endswith(NOTEBOOK_SUFFIXES)


def _has_cells(upload: Upload) -> bool:
    return is_notebook_name(upload.name) or upload.name.lower().endswith(MARKDOWN_SUFFIXES)


class _DocumentReader:
    """Parses each of one learner's notebooks and Markdown files once. A plain script has no cells."""

    def __init__(self) -> None:
        self._documents: dict[str, list[Cell] | str] = {}
        self._byte_count = 0

    def read_cells(self, upload: Upload) -> list[Cell] | str:
        """Return the cells of `upload`, or the reason why it cannot be read."""
        path = upload.file.display_path
        if path not in self._documents:
            try:
                self._documents[path] = self._parse_cells(upload)
            except (UnreadableFileError, NotebookError) as error:
                self._documents[path] = str(error)
        return self._documents[path]

    def _parse_cells(self, upload: Upload) -> list[Cell]:
        if self._byte_count > MAX_SEARCHED_BYTES:
            raise UnreadableFileError(f"It is past the limit of {MAX_SEARCHED_BYTES // 2**20} MB of documents.")
        data = upload.file.read_bytes()
        self._byte_count += len(data)
        if is_notebook_name(upload.name):
            return parse_notebook_cells(data)
        text = decode_text(data)[: MAX_TEXT_LENGTH + 1]
        if _has_cells(upload):
            return [Cell(None, "markdown", text)]
        cells = sorted(read_script_cells(text))  # A marimo notebook's are in the order in which they run.
        return [Cell(cell.number, cell.kind.lower(), cell.text.rstrip()) for cell in cells]


class _AttemptFinder:
    def __init__(self, uploads: Sequence[Upload], items: Mapping[str, ManualItem], reader: _DocumentReader) -> None:
        self._uploads = uploads
        self._items = items
        self._reader = reader
        self._uploads_by_name = {name: upload for upload in reversed(uploads) for name in _get_original_names(upload)}

    def find_answer(self, item_id: str) -> ExtractedAnswer | None:
        item = self._items[item_id]
        uploads = [upload for upload in self._uploads if not item.file or _matches_glob(upload, item.file)]
        if item.file and not (item.cell or item.question or item.heading):
            return self._extract_files(uploads)
        named_uploads = [upload for upload in uploads if contains_words(_split_stem(upload), split_words(item_id))]
        searched_uploads = [upload for upload in uploads if _has_cells(upload) or upload.name.lower().endswith(".py")]
        for selector in self._list_selectors(item_id):
            selections = [
                (upload, selected)
                for upload in searched_uploads
                if not isinstance(cells := self._reader.read_cells(upload), str) and (selected := selector(cells))
            ]
            if selections:
                return self._extract_selections(selections, named_uploads)
        return self._extract_files(named_uploads)

    def guess_answer(self, used_files: set[str]) -> ExtractedAnswer | None:
        """Return the notebooks, and the documents that are not among the `used_files` of other answers."""
        documents = [
            upload
            for upload in self._uploads
            if upload.name.lower().endswith(DOCUMENT_SUFFIXES)
            and not (is_notebook_name(upload.name) or _BOILERPLATE_NAME_PATTERN.fullmatch(upload.name))
            and get_display_path(upload) not in used_files
        ]
        notebooks = [upload for upload in self._uploads if is_notebook_name(upload.name)]
        return self._extract_files([*documents, *notebooks], _GUESS_NOTE)

    def _list_selectors(self, item_id: str) -> list[_CellSelector]:
        """Return the ways to find the cells of `item_id`: those that the assignment names, then the defaults."""
        item = self._items[item_id]
        others = {other_id: other for other_id, other in self._items.items() if other_id != item_id}
        select_titled_section = partial(
            select_section,
            other_titles=[other.heading or other.title or other_id for other_id, other in others.items()],
            other_labels={other.cell or other_id for other_id, other in others.items()},
        )
        selectors: list[_CellSelector] = []
        if item.cell:
            selectors.append(partial(select_labelled_cells, label=item.cell))
        if item.question:
            selectors.append(partial(select_otter_question, number=item.question))
        if item.heading:
            selectors.append(partial(select_titled_section, title=item.heading))
        selectors.append(partial(select_labelled_cells, label=item_id))
        titles = filter(None, (item.title, item_id))
        return [*selectors, *(partial(select_titled_section, title=title) for title in titles)]

    def _extract_selections(
        self, selections: Sequence[tuple[Upload, Sequence[Cell]]], named_uploads: Sequence[Upload]
    ) -> ExtractedAnswer:
        """Return the cells of `selections`, and the documents that are named after the item, each in full."""
        whole_files = [
            upload
            for upload in named_uploads
            if upload.name.lower().endswith(DOCUMENT_SUFFIXES) and not is_notebook_name(upload.name)
        ]
        builder = AnswerBuilder(self._uploads_by_name)
        for upload, cells in selections[:MAX_FILES]:
            if upload not in whole_files:
                builder.add_cells(upload, cells)
        self._add_files(builder, whole_files)
        return builder.build_answer()

    def _extract_files(self, uploads: Sequence[Upload], *notes: str) -> ExtractedAnswer | None:
        if not uploads:
            return None
        builder = AnswerBuilder(self._uploads_by_name)
        builder.notes += notes
        self._add_files(builder, uploads)
        return builder.build_answer()

    def _add_files(self, builder: AnswerBuilder, uploads: Sequence[Upload]) -> None:
        if len(uploads) > MAX_FILES:
            builder.notes.append(f"Only {MAX_FILES} of its {len(uploads):,} files were stored.")
        for upload in uploads[:MAX_FILES]:
            if not _has_cells(upload):
                builder.add_file(upload)
            elif isinstance(cells := self._reader.read_cells(upload), str):
                builder.add_unreadable_file(upload, cells)
            else:
                builder.add_cells(upload, cells)


def _get_original_names(upload: Upload) -> set[str]:
    """Return the case-folded name of `upload`, and the one that it had if Canvas has numbered it as a duplicate."""
    name = upload.name.casefold()
    return {name, CANVAS_DUPLICATE_SUFFIX.sub("", name)} if upload.attachment_id else {name}


def _split_stem(upload: Upload) -> tuple[str, ...]:
    return split_words(upload.name.rpartition(".")[0] or upload.name)


def _matches_glob(upload: Upload, glob: str) -> bool:
    """Return whether `glob` matches the end of the path of `upload`, from the start of a name or of a word in it."""
    pattern = glob.casefold()
    paths = ("/".join(("", *upload.path_parts[:-1], name)).casefold() for name in _get_original_names(upload))
    return any(fnmatchcase(path, f"*[/_ -]{pattern}") for path in paths)
