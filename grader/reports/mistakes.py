"""Counts the mistakes of a class: both the known ones and groups of similar failures that the author did not list."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from grader.feedback.failure_groups import (
    FailureGroup,
    FailureGrouper,
    compute_failure_signature,
    describe_failures,
    format_group_id,
)
from grader.judge.requirements import MODIFIED_ARGUMENT, NOT_ONE_PASS, NOT_ROUNDED, WRONG_TYPE, has_diagnosed_mistake
from grader.markup.inline import render_plain_text
from grader.models.results import Result, get_findings

# Generic messages, because a result's message for a violation contains that learner's identifiers and values.
_REQUIREMENT_MESSAGES = {
    WRONG_TYPE: "The result is not of the type that is asked for.",
    NOT_ROUNDED: "The result is not rounded as asked.",
    MODIFIED_ARGUMENT: "The function modifies an argument.",
    NOT_ONE_PASS: "The work grows faster than one pass over the input would.",
}


@dataclass
class MistakeStatistics:
    """The occurrences of one mistake, across all problems."""

    id: str
    learners_by_problem: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    # A message is empty if the learners who made the mistake in that problem received different ones.
    message_by_problem: dict[str, str] = field(default_factory=dict)
    group: FailureGroup | None = None  # Set only for a mistake that the author did not list.

    @property
    def all_learners(self) -> set[str]:
        return {*learners for learners in self.learners_by_problem.values()}


class BehaviourGroup(NamedTuple):
    """Identifies the solutions that have exactly the same mistakes, known or not."""

    key: str
    title: str
    description: str


def classify_behaviour(result: Result) -> BehaviourGroup | None:
    """Return the group of `result`, named as in the class report, or None if nothing identifies its failure."""
    findings = sorted(get_findings(result), key=lambda finding: finding["id"])
    ids = [finding["id"] for finding in findings]
    messages = [render_plain_text(_REQUIREMENT_MESSAGES.get(finding["id"], finding["message"])) for finding in findings]
    if signature := compute_failure_signature(result):
        title = " + ".join([format_group_id(signature), *ids])
        return BehaviourGroup(" ".join([signature, *ids]), title, " ".join([describe_failures(result), *messages]))
    has_unexplained_failure = not has_diagnosed_mistake(result) and any(
        case["status"] not in ("passed", "wrong") for case in result["cases"]
    )
    if not ids or has_unexplained_failure:
        return None
    return BehaviourGroup(" ".join(ids), " + ".join(ids), " ".join(messages))


class MistakeCounter:
    """Accumulates `MistakeStatistics` from the results of a class."""

    def __init__(self) -> None:
        self._known_mistakes: dict[str, MistakeStatistics] = {}
        self._groupers_by_problem: dict[str, FailureGrouper] = defaultdict(FailureGrouper)

    def add_results(self, learner: str, results: Iterable[Result]) -> None:
        """Count the mistakes in the failed `results` of `learner`."""
        for result in results:
            problem = result["problem"]
            if not problem or result["state"] != "graded" or result["passed"]:
                continue
            self._groupers_by_problem[problem].add_result({**result, "learner": learner})
            for finding in get_findings(result):
                mistake = self._known_mistakes.setdefault(finding["id"], MistakeStatistics(finding["id"]))
                mistake.learners_by_problem[problem].append(learner)
                message = _REQUIREMENT_MESSAGES.get(mistake.id, finding["message"])
                if mistake.message_by_problem.setdefault(problem, message) != message:
                    mistake.message_by_problem[problem] = ""

    def rank_by_learner_count(self) -> list[MistakeStatistics]:
        """Return all mistakes, in descending order of the number of learners who made them."""
        unlisted_mistakes = [
            MistakeStatistics(group.id, {problem: group.learners}, {problem: group.description}, group)
            for problem, grouper in self._groupers_by_problem.items()
            for group in grouper.get_ranked_groups()
        ]
        mistakes = [*self._known_mistakes.values(), *unlisted_mistakes]
        return sorted(mistakes, key=lambda mistake: len(mistake.all_learners), reverse=True)


def group_problems_by_message(mistake: MistakeStatistics) -> dict[str, list[str]]:
    """Map each distinct message of `mistake`, as plain text, to the problems that use it."""
    problems_by_message = defaultdict(list)
    for problem, message in mistake.message_by_problem.items():
        if message:
            text = message if mistake.group else render_plain_text(message)
            problems_by_message[text].append(problem)
    return problems_by_message
