"""The manual's examples, links and lists of keys match the product."""

import re

import pytest

from grader.problems.schema import KEY_NAMES
from tests.doc_examples import Example, run_examples
from tests.sandbox.kernels import linux_only
from tests.support import ROOT, needs_torch, run_cli, write_file

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def read_page(page):
    return (ROOT / page).read_text(encoding="utf-8")


def read_prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", read_page(page))


def list_link_targets(page):
    """The path and the anchor of each link that stays in the repository."""
    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", re.sub("`[^`\n]+`", "", read_prose(page)))
    return [((page.parent / target).resolve() if target else page, anchor) for target, anchor in links]


MARKS_BY_PAGE = {"README.md": [needs_torch, linux_only], "security.md": [linux_only]}


@pytest.mark.parametrize(
    "page",
    [pytest.param(page, marks=MARKS_BY_PAGE.get(page.name, ())) for page in PAGES if "```console" in read_page(page)],
    ids=lambda page: page.name,
)
def test_page_examples_match_actual_output(tmp_path, page):
    examples = list(run_examples(read_page(page), tmp_path))
    assert examples
    for example in examples:
        assert example.is_match(), f"`{example.action}`: expected\n{example.expected}\nbut got\n{example.actual}"


@pytest.mark.parametrize(
    ("expected", "is_match"),
    [("a\nb\nc\n", True), ("a\n...\nc\n", True), ("a\nc\n", False), ("a\nb\n", False), ("...\nc\n...\na\n", False)],
)
def test_only_an_ellipsis_line_matches_omitted_output(expected, is_match):
    assert Example("", expected, "a\nb\nc\n").is_match() == is_match


HOMEWORK_PROBLEMS = re.findall(r"```yaml\n(.*?)```", read_page("docs/homework.md"), re.DOTALL)


@pytest.mark.parametrize(
    "text",
    [pytest.param(text, marks=[needs_torch, linux_only] if "[torch]" in text else ()) for text in HOMEWORK_PROBLEMS],
    ids=lambda text: text.partition("\n")[0],
)
def test_homework_example_problem_is_sound(tmp_path, text):
    write_file(tmp_path / "example.yaml", text)
    write_file(tmp_path / "lib" / "prices.csv", "2,3,5\n")
    process = run_cli("verify", "--problems", tmp_path)
    assert process.returncode == 0, process.stdout


def test_every_key_of_a_problem_file_is_listed():
    assert set(re.findall(r"`(\w+)[`:]", read_page("docs/problem-files.md"))) >= KEY_NAMES


def test_the_readme_links_to_every_page():
    assert {path for path, _ in list_link_targets(ROOT / "README.md")} >= set(PAGES[1:])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_link_targets_and_anchors_exist(page):
    for path, anchor in list_link_targets(page):
        assert path.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", read_prose(path))
            assert anchor in [re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings]


def test_the_architecture_page_names_files_that_exist():
    paths = re.findall(r"`((?:\w+/)+[\w.]*|\w+\.py)`", read_prose("docs/architecture.md"))
    assert paths
    assert [path for path in paths if not ((ROOT / "grader" / path).exists() or (ROOT / path).exists())] == []
