"""Converts homework into problems and an assignment file: gathers the tests, groups them by exercise, and writes."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from grader.authoring.scaffold import validate_new_problem_id, write_schema_if_missing
from grader.importer.cells import Cell, Notices, parse_points
from grader.importer.discovery import HomeworkTest
from grader.importer.drafting import Draft, Drafter
from grader.importer.grouping import group_tests
from grader.importer.handout import Secrets, find_markdown_above, format_markdown
from grader.importer.homework import Homework
from grader.importer.sources import gather_tests
from grader.importer.validation import DraftValidator
from grader.importer.writing import format_problem, format_yaml, write_files
from grader.sandbox.protocol import Sandbox
from grader.utils.errors import GraderError
from grader.utils.progress_bar import show_progress_bar

_MAX_TEST_COUNT = 2000
_SLOW_LIMITS = {"cpu_seconds": 30}


class ConversionSummary(NamedTuple):
    problem_paths: list[Path]
    assignment_path: Path | None
    converted_count: int
    failed_count: int
    manual_item_count: int
    notices: Notices


def convert_homework(
    bank_directory: Path, base_id: str, homework_path: Path, test_paths: Sequence[Path], sandbox: Sandbox
) -> ConversionSummary:
    """Writes a problem to `bank_directory` for each exercise in `homework_path` that has a test or a printed example.

    A single problem gets the id `base_id`, and several get ids that start with it. If a path is taken, nothing is
    written. If `test_paths` is empty, test files are looked for near `homework_path`.
    """
    base_id = validate_new_problem_id(bank_directory, base_id)
    try:
        drafter, candidates, manual_items = plan_homework(base_id, homework_path, test_paths)
        validator, drafts = DraftValidator(drafter, sandbox), []
        with show_progress_bar("Testing your solution", len(candidates)) as advance_bar:
            for draft in candidates:
                drafts += [draft] if validator.validate_draft(draft) else []
                advance_bar(1)
    except RecursionError:
        raise GraderError(f"{homework_path}: its code is nested too deeply.") from None

    files: dict[str, bytes] = {}
    points: dict[str, float] = {}
    for draft in drafts:
        suffix = re.sub(r"[^a-z0-9]+", "_", draft.name.lower()).strip("_")[:60]
        problem_id = base_id if len(drafts) == 1 else f"{base_id}_{suffix}"
        problem_id = validate_new_problem_id(bank_directory, problem_id + f"_{len(points)}" * (problem_id in points))
        is_unscored = not draft.copied_files and all(test.points == 0 for test in draft.tests)
        total = 0 if is_unscored else round(math.fsum(draft.weights), 9)
        points[problem_id] = int(total) if total.is_integer() else total
        keys = draft.keys | {"limits": _SLOW_LIMITS if draft.is_slow else None}
        files |= {f"{problem_id}.yaml": format_problem(keys)} | draft.files
    assignment_name = f"assignments/{base_id}.yaml" if len(drafts) > 1 or manual_items else None
    if assignment_name:
        files[assignment_name] = format_yaml({"title": base_id, "problems": points, "manual": manual_items})
    write_files(bank_directory, files)
    if drafts:
        write_schema_if_missing(bank_directory)
    return ConversionSummary(
        problem_paths=[bank_directory / f"{problem_id}.yaml" for problem_id in points],
        assignment_path=bank_directory / assignment_name if assignment_name else None,
        converted_count=sum(len(draft.weights) - _count_second_versions(draft) for draft in drafts),
        failed_count=validator.failure_count,
        manual_item_count=len(manual_items),
        notices=drafter.homework.notices,
    )


def plan_homework(base_id: str, path: Path, test_paths: Sequence[Path]) -> tuple[Drafter, list[Draft], dict[str, Any]]:
    """Reads the homework without running it. Returns a drafter, a draft for each problem, and the manual items."""
    homework = Homework(path, defaultdict(list))
    sources = gather_tests(homework, test_paths)
    if len(sources.tests) > _MAX_TEST_COUNT:
        raise GraderError(f"{path}: it has more than the limit of {_MAX_TEST_COUNT:,} tests.")
    homework.reclassify_oracles({*(*test.context, *test.body) for test in sources.tests} - {*homework.solutions})
    drafter = Drafter(homework, sources, base_id)
    manual_items = _build_manual_items(homework, sources.tests, drafter.secrets)
    if not (homework.solutions or manual_items):
        raise GraderError(f"{path} has no function, class or marked solution to convert into a problem.")
    return drafter, group_tests(homework, sources, base_id, drafter.secrets), manual_items


def _count_second_versions(draft: Draft) -> int:
    """Returns how many cases are the full version of a test that also has a visible one."""
    return sum(map(len, draft.rendered.values())) - len(draft.tests)


def _build_manual_items(homework: Homework, tests: list[HomeworkTest], secrets: Secrets) -> dict[str, Any]:
    """Returns the assignment's `manual` section: nbgrader's manual answers and tasks, and otter's manual questions."""
    cells = homework.file.cells
    items: dict[str, tuple[list[Cell], object, dict[str, Any]]] = {}  # The cells, points and answer location of each.
    questions = dict.fromkeys(cell.question for cell in cells if cell.question)
    exported = [question for question in questions if question.config.get("manual") or question.config.get("export")]
    for number, question in enumerate(exported, 1):
        if question.config.get("manual") and not any(test.exercise == question.name for test in tests):
            own_cells = [cell for cell in cells if cell.question is question]
            items[question.name] = own_cells, question.config.get("points", 1), {"question": number}
    for cell in (cell for cell in cells if cell.is_manual):
        own_cells = [cell] if cell.config.get("task") else [*find_markdown_above(homework, cell), cell]
        grade_id = str(cell.config.get("grade_id") or f"cell_{cell.number}")
        items[grade_id] = own_cells, cell.config.get("points", 0), {"cell": grade_id}
    section = {}
    for name, (own_cells, points, location) in items.items():
        item = {"points": parse_points(points, own_cells[0].format_location()) or 0, **location}
        item |= {"kind": "code"} if any(cell.is_code and cell.is_solution for cell in own_cells) else {}
        item |= {"prompt": prompt} if (prompt := format_markdown(homework, own_cells, secrets)) else {}
        section[re.sub(r"^\W|[^\w.-]", "_", name)[:100]] = item
    return section
