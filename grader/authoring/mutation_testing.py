"""Mutation testing: finds the mutants of a reference that pass every case, and suggests a case that kills each."""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from grader.analysis.def_use import find_bound_names
from grader.analysis.nodes import IMPORT_NODES
from grader.analysis.reachability import find_reachable_statements
from grader.authoring.candidate_cases import CandidateCase, build_candidate_cases
from grader.authoring.case_entries import format_case_entry, list_missing_keys
from grader.grading.problem_grader import GradingSession, ProblemGrader
from grader.judge.cases import TestCase
from grader.models.answer_key import get_suite_part
from grader.models.source import Source, replace_file_text
from grader.mutation.node_mutations import generate_node_mutations, iter_replaceable_nodes
from grader.problems.reference import ReferenceRunner
from grader.sandbox.time_budget import TimeBudget
from grader.utils.text import format_name_list

# Many mutants never terminate, so the time limit of one call is derived from the reference's time on all cases.
_MIN_CPU_SECONDS = 0.1
_CPU_TIME_MULTIPLIER = 5


class ReferenceFunction(NamedTuple):
    name: str
    probe_source: str  # The file, with the function's body replaced by a `raise`. It passes if nothing calls it.


class Mutant(NamedTuple):
    source: str
    original_line: str  # The first line that differs.
    mutated_line: str
    function: ReferenceFunction | None  # The innermost one that contains the mutation.
    file_index: int = 0  # In a package, which file `source` replaces.


class MutationReport(NamedTuple):
    findings: list[str]  # Each makes the problem weak.
    notes: list[str]
    case_entries: list[str]  # For `cases`, as YAML. They kill the mutants in `findings`.


def generate_mutants(reference: str, defines: Iterable[str], *, has_variables: bool = False) -> list[Mutant]:
    """Returns each distinct single-node mutation of the code in `reference` that is reachable from `defines`."""
    tree = ast.parse(reference)
    reachable = find_reachable_statements(tree, defines, has_variables=has_variables)
    tree.body = [node for node in tree.body if node in reachable or isinstance(node, IMPORT_NODES)]
    for node in ast.walk(tree):
        if isinstance(node, ast.Interpolation):
            vars(node)["str"] = None  # Otherwise `unparse` writes a t-string's source text, and not its mutation.
    original_lines = ast.unparse(tree).split("\n")
    functions_by_container = _index_enclosing_functions(tree)
    mutants_by_source: dict[str, Mutant] = {}
    for container, key, node in list(iter_replaceable_nodes(tree)):
        function = functions_by_container.get(id(container))
        for replacement in generate_node_mutations(node):
            container[key] = replacement
            source = ast.unparse(ast.fix_missing_locations(tree))
            for original_line, mutated_line in zip(original_lines, source.split("\n"), strict=False):
                if original_line != mutated_line:
                    mutants_by_source[source] = Mutant(source, original_line.strip(), mutated_line.strip(), function)
                    break
        container[key] = node
    return list(mutants_by_source.values())


def generate_reference_mutants(reference: ReferenceRunner) -> list[Mutant]:
    """Mutates the code that the cases and the tests can reach. In a package, that may be any of it."""
    problem, answer_key = reference.problem, reference.answer_key
    parts = [part for hidden in (False, True) if (part := get_suite_part(answer_key, hidden=hidden))]
    names = [*problem.defines, *(name for part in parts for name in part["defines"])]
    has_variables = bool(problem.variables) or any(part["variables"] for part in parts)
    mutants = []
    for file_index, file in enumerate((problem.reference_source, *problem.reference_source.local_modules)):
        if problem.is_package:
            names = [*find_bound_names(statement) for statement in ast.parse(file.text).body]
        file_mutants = generate_mutants(file.text, names, has_variables=has_variables)
        mutants += [mutant._replace(file_index=file_index) for mutant in file_mutants]
    return mutants


def _index_enclosing_functions(tree: ast.Module) -> dict[int, ReferenceFunction]:
    """Returns the innermost function for the `id` of each container that `iter_replaceable_nodes` yields.

    Nodes cannot be the keys, since the parser shares one instance of each operator.
    """
    functions_by_container: dict[int, ReferenceFunction] = {}
    for node in list(ast.walk(tree)):  # It visits an outer function before an inner one.
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            body, node.body = node.body, ast.parse("raise SystemExit").body
            function = ReferenceFunction(node.name, ast.unparse(tree))
            node.body = body
            functions_by_container |= {id(container): function for container, _, _ in iter_replaceable_nodes(node)}
    return functions_by_container


class MutationTester(ExitStack):
    """Runs the cases of all the mutants in one process, which is replaced after a crash or a timeout."""

    def __init__(self, reference: ReferenceRunner, problem_grader: ProblemGrader) -> None:
        super().__init__()
        self._reference = reference
        self._problem = reference.problem
        self._grader = problem_grader
        self._sandbox = reference.runner.sandbox
        cases = problem_grader.visible_cases + problem_grader.hidden_cases
        self._cases = sorted(cases, key=lambda case: case.input_size)
        self._cpu_seconds = self._compute_time_limit()
        program = problem_grader.build_program(Source(""))._replace(cpu_seconds=self._cpu_seconds)
        self._session = self.enter_context(GradingSession(problem_grader, self._sandbox, program))
        self._is_called_by_function: dict[ReferenceFunction, bool] = {}

    def run_mutants(self, mutants: Sequence[Mutant]) -> MutationReport:
        """Only a survivor that some input separates from the reference gives a finding, or a stale `equivalent`."""
        equivalent_lines = {_normalize_line(entry.mutant): entry.mutant for entry in self._problem.spec.equivalent}
        surviving_lines = set()
        mutants_by_candidate: dict[CandidateCase, list[Mutant]] = {}
        unseparated_mutants = []
        for mutant in mutants:
            source, line = self._replace_file(mutant.file_index, mutant.source), _normalize_line(mutant.mutated_line)
            is_known_uncalled = mutant.function and self._is_called_by_function.get(mutant.function) is False
            if not (is_known_uncalled or self._passes_everything(source)):
                continue
            surviving_lines.add(line)
            if is_known_uncalled:
                continue
            # The cases that are already suggested go first, so that the author gets few.
            candidates = list(dict.fromkeys([*mutants_by_candidate, *self._candidates]))
            if line in equivalent_lines:  # The author may have listed it because a derived input is invalid.
                candidates = [candidate for candidate in candidates if not candidate.is_derived]
            if candidate := self._find_killing_candidate(source, candidates):
                mutants_by_candidate.setdefault(candidate, []).append(mutant)
            elif line not in equivalent_lines and self._is_in_called_code(mutant):
                unseparated_mutants.append(mutant)

        report = MutationReport([], list(self._iter_notes(unseparated_mutants)), [])
        for candidate, survivors in mutants_by_candidate.items():
            entry = format_case_entry(self._problem, candidate)
            report.findings.append(self._describe_survivors(survivors, candidate, entry))
            if entry:
                report.case_entries.append(entry)
        report.findings.extend(
            f"`equivalent` lists `{text}`, but no such mutant survives. Remove the entry."
            for line, text in equivalent_lines.items()
            if line not in surviving_lines
        )
        return report

    def _compute_time_limit(self) -> float:
        max_seconds = self._grader.answer_key["rules"]["cpu_seconds"]
        meter = TimeBudget(self._sandbox, 3600)
        initial_seconds = meter.remaining_seconds
        self._grader.evaluate_solution(self._problem.reference_source, meter)
        used_seconds = (initial_seconds - meter.remaining_seconds) / meter.time_scale
        return min(max_seconds, _MIN_CPU_SECONDS + _CPU_TIME_MULTIPLIER * used_seconds)

    def _replace_file(self, file_index: int, text: str) -> Source:
        return replace_file_text(self._problem.reference_source, file_index, text)

    def _passes_everything(self, source: Source) -> bool:
        index = self._find_failing_index(source, self._cases)
        if index is not None:
            self._cases.insert(0, self._cases.pop(index))  # It is the likeliest to kill the next mutant too.
            return False
        suite_grader = self._grader.suite_grader
        return not suite_grader or suite_grader.passes_all_tests(source, self._sandbox, self._cpu_seconds)

    def _find_failing_index(self, source: Source, cases: Sequence[TestCase]) -> int | None:
        """Returns the index of the first of `cases` that `source` fails. No later one runs, since it may time out."""
        self._session.solution_session.replace_code(
            source, tuple(self._problem.defines), tuple(self._problem.variables)
        )
        for index, case in enumerate(cases):
            (evaluation,) = self._session.run_cases([case])
            if not evaluation.is_correct or evaluation.violations:
                return index
        return None

    def _find_killing_candidate(self, source: Source, candidates: Sequence[CandidateCase]) -> CandidateCase | None:
        """The reference must pass the candidate, under the mutants' time limit and the problem's requirements."""
        while (index := self._find_failing_index(source, [candidate.case for candidate in candidates])) is not None:
            if self._find_failing_index(self._problem.reference_source, [candidates[index].case]) is None:
                return candidates[index]
            self._candidates.remove(candidates[index])
            candidates = candidates[index + 1 :]
        return None

    def _is_in_called_code(self, mutant: Mutant) -> bool:
        """Whether a case, a test or a candidate calls the function that contains `mutant`."""
        function = mutant.function
        if function is None:
            return True
        if function not in self._is_called_by_function:
            probe = self._replace_file(mutant.file_index, function.probe_source)
            is_called = not self._passes_everything(probe) or self._find_killing_candidate(probe, self._candidates[:])
            self._is_called_by_function[function] = bool(is_called)
        return self._is_called_by_function[function]

    @cached_property
    def _candidates(self) -> list[CandidateCase]:
        return build_candidate_cases(self._reference)

    @property
    def _case_noun(self) -> str:
        return "test" if self._grader.suite_grader else "case"

    def _describe_survivors(self, mutants: Sequence[Mutant], candidate: CandidateCase, entry: str | None) -> str:
        """Returns the diffs of `mutants`, and `entry`, which is the YAML of the `candidate` that kills them."""
        subject = "this change" if len(mutants) == 1 else "these changes"
        diffs = f"No {self._case_noun} catches {subject} to the reference:\n{_format_diffs(mutants)}\n"
        if entry is None:
            return f"{diffs}Another generated input does. Raise the `count` of your `generate` groups."
        keys = "".join(
            f", with `{key}: [{', '.join(names)}]`" for key, names in list_missing_keys(self._problem).items()
        )
        advice = f"{diffs}Add to `cases`{keys}:\n  - {entry}"
        if not candidate.is_derived:
            return advice
        return f"{advice}\nThat input is derived from yours. If it is not valid, list each `+` line under `equivalent`."

    def _iter_notes(self, unseparated_mutants: Sequence[Mutant]) -> Iterator[str]:
        uncalled = [
            f"`{function.name}`" for function, is_called in self._is_called_by_function.items() if not is_called
        ]
        if uncalled:
            yield f"No {self._case_noun} calls {format_name_list(uncalled)}."
        if unseparated_mutants:
            search = "no other input that was tried does" if self._candidates else "there is no other input to try"
            subject = "this change" if len(unseparated_mutants) == 1 else "these changes"
            yield (
                f"No {self._case_noun} catches {subject}, and {search}. Add a {self._case_noun} if the changed code is "
                f"wrong, or else list it under `equivalent`:\n{_format_diffs(unseparated_mutants)}"
            )


def _format_diffs(mutants: Sequence[Mutant]) -> str:
    """Returns each original line once, followed by its mutations."""
    lines = []
    for original_line, line_mutants in groupby(mutants, key=lambda mutant: mutant.original_line):
        lines += [f"  - {original_line}", *(f"  + {mutant.mutated_line}" for mutant in line_mutants)]
    return "\n".join(lines)


def _normalize_line(line: str) -> str:
    """Removes whitespace and parentheses, which `ast.unparse` places differently in different Python versions."""
    return re.sub(r"[\s()]", "", line)
