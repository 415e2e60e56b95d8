"""Builds the class-wide sections of the class report: key statistics, the score histogram and common mistakes."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean, median
from typing import NamedTuple

from markupsafe import Markup

from grader.feedback.failure_groups import FailureGroup
from grader.models.results import format_percent
from grader.reports.blocks import Block, CodeBlock, SectionBlock, make_text_block
from grader.reports.html_renderer import render_blocks_html
from grader.reports.layout import build_counterexample_blocks
from grader.reports.listing import build_fix_blocks
from grader.reports.mistakes import MistakeStatistics, group_problems_by_message
from grader.reports.statistics import ClassStatistics
from grader.utils.text import join_with_and

_MAX_MISTAKES = 100


class HistogramBar(NamedTuple):
    label: str
    learner_count: int
    height: float  # Relative to the tallest bar.


class MistakeCard(NamedTuple):
    title: str
    learner_count: int
    problem_list: str
    description: Markup
    example: Markup  # Empty unless the mistake is one that the author did not list.


def get_histogram_bin(score: float) -> int:
    """Return the bin of `score`: 0 to 9 for each ten percentage points, and 10 for 100% or more.

    It uses the displayed percentage, so that a learner's score is always within the label of its bar.
    """
    return int(format_percent(score).removesuffix("%")) // 10


def get_score_color(score: float) -> str:
    """Return the CSS class for `score`."""
    if score >= 1:
        return "green"
    return "yellow" if score >= 0.5 else "red"


def format_key_statistics(statistics: ClassStatistics, flagged_learner_count: int) -> dict[str, str]:
    """Return the figures at the top of the report, by label."""
    scores = statistics.scores
    return {
        "Passed everything": f"{statistics.passed_count:,} of {statistics.learner_count:,}",
        "Mean score": format_percent(fmean(scores)) if scores else "–",
        "Median score": format_percent(median(scores)) if scores else "–",
        "Need a look": f"{flagged_learner_count:,}",
        **({"Answers still to grade": f"{statistics.pending_count:,}"} if statistics.pending_count else {}),
    }


def build_score_histogram(scores: Sequence[float]) -> list[HistogramBar]:
    bin_counts = Counter(map(get_histogram_bin, scores))
    max_count = max(bin_counts.values(), default=1)
    labels = [*(f"Score {start}–{start + 9}%" for start in range(0, 100, 10)), "Score 100%"]
    return [HistogramBar(label, bin_counts[index], bin_counts[index] / max_count) for index, label in enumerate(labels)]


def build_mistake_cards(mistakes: Sequence[MistakeStatistics]) -> list[MistakeCard]:
    return [_build_mistake_card(mistake) for mistake in mistakes[:_MAX_MISTAKES]]


def build_mistake_filter_tags(mistakes: Sequence[MistakeStatistics]) -> dict[str, list[str]]:
    """Map each learner to the filter tags of the mistake cards that count them."""
    tags_by_learner = defaultdict(list)
    for index, mistake in enumerate(mistakes[:_MAX_MISTAKES]):
        for learner in mistake.all_learners:
            tags_by_learner[learner].append(f"mistake{index}")
    return tags_by_learner


def list_mistake_ids_by_learner(mistakes: Sequence[MistakeStatistics]) -> dict[str, list[str]]:
    """Map each learner to the ids of their mistakes, including those that have no card."""
    ids_by_learner = defaultdict(list)
    for mistake in mistakes:
        for learner in mistake.all_learners:
            ids_by_learner[learner].append(mistake.id)
    return ids_by_learner


def _build_mistake_card(mistake: MistakeStatistics) -> MistakeCard:
    problems_by_message = group_problems_by_message(mistake)
    if len(problems_by_message) > 1:
        paragraphs = [f"{', '.join(problems)}: {message}" for message, problems in problems_by_message.items()]
    else:
        paragraphs = list(problems_by_message)
    return MistakeCard(
        title=mistake.id,
        learner_count=len(mistake.all_learners),
        problem_list=_format_problem_list(mistake),
        description=render_blocks_html(map(make_text_block, paragraphs)),
        example=render_blocks_html(_build_example_blocks(mistake.group) if mistake.group else []),
    )


def _format_problem_list(mistake: MistakeStatistics) -> str:
    """List the problems in which `mistake` occurs, with learner counts in descending order if there are several."""
    learner_counts = Counter({problem: len(learners) for problem, learners in mistake.learners_by_problem.items()})
    if len(learner_counts) == 1:
        return next(iter(learner_counts))
    return join_with_and([f"{problem} ({count:,})" for problem, count in learner_counts.most_common()])


def _build_example_blocks(group: FailureGroup) -> Iterator[Block]:
    """Yield one learner's failure from `group`, and the YAML that would declare it as a known mistake."""
    yield make_text_block(
        f"This is the solution of {group.example['learner']}. The others may differ in detail.", "note"
    )
    yield from build_counterexample_blocks(group.example, "brief")
    if fix := group.example.get("fix"):
        yield from build_fix_blocks(fix)
    if group.mistake_yaml:
        yield SectionBlock("To name this mistake, add this to the problem’s mistakes", [CodeBlock(group.mistake_yaml)])
