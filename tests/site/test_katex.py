"""Compares `verify`'s LaTeX validation with the KaTeX that the site includes."""

import json
import random
from pathlib import Path

import pytest

from grader.markup.images import list_markdown_fields
from grader.markup.latex_renderer import tokenize_latex
from grader.markup.latex_validation import find_latex_error
from grader.markup.markdown import get_markdown_parser, walk_tokens
from grader.utils.downloads import load_npm_package
from tests.support import ROOT

CHECK_FORMULAS_SCRIPT = """formulas => formulas.map((latex) => {
    try { return !katex.default.renderToString(latex, {displayMode: true, strict: "ignore"}); } catch { return true; }
})"""


@pytest.fixture(scope="module")
def page(browser, isolated_home):
    pin = json.loads((ROOT / "grader/site/libraries.json").read_bytes())["katex"]
    module = load_npm_package("katex", pin["version"], pin["integrity"])["dist/katex.mjs"].decode()
    module += Path(__file__).with_name("katex_names.js").read_text()
    load_script = (
        "async text => { katex = await import(URL.createObjectURL(new Blob([text], {type: 'text/javascript'}))) }"
    )
    with browser.new_page() as katex_page:
        katex_page.evaluate(load_script, module)
        yield katex_page


def test_katex_json_matches_pinned_katex_version(page, tmp_path):
    names = page.evaluate("katex.names")
    (tmp_path / "katex.json").write_text(json.dumps(names, indent=2) + "\n")
    assert json.loads((ROOT / "grader/markup/katex.json").read_bytes()) == names, f"Copy {tmp_path}/katex.json over it."


def test_latex_validation_agrees_with_katex_on_corrupted_formulas(page, grader):
    problems = [problem for problem, metadata in grader.bank.metadata_by_id.items() if not metadata["packages"]]
    texts = [text for problem in problems for _, text in list_markdown_fields(grader.get_answer_key(problem)["lesson"])]
    tokens = walk_tokens(token for text in texts for token in get_markdown_parser().parse(text))
    formulas = sorted({token.content for token in tokens if token.type == "math_inline"})
    rng = random.Random(0)
    for latex_tokens in [tokenize_latex(latex) for latex in formulas * 3]:
        del latex_tokens[rng.randrange(len(latex_tokens))]
        formulas.append("".join(latex_tokens))
    rejected_by_katex = {
        latex
        for latex, is_rejected in zip(formulas, page.evaluate(CHECK_FORMULAS_SCRIPT, formulas), strict=True)
        if is_rejected
    }
    rejected_by_grader = {latex for latex in formulas if find_latex_error(latex, displayed=True)}
    assert rejected_by_grader <= rejected_by_katex
    assert len(rejected_by_grader) > 0.95 * len(rejected_by_katex) > 50
