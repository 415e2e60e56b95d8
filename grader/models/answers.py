"""A learner's answer to a manual item. The course database stores these structs by field name.

Every string in them comes from a submission, and is neither escaped nor sanitized.
"""

from typing import Literal

from msgspec import Struct


class Attachment(Struct, frozen=True, omit_defaults=True):
    """Binary content, which is stored once under its `digest`."""

    digest: str
    media_type: str  # From the file's suffix or the notebook's key. The content is not verified to match.
    size: int
    name: str = ""  # A file's name, or the URL by which Markdown refers to it, such as `attachment:plot.png`.


class CellOutput(Struct, frozen=True, omit_defaults=True):
    """One saved output of a code cell."""

    kind: Literal["stream", "error", "display"]
    texts: dict[str, str] = {}  # By media type: text/plain, text/markdown, text/latex or text/html.
    image: Attachment | None = None  # PNG, JPEG, GIF, WebP or SVG. It is preferred to `texts`.


class AnswerPart(Struct, frozen=True, omit_defaults=True):
    """A notebook cell, or a whole file."""

    kind: Literal["markdown", "code", "text", "file"]  # A `file` has no `text`, and exactly one attachment.
    file: str  # The display path of the submitted file. It may contain the learner's name.
    text: str = ""
    cell: int | None = None  # From 1, counting every cell of the notebook.
    outputs: tuple[CellOutput, ...] = ()
    attachments: tuple[Attachment, ...] = ()  # For Markdown, the images that it refers to.


class Answer(Struct, frozen=True, omit_defaults=True):
    parts: tuple[AnswerPart, ...] = ()
    notes: tuple[str, ...] = ()  # For the person who grades it, such as what was omitted because of a limit.
