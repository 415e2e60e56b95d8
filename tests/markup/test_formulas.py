"""Parsing of formulas in Markdown, and their rendering as text."""

import pytest

from grader.markup.latex_renderer import render_display_formula, render_inline_formula
from grader.markup.markdown import get_markdown_parser, walk_tokens


@pytest.mark.parametrize("line", ["+ b", "- b", "=", "---", "* b", "1. b", "# b", "=\n    b"])
@pytest.mark.parametrize("template", ["{}", "So:\n{}\nholds.", "So {} holds.", "- item\n\n  {}", "> {}"])
def test_display_formula_lines_are_not_parsed_as_markdown(line, template):
    margin = template.rpartition("\n")[2].removesuffix("{}") if template.endswith("{}") else ""
    formula = f"$$a\n{line}\nc$$".replace("\n", f"\n{margin}")
    (formula_token,) = (
        token
        for token in walk_tokens(get_markdown_parser().parse(template.format(formula)))
        if token.type == "math_inline"
    )
    assert formula_token.content.split() == ["a", *line.split(), "c"]


@pytest.mark.parametrize(
    ("latex", "lines", "text"),
    [
        (r"\begin{pmatrix} 1 & 20 \\ 300 & 4 \\ \end{pmatrix}", ["⎛   1  20 ⎞", "⎝ 300   4 ⎠"], "(1, 20; 300, 4)"),
        (
            r"v = \left[\begin{array}{c} a \\ b \\ c \end{array}\right]",
            ["    ⎡ a ⎤", "v = ⎢ b ⎥", "    ⎣ c ⎦"],
            "v = [a; b; c]",
        ),
        (
            r"\begin{cases} 1 & x > 0 \\ 0 & \text{else} \end{cases}",
            ["⎧ 1   x > 0", "⎩ 0   else"],
            "{1, x > 0; 0, else}",
        ),
        (r"\begin{aligned} ab &= c \\[2pt] &= d \end{aligned}", ["ab = c", "   = d"], "ab = c; = d"),
    ],
)
def test_latex_environment_renders_in_rows(latex, lines, text):
    assert (render_display_formula(latex), render_inline_formula(latex)) == (lines, text)


@pytest.mark.parametrize(
    ("latex", "text"),
    [
        (r"\sum_{k=0}^{T-1} \gamma^{2k} r_{t+k}", "Σ[k=0…T-1] γ^(2k) r[t+k]"),
        (r"\frac{a + b}{\sqrt{n - 1}}^2", "((a + b) / (√(n - 1)))²"),
        (r"b = \frac{x - 1}{y},", "b = (x - 1) / y,"),
        (r"\min\left(\bar\rho, \rho_t\right) \le \mathrm{Var}(G)", "min(ρ̄, ρ[t]) ≤ Var(G)"),
        ("{" * 500, "{" * 449),
    ],
)
def test_inline_formula_renders_as_unicode_text(latex, text):
    assert render_inline_formula(latex) == text
