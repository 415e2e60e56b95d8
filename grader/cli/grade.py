"""`grader grade`."""

import sys
from argparse import Namespace
from collections.abc import Sequence

from grader.course.options import ClassGradingOptions
from grader.course.pipeline import dry_run_class, grade_class
from grader.reports.formats import get_report_writer
from grader.reports.terminal_writer import TerminalWriter
from grader.utils.errors import GraderError
from grader.utils.progress_bar import show_progress_bar
lazy from grader.course import inventory
lazy from grader.course.messages import InstructorMessage
lazy from grader.course.results import ClassResults
lazy from grader.reports.summary import write_class_totals, write_learner_rows

# In the others, a solution that has no verdict would read as a zero or as a pass.
_FORMATS_WITH_UNGRADED_STATE = ("text", "csv", "json", "html")


def grade_command(arguments: Namespace) -> int:
    options = _build_grading_options(arguments)
    if arguments.dry_run:
        _print_dry_run(options, arguments.format)
        return 0
    with grade_class(options, show_progress_bar, arguments.prestarted_zygote) as summary:
        if not summary.has_platform_limit or arguments.format in _FORMATS_WITH_UNGRADED_STATE:
            _print_results(summary.results, arguments.format)
        status = 0 if summary.has_passed() else 1
        _print_messages(summary.messages)
    return 2 if summary.has_platform_limit else status


def _build_grading_options(arguments: Namespace) -> ClassGradingOptions:
    # Skip the work whose outcome is neither stored nor printed.
    needs_feedback = bool(arguments.out) or arguments.format != "csv"
    needs_fixes = bool(arguments.out) or arguments.format not in ("text", "csv")
    return ClassGradingOptions(
        paths=arguments.paths,
        bank_directory=arguments.problems,
        sandbox=arguments.sandbox,
        seed=arguments.seed,
        problems=arguments.problem,
        assignment_path=arguments.assignment,
        layouts=arguments.layout,
        learner=arguments.learner,
        output_directory=arguments.out,
        show_hidden=arguments.show_hidden,
        manual_grades_path=arguments.manual_grades,
        gradebook_path=arguments.gradebook,
        gradebook_column=arguments.column,
        replace_grades=arguments.replace_marks,
        is_resubmission=arguments.resubmitted,
        dropped_learners=arguments.drop_learner,
        dropped_problems=arguments.drop_problem,
        search_for_fixes=needs_fixes and not arguments.no_fix,
        include_feedback=needs_feedback,
        worker_count=arguments.jobs,
        cluster_address=arguments.cluster,
    )


def _print_dry_run(options: ClassGradingOptions, format_name: str) -> None:
    if format_name not in inventory.WRITERS:
        raise GraderError(f"--dry-run writes {', '.join(inventory.WRITERS)}.")
    summary = dry_run_class(options)
    inventory.WRITERS[format_name](summary.inventory, sys.stdout)
    _print_messages(summary.messages)


def _print_results(results: ClassResults, format_name: str) -> None:
    is_text = format_name == "text"
    write_results = write_learner_rows if is_text else get_report_writer(format_name)
    write_results(results, sys.stdout)
    sys.stdout.flush()
    write_class_totals(results.get_statistics(), sys.stdout if is_text else sys.stderr)


def _print_messages(messages: Sequence[InstructorMessage]) -> None:
    sys.stdout.flush()
    if messages:
        writer = TerminalWriter.for_stream(sys.stderr)
        for message in messages:
            writer.add_line((message.text, "yellow" if message.is_warning else ""))
        writer.write_to(sys.stderr)
    sys.stderr.flush()
