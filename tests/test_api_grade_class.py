"""`Grader.grade_class` gives the results of `grader grade`, and leaves the calling process as it was."""

import json
import subprocess
import sys

import numpy as np
import pytest

from grader import Grader, GraderError, GraderWarning
from tests.course.processes import wait_for_descendants, wait_for_exit
from tests.sandbox.kernels import linux_only
from tests.support import CORRECT_GAE, CORRECT_RUNNING_MEAN, INCORRECT_GAE, RUNNING_MEAN, make_zip, run_cli, write_file

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    write_file(tmp_path / "class/ada/gae.py", CORRECT_GAE)
    write_file(tmp_path / "class/bob/gae.py", INCORRECT_GAE)
    write_file(tmp_path / "hw.yaml", "problems: {gae: 19}")
    monkeypatch.chdir(tmp_path)


def get_totals(document):
    return {grade["learner"]: grade["total"] for grade in document["marks"]}


def read_outputs(directory):
    paths = [path for path in directory.rglob("*.*") if path.suffix != ".sqlite"]
    return {path.relative_to(directory): path.read_bytes() for path in paths}


def test_document_and_output_files_equal_those_of_the_command(tmp_path, capfd):
    write_file(
        tmp_path / "class/cy/gae.py", "def gae(rewards, values, gamma, lam): return [float('nan')] * len(rewards)"
    )
    document = Grader(seed=7).grade_class(
        [tmp_path / "class"], assignment="hw.yaml", output_directory=tmp_path / "api", fix=False
    )
    assert capfd.readouterr() == ("", "")
    process = run_cli(
        "grade",
        tmp_path / "class",
        *["--assignment", "hw.yaml", "--out", "cli", "--seed", "7", "--no-fix", "--format", "json"],
    )
    assert document == json.loads(process.stdout)
    assert [(result["passed"], result["seed"]) for result in document["results"]] == [(True, 7), (False, 7), (False, 7)]
    assert read_outputs(tmp_path / "api") == read_outputs(tmp_path / "cli")
    assert (tmp_path / "api/feedback/ada.txt").read_text("utf-8").startswith("ada: 19 of 19")


def test_later_call_uses_the_stored_bank_and_reports_grade_changes(tmp_path):
    write_file(tmp_path / "bank/running_mean.yaml", RUNNING_MEAN)
    write_file(tmp_path / "hw.yaml", "problems: {running_mean: 10}")
    write_file(tmp_path / "first.zip", make_zip({"ada/running_mean.py": CORRECT_RUNNING_MEAN}))
    first = Grader("bank").grade_class("first.zip", assignment="hw.yaml", output_directory="out", jobs=1)
    assert get_totals(first) == {"ada": 10}
    messages = []
    late_file = write_file(tmp_path / "late.py", CORRECT_RUNNING_MEAN)
    late = Grader().grade_class(late_file, learner="cy", output_directory="out", jobs=1, on_message=messages.append)
    assert get_totals(late) == {"cy": 10}
    assert messages[-1] == "  cy (new): running_mean none → 10, total none → 10"
    assert get_totals(Grader().grade_class(output_directory="out", drop_learners=["ada"], jobs=1)) == {"cy": 10}


def test_warnings_are_issued_at_the_call_site(tmp_path):
    write_file(tmp_path / "hw.yaml", "problems: {gae: 19}\noverrides: {bobb: {gae: 10}}")
    with pytest.warns(GraderWarning, match="overrides.bobb: .* Did you mean `bob`") as caught:
        document = Grader().grade_class(["class"], assignment="hw.yaml", jobs=1)
    assert [warning.filename for warning in caught] == [__file__]
    assert get_totals(document) == {"ada": 19, "bob": 8}


def test_dry_run_returns_the_inventory_and_writes_nothing(tmp_path):
    document = Grader().grade_class(".", layouts="class/{learner}", output_directory="out", dry_run=True)
    graded_learners = [file["learner"] for file in document["files"] if file["fate"] == "graded"]
    assert (graded_learners, (tmp_path / "out").exists()) == (["ada", "bob"], False)


@pytest.mark.parametrize(
    ("paths", "options", "expected_message"),
    [
        ([], {}, "^Give a PATH"),
        (["absent"], {}, "^absent does not exist"),
        (["class"], {"problems": ["gea"]}, "Did you mean `gae`"),
        (["class"], {"gradebook": "absent.csv"}, "^absent.csv: "),
        (["class"], {"jobs": 0}, "^--jobs must be at least 1"),
    ],
)
def test_invalid_input_raises_before_anything_is_written(tmp_path, paths, options, expected_message):
    with pytest.raises(GraderError, match=expected_message):
        Grader().grade_class(paths, output_directory="out", **options)
    assert not (tmp_path / "out").exists()


def test_flag_of_a_foreign_type_is_rejected_and_not_read_as_true():
    with pytest.raises(TypeError):
        Grader().grade_class(["class"], output_directory="out", show_hidden=np.False_)


# Like a notebook, it has threads and another child process, and the working directory is on `sys.path`.
THREADED_HOST = """
import logging, multiprocessing, os, signal, sys, time
from concurrent.futures import ThreadPoolExecutor
from grader import Grader, GraderError

def get_process_state():
    handlers = [signal.getsignal(number) for number in signal.valid_signals()]
    scheduling = os.sched_getaffinity(0), os.sched_getscheduler(0)
    signal_mask = signal.pthread_sigmask(signal.SIG_BLOCK, [])
    return handlers, signal_mask, logging.root.manager.disable, scheduling, {**os.environ}

other_child = multiprocessing.get_context("fork").Process(target=time.sleep, args=[600], daemon=True)
other_child.start()
grader = Grader()
os.chdir("class")
os.environ["PYTHONPATH"] = "."
state = get_process_state()
with ThreadPoolExecutor(2) as threads:
    graded = threads.submit(grader.grade_class, ["ada/gae.py"], learner="ada", output_directory="../out")
    failed = threads.submit(grader.grade_class, ["absent"])
assert graded.result()["results"][0]["passed"]
assert isinstance(failed.exception(), GraderError)
assert (get_process_state(), other_child.is_alive()) == (state, True)
"""


@linux_only
def test_threaded_host_is_unchanged_and_nothing_is_imported_from_the_working_directory(tmp_path):
    marker = tmp_path / "imported"
    for name in (*sys.stdlib_module_names, "grader", "msgspec", "yaml", "numpy", "jinja2", "sitecustomize"):
        write_file(tmp_path / f"class/{name}.py", f"open({str(marker)!r}, 'a').write(__name__)")
    command = [sys.executable, "-W", "always", "-c", THREADED_HOST]
    process = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert not marker.exists(), marker.read_text()
    assert (process.returncode, process.stdout, process.stderr) == (0, "", "")


@linux_only
def test_killing_the_host_ends_every_grading_process(tmp_path):
    write_file(tmp_path / "class/ada/gae.py", "import time\ntime.sleep(600)\n" + CORRECT_GAE)
    script = "from grader import Grader; Grader().grade_class('class', jobs=1, output_directory='out')"
    with subprocess.Popen([sys.executable, "-c", script]) as host:
        descendants = wait_for_descendants(host.pid, 3)  # The pipeline, a worker and a zygote.
        host.kill()
    wait_for_exit(descendants)
    assert not (tmp_path / "out/grades.csv").exists()


def test_grading_one_file_does_not_import_the_course_package():
    script = """
import sys
from grader import Grader
from grader.cli.main import main

with Grader() as grader:
    assert grader.grade_file("class/ada/gae.py")[0]["passed"]
assert main(["check", "class/ada/gae.py"]) == 0
assert "grader.course" not in sys.modules
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
