"""The `manual` section of the assignment file."""

from pathlib import Path

import pytest

from grader.course.assignment import Assignment
from grader.utils.errors import GraderError


def parse_assignment(text):
    return Assignment(Path("hw.yaml"), text.encode(), str)


def test_items_add_to_the_maximum_and_may_be_overridden():
    assignment = parse_assignment(
        "problems: {gae: 30}\nbonus: {extra: 4}\noverrides: {ada: {Essay: 3}}\n"
        "manual:\n  essay: 10\n  plot: {points: 2.5, question: 2, rubric: {“Axes” lack labels: -.5, Fine: 0}}\n"
        "  proof: {points: 3, heading: 3, rubric: {Base case: +1}}"
    )
    plot, proof = assignment.manual_items["plot"], assignment.manual_items["proof"]
    assert (assignment.max_points, assignment.points) == (45.5, {"gae": 30, "extra": 4})
    assert (plot.question, plot.rubric, plot.start) == (2, {"“Axes” lack labels": -0.5, "Fine": 0}, "full")
    assert (proof.heading, proof.rubric, proof.start) == ("3", {"Base case": 1}, "zero")
    assert assignment.overrides["ada"].points == {"essay": 3}


def test_assignment_may_have_only_manual_items():
    assert parse_assignment("version: 2\nmanual: {essay: 10}").max_points == 10


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("version: 1\nmanual: {essay: 1}", ":3: manual: this needs `version: 2`"),
        ("manual: [essay]", "give each item its points"),
        ("manual: {GAE: 1}", "manual.GAE: `gae` is in the assignment already"),
        ("manual: {total: 1}", "reserved"),
        ("manual: {=sum: 1}", "an id has up to 100"),
        ("manual: {essay: -1}", "manual.essay: `-1` is not a plain number"),
        ("manual: {essay: {file: a.md}}", "manual.essay: missing the key `points`"),
        ("manual: {essay: {points: 1, haeding: A}}", "Did you mean `heading`?"),
        ("manual: {essay: {points: 1, question: 0}}", "manual.essay.question"),
        ("manual: {essay: {points: 1, start: top}}", "Choose from: auto, full, zero"),
        ("manual: {essay: {points: 1, rubric: {Vague: nan}}}", "`nan` is not a plain number"),
        ("manual: {essay: {points: 1, rubric: {Vague: -2}}}", "rubric.Vague: the item is worth only 1 points"),
        ("manual: {essay: {points: 2, rubric: {Vague: -1, Witty: 1}}}", "`start: zero` or `start: full`"),
    ],
)
def test_invalid_item_is_rejected(text, expected_message):
    with pytest.raises(GraderError) as error:
        parse_assignment(f"problems: {{gae: 30}}\n{text}")
    assert expected_message in str(error.value)
