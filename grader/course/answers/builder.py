"""Converts cells and files to an `Answer`, within the limits for one answer."""

import binascii
import hashlib
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple
from urllib.parse import unquote

from grader.course.answers.documents import Cell, join_text
from grader.models.answers import Answer, AnswerPart, Attachment, CellOutput
from grader.submissions.reading import UnreadableFileError
from grader.submissions.uploads import Upload
from grader.utils.text import detect_unicode_encoding, escape_to_one_line, strip_memory_addresses

MAX_PARTS = 200  # Cells and files.
MAX_OUTPUTS = 1000  # Outputs and attachments.
MAX_TEXT_LENGTH = 2**20
MAX_OUTPUT_TEXT_LENGTH = 50_000  # For each form of one output, so that a training log cannot displace the answer.
MAX_ATTACHMENT_BYTES = 32 * 2**20

MARKDOWN_SUFFIXES = (".md", ".markdown", ".rmd", ".qmd")
_TEXT_SUFFIXES = (".txt", ".tex", ".rst", ".csv", ".py")
_MEDIA_TYPES = {
    "png": "image/png",
    "jpg": "image/jpeg",
    "jpeg": "image/jpeg",
    "gif": "image/gif",
    "webp": "image/webp",
    "svg": "image/svg+xml",
    "pdf": "application/pdf",
}
_IMAGE_TYPES = [media_type for media_type in _MEDIA_TYPES.values() if media_type.startswith("image/")]
_TEXT_TYPES = ("text/plain", "text/markdown", "text/latex", "text/html")
_IMAGE_URL_PATTERN = re.compile(
    r"""!\[[^\]\n]{0,500}\]\( ?(?:<([^<>\n]{1,500})>|([^\s()]{1,500}))|<img\b[^<>]{0,500}?src=["']([^"'<>]{1,500})"""
)
_ANSI_ESCAPE_PATTERN = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_WINDOWS_CHARACTERS = {0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(0x80, 0x100)}
_LIMIT_NOTE = (
    f"Part of it was not stored. The limits for one answer are {MAX_PARTS} cells or files, {MAX_OUTPUTS:,} outputs, "
    f"{MAX_TEXT_LENGTH // 2**20} MB of text and {MAX_ATTACHMENT_BYTES // 2**20} MB of attachments."
)


class ExtractedAnswer(NamedTuple):
    answer: Answer
    digest: str  # Of the content, including what was not stored, and not of file names or cell numbers.
    contents: dict[str, bytes]  # Of the attachments, by digest.
    files: tuple[str, ...]  # The display paths of every file that was used.


def get_display_path(upload: Upload) -> str:
    return escape_to_one_line(upload.file.display_path)


def decode_text(data: bytes) -> str:
    """Decode UTF-8 or UTF-16. A byte that is invalid in UTF-8 is read as Windows-1252, which Word saves text in."""
    encoding = detect_unicode_encoding(data)
    text = data.decode(encoding, errors="replace" if encoding == "utf-16" else "surrogateescape")
    return text.translate(_WINDOWS_CHARACTERS).replace("\r\n", "\n")


class AnswerBuilder:
    def __init__(self, uploads_by_name: Mapping[str, Upload]) -> None:
        """`uploads_by_name` has the files that Markdown may refer to, by case-folded name."""
        self.notes: list[str] = []
        self._uploads_by_name = uploads_by_name
        self._parts: list[AnswerPart] = []
        self._contents: dict[str, bytes] = {}
        self._files: list[str] = []
        self._hash = hashlib.sha256()
        self._text_length = self._attachment_bytes = self._output_count = 0

    def build_answer(self) -> ExtractedAnswer:
        answer = Answer(tuple(self._parts), tuple(dict.fromkeys(self.notes)))
        return ExtractedAnswer(answer, self._hash.hexdigest()[:16], self._contents, tuple(dict.fromkeys(self._files)))

    def add_cells(self, upload: Upload, cells: Iterable[Cell]) -> None:
        path = get_display_path(upload)
        self._files.append(path)
        for cell in cells:
            text = self._limit_text(cell.text, MAX_TEXT_LENGTH)
            if len(self._parts) == MAX_PARTS:
                self.notes.append(_LIMIT_NOTE)
            elif cell.cell_type == "markdown":
                self._parts.append(AnswerPart("markdown", path, text, cell.number, (), self._collect_images(cell)))
            elif cell.cell_type == "code":
                outputs = (self._convert_output(output) for output in cell.outputs if isinstance(output, dict))
                self._parts.append(AnswerPart("code", path, text, cell.number, tuple(filter(None, outputs))))
            else:
                self._parts.append(AnswerPart("text", path, text, cell.number))

    def add_file(self, upload: Upload) -> None:
        """Add the whole of a file that is neither a notebook nor Markdown."""
        path = get_display_path(upload)
        if not upload.name.lower().endswith(_TEXT_SUFFIXES):
            if attachment := self._attach_file(upload, upload.name):
                self._parts.append(AnswerPart("file", path, attachments=(attachment,)))
        elif (data := self._read_file(upload)) is not None:
            text = self._limit_text(decode_text(data), MAX_TEXT_LENGTH)
            self._parts.append(AnswerPart("code" if upload.name.lower().endswith(".py") else "text", path, text))

    def add_unreadable_file(self, upload: Upload, reason: str) -> None:
        self._hash.update(reason.encode(errors="replace"))
        self.notes.append(f"{escape_to_one_line(upload.name)} was not stored. {reason}")

    def _read_file(self, upload: Upload) -> bytes | None:
        try:
            data = upload.file.read_bytes()
        except UnreadableFileError as error:
            self.add_unreadable_file(upload, str(error))
            return None
        self._files.append(get_display_path(upload))
        return data

    def _attach_file(self, upload: Upload, name: str) -> Attachment | None:
        if self._attachment_bytes > MAX_ATTACHMENT_BYTES:  # Reading more would only take time.
            return None
        data = self._read_file(upload)
        media_type = _MEDIA_TYPES.get(upload.name.rpartition(".")[2].lower(), "application/octet-stream")
        return None if data is None else self._attach_bytes(data, media_type, escape_to_one_line(name))

    def _attach_bytes(self, data: bytes, media_type: str, name: str) -> Attachment | None:
        digest = hashlib.sha256(data).hexdigest()[:32]
        self._hash.update(digest.encode())
        self._output_count += 1
        if digest not in self._contents:
            self._attachment_bytes += len(data)
        if self._attachment_bytes > MAX_ATTACHMENT_BYTES or self._output_count > MAX_OUTPUTS:
            self.notes.append(_LIMIT_NOTE)
            return None
        self._contents[digest] = data
        return Attachment(digest, media_type, len(data), name)

    def _attach_bundle_image(self, bundle: object, name: str = "") -> Attachment | None:
        """Attach the image in a notebook's mapping from media types to data, if it has one."""
        for media_type in _IMAGE_TYPES:
            if not (isinstance(bundle, dict) and (text := join_text(bundle.get(media_type)))):
                continue
            try:
                is_svg_text = media_type == "image/svg+xml" and "<" in text  # An attached SVG is in Base64.
                return self._attach_bytes(text.encode() if is_svg_text else binascii.a2b_base64(text), media_type, name)
            except ValueError:
                self.notes.append("An image in the notebook is damaged.")
        return None

    def _collect_images(self, cell: Cell) -> tuple[Attachment, ...]:
        """Return the images that `cell` refers to. A path is matched by its last name, as an LMS flattens paths."""
        attachments = []
        urls = dict.fromkeys("".join(groups) for groups in _IMAGE_URL_PATTERN.findall(cell.text[:MAX_TEXT_LENGTH]))
        for url in list(urls)[:MAX_OUTPUTS]:
            if url.startswith("attachment:"):
                name, bundles = url.removeprefix("attachment:"), cell.attachments or {}
                attachments.append(self._attach_bundle_image(bundles.get(name) or bundles.get(unquote(name)), url))
            elif ":" not in url and (upload := self._uploads_by_name.get(unquote(url).rpartition("/")[2].casefold())):
                attachments.append(self._attach_file(upload, url))
            elif not url.startswith("data:"):
                self.notes.append(f"The image {escape_to_one_line(url)} was not submitted.")
        return tuple(filter(None, attachments))

    def _convert_output(self, output: dict[str, Any]) -> CellOutput | None:
        self._output_count += 1
        if self._output_count > MAX_OUTPUTS:
            self.notes.append(_LIMIT_NOTE)
            return None
        output_type, bundle = output.get("output_type"), output.get("data")
        if output_type == "stream":
            return CellOutput("stream", {"text/plain": self._limit_output_text(output.get("text"))})
        if output_type == "error":
            return CellOutput("error", {"text/plain": self._limit_output_text(_get_error_lines(output))})
        if not isinstance(bundle, dict):
            return None
        texts = {key: self._limit_output_text(bundle[key]) for key in _TEXT_TYPES if key in bundle}
        image = self._attach_bundle_image(bundle)
        if not (image or texts):
            self.notes.append("An output has no image or text, as is usual for an interactive plot.")
            return None
        return CellOutput("display", texts, image)

    def _limit_output_text(self, value: object) -> str:
        text = strip_memory_addresses(_ANSI_ESCAPE_PATTERN.sub("", join_text(value)))
        return self._limit_text(text, MAX_OUTPUT_TEXT_LENGTH)

    def _limit_text(self, text: str, max_length: int) -> str:
        self._hash.update(text.encode() + b"\0")
        remaining_length = MAX_TEXT_LENGTH - self._text_length
        if len(text) > remaining_length <= max_length:
            self.notes.append(_LIMIT_NOTE)
        elif len(text) > max_length:
            self.notes.append(f"An output was cut at {max_length:,} characters.")
        text = text[: min(max_length, remaining_length)]
        self._text_length += len(text)
        return text


def _get_error_lines(output: dict[str, Any]) -> list[str]:
    return [join_text(output.get("ename")), ": ", join_text(output.get("evalue"))]
