"""Writes JUnit XML, with a test suite for each result and a test case for each of its report items."""

from collections import Counter
from collections.abc import Iterator
from typing import TextIO
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from grader.models.results import Result
from grader.reports.grades import explain_item_grade, format_decimal
from grader.reports.items import build_report_items
from grader.reports.rows import LearnerRow, Results, iter_learner_rows
from grader.utils.text import escape_unprintable


def write_report(results: Results, stream: TextIO) -> None:
    """Write `results` to `stream`, one test suite at a time."""
    stream.write('<?xml version="1.0" encoding="UTF-8"?>\n<testsuites name="grader">\n')
    for suite in (*_iter_test_suites(row) for row in iter_learner_rows(results)):
        indent(suite)
        xml = escape_unprintable(tostring(suite, encoding="unicode"))
        stream.write(xml.replace("##[", "#&#35;[") + "\n")  # A CI runner would interpret `##[` as a workflow command.
    stream.write("</testsuites>\n")


def _iter_test_suites(row: LearnerRow) -> Iterator[Element]:
    """Yield a suite for each result, and one for each manual item, which is skipped until it is graded."""
    for result in row.results:
        yield _build_test_suite(result, row.is_result_required(result))
    for item, grade in row.grade.manual_grades.items():
        name, lines = f"{row.learner} · {item}", explain_item_grade(item, row.grade)
        suite = Element("testsuite", name=name, tests="1", failures="0", errors="0", skipped=str(int(grade.is_pending)))
        if grade.earned_points is not None:
            properties = SubElement(suite, "properties")
            SubElement(properties, "property", name="points", value=format_decimal(grade.earned_points))
        test_case = SubElement(suite, "testcase", classname=name, name=item, time="0")
        if grade.is_pending:
            SubElement(test_case, "skipped", message=lines[0])
        else:
            SubElement(test_case, "system-out").text = "\n".join(lines)
        yield suite


def _build_test_suite(result: Result, is_required: bool) -> Element:
    """Return the suite for `result`. Unless `is_required`, its failures are reported as skipped."""
    # The path is included because `check a/gae.py b/gae.py` gives two results with the same learner and problem.
    name_parts = filter(None, (result["learner"], result["problem"], result["submission"]))
    name = " · ".join(dict.fromkeys(name_parts))
    items = build_report_items(result)
    if not is_required:
        items = [item if item.status == "passed" else item._replace(status="skipped") for item in items]
    status_counts = Counter(item.status for item in items)
    suite = Element(
        "testsuite",
        name=name,
        tests=str(len(items)),
        failures=str(status_counts["failure"]),
        errors=str(status_counts["error"]),
        skipped=str(status_counts["skipped"]),
    )
    SubElement(SubElement(suite, "properties"), "property", name="score", value=str(result["score"]))
    for item in items:
        test_case = SubElement(suite, "testcase", classname=name, name=item.name, time="0")
        if item.status != "passed":
            SubElement(test_case, item.status, message=item.message).text = item.details
    return suite
