"""The guest's side of the repair search: it lists a solution's edits, and runs candidates. The host judges them."""

import ast
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import accumulate

from grader.analysis.def_use import find_bound_names
from grader.analysis.nodes import IMPORT_NODES, get_first_line
from grader.mutation.edit_listing import list_repair_edits
from grader.mutation.edits import RepairEdit, TextEdit, apply_text_edits
from grader.mutation.parsed_source import ParsedSource, compute_line_offsets
from grader.mutation.scopes import VariableScopes
from grader.sandbox.guest.compilation import SOLUTION_FILENAME, CompiledStatement
from grader.sandbox.guest.errors import UnusableSolutionError
from grader.sandbox.guest.loader import SolutionLoader
from grader.sandbox.guest.step_counter import StepCounter, watch_code

_MAX_EDITABLE_CHARACTERS = 20_000
_MAX_EDITS = 10_000
_MAX_CACHED_CHARACTERS = 1_000_000  # Of edited source whose code objects are cached, since a candidate may run again.
MAX_LOAD_STEPS = 200_000
_STEPS_PER_COMPILED_CHARACTER = 2  # Compiling a character takes about as long as that many traced steps.


class _SourceChunk:
    """The offsets of consecutive whole lines of the solution, and the top-level statements on them."""

    def __init__(self, start: int, end: int, statements: list[CompiledStatement]) -> None:
        self.start = start
        self.end = end
        self.statements = statements


class CandidateExecutor:
    def __init__(self, loader: SolutionLoader) -> None:
        self._step_counter = StepCounter()
        self._loader = loader
        for file_index in range(len(loader.request.files)):
            with suppress(Exception):  # The loader raises it again if the file is needed.
                for statement in loader.compiler.compile_file(file_index):
                    watch_code(statement.code)
        _, source, _ = loader.request.files[0]
        self._source = str(source)
        self._loaded_edits: Sequence[TextEdit] | None = None
        self._statements = self._select_statements()
        # Most solutions only import and define functions. Those are reloaded from a copy, without the loader.
        has_no_side_effects = all(_is_side_effect_free(statement.node) for statement in self._statements)
        self._initial_namespace = vars(loader.solution).copy() if has_no_side_effects else None
        self._chunks = _split_into_chunks(self._source, self._statements)
        max_chunk_length = max((chunk.end - chunk.start for chunk in self._chunks), default=1)
        self._compile_cached = lru_cache(max(1, _MAX_CACHED_CHARACTERS // max_chunk_length))(self._compile_edited_chunk)

    @property
    def step_count(self) -> int:
        """The steps of the latest run, including loading and compiling."""
        return self._step_counter.step_count

    def list_edits(self) -> list[RepairEdit]:
        """Returns the distinct edits of the solution, most likely first. A solution that is too long has none."""
        if sum(chunk.end - chunk.start for chunk in self._chunks) > _MAX_EDITABLE_CHARACTERS:
            return []
        nodes = [statement.node for statement in self._statements]
        source = ParsedSource(self._source, [node for node in nodes if not isinstance(node, IMPORT_NODES)])
        scopes = VariableScopes(source, {*find_bound_names(node) for node in nodes})
        return list_repair_edits(source, scopes)[:_MAX_EDITS]

    def run_candidate[Result](
        self, text_edits: Sequence[TextEdit], step_limit: int, run_case: Callable[[], Result]
    ) -> Result:
        """Calls `run_case` on the solution with `text_edits` applied. Raises if it exceeds `step_limit`.

        Consecutive cases of one candidate share its module, as they do when a solution is graded.
        """
        self._step_counter = StepCounter()
        if text_edits != self._loaded_edits:
            self._loaded_edits = None
            self._load_candidate([*self._get_edited_statements(chunk, text_edits) for chunk in self._chunks])
            self._loaded_edits = text_edits
        return self._step_counter.run_with_limit(run_case, step_limit)

    def find_executed_lines(
        self, text_edits: Sequence[TextEdit], step_limit: int, run_case: Callable[[], object]
    ) -> list[int]:
        """Returns the original numbers of the lines that a candidate runs, or a superset if `text_edits` move lines."""
        self._loaded_edits = None
        with suppress(BaseException):
            self.run_candidate(text_edits, step_limit, run_case)
        added_line_counts = (
            replacement.count("\n") - self._source.count("\n", start, end)
            for start, end, replacement in sorted(text_edits)
        )
        shifts = {0, *accumulate(added_line_counts)}
        return sorted({line - shift for shift in shifts for line in self._step_counter.executed_lines})

    def _select_statements(self) -> list[CompiledStatement]:
        """Returns the top-level statements that each candidate runs, having run them once."""
        loader = self._loader
        statements = loader.find_needed_statements(include_side_effects=True)
        try:
            self._step_counter.run_with_limit(lambda: loader.reload_solution(statements), MAX_LOAD_STEPS)
        except UnusableSolutionError:  # Its demo code is too slow to run again for every candidate.
            return loader.find_needed_statements(include_side_effects=False)
        return statements

    def _load_candidate(self, statements: list[CompiledStatement]) -> None:
        if self._initial_namespace is None:
            self._step_counter.run_with_limit(lambda: self._loader.reload_solution(statements), MAX_LOAD_STEPS)
            return
        namespace = vars(self._loader.solution)
        namespace.clear()
        namespace.update(self._initial_namespace)
        for statement in statements:
            if not isinstance(statement.node, IMPORT_NODES):
                exec(statement.code, namespace)

    def _get_edited_statements(self, chunk: _SourceChunk, text_edits: Sequence[TextEdit]) -> list[CompiledStatement]:
        chunk_edits = [text_edit for text_edit in text_edits if chunk.start <= text_edit[0] <= chunk.end]
        if not chunk_edits:
            return chunk.statements
        return self._compile_cached(chunk.start, chunk.end, tuple(chunk_edits))

    def _compile_edited_chunk(self, start: int, end: int, text_edits: tuple[TextEdit, ...]) -> list[CompiledStatement]:
        """Compiles the chunk from `start` to `end` as one statement, with `text_edits` applied."""
        edited_source = apply_text_edits(self._source[start:end], text_edits, start)
        self._step_counter.step_count += len(edited_source) * _STEPS_PER_COMPILED_CHARACTER
        original = next(chunk.statements[0] for chunk in self._chunks if chunk.start == start)
        padding = "\n" * self._source.count("\n", 0, start)  # Keeps the line numbers.
        code = compile(padding + edited_source, SOLUTION_FILENAME, "exec", original.future_flags, dont_inherit=True)
        watch_code(code)
        return [CompiledStatement(original.node, code, original.cell_start)]


def _split_into_chunks(source: str, statements: list[CompiledStatement]) -> list[_SourceChunk]:
    """Returns a chunk for each of `statements`. Those that share a line of `source` share a chunk."""
    line_offsets = compute_line_offsets(source)
    chunks: list[_SourceChunk] = []
    for statement in statements:
        start = line_offsets[get_first_line(statement.node)]
        end = line_offsets[(statement.node.end_lineno or 0) + 1] - 1
        if chunks and chunks[-1].end > start:
            chunks[-1] = _SourceChunk(chunks[-1].start, end, [*chunks[-1].statements, statement])
        else:
            chunks.append(_SourceChunk(start, end, [statement]))
    return chunks


def _is_side_effect_free(statement: ast.stmt) -> bool:
    """Whether `statement` is an import, or defines an undecorated function whose defaults are constants."""
    if not isinstance(statement, ast.FunctionDef):
        return isinstance(statement, IMPORT_NODES)
    defaults = [*statement.args.defaults, *filter(None, statement.args.kw_defaults)]
    return not statement.decorator_list and all(isinstance(default, ast.Constant) for default in defaults)
