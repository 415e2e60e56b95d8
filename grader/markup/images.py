"""Locates and reads the images of a problem statement.

Images are stored inside the problem bank's directory. A published copy has one image directory per problem.
"""

import os
import posixpath
import re
from collections.abc import Iterator
from urllib.parse import unquote

from grader.markup.markdown import get_markdown_parser, walk_tokens
from grader.models.answer_key import AnswerKey, ProblemStatement
from grader.problems.bank import ProblemBank
from grader.problems.published import get_image_directory_name
from grader.problems.support_files import SupportFileError, read_support_files
from grader.utils.text import truncate_text

_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".svg")


def get_published_image_path(problem: str, url: str) -> str:
    """Return the relative path, in a published copy, of the image that `problem` references as `url`."""
    return f"{get_image_directory_name(problem)}/{_normalize_url_path(url)}"


def resolve_image_location(bank: ProblemBank, problem: str, url: str) -> str:
    """Return the absolute path of the image at `url`, or `url` itself if it points outside `bank`."""
    if not _is_inside_bank(url):
        return url
    return str(bank.directory.resolve() / _get_path_in_bank(bank, problem, url))


def read_statement_images(bank: ProblemBank, key: AnswerKey) -> tuple[dict[str, bytes], list[str]]:
    """Return the contents of the images of `key` by published path, and a message for each unreadable image."""
    problem = key["card"]["id"]
    images = {}
    error_messages = []
    for url in dict.fromkeys(_iter_image_urls(key["lesson"])):
        try:
            images[get_published_image_path(problem, url)] = _read_image(bank, problem, url)
        except SupportFileError as error:
            error_messages.append(f"An image will not show: {error}")
    return images, error_messages


def list_markdown_fields(statement: ProblemStatement) -> list[tuple[str, str]]:
    """Return a (label, Markdown) pair for each part of `statement`. The label, such as "hint 2", is for messages."""
    fields = [("the statement", statement["statement"]), ("the theory", statement["theory"])]
    for kind, texts in (
        ("requirement", statement["requirements"]),
        ("constraint", statement["constraints"]),
        ("hint", statement["hints"]),
    ):
        fields += [(f"{kind} {number}", text) for number, text in enumerate(texts, 1)]
    return fields


def _iter_image_urls(statement: ProblemStatement) -> Iterator[str]:
    for _, markdown in list_markdown_fields(statement):
        if "![" in markdown:
            tokens = walk_tokens(get_markdown_parser().parse(markdown))
            yield from (str(token.attrGet("src")) for token in tokens if token.type == "image")


def _read_image(bank: ProblemBank, problem: str, url: str) -> bytes:
    display_url = truncate_text(unquote(url), 80)
    if not _is_inside_bank(url):
        raise SupportFileError(f"`{display_url}` is not inside the problem directory. Copy the image there.")
    path = _get_path_in_bank(bank, problem, url)
    if not path.lower().endswith(_IMAGE_SUFFIXES) or os.path.isdir(bank.directory / path):
        raise SupportFileError(
            f"`{display_url}` is not an image: a file whose name ends in one of {', '.join(_IMAGE_SUFFIXES)}."
        )
    (content,) = read_support_files(bank.directory / problem, [path]).values()
    return content


def _normalize_url_path(url: str) -> str:
    return posixpath.normpath(unquote(url))


def _is_inside_bank(url: str) -> bool:
    """Return whether `url` is a relative path with no scheme, leading `../`, backslash or NUL."""
    return not re.search(r"^[A-Za-z][-+.A-Za-z0-9]*:|^/|^\.\./|\\|\0", _normalize_url_path(url))


def _get_path_in_bank(bank: ProblemBank, problem: str, url: str) -> str:
    return get_published_image_path(problem, url) if bank.is_published else _normalize_url_path(url)
