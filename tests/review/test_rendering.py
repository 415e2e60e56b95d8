import pytest

from grader.course.review_store import Submission
from grader.models.answers import Answer, AnswerPart, Attachment
from grader.models.results import create_empty_result
from grader.models.source import Source
from grader.review.answer_markdown import MAX_MARKDOWN_LENGTH, render_answer_markdown
from grader.review.html_filter import filter_html
from grader.review.submission_html import MAX_HTML_FILE_BYTES, render_submission


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ('<td colspan=2 style="x" onclick=x>a &lt;b&gt;', '<td colspan="2">a &lt;b&gt;</td>'),
        ("</div></p><div><style>p{}</style><b>a</div>b", "<section><b>a</b></section>b"),
        ("<script>x</script><iframe src=x></iframe><a href=x>a</a><img src=x><meta http-equiv=refresh>", "a"),
        ("<svg><foreignObject><p id=points>a", "<p>a</p>"),
    ],
)
def test_html_output_keeps_only_structure_and_text(html, expected):
    assert filter_html(html) == expected


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("$ x $", '<span class="math">x</span>'),
        ("$5 and $6", "$5 and $6"),
        ("`$ x $`", "<code>$ x $</code>"),
        ("\\begin{align}\na &= b\n\\end{align}\n\nNext", '</span></p>\n<p data-line="5">Next'),
        ('<img src="attachment:a b.png" width=9>', '<img data-digest="abc" data-type="image/png"'),
        ("![](https://example.org/tracker.png)", "was not handed in"),
        (f"![](data:image/png;base64,{'A' * MAX_MARKDOWN_LENGTH})", '<img src="data:image/png;base64,AAAA'),
        ("[a](/api/update) <b>", "<a>a</a> &lt;b&gt;"),
        ("<i>" * MAX_MARKDOWN_LENGTH, '<pre class="printed">&lt;i&gt;'),
    ],
    ids=lambda text: text[:20],
)
def test_markdown_follows_jupyter_and_loads_nothing(markdown, expected):
    assert expected in render_answer_markdown(markdown, [Attachment("abc", "image/png", 1, "attachment:a b.png")])


@pytest.mark.parametrize(
    ("name", "size", "is_displayed"),
    [("onlinetext.html", 1, True), ("essay.HTML", MAX_HTML_FILE_BYTES + 1, False), ("essay.docx", 1, False)],
)
def test_html_file_is_displayed_as_filtered_text(name, size, is_displayed):
    part = AnswerPart("file", name, attachments=(Attachment("digest", "application/octet-stream", size, name),))
    contents = {"digest": b"<p onclick=planted>My essay<script>planted</script>"}
    html = render_submission(Submission(Answer((part,))), (), contents.get, hide_names=False)
    assert ("<p>My essay</p>" in html, "planted" in html, "Download" in html) == (is_displayed, False, True)


@pytest.mark.parametrize(
    "fields",
    [
        {"platform_limit": "The cause."},
        {
            "result": create_empty_result(
                "unreadable", submission="f.py", learner="a", problem="f", message="The cause."
            )
        },
    ],
)
def test_solution_without_a_verdict_shows_its_code_and_the_cause(fields):
    html = render_submission(Submission(source=Source("import resource"), **fields), (), {}.get, hide_names=False)
    assert "The cause." in html and "resource" in html
