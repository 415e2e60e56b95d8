"""The main function of the process in which `Grader.grade_class` runs the pipeline.

It reads one request from standard input and writes one reply to standard output, both as JSON.
"""

import gc
import io
import json
import os
import sys
from typing import Any

from grader.course import inventory
from grader.course.options import ClassGradingOptions
from grader.course.pipeline import dry_run_class, grade_class
from grader.course.pools import exit_with_parent
from grader.reports.formats import get_report_writer
from grader.utils.errors import GraderError, format_os_error


def main() -> None:
    request = json.load(sys.stdin.buffer)
    exit_with_parent(request["parent_pid"])
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # A process that forks must have no other thread.
    gc.set_threshold(50_000)
    try:
        reply = _run_pipeline(ClassGradingOptions(**request["options"]), is_dry_run=request["is_dry_run"])
    except GraderError as error:
        reply = {"error": str(error)}
    except OSError as error:
        reply = {"error": format_os_error(error)}
    sys.stdout.buffer.write(json.dumps(reply).encode())


def _run_pipeline(options: ClassGradingOptions, *, is_dry_run: bool) -> dict[str, Any]:
    """Return the document that `--format json` prints, and the instructor's messages."""
    output = io.StringIO()
    if is_dry_run:
        rows, messages = dry_run_class(options)
        inventory.write_json(rows, output)
    else:
        with grade_class(options) as summary:
            get_report_writer("json")(summary.results, output)
            messages = summary.messages
    return {"document": json.loads(output.getvalue()), "messages": messages}
