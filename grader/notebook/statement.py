"""Formats a problem's statement and hints as a notebook's Markdown, with their images embedded."""

import base64
import mimetypes
import textwrap

from grader.judge.cases import TestCase
from grader.markup.images import get_published_image_path, read_statement_images
from grader.markup.notebook_markdown import convert_to_notebook_markdown, format_code_block
from grader.models.answer_key import AnswerKey
from grader.practice.statement import NO_HINTS_MESSAGE, select_examples
from grader.problems.bank import ProblemBank
from grader.reports.detail import build_input_blocks
from grader.reports.examples import format_expected_values
from grader.utils.text import escape_to_one_line


class StatementFormatter:
    def __init__(self, bank: ProblemBank, answer_key: AnswerKey) -> None:
        self._answer_key = answer_key
        self._images, _ = read_statement_images(bank, answer_key)

    def format_statement(self, *, theory: bool = False, signatures: bool = True, title_suffix: str = "") -> str:
        metadata, statement = self._answer_key["card"], self._answer_key["lesson"]
        parts = [f"## {self._convert(escape_to_one_line(metadata['title']))}{title_suffix}"]
        if signatures and statement["signatures"]:
            parts.append(format_code_block("\n".join(statement["signatures"].values())))
        parts.append(self._convert(statement["statement"]))
        if examples := select_examples(self._answer_key):
            parts += ["**Examples**", format_code_block("\n\n".join(map(_format_example, examples)))]
        for title, items in (("Requirements", statement["requirements"]), ("Constraints", statement["constraints"])):
            if items:
                parts += [f"**{title}**", "\n".join(map(self._format_list_item, items))]
        if theory and statement["theory"]:
            parts += ["### Theory", self._convert(statement["theory"])]
        return "\n\n".join(parts)

    def format_hints(self, revealed_count: int) -> str:
        hints = self._answer_key["lesson"]["hints"]
        parts = [
            f"**Hint {number} of {len(hints)}**\n\n{self._convert(hint)}"
            for number, hint in enumerate(hints[:revealed_count], 1)
        ]
        return "\n\n".join(parts) or NO_HINTS_MESSAGE

    def _format_list_item(self, markdown: str) -> str:
        return "- " + textwrap.indent(self._convert(markdown), "  ").lstrip()

    def _convert(self, markdown: str) -> str:
        return convert_to_notebook_markdown(markdown, self._get_image_data_url)

    def _get_image_data_url(self, url: str) -> str | None:
        path = get_published_image_path(self._answer_key["card"]["id"], url)
        if path not in self._images:
            return None
        media_type, _ = mimetypes.guess_file_type(path)
        return f"data:{media_type};base64,{base64.b64encode(self._images[path]).decode()}"


def _format_example(example: TestCase) -> str:
    """Return code that can be pasted into a cell, with the expected values as comments."""
    code = "\n".join(block.text for block in build_input_blocks(example.base_detail))
    values = ("# → " + value.replace("\n", "\n#   ") for value in format_expected_values(example))
    return "\n".join([code, *values])
