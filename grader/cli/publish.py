"""Implements `grader publish`."""

import sys
from argparse import Namespace
from pathlib import Path

from grader.authoring.publish import require_no_protected_files, write_published_copy
from grader.cli.common import open_grader
from grader.course.assignment import Assignment
from grader.grading.bank_grader import BankGrader
from grader.markup.images import read_statement_images
from grader.models.answer_key import AnswerKey
from grader.problems.bank import ProblemBank
from grader.problems.files import read_bytes_with_limit
from grader.problems.published import redact_answer_key, serialize_bank
from grader.utils.commands import format_python_command, quote_shell_argument
from grader.utils.errors import GraderError
from grader.utils.packages import OPTIONAL_PACKAGE, explain_missing_package, find_missing_packages, format_wasm_packages
from grader.utils.progress_bar import show_progress_bar
from grader.utils.text import escape_to_one_line, format_count, join_with_and
lazy from grader.authoring.gradescope import write_autograder
lazy from grader.notebook.published_handouts import (
    build_handout_files,
    delete_stale_handouts,
    require_replaceable_handouts,
)
lazy from grader.site.build import build_site_files, list_site_packages

_SINGLE_FILE_REASON = "the site's editor has only one file."


def publish_command(options: Namespace) -> int:
    """Write a learner's copy of the bank, a static site or a Gradescope autograder to `options.out`."""
    output_directory = Path(options.out)
    with open_grader(options) as grader:
        if not options.gradescope:
            require_no_protected_files(output_directory, grader.protected_directories)
        selected_ids = {grader.bank.resolve_id(name) for name in options.problem}
        assignment = None
        if options.assignment:
            assignment = _load_assignment(options, grader.bank, selected_ids)
            selected_ids = selected_ids or set(assignment.points)
        elif not selected_ids:
            selected_ids = _select_publishable_problems(grader.bank, grader.sandbox_name, options)
        problem_ids = [problem_id for problem_id in grader.bank.metadata_by_id if problem_id in selected_ids]
        if options.web:
            _require_site_compatible(grader.bank, problem_ids)
        keys = _compile_answer_keys(grader, problem_ids)
        if options.web:
            _require_site_compatible_tests(keys)
    if options.gradescope:
        _publish_autograder(output_directory, keys, assignment)
    elif options.notebook:
        _publish_handouts(output_directory, grader.bank, keys, assignment)
    else:
        _publish_learner_copy(output_directory, grader.bank, keys, include_site=options.web)
    return 0


def _load_assignment(options: Namespace, bank: ProblemBank, selected_ids: set[str]) -> Assignment:
    """Read `options.assignment`. It must contain `selected_ids`, and expose no learner or rubric in `--out`."""
    path = Path(options.assignment)
    assignment = Assignment(path, read_bytes_with_limit(path), bank.resolve_id)
    if unassigned_ids := selected_ids - assignment.points.keys():
        raise GraderError(f"--problem {min(unassigned_ids)} is not in {path}.")
    if not (assignment.points or options.notebook):
        raise GraderError(f"{path} has only manual items, so only --notebook has anything to publish.")
    if not options.gradescope:
        has_rubric = any(item.rubric for item in assignment.manual_items.values())
        is_private = assignment.overrides or assignment.extensions or has_rubric
        require_no_protected_files(Path(options.out), [path] if is_private else [])
    return assignment


def _select_publishable_problems(bank: ProblemBank, sandbox_name: str, options: Namespace) -> set[str]:
    """Return the ids in `bank`, less those that need an unavailable package.

    If that would exclude every problem, return them all, so that the first one reports the error.
    """
    all_ids = set(bank.problem_ids)
    if options.web:
        ids_by_reason: dict[str, list[str]] = {}
        for problem_id, metadata in bank.metadata_by_id.items():
            if find_missing_packages(metadata["packages"], "wasm"):
                ids_by_reason.setdefault(_describe_site_packages(), []).append(problem_id)
            elif metadata.get("is_package"):
                ids_by_reason.setdefault(_SINGLE_FILE_REASON, []).append(problem_id)
    elif options.gradescope and not bank.is_bundled:
        return all_ids  # Omitting one of a course's own problems would change the grades.
    else:
        excluded_ids = [
            problem_id
            for problem_id, metadata in bank.metadata_by_id.items()
            if find_missing_packages(metadata["packages"], sandbox_name) == [OPTIONAL_PACKAGE]
        ]
        ids_by_reason = {explain_missing_package(OPTIONAL_PACKAGE, sandbox_name): excluded_ids} if excluded_ids else {}
    remaining_ids = all_ids.difference(*ids_by_reason.values())
    if not remaining_ids:
        return all_ids
    for reason, excluded_ids in ids_by_reason.items():
        print(escape_to_one_line(f"Skipped {join_with_and(excluded_ids)}: {reason}"))
    return remaining_ids


def _require_site_compatible(bank: ProblemBank, problem_ids: list[str]) -> None:
    """Raise `GraderError` if one of `problem_ids` permits a package that the site lacks, or is a package."""
    for problem_id in problem_ids:
        if packages := find_missing_packages(bank.metadata_by_id[problem_id]["packages"], "wasm"):
            raise GraderError(
                f"`{problem_id}` permits `{packages[0]}`, but {_describe_site_packages()} "
                "Choose the other problems with --problem."
            )
        if bank.metadata_by_id[problem_id].get("is_package"):
            raise GraderError(f"The solution to `{problem_id}` is a package, but {_SINGLE_FILE_REASON}")


def _require_site_compatible_tests(keys: list[AnswerKey]) -> None:
    """Raise `GraderError` if the visible tests of one of `keys` import a package that the site lacks."""
    for key in keys:
        if packages := find_missing_packages(list_site_packages(key), "wasm"):
            raise GraderError(
                f"The visible tests of `{key['card']['id']}` import `{packages[0]}`, but {_describe_site_packages()} "
                "Move the tests that use it to a hidden file, or choose the other problems with --problem."
            )


def _describe_site_packages() -> str:
    return f"the site has only {format_wasm_packages()}, and the standard library."


def _compile_answer_keys(grader: BankGrader, problem_ids: list[str]) -> list[AnswerKey]:
    keys = []
    with show_progress_bar("Compiling", len(problem_ids)) as advance:
        for problem_id in problem_ids:
            keys.append(grader.get_answer_key(problem_id))
            advance(1)
    return keys


def _publish_autograder(output_directory: Path, keys: list[AnswerKey], assignment: Assignment | None) -> None:
    problem_ids = [key["card"]["id"] for key in keys]
    assignment_file = assignment.serialize_points_only(problem_ids) if assignment else None
    path = write_autograder(output_directory, keys, assignment_file)
    problems = format_count(len(keys), "problem")
    print(f"Wrote {path}, with {problems}. It holds the hidden cases: keep it from learners.")
    if assignment:
        required_ids = [problem_id for problem_id in problem_ids if problem_id not in assignment.bonus_problems]
        max_points = sum(assignment.points[problem_id] for problem_id in required_ids)
        print(f"Make the autograder worth {max_points:g} points. For dates and overrides, grade Gradescope's export.")
        if assignment.manual_items:
            print(f"Do the same for the manual items, which it leaves out: {', '.join(assignment.manual_items)}.")


def _publish_learner_copy(
    output_directory: Path, bank: ProblemBank, keys: list[AnswerKey], *, include_site: bool
) -> None:
    """Write redacted `keys` and their images to `output_directory`, with the static site if `include_site`."""
    redacted_keys = [redact_answer_key(key) for key in keys]
    images = _collect_images(bank, redacted_keys)
    site_files = build_site_files(redacted_keys, images) if include_site else {}
    write_published_copy(output_directory, site_files | images | serialize_bank(redacted_keys))
    problems = format_count(len(keys), "problem")
    if include_site:
        serve_command = format_python_command("-m", "http.server", "-d", output_directory)
        print(f"Wrote a site of {problems} to {output_directory}. To try it: {serve_command}")
    else:
        option = f"--problems {quote_shell_argument(output_directory)}"
        print(f"Wrote {problems} to {output_directory}. Learners use it with {option}")


def _publish_handouts(
    output_directory: Path, bank: ProblemBank, keys: list[AnswerKey], assignment: Assignment | None
) -> None:
    """Write a learner's copy of `keys` to `output_directory`, with notebooks that check against it."""
    redacted_keys = [redact_answer_key(key) for key in keys]
    handout_files = build_handout_files(bank, redacted_keys, assignment)
    require_replaceable_handouts(output_directory, handout_files)
    images = _collect_images(bank, redacted_keys)
    write_published_copy(output_directory, handout_files | images | serialize_bank(redacted_keys))
    delete_stale_handouts(output_directory, handout_files)
    notebook_count = sum(not key["card"].get("is_package") for key in keys)
    notebooks = f"{assignment.path.stem}.ipynb" if assignment else format_count(notebook_count, "notebook")
    problems = format_count(len(keys), "problem")
    print(f"Wrote {problems} and {notebooks} to {output_directory}. Learners need the whole directory.")


def _collect_images(bank: ProblemBank, keys: list[AnswerKey]) -> dict[str, bytes]:
    """Return the images of `keys` by published path, and print a warning for each that cannot be read."""
    images: dict[str, bytes] = {}
    for key in keys:
        problem_images, error_messages = read_statement_images(bank, key)
        images |= problem_images
        for message in error_messages:
            print(escape_to_one_line(f"grader: {key['card']['id']}: {message}"), file=sys.stderr)
    return images
