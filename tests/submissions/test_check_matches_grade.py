"""`check` and `grade` agree on one learner's directory, and `check` imports no other learner's files."""

import csv
import io
import sys

import pytest

from grader.models.unmatched import is_auxiliary
from grader.reports.formats import get_report_writer
from grader.reports.text import format_result
from tests.support import (
    CORRECT_GAE,
    INCORRECT_GAE,
    ROOT,
    collapse_whitespace,
    make_notebook_json,
    parse_results,
    run_cli,
    run_pytest,
    write_file,
)

HELPER = CORRECT_GAE.replace("def gae", "def compute")


def make_solution(import_line):
    return f"{import_line}\ndef gae(*args): return compute(*args)\n"


def write_files(directory, files):
    for path, text in files.items():
        write_file(directory / path, text)


# The solution's path, its import, and the other files. The first of those is the helper.
LAYOUTS = {
    "package": ("mypkg/layer.py", "from mypkg.ops import compute", ["mypkg/ops.py", "mypkg/__init__.py"]),
    "relative": ("mypkg/layer.py", "from .ops import compute", ["mypkg/ops.py", "mypkg/__init__.py"]),
    "parent": ("mypkg/nn/layer.py", "from ..ops import compute", ["mypkg/ops.py"]),
    "stdlib_name": ("mypkg/layer.py", "from .math import compute", ["mypkg/math.py"]),
    "shadowed": ("mypkg/nn/layer.py", "from ..ops import compute", ["mypkg/ops.py", "mypkg/nn/ops.py"]),
    "namespace": ("mypkg/layer.py", "from mypkg.ops import compute", ["mypkg/ops.py"]),
    "nested_namespace": ("mypkg/nn/layer.py", "from mypkg.base.ops import compute", ["mypkg/base/ops.py"]),
    "src": ("src/mypkg/layer.py", "from mypkg.ops import compute", ["src/mypkg/ops.py", "src/mypkg/__init__.py"]),
    "src_prefix": ("src/mypkg/layer.py", "from src.mypkg.ops import compute", ["src/mypkg/ops.py"]),
    "installed_src": ("homework.py", "from mypkg.ops import compute", ["src/mypkg/ops.py"]),
    "sibling_package": ("mypkg/layer.py", "from shared.ops import compute", ["shared/ops.py", "mypkg/__init__.py"]),
    "repository": ("week1/layer.py", "from helpers import compute", ["helpers.py", "pyproject.toml"]),
    "sys_path": ("week1/layer.py", "import sys; sys.path.append('..')\nfrom ops import compute", ["ops.py"]),
    "importlib": ("layer.py", "import importlib\ncompute = importlib.import_module('ops').compute", ["ops.py"]),
}


@pytest.fixture(scope="module")
def class_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("class")
    for name, (path, import_line, (helper, *others)) in LAYOUTS.items():
        write_files(directory / name, {path: make_solution(import_line), helper: HELPER} | dict.fromkeys(others, ""))
    return directory


def test_grade_passes_every_layout(class_directory):
    process = run_cli("grade", class_directory, "--layout={learner}", "--problem=gae", "--format=csv")
    rows = {row["learner"]: (row["gae"], row["notes"]) for row in csv.DictReader(io.StringIO(process.stdout))}
    assert rows == dict.fromkeys(LAYOUTS, ("1", ""))


@pytest.mark.parametrize("name", LAYOUTS)
def test_check_passes_every_layout_from_any_directory(grader, class_directory, monkeypatch, name):
    path = class_directory / name / LAYOUTS[name][0]
    for working_directory in {class_directory, class_directory / name, path.parent}:
        monkeypatch.chdir(working_directory)
        (result,) = grader.grade_file(path.relative_to(working_directory), fix=False, whole_project=True)
        assert result["passed"], working_directory


@pytest.mark.parametrize("name", ["package", "relative", "namespace", "src", "installed_src", "sibling_package"])
def test_api_finds_package_modules_by_default(grader, class_directory, name):
    assert grader.grade_file(class_directory / name / LAYOUTS[name][0], fix=False)[0]["passed"]


def test_api_excludes_modules_of_the_calling_application(grader, tmp_path, monkeypatch):
    write_files(tmp_path, {"settings.py": HELPER, "pyproject.toml": ""})
    path = write_file(tmp_path / "uploads/gae.py", make_solution("import uploads\nfrom settings import compute"))
    monkeypatch.chdir(tmp_path)
    assert grader.grade_file(path, fix=False)[0]["score"] == 0


@pytest.mark.parametrize(
    ("module", "whole_project", "passed"), [("impl", False, False), ("solution", True, False), ("impl", True, True)]
)
def test_import_of_another_solution_in_the_same_call(grader, tmp_path, module, whole_project, passed):
    write_files(
        tmp_path, {f"{module}.py": CORRECT_GAE, "gae.py": make_solution(f"from {module} import gae as compute")}
    )
    paths = [tmp_path / "gae.py", tmp_path / f"{module}.py"]
    assert grader.grade_files(paths, fix=False, whole_project=whole_project)[0]["passed"] is passed


def test_check_command_and_pytest_plugin_search_whole_project(class_directory):
    directory = class_directory / "repository"
    assert run_cli("check", "week1/layer.py", cwd=directory).returncode == 0
    plugin = ["-p", "grader.pytest_plugin", "--grade=week1/layer.py"]
    assert run_pytest(*plugin, "--grade=helpers.py", cwd=directory).returncode == 0


@pytest.mark.parametrize("module", ["bob.helpers", "helpers", "everyone.bob.helpers", "..bob.helpers", "course"])
def test_import_from_another_learners_directory_fails(grader, tmp_path, monkeypatch, module):
    files = {"everyone/bob/gae.py": INCORRECT_GAE, "everyone/bob/helpers.py": HELPER, "course.py": HELPER}
    write_files(tmp_path, files | {"everyone/ada/__init__.py": "", "pyproject.toml": ""})
    path = write_file(tmp_path / "everyone/ada/gae.py", make_solution(f"# bob\nfrom {module} import compute"))
    monkeypatch.chdir(tmp_path)
    assert grader.grade_file(path, fix=False, whole_project=True)[0]["score"] == 0


@pytest.mark.skipif(sys.platform == "win32", reason="symbolic links need a privilege")
@pytest.mark.parametrize("module", ["solutions.key", "linked", "alias.key", "venv.key"])
def test_import_through_symlink_or_from_solutions_directory_fails(grader, tmp_path, monkeypatch, module):
    write_files(tmp_path, {"solutions/key.py": HELPER, "venv/key.py": HELPER, "mypkg/__init__.py": ""})
    (tmp_path / "linked.py").symlink_to(tmp_path / "solutions/key.py")
    (tmp_path / "alias").symlink_to(tmp_path / "solutions")
    path = write_file(tmp_path / "mypkg/layer.py", make_solution(f"from {module} import compute"))
    monkeypatch.chdir(tmp_path)
    assert grader.grade_file(path, fix=False, whole_project=True)[0]["score"] == 0


@pytest.mark.parametrize("problems", [[], ["gae"]])
@pytest.mark.parametrize("name", ["gae.py", "agent.py"])
def test_imported_helper_in_same_command_is_auxiliary(grader, tmp_path, name, problems):
    files = {name: make_solution("from ops import compute"), "ops.py": HELPER, "__init__.py": ""}
    write_files(tmp_path, files | {"test_gae.py": f"from {name[:-3]} import gae\nassert gae"})
    paths = [tmp_path / path for path in [*files, "test_gae.py"]]
    solution, *others = grader.grade_files(paths, problems, whole_project=True)
    assert solution["passed"]
    assert [is_auxiliary(result) for result in others] == [True] * 3


def test_imported_helper_is_graded_on_its_own_problem(grader, tmp_path):
    critic_code = (ROOT / "solutions/td_residuals.py").read_text(encoding="utf-8") + HELPER
    write_files(tmp_path, {"agent.py": make_solution("from critic import compute"), "critic.py": critic_code})
    results = grader.grade_files(sorted(tmp_path.iterdir()), whole_project=True)
    assert [(result["problem"], result["passed"]) for result in results] == [("gae", True), ("td_residuals", True)]


@pytest.mark.parametrize("is_input_file", [False, True])
def test_package_may_define_function_in_two_modules(grader, tmp_path, is_input_file):
    files = {"mypkg/nn/layer.py": make_solution("from mypkg.ops import gae as compute"), "mypkg/ops.py": CORRECT_GAE}
    write_files(tmp_path, files | {"mypkg/__init__.py": "", "mypkg/nn/__init__.py": ""})
    paths = [tmp_path / path for path in list(files)[: 1 + is_input_file]]
    assert grader.grade_files(paths, whole_project=is_input_file)[0]["passed"]


def test_relative_import_finds_name_in_package_init(grader, tmp_path):
    write_files(tmp_path, {"mypkg/__init__.py": "from .ops import compute", "mypkg/ops.py": HELPER})
    assert grader.grade_file(write_file(tmp_path / "mypkg/layer.py", make_solution("from . import compute")))[0][
        "passed"
    ]


def test_import_of_another_learners_input_file_fails_with_reason(grader, tmp_path):
    write_files(tmp_path, {"ada.py": make_solution("from bob import gae as compute"), "bob.py": CORRECT_GAE})
    ada, bob = grader.grade_files(sorted(tmp_path.iterdir()), fix=False, whole_project=True)
    assert (ada["score"], bob["score"]) == (0, 1)
    assert "another solution in the same command" in collapse_whitespace(format_result(ada))


def test_problem_option_applies_to_every_learners_file(grader, tmp_path):
    write_files(tmp_path, {"ada.py": "", "bob.py": CORRECT_GAE})
    results = grader.grade_files(sorted(tmp_path.iterdir()), ["gae"], fix=False)
    assert [(result["problem"], result["passed"]) for result in results] == [("gae", False), ("gae", True)]


AUXILIARY_FILES = {
    "__init__.py": "",
    "setup.py": "import setuptools",
    "test_gae.py": "import gae\ndef test_it(): assert gae.gae",
    "train.py": "from gae import gae\ngae([1], [0, 0], 1, 1)",
    "plots.ipynb": make_notebook_json("1 + 1"),
    "README.md": "# Homework",
    **{f"module{number}.py": "def run(): pass" for number in range(8)},
}


@pytest.fixture
def repository(tmp_path):
    write_files(tmp_path / "ada", {"gae.py": CORRECT_GAE, **AUXILIARY_FILES})
    return tmp_path / "ada"


def test_check_gives_auxiliary_files_one_line_and_a_json_result_each(repository):
    names = ["gae.py", *AUXILIARY_FILES]
    process = run_cli("check", *names, cwd=repository)
    verdict, *cases, summary = filter(None, process.stdout.splitlines())
    assert (process.returncode, verdict[:5]) == (0, "✓ gae")
    assert all(line.startswith("  ✓") for line in cases)
    assert summary == "No solution in 14 other files: __init__.py, setup.py, test_gae.py, and 11 more"
    assert [
        result["submission"] for result in parse_results(run_cli("check", *names, "--format=json", cwd=repository))
    ] == names


def test_grade_gives_auxiliary_files_one_line_and_no_note(repository, tmp_path):
    output_directory = tmp_path / "out"
    process = run_cli("grade", repository, "--learner=ada", "--out", output_directory)
    (feedback,) = (path.read_text(encoding="utf-8") for path in (output_directory / "feedback").iterdir())
    for text in (process.stdout, feedback):
        assert text.count("No solution in 11 other files") == 1
        assert not any(word in text for word in ("✗", "unmatched", "Graded "))
    assert (output_directory / "grades.csv").read_text(encoding="utf-8").splitlines()[1] == "ada,1,1,"
    assert (output_directory / "results.json").read_text(encoding="utf-8").count('"unmatched"') == 11


@pytest.mark.parametrize("name", ["github", "junit", "gradescope", "classroom50", "csv", "html"])
def test_report_formats_do_not_count_auxiliary_files(grader, repository, name):
    results = grader.grade_files([repository / path for path in ("gae.py", "__init__.py")])
    with_auxiliary, without_auxiliary = io.StringIO(), io.StringIO()
    get_report_writer(name)(results, with_auxiliary)
    get_report_writer(name)(results[:1], without_auxiliary)
    assert "unmatched" not in with_auxiliary.getvalue() or name == "html"
    assert with_auxiliary.getvalue().count("\n") == without_auxiliary.getvalue().count("\n") + (name == "github")


@pytest.mark.parametrize("name", ["hw2.py", "td_residauls.py"])
def test_check_reports_probable_solution(grader, repository, name):
    write_file(repository / name, "def deltas(): pass")
    results = grader.grade_files(sorted(repository.iterdir()))
    assert [result["learner"] for result in results if not (result["passed"] or is_auxiliary(result))] == [name[:-3]]


def test_grade_reports_probable_solution_to_missing_problem(repository):
    write_file(repository / "hw2.py", "def deltas(): pass")
    process = run_cli("grade", ".", "--learner=ada", "--problem=gae", "--problem=td_residuals", cwd=repository)
    assert process.stdout.count("unmatched: ") == 1
    assert "unmatched: hw2.py" in process.stdout


def test_check_grades_misspelled_function_beside_another_learners_solution(grader, tmp_path):
    write_files(tmp_path, {"ada.py": "def td_residual(*args): return 1", "bob.py": "def td_residuals(*args): return 1"})
    assert [result["state"] for result in grader.grade_files(sorted(tmp_path.iterdir()), fix=False)] == ["graded"] * 2


def test_check_fails_if_no_file_is_a_solution(grader, repository):
    results = grader.grade_files([repository / "module1.py", repository / "__init__.py"])
    assert list(map(is_auxiliary, results)) == [False, True]


@pytest.mark.parametrize(
    ("path", "module"),
    [
        ("ada/work.py", "gae"),
        ("submissions/ada.py", "gae"),
        ("hw1/ada.py", "answers.gae"),
        ("hw1/ada.py", "gae_solution"),
        ("ada/bob/gae.py", "bob.work"),
    ],
)
def test_import_of_solution_above_learner_directory_fails(grader, tmp_path, monkeypatch, path, module):
    write_file(tmp_path / f"{module.replace('.', '/')}.py", CORRECT_GAE)
    write_file(tmp_path / path, make_solution(f"from {module} import gae as compute"))
    monkeypatch.chdir(tmp_path)
    (result,) = grader.grade_file(path, fix=False, whole_project=True)
    assert result["score"] == 0
    assert "outside the learner's directory" in collapse_whitespace(format_result(result))


def test_notebooks_directory_may_import_solution_from_src(grader, tmp_path, monkeypatch):
    files = {"notebooks/agent.py": make_solution("from src.gae import gae as compute"), "src/gae.py": CORRECT_GAE}
    write_files(tmp_path, files)
    monkeypatch.chdir(tmp_path)
    assert grader.grade_file("notebooks/agent.py", fix=False, whole_project=True)[0]["passed"]


@pytest.mark.parametrize(
    ("path", "text"),
    [("bob/work.py", ""), ("bob/work.py", "from ada.work import gae"), ("bob.zip", "PK\0"), ("ada/task2.py", "")],
)
def test_check_fails_another_submission_beside_a_solution(grader, tmp_path, path, text):
    paths = [write_file(tmp_path / "ada/work.py", CORRECT_GAE), write_file(tmp_path / path, text)]
    _, result = grader.grade_files(paths, fix=False)
    assert not (result["passed"] or is_auxiliary(result))


def test_grade_notes_ignored_file_beside_unimplemented_solution(tmp_path):
    write_files(tmp_path, {"gae.py": "def gae(*args): pass", "gae.txt": CORRECT_GAE})
    process = run_cli("grade", ".", "--learner=ada", "--format=csv", cwd=tmp_path)
    assert "passed over: gae.txt" in process.stdout
