"""Times the commands that an instructor runs for one assignment, with a Canvas download, points and a gradebook."""

import signal
import statistics
import time
import zipfile
from pathlib import Path

from benchmarks.measure import GRADER, print_table, time_command
from benchmarks.workload import generate_submission
from grader import Grader
from tests.review.support import ReviewServer

CLASS_SIZES = (30, 3000)
_REVIEWED_COUNT = 20


def benchmark_assignment_workflow(directory: Path) -> None:
    columns = [_time_workflow_steps(directory / str(class_size), class_size) for class_size in CLASS_SIZES]
    rows = [(name, *(f"{column[name]:.2f}" for column in columns)) for name in columns[0]]
    print_table(("`grade`, in seconds", *(f"{class_size:,} learners" for class_size in CLASS_SIZES)), rows)


def _time_workflow_steps(directory: Path, class_size: int) -> dict[str, float]:
    """Returns the seconds that each step takes, by its label."""
    _write_canvas_course(directory, class_size)

    def time_grade(arguments: str, expected_status: int = 1) -> float:
        return time_command([GRADER, "grade", *arguments.split()], expected_status, cwd=directory)

    full_run = "submissions.zip --assignment first.yaml --gradebook export.csv --out out"
    return {
        "`--dry-run`": time_grade("submissions.zip --dry-run", expected_status=0),
        "`--format csv`": time_grade("submissions.zip --format csv"),
        "`--out`, with points, a gradebook, feedback, the report and similar pairs": time_grade(full_run),
        "the same again": time_grade(full_run),
        "one override, with no PATH": time_grade("--assignment later.yaml --out out"),
        "a manual item added, and its answers stored": time_grade("submissions.zip --assignment manual.yaml --out out"),
        "`--manual-grades`, with a row for each learner": time_grade("--manual-grades points.csv --out out"),
        "`Grader.grade_class`, which grades again because its path is absolute": _time_library(directory),
        **_time_review(directory),
    }


def _time_library(directory: Path) -> float:
    start_time = time.perf_counter()
    with Grader() as grader:
        grader.grade_class([directory / "submissions.zip"], output_directory=directory / "out")
    return time.perf_counter() - start_time


def _time_review(directory: Path) -> dict[str, float]:
    """Makes the requests that the page makes. The server rewrites the output files in the meantime."""
    start_time = time.perf_counter()
    server = ReviewServer(directory)
    try:
        update = server.call_api("update", item="essay")
        startup_seconds = time.perf_counter() - start_time
        samples = []
        for row in update["rows"][:_REVIEWED_COUNT]:
            start_time = time.perf_counter()
            server.call_api("submission", item="essay", learner=row["learner"])
            target = {name: row[name] for name in ("learner", "digest", "revision")}
            server.call_api("edit", kind="grade", author="benchmark", item="essay", targets=[target], points=3)
            update = server.call_api("update", item="essay", since=update["revision"])
            samples.append(time.perf_counter() - start_time)
    finally:
        server.process.send_signal(signal.SIGINT)
        server.process.wait()
    return {
        "`review`, until the class is listed": startup_seconds,
        "`review`, to show one answer and grade it": statistics.median(samples),
    }


def _write_canvas_course(directory: Path, class_size: int) -> None:
    """Writes a submissions archive, a gradebook export, a grade sheet and three assignment files to `directory`."""
    directory.mkdir()
    with zipfile.ZipFile(directory / "submissions.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for index in range(class_size):
            archive.writestr(f"learner{index}_{1000 + index}_{50_000 + index}_gae.py", generate_submission(index))
            archive.writestr(f"learner{index}_{1000 + index}_{60_000 + index}_essay.md", f"My answer is ${index}$.")
    header_rows = ["Student,ID,SIS Login ID,Section,Homework 1 (8)", "    Points Possible,,,,20.00"]
    learner_rows = [f'"{index}, Learner",{1000 + index},l{index},A,' for index in range(class_size)]
    (directory / "export.csv").write_text("\n".join(header_rows + learner_rows))
    (directory / "first.yaml").write_text("problems: {gae: 20}")
    (directory / "later.yaml").write_text("problems: {gae: 20}\noverrides: {learner4: {gae: 15}}")
    (directory / "manual.yaml").write_text("problems: {gae: 20}\nmanual: {essay: 5}")
    sheet_rows = [f"learner{index},essay,4" for index in range(class_size)]
    (directory / "points.csv").write_text("\n".join(["learner,item,points", *sheet_rows]))
