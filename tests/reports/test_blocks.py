"""The layout of a result, as each renderer displays it."""

import html
import io
import json
import re

import pytest

from grader import Grader
from grader.models.results import redact_fix
from grader.models.source import Source
from grader.reports.html_renderer import render_blocks_html
from grader.reports.items import build_report_items
from grader.reports.layout import build_result_blocks
from grader.reports.listing import build_source_listing, find_suspect_locations
from grader.reports.text import format_result, write_fix, write_report
from tests.reports.sample_class import find_workflow_commands, get_hostile_results
from tests.support import INCORRECT_GAE, ROOT
from tests.support import write_file as write_file

ENDS_PROBLEM = """\
title: Ends
function: ends
statement: The first and the last.
starter: "def ends(xs): ..."
returns: tuple
reference: "def ends(xs): return xs[0], [(xs[-1],)]"
cases:
  - {name: three, args: {xs: [1, 2, 3]}}
  - name: in a script
    script: |
      ends([4, 5])
      ends([6, 7])
"""
FIX = {
    "lines": [2],
    "message": "Look at the operator on line 2.",
    "marked": [{"file": "", "cell": None, "line": 2, "text": "    return a < b", "start": 13, "end": 14}],
    "patched": "never rendered",
    "changes": [{"file": "", "cell": None, "line": 2, "before": ["    return a < b"], "after": ["    return a <= b"]}],
}


def render_html_text(result, **options):
    return html.unescape(
        re.sub("<[^>]*>", "", render_blocks_html(build_result_blocks(result, "collapsible", **options)))
    )


def render_item_text(result):
    return "\n".join(item.details for item in build_report_items(result))


for_each_renderer = pytest.mark.parametrize("render", [format_result, render_html_text, render_item_text])


@pytest.fixture(scope="module")
def wrong_result(grader):
    return grader.grade_source(INCORRECT_GAE, "gae")


@pytest.fixture(scope="module")
def grade_ends(tmp_path_factory):
    with Grader(write_file(tmp_path_factory.mktemp("ends") / "ends.yaml", ENDS_PROBLEM).parent) as grader:
        yield lambda code: json.loads(json.dumps(grader.grade_source(code, "ends")))


@for_each_renderer
def test_feedback_order_is_the_same_in_every_renderer(wrong_result, render):
    findings = [{"id": name, "message": f"The {name}."} for name in ("first", "second", "requirement")]
    text = render(
        {**wrong_result, "diagnosis": findings[:2], "broken": findings[2:], "pattern": "The pattern.", "fix": FIX}
    )
    expected_order = [
        "The first.",
        "The second.",
        "The pattern.",
        "The requirement.",
        "Where to look",
        "Smallest failing",
    ]
    assert sorted(expected_order, key=text.rindex) == expected_order


@for_each_renderer
def test_tuple_value_is_rendered_as_tuple(grade_ends, render):
    result = grade_ends("def ends(xs): return [xs[0], [(xs[-1],)]]")
    assert result["cases"][0]["expected"] == [1, [[3]]]
    assert re.search(r"expected\s*\((\d), \[\((\d),\)\]\)\s*got\s*\[\1, \[\(\2,\)\]\]", render(result))


def test_tuple_value_in_script_is_rendered_as_tuple(grade_ends):
    text = format_result(grade_ends("def ends(xs): return (xs[0], [(xs[-1],)]) if xs[0] != 6 else (6,)"))
    assert "ends([4, 5]) is (4, [(5,)])" in text
    assert re.search(r"expected\s*\(6, \[\(7,\)\]\)\s*got\s*\(6,\)", text)


def test_verbose_report_shows_input_with_output_of_passing_case(grade_ends):
    result = grade_ends("def ends(xs):\n    print('here')\n    return xs[0], [(xs[-1],)]")
    assert re.search(r"ends\(\[1, 2, 3\]\)\s+│ here", format_result(result, verbose=True))


def test_output_without_newline_is_captured_before_crash(grade_ends):
    result = grade_ends("import os\ndef ends(xs):\n    print('so far', end='')\n    os._exit(1)")
    assert result["cases"][0]["output"] == "so far"


@for_each_renderer
def test_latex_is_rendered_only_in_author_messages(wrong_result, render):
    message = r"Use $\gamma^2$, and `$x$`."
    assert "Use γ², and " in render({**wrong_result, "diagnosis": [{"id": "x", "message": message}]})
    assert "Use γ², and " in render({**wrong_result, "counterexample": {"message": message, "checked": True, "got": 1}})
    assert r"Use $\gamma^2$" in render({**wrong_result, "counterexample": {"message": message}})


@for_each_renderer
def test_fix_edit_is_rendered_only_when_revealed(wrong_result, render):
    concealed_text, revealed_text = (
        render({**wrong_result, "fix": redact_fix(FIX)}),
        render({**wrong_result, "fix": FIX}),
    )
    assert "return a < b" in concealed_text and FIX["message"] in concealed_text and "<=" not in concealed_text
    assert "return a <= b" in revealed_text and "never rendered" not in revealed_text


def test_terminal_carets_align_with_fix_span(wrong_result):
    separate_stream, inline_stream = io.StringIO(), io.StringIO()
    write_fix({**wrong_result, "fix": redact_fix(FIX)}, separate_stream)
    write_report([{**wrong_result, "fix": redact_fix(FIX)}], inline_stream)
    for stream in (separate_stream, inline_stream):
        line, carets = re.search(r"(.*return a < b)\n(.*)", stream.getvalue()).groups()
        assert carets.index("^") == line.index("<") and "--reveal" in stream.getvalue()


def test_hidden_case_is_rendered_only_with_show_hidden(wrong_result):
    hidden_case = {"name": "the secret", "hidden": True, "status": "wrong", "call": "gae(86753)", "message": "No."}
    result = {**wrong_result, "cases": [*wrong_result["cases"], hidden_case]}
    for text in (format_result(result), format_result(result, verbose=True), render_html_text(result)):
        assert "secret" not in text and "86753" not in text
    assert all(part in render_html_text(result, show_hidden=True) for part in ("the secret", "gae(86753)"))


def test_listing_highlights_innermost_error_line(grader):
    code = "def gae(*args):\n    return divide()\n\ndef divide():\n\treturn 1 / 0\n"
    listing = build_source_listing(Source(code), find_suspect_locations(grader.grade_source(code, "gae")))
    assert [(line.label, line.text) for line in listing.lines if line.highlight] == [("5", "    return 1 / 0")]


def test_html_renderer_escapes_learner_text():
    for result in get_hostile_results():
        markup = render_blocks_html(build_result_blocks(result, "collapsible"))
        assert "<script" not in markup and "\x1b" not in markup and not find_workflow_commands(markup)
    assert "&lt;" in render_blocks_html(build_result_blocks(get_hostile_results()[0], "collapsible"))


@for_each_renderer
def test_results_stored_by_first_release_are_rendered(render):
    stored_results = json.loads((ROOT / "tests/stored/out-1/results.json").read_bytes())["results"]
    failed = [result for result in stored_results if result["counterexample"]]
    assert failed and all(result["counterexample"]["call"] in render(result) for result in failed)
