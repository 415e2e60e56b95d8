"""Renders index.html: the list of problems, and a `<template>` element for each problem's lesson.

The site is a single page, so that Python stays loaded when the learner moves between problems.
"""

import hashlib
import json
from base64 import b64encode
from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple
from urllib.parse import quote

from markdown_it.token import Token
from markupsafe import Markup

from grader.judge.cases import TestCase
from grader.markup.html import HtmlRenderer
from grader.markup.images import get_published_image_path
from grader.markup.inline import parse_inline_spans, render_plain_text
from grader.markup.markdown import get_markdown_parser
from grader.models.answer_key import AnswerKey, ProblemMetadata
from grader.reports.detail import build_input_blocks
from grader.reports.examples import format_expected_values
from grader.reports.html_renderer import get_template_environment
from grader.utils.text import format_count


class _RenderedExample(NamedTuple):
    name: str
    code: str
    expected: str


def render_index_page(
    answer_keys: Sequence[AnswerKey], app_directory: str, import_map: Mapping[str, str], image_paths: Container[str]
) -> str:
    """Returns the HTML of the page.

    `app_directory` holds the site's own scripts and styles. `import_map` maps each JavaScript library to its URL.
    `image_paths` are the published images; any other image is replaced by its caption.
    """
    metadata_by_id = {answer_key["card"]["id"]: answer_key["card"] for answer_key in answer_keys}
    problems = [_ProblemView(answer_key, metadata_by_id, image_paths) for answer_key in answer_keys]
    problems_by_topic: dict[str, list[_ProblemView]] = {}
    for problem in problems:
        problems_by_topic.setdefault(problem.metadata["topic"], []).append(problem)
    import_map_json = json.dumps({"imports": import_map})
    template = get_template_environment("grader.site").get_template("index.html")
    return template.render(
        app_directory=app_directory,
        import_map_json=Markup(import_map_json),
        import_map_hash=b64encode(hashlib.sha256(import_map_json.encode()).digest()).decode(),
        module_urls=import_map.values(),
        problems=problems,
        problems_by_topic=problems_by_topic,
        get_problem_url=_get_problem_url,
        format_count=format_count,
        parse_inline_spans=parse_inline_spans,
    )


def _get_problem_url(metadata: ProblemMetadata) -> str:
    return f"#/{quote(metadata['id'], safe='')}"


class _ProblemView:
    """One problem, as the templates use it."""

    def __init__(
        self, answer_key: AnswerKey, metadata_by_id: Mapping[str, ProblemMetadata], image_paths: Container[str]
    ) -> None:
        self._answer_key = answer_key
        self.metadata = answer_key["card"]
        self.lesson = answer_key["lesson"]
        # A prerequisite may not be published on this site.
        self.prerequisites = [
            metadata_by_id[problem_id] for problem_id in self.metadata["prerequisites"] if problem_id in metadata_by_id
        ]
        self._renderer = _LessonRenderer(self.metadata["id"], image_paths)

    def render_markdown(self, markdown: str) -> Markup:
        parser = get_markdown_parser()
        return Markup(self._renderer.render(parser.parse(markdown), parser.options, {}))

    def build_examples(self) -> list[_RenderedExample]:
        """Returns the input and expected output of each visible case that the author wrote by hand."""
        examples = []
        for case_data in self._answer_key["shown"]:
            test_case = TestCase(self._answer_key, case_data)
            if case_data["generated"] or test_case.reads_variable:
                continue
            code = "\n".join(
                f"# {block.comment}\n{block.text}" if block.comment else block.text
                for block in build_input_blocks(test_case.base_detail)
            )
            examples.append(_RenderedExample(case_data["name"], code, "\n".join(format_expected_values(test_case))))
        return examples

    def list_test_files(self) -> list[tuple[str, str]]:
        """Returns the path and the text of each file of visible tests."""
        tests = self._answer_key.get("shown_tests")
        if not tests:
            return []
        return [(path, tests["files"][path].decode(errors="replace").rstrip()) for path in tests["targets"]]

    def serialize_for_scripts(self) -> str:
        """Returns the JSON that progress.js reads from the lesson's `data-problem-json` attribute."""
        return json.dumps(
            {
                "id": self.metadata["id"],
                "title": render_plain_text(self.metadata["title"]),
                "url": _get_problem_url(self.metadata),
                "prerequisites": [prerequisite["id"] for prerequisite in self.prerequisites],
                "starter": self.lesson["starter"],
                "exampleCall": self._find_example_call(),
            }
        )

    def _find_example_call(self) -> str:
        """Returns the code of the first visible or small case that can be written as a call, or ""."""
        for case_data in [*self._answer_key["shown"], *self._answer_key["ladder"]]:
            detail = TestCase(self._answer_key, case_data).base_detail
            if "call" in detail:
                return detail["call"]
        return ""


class _LessonRenderer(HtmlRenderer):
    def __init__(self, problem_id: str, image_paths: Container[str]) -> None:
        super().__init__()
        self._problem_id = problem_id
        self._image_paths = image_paths

    def image(self, tokens: Sequence[Token], index: int, *_: object) -> str:
        token = tokens[index]
        image_path = get_published_image_path(self._problem_id, str(token.attrGet("src")))
        caption = render_plain_text(token.content)
        if image_path not in self._image_paths:
            return str(Markup("[Image: {}]").format(caption))
        return str(Markup('<img src="{}" alt="{}">').format(quote(image_path), caption))
