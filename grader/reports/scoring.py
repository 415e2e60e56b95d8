"""Explains how the score of a result is calculated from its cases."""

from collections import defaultdict

from grader.judge.scoring import get_correct_fraction
from grader.models.results import Result, Scoring
from grader.reports.grades import format_decimal
from grader.utils.text import format_count, format_name_list

_MAX_LISTED_CASES = 12


def explain_score_calculation(result: Result) -> list[str]:
    """Return the steps from the case results and deductions of a graded `result` to its score."""
    cases = result["cases"]
    total_cases = format_count(len(cases), "case")
    if result["passed"]:
        return [f"{len(cases):,} of {total_cases} passed: score 1"]
    if "message" in result:
        return ["No case ran: score 0"]
    passed_count = sum(case["status"] == "passed" for case in cases)
    scoring = result.get("scoring")
    if not scoring:
        return [f"{passed_count:,} of {total_cases} passed. Grade it again to see the weights and deductions."]

    correct_count = sum(group["right"] for group in scoring["weights"])
    fraction = f"{_format_weighted_fraction(scoring)} = {format_decimal(get_correct_fraction(scoring))}"
    steps = [f"Correct values in {correct_count:,} of {total_cases}: {fraction}"]
    if len(scoring["weights"]) > 1:
        steps += _describe_case_weights(result)
    if correct_count > passed_count:
        violation_count = correct_count - passed_count
        steps.append(f"In {violation_count:,} of those, a requirement is violated, so {passed_count:,} passed")
    return steps + _explain_deductions(scoring, result["score"])


def _explain_deductions(scoring: Scoring, score: float) -> list[str]:
    """Return a step for each deduction in `scoring`, and then the subtraction that gives `score`."""
    if not scoring["deductions"]:
        return []
    steps = []
    for deduction in scoring["deductions"]:
        reason = deduction["id"] or "a requirement that is violated only in a hidden case"
        steps.append(f"Less {format_decimal(deduction['share'])} for {reason}")
    correct_fraction = get_correct_fraction(scoring)
    amounts = [deduction["share"] for deduction in scoring["deductions"]]
    subtraction = " − ".join(map(format_decimal, [correct_fraction, *amounts]))
    outcome = "is below 0, so 0" if sum(amounts) > correct_fraction else f"= {format_decimal(score)}"
    return [*steps, f"Score: {subtraction} {outcome}"]


def _format_weighted_fraction(scoring: Scoring) -> str:
    groups = scoring["weights"]
    if len(groups) == 1:
        return f"{groups[0]['right']} / {groups[0]['cases']}"
    numerator = " + ".join(f"{group['right']} × {format_decimal(group['weight'])}" for group in groups)
    denominator = " + ".join(f"{group['cases']} × {format_decimal(group['weight'])}" for group in groups)
    return f"({numerator}) / ({denominator})"


def _describe_case_weights(result: Result) -> list[str]:
    """Return a line for each explicit weight, which names the cases that have it."""
    names_by_weight = defaultdict(list)
    for case in result["cases"]:
        if "weight" in case:
            names_by_weight[case["weight"]].append(case["name"])
    return [
        f"Weight {format_decimal(weight)}: {format_name_list(names, _MAX_LISTED_CASES)}"
        for weight, names in names_by_weight.items()
    ]
