"""An author's Markdown, rendered for a terminal."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from grader.markup.lint import lint_markdown
from grader.practice.terminal_markdown import MarkdownWriter
from grader.reports.terminal_writer import TerminalWriter
from tests.practice.illustrated_problem import write_illustrated_problem
from tests.support import run_cli, write_file


def render_markdown(markdown, width=80):
    terminal = TerminalWriter(width)
    MarkdownWriter(terminal).write_markdown(markdown)
    return terminal.to_plain_text().strip("\n")


def test_show_renders_formulas_table_and_image(tmp_path):
    write_illustrated_problem(tmp_path)
    output = run_cli("show", "rotate", "--problems", tmp_path).stdout
    assert output.startswith("Rotate by π / 2\n") and not {"$", "\\"} & set(
        output.partition("[Image:")[0] + output.partition(".svg)")[2]
    )
    assert "    ⎡ x' ⎤ = ⎡ 0  -1 ⎤ p\n    ⎣ y' ⎦   ⎣ 1   0 ⎦\n" in output
    assert "\n    x² + y² - 0\n" in output
    assert "point   image      length |p|\n" in output and "(3, 4)  `(-4, 3)`           5\n" in output
    assert f"[Image: A quarter turn] ({tmp_path / 'figures' / 'quarter turn.svg'})" in " ".join(output.split())
    assert "→ (-2, 1)" in output
    assert "Rotate by π / 2" in run_cli("list", "--problems", tmp_path).stdout


@pytest.mark.parametrize("markdown", ["Note:\n> $$a\n> - b$$", "- item\n  > $$a\n  > - b$$", "1. > $$a\n   > - b$$"])
def test_blockquote_marker_is_excluded_from_formula(markdown):
    assert render_markdown(markdown).endswith("  a - b")


def test_dollar_signs_in_code_are_not_formulas():
    assert render_markdown("```\necho $$\n  - $$ | $a|b$\n```\n`$$` and\n- `$$`") == (
        "  echo $$\n    - $$ | $a|b$\n\n`$$` and\n\n• `$$`"
    )


def test_formula_nested_in_text_command_is_rendered():
    assert render_markdown(r"$$\text{$n_1$ times}$$").strip() == "n[1] times"


def test_lists_dollar_amounts_and_control_characters_render_as_text():
    terminal = TerminalWriter()
    MarkdownWriter(terminal).write_markdown("Costs $5 and $6 &#x202e;\x1b.\n\n1. one\n2. two $x_1$")
    assert terminal.to_plain_text() == "Costs $5 and $6 \\u202e\\x1b.\n\n1. one\n2. two x[1]\n\n"


def test_table_wider_than_terminal_keeps_all_cells():
    output = render_markdown(f"| name | meaning |\n|-|-|\n| a | {'word ' * 20}|\n| b | short |", width=40)
    assert output.count("word") == 20 and "name: b\nmeaning: short" in output
    assert max(map(len, output.split("\n"))) <= 40


def test_matrix_example_renders_in_rows(tmp_path):
    problem = {"title": "Square", "function": "f", "statement": "Square.", "starter": "def f(x): ..."}
    problem |= {"reference": "def f(x): return [[x, 1], [1, x]]", "cases": [{"args": {"x": 25}}]}
    write_file(tmp_path / "square.yaml", json.dumps(problem))
    assert "→ [[25,  1],\n       [ 1, 25]]" in run_cli("show", "square", "--problems", tmp_path).stdout


MARKUP_FRAGMENTS = [
    *"$|\n {}^_&`>-+=()[]a%\t\0",
    "$$",
    "\\",
    "\\\\",
    "![",
    "\n|-|-|\n",
    r"\frac",
    r"\left",
    r"\right",
    r"\text",
]
MARKUP_FRAGMENTS += [
    rf"\{end}{{{name}}}" for end in ("begin", "end") for name in ("bmatrix", "array", "cases", "aligned")
]


@given(st.lists(st.sampled_from(MARKUP_FRAGMENTS), max_size=40).map("".join))
def test_arbitrary_markdown_renders_and_lints_to_printable_text(text):
    for markdown in (text, f"$${text}$$"):
        assert all(line.isprintable() for line in render_markdown(markdown).expandtabs().split("\n"))
        assert "\0" not in "".join(lint_markdown(markdown))
