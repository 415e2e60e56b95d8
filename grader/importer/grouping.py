"""Groups tests into problems: by exercise, and by the point of the homework at which their own tool runs them."""

import ast

from grader.analysis.parsing import unparse_statements
from grader.importer.discovery import HomeworkTest
from grader.importer.drafting import Draft
from grader.importer.handout import Secrets
from grader.importer.homework import Homework, has_assertion
from grader.importer.rendering import render_test
from grader.importer.slicing import Slice
from grader.importer.sources import TestSources

_NO_CHECKPOINT_NOTICE = (
    "Left out, because a later statement changes the answer that it reads, and a learner's file does not show where "
    "the test is. Put a visible assertion that occurs only once beside it, or use another name in the later statement."
)


def group_tests(homework: Homework, sources: TestSources, base_id: str, secrets: Secrets) -> list[Draft]:
    """Returns the drafts of the problems. If test files are copied, there is one, whose name is `base_id`."""
    drafts = [Draft(base_id, base_id, homework.statements, copied_files=dict(sources.copied_files))]
    drafts = drafts if sources.copied_files else []
    entries = [
        (test, exercise, selection, None if drafts else _build_checkpoint(homework, test, selection, secrets))
        for test, exercise, selection in _assign_exercises(homework, sources, base_id)
    ]
    for test, exercise, selection, checkpoint in sorted(entries, key=lambda entry: entry[-1] is None):
        own_drafts = [draft for draft in drafts if draft.exercise == exercise]
        name = f"{exercise}_{test.name}" if own_drafts else exercise
        new_draft = Draft(name, exercise, test.context if checkpoint else homework.statements, checkpoint)
        for draft in [*reversed(own_drafts), new_draft]:
            if _has_same_answers(draft, test, selection, has_checkpoint=bool(checkpoint)):
                drafts += [] if draft.tests or draft.copied_files else [draft]
                draft.tests.append(test)
                break
        else:
            homework.notices[_NO_CHECKPOINT_NOTICE].append(test.location)
    if sources.copied_files:
        imported = (each for each in homework.solutions if each.bound_names & sources.imported_names)
        homework.tested_exercises.update(statement.exercise for statement in imported)
        return drafts
    for exercise in dict.fromkeys(statement.exercise for statement in homework.solutions):
        is_covered = exercise in homework.tested_exercises or exercise in homework.shared_names
        if not (is_covered or homework.is_graded_manually(exercise)):
            homework.notices["It has no test, so it is not a problem."].append(exercise)
    return drafts


def _assign_exercises(homework: Homework, sources: TestSources, base_id: str) -> list[tuple[HomeworkTest, str, Slice]]:
    """Returns each test that uses a solution, with its exercise. Printed results count only if nothing is asserted."""
    entries = []
    asserted_exercises = set()
    accepts_examples = not (sources.copied_files or any(test.points for test in sources.tests))
    for test in sorted(sources.tests, key=lambda test: test.kind == "example"):
        if test.kind == "example" and not accepts_examples:
            break
        selection = render_test(homework, test)[-1].selection
        exercises = [statement.exercise for statement in selection.sources if statement.exercise]
        if not exercises:
            if test.kind != "example":
                homework.notices["Left out, because it does not use a solution."].append(test.location)
            continue
        named = max((name for name in exercises if name in test.name), key=len, default="")
        exercise = base_id if sources.copied_files else test.exercise or named or exercises[-1]
        if test.kind != "example":
            asserted_exercises.update(exercises)
        elif exercise in asserted_exercises:
            continue
        else:
            homework.notices["It has no test, so its cases are the calls that print its results."].append(exercise)
        homework.tested_exercises.update(exercises)
        entries.append((test, exercise, selection))
    return entries


def _build_checkpoint(
    homework: Homework, test: HomeworkTest, selection: Slice, secrets: Secrets
) -> dict[str, str] | None:
    """Returns the problem key that finds `test` in a learner's file, or None if it runs after the whole file."""
    if test.checkpoint_name:
        return {"name": test.checkpoint_name}
    if test.kind == "definition" or test.body[0] not in homework.statements:
        return None
    sources = selection.sources
    if not test.body[0].cell.number and all(
        each.is_definition and each.bound_names.isdisjoint(homework.rebound_names) for each in sources
    ):
        return None  # A module's functions may be defined in any order.
    nodes = []
    for statement in test.body:
        node = statement.visible_node
        if node is None or statement.is_definition or any(map(secrets.is_in_line, ast.unparse(node).split("\n"))):
            continue
        nodes.append(node)
        if has_assertion(node) or statement is test.body[-1]:
            later_statements = homework.statements[homework.statements.index(statement) + 1 :]
            if not any(each.visible_node and ast.compare(each.visible_node, node) for each in later_statements):
                return {"code": unparse_statements(nodes)}
    return None


def _has_same_answers(draft: Draft, test: HomeworkTest, selection: Slice, *, has_checkpoint: bool) -> bool:
    """Whether `test` sees the same answers at the checkpoint of `draft` as at its own position."""
    test_statements = {*each.body for each in (*draft.tests, test)}
    answer_names = {*each.bound_names for each in selection.sources if each.exercise} & selection.remote_names
    return not any(
        statement in selection.loaded_statements
        or (statement.exercise and has_checkpoint)  # A learner may assign any name there.
        or (statement.visible_node and statement.bound_names & answer_names)
        for statement in ({*draft.context} ^ {*test.context}) - test_statements
    )
