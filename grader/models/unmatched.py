"""Classifies the results of files that match no problem."""

from grader.models.results import Result

# The `message` of a file that was not meant as a solution. Only the JSON report lists such a file as a result.
AUXILIARY_MESSAGE = "It is not a solution, and does not count."


def is_auxiliary(result: Result) -> bool:
    """Whether `result` is for a file that was not meant as a solution."""
    return result["state"] == "unmatched" and result.get("message") == AUXILIARY_MESSAGE
