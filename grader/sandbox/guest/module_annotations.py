"""Gives a module the annotations of all its variables, although its statements are compiled separately."""

from types import CodeType
from typing import Any
lazy import annotationlib

_ANNOTATE_FUNCTION = "__annotate__"
_EXECUTED_INDICES = "__conditional_annotations__"


class ModuleAnnotations:
    """Merges the `__annotate__` functions of a module's statements, each of which overwrites the previous one."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self._namespace = namespace
        self._functions: list[tuple[Any, set[int]]] = []

    def record_statement(self, code: CodeType) -> None:
        """Records the annotations of `code`, which must have just run."""
        if _ANNOTATE_FUNCTION not in code.co_names or _EXECUTED_INDICES not in code.co_names:
            return
        self._functions.append((self._namespace[_ANNOTATE_FUNCTION], self._namespace[_EXECUTED_INDICES]))
        self._namespace[_ANNOTATE_FUNCTION] = self._evaluate_annotations

    def _evaluate_annotations(self, annotation_format: int) -> dict[str, Any]:
        annotations: dict[str, Any] = {}
        for function, indices in self._functions:
            self._namespace[_EXECUTED_INDICES] = indices
            annotations |= annotationlib.call_annotate_function(function, annotationlib.Format(annotation_format))
        return annotations
