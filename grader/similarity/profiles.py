"""Builds the profile by which a solution is compared: its code fragments and its wrong outputs."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, tee
from typing import NamedTuple

from grader.feedback.failure_groups import compute_case_signature
from grader.models.results import Result
from grader.models.source import Source
from grader.similarity.fingerprints import CodeFragment, fingerprint_text_lines, hash_text
from grader.similarity.parser_process import FingerprintRequest, fingerprint_sources
from grader.utils.parallel import ParallelMapper
from grader.utils.text import truncate_text

_MAX_WRONG_OUTPUTS = 12


class GradedSolution(NamedTuple):
    learner: str
    source: Source
    result: Result


class WrongOutput(NamedTuple):
    """A wrong value on a visible case. A result has no values for hidden cases, so no evidence can reveal one."""

    fingerprint: int
    case_name: str


class SolutionProfile(NamedTuple):
    learner: str
    fragments: list[CodeFragment]  # Without those of the starter.
    combined_fingerprint: int  # Of all `fragments` together, since a combination of common fragments may be rare.
    wrong_outputs: list[WrongOutput]  # Those that count as evidence.
    output_fingerprints: list[int]  # Of every wrong output, so that an output's frequency covers the whole class.

    @property
    def fingerprint_groups(self) -> list[tuple[int, ...]]:
        """The fingerprints of each distinct fragment, and the combined fingerprint as a group of its own."""
        if not self.fragments:
            return []
        return sorted({(self.combined_fingerprint,), *(fragment.fingerprints for fragment in self.fragments)})

    @property
    def fingerprints(self) -> list[int]:
        """All the fingerprints of the code and of the wrong outputs."""
        return [*chain.from_iterable(self.fingerprint_groups), *self.output_fingerprints]


def build_profiles(
    solutions: Iterable[GradedSolution], starter: str, required_names: Sequence[str], mapper: ParallelMapper
) -> Iterator[SolutionProfile]:
    """Yield the profile of each of `solutions`, leaving out the code that is in `starter`."""
    # The requests are consumed ahead of the responses, and `tee` buffers the difference, so it gets no whole results.
    summaries = ((learner, source.text, _collect_wrong_outputs(result)) for learner, source, result in solutions)
    request_summaries, response_summaries = tee(summaries)
    solution_requests = (FingerprintRequest(text, required_names) for _, text, _ in request_summaries)

    # The starter's fragments depend on whether a solution leaves it unchanged, uses its dead code, or fails to parse.
    starter_requests = [FingerprintRequest(starter, required_names), FingerprintRequest(starter, ())]
    responses = fingerprint_sources(chain(starter_requests, solution_requests), mapper)
    starter_fragments = chain(*islice(responses, len(starter_requests)), fingerprint_text_lines(starter))
    starter_shapes = {fragment.shape_hash for fragment in starter_fragments}

    interned: dict[CodeFragment, CodeFragment] = {}  # A large class then stores each common fragment once.
    for (learner, _, (wrong_outputs, output_fingerprints)), response in zip(response_summaries, responses, strict=True):
        fragments = [
            interned.setdefault(fragment, fragment)
            for fragment in response
            if fragment.shape_hash not in starter_shapes
        ]
        role_hashes = sorted(fragment.fingerprints[1] for fragment in fragments)
        yield SolutionProfile(learner, fragments, hash(tuple(role_hashes)), wrong_outputs, output_fingerprints)


def _collect_wrong_outputs(result: Result) -> tuple[list[WrongOutput], list[int]]:
    """Return the distinct wrong values in `result` unless it has a diagnosis, and the fingerprints of all of them."""
    outputs_by_signature: dict[str, WrongOutput] = {}
    fingerprints = []
    for case_index, case in enumerate(result["cases"]):
        # Almost any bug can give a missing value, an empty list or the wrong Boolean.
        if case["status"] != "wrong" or case.get("got") in (None, True, False, []):
            continue
        signature = compute_case_signature(case, result)
        if signature != "passed":
            fingerprints.append(hash_text(f"{case_index} {signature}"))
            outputs_by_signature.setdefault(signature, WrongOutput(fingerprints[-1], truncate_text(case["name"], 60)))
    evidence = [] if result["diagnosis"] else list(outputs_by_signature.values())[:_MAX_WRONG_OUTPUTS]
    return evidence, fingerprints
