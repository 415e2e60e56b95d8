"""`grader.check` in a plain script."""

import io
import runpy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from pathlib import Path

import pytest

from grader import GraderError, check, hint, show
from grader.grading.problem_grader import ProblemGrader
from grader.notebook.answer_keys import load_answer_key
from grader.problems.bank import ProblemBank
from grader.problems.published import redact_answer_key, serialize_bank
from grader.submissions.reading import parse_source_text
from tests.support import needs_torch, read_reference, write_file


@pytest.fixture
def run_check(tmp_path, published_copy):
    """Return a function that runs `code` as a script that ends in a check, and returns the script's variables."""
    paths = (tmp_path / f"script_{index}.py" for index in range(100))

    def run_script(code, arguments, problems=published_copy, fix=False):
        call = f"report = check({arguments}, problems={str(problems)!r}, fix={fix})"
        return runpy.run_path(str(write_file(next(paths), f"{code}\n{call}\n")), {"check": check})

    return run_script


@pytest.mark.parametrize("problem", ["gae", "collect_rollout", pytest.param("torch_td_loss", marks=needs_torch)])
def test_result_is_that_of_the_sandbox(grader, run_check, problem, tmp_path):
    answer_key = grader.get_answer_key(problem)
    problem_grader = ProblemGrader(redact_answer_key(answer_key))
    for name, content in serialize_bank([problem_grader.answer_key]).items():
        write_file(tmp_path / "copy" / name, content)
    mistake = next(grader.bank.load_problem(problem).iter_mistake_variants(0))
    for code in (read_reference(problem), mistake, answer_key["lesson"]["starter"]):
        source = parse_source_text(code)
        expected = problem_grader.grade_solution(source, grader.get_sandbox(), submission="", learner="")
        actual = run_check(code, repr(problem), problems=tmp_path / "copy")["report"].result
        assert actual == expected | {"sandbox": "none", "source_sha256": "", "versions": actual["versions"]}


def test_bundled_answer_key_is_the_same_without_a_sandbox(grader):
    assert load_answer_key(grader.bank, "gae") == grader.get_answer_key("gae")


def test_hidden_case_is_not_run(run_check, source_bank):
    code = "import io\nlog = io.StringIO()\ndef total(xs):\n    print(xs, file=log)\n    return sum(xs)"
    variables = run_check(code, "total", problems=source_bank)
    assert variables["report"].passed
    assert variables["log"].getvalue().splitlines() == ["[1, 2]", "[3, 4, 5]"]


@pytest.mark.parametrize(
    "statement", ["open(path, 'a').write('x')", "path.write_text('x')", "np.save(path, xs)", "np.savetxt(path, xs)"]
)
def test_file_write_fails_as_it_would_when_graded(run_check, tmp_path, statement):
    path = write_file(tmp_path / "weights.npy", "trained")
    code = f"import numpy as np, pathlib\npath = pathlib.Path({str(path)!r})\ndef total(xs): {statement}"
    assert "cannot write files" in run_check(code, "total")["report"].result["cases"][0]["message"]
    assert path.read_text() == "trained"
    assert path.write_text("writable")


def test_module_may_write_its_cache_when_a_case_imports_it(run_check, tmp_path, monkeypatch):
    write_file(tmp_path / "cached.py", "with open(__file__ + '.cache', 'w'): pass")
    monkeypatch.syspath_prepend(tmp_path)
    assert run_check("def total(xs):\n    import cached\n    return sum(xs)", "total")["report"].passed
    assert sys.modules.pop("cached")


def test_text_report_is_printed_for_a_local_function_of_another_name(published_copy, capsys):
    def add_up(xs):
        return sum(xs[:2])

    report = check(add_up, problem="total", problems=published_copy, fix=False)
    assert (bool(report), report.passed, report.score) == (False, False, 0.5)
    assert capsys.readouterr().out.startswith("✗ total  score 50%")


def test_variable_is_checked_and_not_modified(run_check):
    variables = run_check("answer = [1, 2]", "'answer'")
    assert (variables["report"].passed, variables["answer"]) == (True, [1, 2])
    assert "still `...`" in str(run_check("answer = ...", "'answer'")["report"])


def test_script_imports_a_support_module_that_the_caller_has_not(run_check):
    code = "class Walker:\n    def step(self, cell): return type(cell)(3)"
    assert run_check(code, "Walker")["report"].passed
    assert "grid" not in sys.modules


def test_local_module_is_importable_from_the_data_directory(run_check, tmp_path, monkeypatch):
    write_file(tmp_path / "my_stride.py", "STRIDE = 2")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend("")
    code = "class Walker:\n    def step(self, cell): import my_stride; return type(cell)(1 + my_stride.STRIDE)"
    assert run_check(code, "Walker")["report"].passed
    assert sys.modules.pop("my_stride")
    assert (Path.cwd(), sys.path[0]) == (tmp_path, "")


def test_missing_definition_is_reported(run_check):
    assert "`total` is not defined. Run the code" in run_check("", "'total'")["report"].result["message"]


@pytest.mark.parametrize(
    ("code", "forbidden_name"),
    [
        ("def helper(xs): return min(xs)\ndef smallest(xs): return helper(xs)", "min"),
        ("from heapq import heappop as pop\ndef smallest(xs): return pop(sorted(xs))", "heapq"),
        ("import numpy as np\nsmallest = lambda xs: np.sort(xs)[0]", "numpy.sort"),
        ("def create():\n    def inner(xs): return min(xs)\n    return inner\nsmallest = create()", "min"),
        ("import functools\ndef f(xs): return min(xs)\nsmallest = functools.partial(f)", "min"),
        ("def min(xs): return sorted(xs)[0]\ndef smallest(xs): return min(xs)", None),
        ("def smallest(xs): return sorted(xs)[0]\nassert smallest([1]) == min([1])", None),
    ],
)
def test_forbidden_names_are_found(run_check, code, forbidden_name):
    report = run_check(code, "'smallest'")["report"]
    assert f"without `{forbidden_name}`" in str(report) if forbidden_name else report.passed


def test_forbidden_name_is_found_in_a_local_module(run_check, tmp_path, monkeypatch):
    write_file(tmp_path / "my_helpers.py", "\ndef find(xs):\n    return min(xs)")
    monkeypatch.syspath_prepend(tmp_path)
    report = run_check("import my_helpers\ndef smallest(xs): return my_helpers.find(xs)", "smallest")["report"]
    assert report.result["traceback"] == ["my_helpers.py, line 3: return min(xs)"]
    assert sys.modules.pop("my_helpers")


def test_forbid_is_refused_without_source(run_check):
    with pytest.raises(GraderError, match="no source for `smallest`"):
        run_check("exec('def smallest(xs): return min(xs)')", "smallest")


@pytest.mark.parametrize(
    "code",
    [
        "import yaml\ndef total(xs): return yaml.safe_load(str(sum(xs)))",
        "from yaml import safe_load\ndef total(xs): return safe_load(str(sum(xs)))",
        "def total(xs):\n    import yaml\n    return sum(xs)",
    ],
)
def test_unpermitted_package_fails_as_it_would_when_graded(run_check, code):
    variables = run_check(code, "total")
    assert "`yaml` cannot be used here" in variables["report"].result["cases"][0]["message"]
    assert ("yaml" in variables or "safe_load" in variables) == (not code.startswith("def"))


@pytest.mark.parametrize(
    ("code", "should_pass"),
    [
        ("from yaml import __version__ as text\ndef total(xs): return text and sum(xs)", False),
        ("import yaml\nzero = yaml.safe_load('0')\nstart = zero\ndef total(xs): return sum(xs, start)", False),
        ("import yaml\nclass Node(yaml.Node): add = sum\ndef total(xs): return Node.add(xs)", False),
        ("import yaml\ndef total(xs, load=yaml.safe_load): return load(str(sum(xs)))", False),
        ("from rich.repr import auto\n@auto\nclass Sum: add = sum\ndef total(xs): return Sum.add(xs)", False),
        ("try: import yaml\nexcept ImportError: import yaml\ndef total(xs): return yaml and sum(xs)", False),
        ("try: import yaml\nexcept ImportError: yaml = None\ndef total(xs): return (yaml, sum(xs))[1]", True),
        ("import yaml\ndef total(xs: yaml.Node): return sum(xs)", True),
        ("import yaml\nzero = yaml.safe_load('0')\nzero = 0\ndef total(xs): return sum(xs, zero)", True),
    ],
)
def test_value_from_an_unpermitted_package_gets_the_sandboxs_verdict(run_check, code, should_pass):
    assert run_check(code, "total")["report"].passed == should_pass


@needs_torch
def test_torch_modules_tables_and_figures_are_restored(published_copy, tmp_path):
    answer_key = redact_answer_key(load_answer_key(ProblemBank(published_copy), "total"))
    imports = ["numpy", "matplotlib", "pandas", "torch"]
    answer_key = answer_key | {"rules": answer_key["rules"] | {"imports": imports}}
    for name, content in serialize_bank([answer_key]).items():
        write_file(tmp_path / "copy" / name, content)
    code = """
import pandas, torch
import matplotlib.pyplot as plt
model = torch.nn.Sequential(torch.nn.Linear(1, 1), torch.nn.BatchNorm1d(1))
optimizer = torch.optim.Adam(model.parameters())
table, series = pandas.DataFrame({"a": [1, 2]}), pandas.Series([1, 2], name="s")
def total(xs):
    model(torch.rand(3, 1)).sum().backward(); optimizer.step(); model.eval()
    table.loc[0, "a"] = series[0] = 5; table["b"] = 1; series.name = "t"
    plt.figure(); plt.show()
    return sum(xs)
def get_state():
    gradients = [parameter.grad for parameter in model.parameters()]
    torch_state = [model.state_dict(), model.training, gradients, optimizer.state_dict()]
    return repr([torch_state, table, series, plt.get_fignums(), plt.show])
before = get_state()
report = check(total, problems=problems, fix=False)
after = get_state()"""
    variables = runpy.run_path(
        write_file(tmp_path / "script.py", code), {"check": check, "problems": tmp_path / "copy"}
    )
    assert variables["report"].passed
    assert variables["after"] == variables["before"]


def test_time_limit_applies_outside_the_main_thread(run_check):
    with ThreadPoolExecutor(1) as executor:
        variables = executor.submit(run_check, "def quick():\n    while True: pass", "quick").result()
    assert variables["report"].result["cases"][0]["status"] == "timeout"
    assert "grader" not in map(sys.monitoring.get_tool, range(6))


def test_repair_search_points_at_the_callers_line(run_check, capsys):
    code = "import math\nSCALE = 1\n\ndef total(xs):\n    return SCALE * math.fsum(xs[1:])"
    fix = run_check(code, "total", fix=True)["report"].result["fix"]
    assert [line["line"] for line in fix["marked"]] == [5]
    assert "patched" not in fix
    assert "Where to look" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("target", "message"),
    [("gae.py", "not a file"), (Path("gae"), "not a file"), (3, "of type int"), (len, "No problem asks for `len`")],
)
def test_invalid_target_is_refused(target, message):
    with pytest.raises(GraderError, match=message):
        check(target)


def test_show_and_hint_print_text():
    with redirect_stdout(io.StringIO()) as output:
        show("gae")
        hint("gae")
    assert "0 ≤ γ ≤ 1" in output.getvalue()
    assert "Hint 1 of 3" in output.getvalue()


def test_importing_grader_imports_nothing_else():
    code = "import sys; before = set(sys.modules); import grader; print(*set(sys.modules) - before)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["grader"]
