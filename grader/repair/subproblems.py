"""Splits a repair search by the definitions that its cases reach, so that bugs in two functions are found separately.

Reachability is by name, and so approximate. That is safe, because the combined edits are confirmed on all the cases.
"""

import re
from collections.abc import Collection, Iterable, Sequence

from grader.judge.cases import TestCase
from grader.repair.outline import MAX_OUTLINED_CHARACTERS, split_definitions

_MIN_SEPARATE_EVIDENCE = 8  # With less, a function's own cases do not show that it is correct.

type Scope = frozenset[str]  # The top-level names that a case reaches.


def measure_evidence(cases: Sequence[TestCase]) -> int:
    """Returns how well `cases` can tell a fix from an edit that passes by chance.

    This is the mean of the number of cases and the number of distinct expected values, or 1 if all expect one value.
    """
    distinct_count = len({case.packed_expected for case in cases})
    return (distinct_count + len(cases)) // 2 if distinct_count > 1 else 1


def find_case_scopes(source: str, required_names: Collection[str], cases: Iterable[TestCase]) -> list[Scope]:
    """Returns the `required_names` that each of `cases` uses, with the definitions in `source` that those refer to."""
    definitions = split_definitions(source) if len(source) <= MAX_OUTLINED_CHARACTERS else []
    references = {name: set[str]() for name in required_names} | {
        definition.name: set(definition.names) - set(definition.variables)
        for definition in definitions
        if definition.name
    }
    scopes = []
    for case in cases:
        pending_names = set(re.findall(r"\w+", case.script["text"]) if case.script else ())
        pending_names.update([case.function_name] if case.is_default_call else ())
        pending_names.intersection_update(required_names)
        scope: set[str] = set()
        while pending_names:
            scope.add(name := pending_names.pop())
            pending_names.update((references[name] & references.keys()) - scope)
        scopes.append(frozenset(scope))
    return scopes


class CaseGroups:
    """The cases of one search, grouped by their `scopes`. A group with enough evidence is *separable*."""

    def __init__(self, cases: Sequence[TestCase], scopes: Sequence[Scope]) -> None:
        self._scopes = scopes
        cases_by_scope: dict[Scope, list[TestCase]] = {}
        for case, scope in zip(cases, scopes, strict=True):
            cases_by_scope.setdefault(scope, []).append(case)
        self._separable_scopes = {
            scope for scope, group in cases_by_scope.items() if measure_evidence(group) >= _MIN_SEPARATE_EVIDENCE
        }

    def list_subproblems(self, failed_indices: Iterable[int]) -> list[list[int]]:
        """Returns the case indices of each search to run, callees first. The last search has all the cases."""
        failed_scopes = sorted(dict.fromkeys(self._scopes[index] for index in failed_indices), key=len)
        subproblems = [
            [index for index, scope in enumerate(self._scopes) if scope and scope <= failed_scope]
            for failed_scope in failed_scopes[:-1]
            if failed_scope in self._separable_scopes
        ]
        return [*subproblems, list(range(len(self._scopes)))]

    def find_suspect_names(self, failed_indices: Iterable[int]) -> set[str]:
        """Returns the names that the failed cases reach, except those that a separable group shows to be correct."""
        failed_scopes = {self._scopes[index] for index in failed_indices}
        passed_scopes = [
            scope for scope in self._separable_scopes if not any(failed <= scope for failed in failed_scopes)
        ]
        return {*scope for scope in failed_scopes} - {*scope for scope in passed_scopes}
