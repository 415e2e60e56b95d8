"""Compiles a solution's files one top-level statement at a time, so that each statement can be run or skipped."""

import __future__

import ast
from contextlib import suppress
from itertools import pairwise
from types import CodeType
from typing import Any, NamedTuple

from grader.analysis.nodes import split_import
from grader.sandbox import frames
from grader.sandbox.guest.checkpoint import count_statements_before_checkpoint
from grader.sandbox.guest.loops.instrumentation import may_contain_endless_loop
from grader.sandbox.guest.loops.monitor import LoopMonitor
from grader.sandbox.guest.reversed_sets import SetExpressionWrapper

SOLUTION_FILENAME = "<solution>"


class CompiledStatement(NamedTuple):
    node: ast.stmt
    code: CodeType
    cell_start: int  # The first line of its notebook cell, or 0 if it is not in a notebook.

    @property
    def future_flags(self) -> int:
        """The compiler flags of the `__future__` imports that are in effect after this statement."""
        return self.code.co_flags & __future__.annotations.compiler_flag


class InvalidCell:
    """A notebook cell that does not compile, and the `line` of its `error`."""

    def __init__(self, source: str, error: SyntaxError | ValueError, line: int) -> None:
        self.source = source
        self.error = error
        self.line = line


class StatementCompiler:
    def __init__(self, request: frames.LoadRequest, loop_monitor: LoopMonitor) -> None:
        self._request = request
        self._loop_monitor = loop_monitor
        self.filenames = [SOLUTION_FILENAME]  # The `co_filename` of each of `request.files`.
        for file_index, (path, _, _) in enumerate(request.files[1:], start=1):
            self.filenames.append(f"<{path}>" if file_index < request.learner_file_count else f"<given {path}>")
        self.invalid_cells: dict[int, list[InvalidCell]] = {}  # By file index, for the files compiled so far.
        self.nodes_after_checkpoint: list[ast.stmt] = []  # The solution's statements that never run.
        self._statements: dict[int, list[CompiledStatement]] = {}

    def compile_file(self, file_index: int) -> list[CompiledStatement]:
        """Returns the cached statements of a file. A syntax error is raised, but in a notebook it fails one cell."""
        if file_index not in self._statements:
            _, source, cell_starts = self._request.files[file_index]
            if cell_starts:
                self._statements[file_index] = self._compile_notebook(file_index, str(source), cell_starts)
            else:
                self._statements[file_index] = self._compile_statements(file_index, source)
            if file_index == 0 and self._request.checkpoint:
                self._apply_checkpoint()
        return self._statements[file_index]

    def _apply_checkpoint(self) -> None:
        """Removes the solution's statements and invalid cells from the checkpoint on."""
        nodes = [statement.node for statement in self._statements[0]]
        count = count_statements_before_checkpoint(nodes, self._request)
        self.nodes_after_checkpoint = nodes[count:]
        del self._statements[0][count:]
        if self.nodes_after_checkpoint:
            self.invalid_cells[0] = [cell for cell in self.invalid_cells.get(0, ()) if cell.line < nodes[count].lineno]

    def _compile_notebook(self, file_index: int, source: str, cell_starts: tuple[int, ...]) -> list[CompiledStatement]:
        statements: list[CompiledStatement] = []
        lines = source.split("\n")
        for start, end in pairwise([*cell_starts, len(lines) + 1]):
            cell_source = "\n" * (start - 1) + "\n".join(lines[start - 1 : end - 1]) + "\n"  # Keeps the line numbers.
            # As in IPython, a `__future__` import applies to all later cells.
            future_flags = statements[-1].future_flags if statements else 0
            try:
                statements += self._compile_statements(file_index, cell_source, start, future_flags)
            except (SyntaxError, ValueError) as error:
                line = getattr(error, "lineno", None) or start
                self.invalid_cells.setdefault(file_index, []).append(InvalidCell(cell_source, error, line))
        return statements

    def _compile_statements(
        self, file_index: int, source: str | bytes, cell_start: int = 0, future_flags: int = 0
    ) -> list[CompiledStatement]:
        """Compiles `source`, which is a whole file, or the notebook cell that starts on line `cell_start`."""
        filename, text = self.filenames[file_index], str(source)
        tree: Any = compile(source, filename, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
        if not cell_start and ("__future__" in text or "global" in text):
            compile(tree, filename, "exec", dont_inherit=True)  # Raises if either statement comes too late in the file.
        if self._request.reverses_sets:
            SetExpressionWrapper().visit(tree)
        is_learner_file = file_index < self._request.learner_file_count
        is_monitored = is_learner_file and not self._request.candidate_cases and may_contain_endless_loop(text)
        statements: list[CompiledStatement] = []
        # Imports are split, so that in `import gym, numpy as np` a missing `gym` does not prevent binding `np`.
        for node in [*split_import(statement) for statement in tree.body]:
            flags = future_flags | (ast.PyCF_ALLOW_TOP_LEVEL_AWAIT if cell_start else 0)
            tree.body = [node]
            if isinstance(node, ast.Expr) and (statements or cell_start > 1):
                tree.body.insert(0, ast.copy_location(ast.Pass(), node))  # Or a string would become the docstring.
            code = compile(tree, filename, "exec", flags, dont_inherit=True)
            if is_monitored:
                with suppress(SyntaxError, RecursionError):  # Instrumentation may nest blocks too deeply for Python.
                    tree.body[-1] = self._loop_monitor.instrument_statement(node)
                    code = compile(tree, filename, "exec", flags, dont_inherit=True)
            statements.append(CompiledStatement(node, code, cell_start))
            future_flags = statements[-1].future_flags
        return statements
