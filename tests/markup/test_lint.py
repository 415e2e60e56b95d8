"""Findings about Markdown and LaTeX that would not render."""

import json

import pytest

from grader.markup.lint import lint_markdown
from tests.practice.illustrated_problem import PROBLEM, write_illustrated_problem
from tests.support import RUNNING_MEAN, run_cli, write_file


@pytest.mark.parametrize(
    ("markdown", "expected_message"),
    [
        (r"$\gama$", r"no command `\gama`"),
        (r"$\frac{a}{b$", "`{` has no `}`"),
        (r"$\text{max_len}$", r"Write `\_`"),
        ("$a_b_c$", "two `_`"),
        ("$50%$", r"write `\%`"),
        ("$a \times b$", "single quotes"),
        ("$$a\n\nb$$", "has no partner"),
        (r"\(\alpha\) or $ \beta $", "outside a formula"),
        ("one<br>two", "HTML is not rendered"),
        ("| a | b | c |\n|---|---|\n| 1 | 2 | 3 |", "heading needs as many cells"),
        ("| a | b |\n|---|---|\n| `x|y` | 2 |", "row 1 of a table"),
        ("## Theory\n\nSee [above](#theory).", "`#theory` leads nowhere"),
        ("| a |\n|-|\n| [b][c] |\n\n[c]: #/gone", "`#/gone` leads nowhere"),
    ],
)
def test_lint_reports_markup_that_does_not_render(markdown, expected_message):
    (finding,) = set(lint_markdown(markdown))
    assert expected_message in finding


def test_lint_accepts_plain_text_and_escaped_dollar_signs():
    assert not list(lint_markdown(r"It costs \$5, $6 or $7 if a<b and c>d. See C:\data\sum and `\frac`. $\$8$"))
    assert not list(lint_markdown(r"$$\text{$n_1$ times}$$"))


def test_verify_reports_link_to_unknown_problem(tmp_path):
    links = "[a](#/running_mean) [b](#running%5Fmean) [c](#/) [d](https://example.org/#e) [f](#/running_men)"
    write_file(tmp_path / "running_mean.yaml", f"{RUNNING_MEAN}hints: ['{links}']")
    findings = json.loads(run_cli("verify", "--problems", tmp_path, "--format", "json").stdout)["problems"][0][
        "findings"
    ]
    assert [finding.split("`")[1] for finding in findings if "the link" in finding] == ["#/running_men"]


def test_verify_lints_title_messages_hints_and_images(tmp_path):
    write_illustrated_problem(tmp_path)
    assert run_cli("verify", "--problems", tmp_path).returncode == 0
    write_file(
        tmp_path / "rotate.yaml", PROBLEM.replace(r"\pi", r"\pie").replace("quarter%20", "") + "hints: ['$x^$']\n"
    )
    process = run_cli("verify", "--problems", tmp_path, "--format", "json")
    findings = json.loads(process.stdout)["problems"][0]["findings"]
    assert process.returncode == 1
    expected_prefixes = [
        "In the title",
        "In the message of `clockwise`",
        "In hint 1",
        "An image will not show: `figures/turn.svg`",
    ]
    assert all(map(str.startswith, findings, expected_prefixes, strict=False)) and len(findings) == len(
        expected_prefixes
    )
