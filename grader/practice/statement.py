"""Renders a problem's statement, examples, requirements and theory for a terminal."""

from grader.judge.cases import TestCase
from grader.markup.images import resolve_image_location
from grader.markup.inline import render_plain_text
from grader.models.answer_key import AnswerKey
from grader.practice.terminal_markdown import BULLET_PREFIX, MarkdownWriter
from grader.problems.bank import ProblemBank
from grader.reports.blocks import CodeBlock
from grader.reports.detail import build_input_blocks
from grader.reports.examples import format_expected_values
from grader.reports.terminal_renderer import render_blocks
from grader.reports.terminal_writer import TerminalWriter
from grader.utils.text import escape_to_one_line

NO_HINTS_MESSAGE = "This problem has no hints."
_MAX_EXAMPLES = 3


def create_markdown_writer(terminal: TerminalWriter, bank: ProblemBank, problem_id: str) -> MarkdownWriter:
    """Returns a writer that prints the location in `bank` of each image, which a terminal cannot display."""
    return MarkdownWriter(terminal, lambda url: resolve_image_location(bank, problem_id, url))


def write_statement(terminal: TerminalWriter, bank: ProblemBank, answer_key: AnswerKey, *, theory: bool) -> None:
    """Writes the problem's description to `terminal`, followed by its theory section if `theory` is true."""
    metadata, statement = answer_key["card"], answer_key["lesson"]
    markdown_writer = create_markdown_writer(terminal, bank, metadata["id"])
    subtitle = f"{metadata['id']} · {metadata['topic']} · {metadata['difficulty']}"
    terminal.add_line((escape_to_one_line(render_plain_text(metadata["title"])), "bold"))
    terminal.add_line((escape_to_one_line(subtitle), "dim"))
    terminal.add_blank_line()
    signatures = statement["signatures"].values()
    render_blocks(terminal, [CodeBlock(escape_to_one_line(signature), can_wrap=True) for signature in signatures])
    terminal.add_blank_line()
    markdown_writer.write_markdown(statement["statement"])
    _write_examples(terminal, answer_key)
    for title, items in (("Requirements", statement["requirements"]), ("Constraints", statement["constraints"])):
        if items:
            _write_heading(terminal, title)
        for item in items:
            markdown_writer.write_list_item(item, BULLET_PREFIX, indent=2)
    if theory and statement["theory"]:
        _write_heading(terminal, "Theory")
        markdown_writer.write_markdown(statement["theory"], indent=2)


def write_hints(terminal: TerminalWriter, bank: ProblemBank, answer_key: AnswerKey, revealed_count: int) -> None:
    """Writes the first `revealed_count` hints to `terminal`, with all but the last dimmed."""
    hints = answer_key["lesson"]["hints"]
    markdown_writer = create_markdown_writer(terminal, bank, answer_key["card"]["id"])
    for number, hint in enumerate(hints[:revealed_count], 1):
        prefix = (f"Hint {number} of {len(hints)}: ", "bold")
        markdown_writer.write_list_item(hint, prefix, style="" if number == revealed_count else "dim")
    if not hints:
        terminal.add_line(NO_HINTS_MESSAGE)


def select_examples(answer_key: AnswerKey) -> list[TestCase]:
    """Returns the first visible cases that have reproduction code. Generated ones are used if there are no others."""
    case_data = [case for case in answer_key["shown"] if not case["generated"]] or answer_key["shown"]
    candidates = [TestCase(answer_key, data) for data in case_data[: 2 * _MAX_EXAMPLES]]
    return [case for case in candidates if "call" in case.base_detail and not case.reads_variable][:_MAX_EXAMPLES]


def _write_examples(terminal: TerminalWriter, answer_key: AnswerKey) -> None:
    examples = select_examples(answer_key)
    if examples:
        _write_heading(terminal, "Examples")
    for example in examples:
        # The comment would repeat the argument names in the signature.
        blocks = [block._replace(comment="") for block in build_input_blocks(example.base_detail)]
        render_blocks(terminal, blocks, indent=2)
        for line in format_expected_values(example):
            terminal.add_paragraph(line, indent=4, prefix=("→ ", "dim"))
        if example.script:
            terminal.add_blank_line()


def _write_heading(terminal: TerminalWriter, title: str) -> None:
    terminal.add_blank_line()
    terminal.add_line((title, "bold"))
