import re
from html import unescape
from urllib.parse import unquote

import pytest
from markdown_it import MarkdownIt

from tests.reports.sample_class import (
    find_workflow_commands,
    get_hostile_results,
    get_learner_results,
    grade_sample_class,
    render_report,
    replicate_results,
)


@pytest.fixture
def summary_path(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary.md"))
    return tmp_path / "summary.md"


def parse_annotations(results):
    annotations = []
    for line in find_workflow_commands(render_report("github", results)):
        level, properties, message = re.fullmatch(r"::(error|warning) ([^:]*)::(.*)", line).groups()
        pairs = (pair.split("=", 1) for pair in properties.split(","))
        annotations.append(
            {"level": level, "message": unquote(message)} | {name: unquote(text) for name, text in pairs}
        )
    return annotations


def test_annotation_includes_diagnosis():
    (annotation,) = parse_annotations(get_learner_results("wrong"))
    assert annotation["level"] == "error"
    assert annotation["file"].endswith("wrong/gae.py")
    assert re.fullmatch(r"gae: score \d+%", annotation["title"])
    assert "λ is never used" in annotation["message"]
    assert "line" not in annotation


@pytest.mark.parametrize(("learner", "line"), [("crashes", "5"), ("unloadable", "2"), ("notebook", None)])
def test_annotation_line_is_innermost_traceback_frame(learner, line):
    assert parse_annotations(get_learner_results(learner))[0].get("line") == line


def test_missing_solution_is_error_and_unmatched_file_is_warning():
    missing = parse_annotations(get_learner_results("crashes"))[1]
    assert (missing["level"], missing["title"], "file" in missing) == ("error", "td_residuals: missing", False)
    assert [annotation["level"] for annotation in parse_annotations(get_learner_results("right"))] == ["warning"]
    assert render_report("github", get_learner_results("right")).endswith("2 of 2 passed\n")


def test_text_beyond_annotation_limits_is_written_to_log():
    results = replicate_results(get_learner_results("wrong"), 30)
    assert len(parse_annotations(results)) == 9
    assert render_report("github", results).count("λ is never used") == 30
    long_results = [{**get_learner_results("unloadable")[0], "message": "word " * 5000 + "end"}]
    assert len(parse_annotations(long_results)[0]["message"]) <= 4096
    assert "word end" in render_report("github", long_results)


def test_learner_text_cannot_form_workflow_command():
    wrong, _missing = parse_annotations(get_hostile_results())
    assert set(wrong) == {"level", "message", "file", "line", "title"}
    assert "%0A," in wrong["file"]
    assert not find_workflow_commands(wrong["message"])
    log = render_report("github", replicate_results(get_hostile_results(), 12))
    assert len(find_workflow_commands(log)) == 9
    assert not re.search(r"[\0\x1b\r]|##\[", log)


def test_step_summary_is_appended_and_escapes_learner_text(summary_path):
    summary_path.write_text("Earlier text")
    render_report("github", grade_sample_class())
    html = MarkdownIt("commonmark").enable("table").render(summary_path.read_text(encoding="utf-8"))
    assert html.startswith("<p>Earlier text</p>\n<h3>grader: 3 of 16 passed</h3>")
    tags = {"p", "h3", "table", "tr", "th", "td", "code", "details", "summary", "pre"}
    assert set(re.findall(r"<(\w+)", html)) == tags
    assert html.count("<tr>") == 1 + len(grade_sample_class())
    assert html.count("<p>") == 1
    assert "<script>alert(1)</script> ]]>" in unescape(html)


def test_step_summary_is_truncated_at_size_limit_with_notice(summary_path):
    for learner_count, has_complete_table in ((100, True), (800, False)):
        summary_path.write_text("x" * 900_000)  # The limit includes what the file already contains.
        render_report("github", replicate_results(get_learner_results("wrong"), learner_count))
        assert 2**20 - 10_000 < summary_path.stat().st_size <= 2**20
        summary = summary_path.read_text(encoding="utf-8")
        assert f"log has all {2 * learner_count:,} results" in summary
        assert ("<details" in summary) == has_complete_table
