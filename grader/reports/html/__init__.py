"""Writes the class report: one self-contained HTML page with statistics, similar solutions and each learner's work."""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from hashlib import sha256
from pathlib import Path
from statistics import fmean
from typing import NamedTuple, TextIO

from markupsafe import Markup

from grader.models.results import CaseResult, Result, format_percent
from grader.reports.grades import GradeNote
from grader.reports.html.entries import DisplayedSolution, render_learner_entries
from grader.reports.html.fragments import FragmentEmbedder
from grader.reports.html.overview import (
    build_mistake_cards,
    build_mistake_filter_tags,
    build_score_histogram,
    format_key_statistics,
    get_score_color,
    list_mistake_ids_by_learner,
)
from grader.reports.html.pairs import render_similar_clusters
from grader.reports.html_renderer import get_template_environment, read_page_css
from grader.reports.mistakes import MistakeCounter
from grader.reports.notes import collect_grade_notes
from grader.reports.rows import GradedResults, LearnerRow, Results, compute_class_statistics, iter_learner_rows
from grader.utils.parallel import SERIAL_MAPPER, ParallelMapper
from grader.utils.text import format_count
lazy from grader.similarity.clusters import cluster_pairs
lazy from grader.similarity.pairs import SimilarPair

MAX_LEARNERS = 5000  # Further learners are counted in the statistics, but have no entry.
PRIVATE_MARKER = "grader-shows-hidden-cases"  # Occurs in the first lines of a report that includes hidden cases.
_ROW_BATCH_SIZE = 16

# Takes a learner and a problem id. Returns an empty list if the hidden cases were not stored during grading.
HiddenCaseLoader = Callable[[str, str], list[CaseResult]]


class _FlaggedLearner(NamedTuple):
    """A line in the section "Needs a look"."""

    learner: str
    entry_index: int | None  # None if the learner is beyond `MAX_LEARNERS`.
    note: GradeNote


def write_report(results: Results, stream: TextIO) -> None:
    """Write the class report to `stream`, without hidden cases or the edits of fixes."""
    report = ClassReport(results)
    report.write_html(stream, results.find_similar_pairs() if isinstance(results, GradedResults) else [])


class ClassReport:
    """The class report, with its learner entries already rendered."""

    def __init__(
        self,
        results: Results,
        mapper: ParallelMapper = SERIAL_MAPPER,
        *,
        load_hidden_cases: HiddenCaseLoader | None = None,
        show_edits: bool = False,
    ) -> None:
        """Render an entry for each learner in `results`, distributing the work with `mapper`.

        Hidden cases are included only if `load_hidden_cases` is given, and edits of fixes only if `show_edits`.
        """
        self._graded_results = results if isinstance(results, GradedResults) else None
        self._load_hidden_cases = load_hidden_cases
        self._show_edits = show_edits
        self._mistakes = MistakeCounter()  # Unlike the counter in `ClassStatistics`, this one receives source code.
        self._flagged_by_concern: dict[str, list[_FlaggedLearner]] = defaultdict(list)
        self._flagged_learner_count = 0
        self._hidden_case_names: dict[tuple[str, str], str] = {}  # Keyed by problem id and redacted case name.
        self._missing_hidden_count = 0  # Solutions whose hidden cases were requested but not stored.
        self._embedder = FragmentEmbedder()
        entries = mapper.map_batches(render_learner_entries, self._prepare_rows(results), _ROW_BATCH_SIZE)
        self._entries = [(heading, self._embedder.embed_fragment(body)) for heading, body in entries]
        self._statistics = compute_class_statistics(results)

    def _prepare_rows(self, results: Results) -> Iterator[tuple[LearnerRow, list[DisplayedSolution]]]:
        """Yield the first `MAX_LEARNERS` rows with their solutions, and count the concerns and mistakes of all rows."""
        for index, row in enumerate(iter_learner_rows(results)):
            if index < MAX_LEARNERS:
                self._record_concerns(row, index)
                graded = [result for result in row.results if result["state"] == "graded"]
                yield row, [self._prepare_solution(row.learner, result) for result in graded]
            else:
                self._record_concerns(row, None)
                self._mistakes.add_results(row.learner, row.results)

    def _record_concerns(self, row: LearnerRow, entry_index: int | None) -> None:
        notes = [note for note in collect_grade_notes(row) if note.concern]
        if notes:
            self._flagged_learner_count += 1
        for note in notes:
            self._flagged_by_concern[note.concern].append(_FlaggedLearner(row.learner, entry_index, note))

    def _prepare_solution(self, learner: str, result: Result) -> DisplayedSolution:
        """Load the source code, edit and hidden cases to display with `result`, and count its mistakes."""
        problem = result["problem"] or ""
        source = None
        other_candidates = []
        if self._graded_results is not None:
            source = self._graded_results.get_source(learner, problem)
            if "note" in result:
                other_candidates = self._graded_results.get_other_candidates(learner, problem)
            if self._show_edits and result.get("fix"):
                result = {**result, "fix": self._graded_results.get_revealed_fix(learner, problem) or result["fix"]}
        # The code is offered as that of a known mistake, which for a package must be an edit.
        self._mistakes.add_results(
            learner, [{**result, "code": source.text} if source and not source.is_package else result]
        )
        hidden_cases = self._restore_hidden_cases(learner, result)
        if hidden_cases:
            visible_cases = [case for case in result["cases"] if not case["hidden"]]
            result = {**result, "cases": visible_cases + hidden_cases}
        return DisplayedSolution(result, source, other_candidates, shows_hidden=bool(hidden_cases))

    def _restore_hidden_cases(self, learner: str, result: Result) -> list[CaseResult]:
        """Return the unredacted hidden cases of `result`, if they are to be displayed, and record their names."""
        problem = result["problem"] or ""
        redacted_cases = [case for case in result["cases"] if case["hidden"]]
        if self._load_hidden_cases is None or not redacted_cases:
            return []
        cases = self._load_hidden_cases(learner, problem)
        if not cases:
            self._missing_hidden_count += 1
        for redacted_case, case in zip(redacted_cases, cases, strict=False):
            key = (problem, redacted_case["name"])
            name = f"{case['name']} (hidden)"
            if self._hidden_case_names.setdefault(key, name) != name:
                # Learners were graded on different versions of the problem, so no single name applies.
                self._hidden_case_names[key] = redacted_case["name"]
        return cases

    def write_html(self, stream: TextIO, pairs: Sequence[SimilarPair]) -> None:
        """Write the page to `stream`, listing `pairs` as similar solutions."""
        graded_results = self._graded_results
        mistakes = self._mistakes.rank_by_learner_count()
        clusters = cluster_pairs(pairs) if pairs else []
        script = _read_asset("report.js")
        template = get_template_environment(__package__).get_template("report.html")
        stream.writelines(
            template.generate(
                title=graded_results.title if graded_results and graded_results.title else "Class report",
                private_marker=PRIVATE_MARKER if self._load_hidden_cases else None,
                missing_hidden_count=self._missing_hidden_count,
                style=Markup(read_page_css() + _read_asset("report.css")),
                script=Markup(script),
                # Defense in depth: the Content Security Policy permits only this script, and no network requests.
                script_digest=b64encode(sha256(script.encode()).digest()).decode(),
                statistics=self._statistics,
                key_statistics=format_key_statistics(self._statistics, self._flagged_learner_count),
                histogram=build_score_histogram(self._statistics.scores),
                mistake_cards=build_mistake_cards(mistakes),
                mistake_tags=build_mistake_filter_tags(mistakes),
                mistake_ids=list_mistake_ids_by_learner(mistakes),
                hidden_case_names=self._hidden_case_names,
                flagged_by_concern=self._flagged_by_concern,
                unattributed_files=graded_results.list_unattributed_files() if graded_results else [],
                cluster_count=len(clusters) if graded_results else None,
                clusters=render_similar_clusters(clusters, graded_results) if graded_results else [],
                entries=self._entries,
                omitted_entry_count=self._embedder.omitted_count,
                format_count=format_count,
                format_percent=format_percent,
                get_score_color=get_score_color,
                mean=fmean,
            )
        )


def _read_asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")
