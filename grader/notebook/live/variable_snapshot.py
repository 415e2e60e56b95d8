"""Saves and restores the learner's variables, and the objects in them, that the checked code can reach."""

import operator
import random
import sys
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from types import CellType
from typing import Any

import numpy as np

from grader.notebook.live.object_graph import Namespace, ObjectGraph, get_instance_attributes

type Restorer = Callable[[], object]

_MAX_COPIED_BYTES = 64 * 2**20  # For all arrays and tensors together.
_UNBOUND = sentinel("_UNBOUND")


class VariableSnapshot:
    def __init__(self, graph: ObjectGraph) -> None:
        self._remaining_bytes = _MAX_COPIED_BYTES
        self._generator_restorers = list(filter(None, map(_save_generator, graph.objects)))
        self._restorers = list(self._generator_restorers)
        for function, _, global_names in graph.functions:
            # `warnings.warn` adds its registry to its caller's globals.
            self._restorers.append(save_bindings(function.__globals__, [*global_names, "__warningregistry__"]))
        for value in graph.objects:
            if restorer := self._save_content(value):
                self._restorers.append(restorer)
            if graph.is_learner_class(value):
                self._restorers.append(partial(_restore_class_attributes, value, dict(vars(value))))
            elif graph.has_restorable_attributes(value):
                attributes = get_instance_attributes(value)
                self._restorers.append(partial(_restore_dict, attributes, attributes.copy()))

    def restore(self) -> None:
        for restorer in self._restorers:
            restorer()

    def restore_generators(self) -> None:
        """Reset only the random generators, so that no case depends on the draws of an earlier one."""
        for restorer in self._generator_restorers:
            restorer()

    def _save_content(self, value: Any) -> Restorer | None:
        value_type = type(value)
        if issubclass(value_type, dict):
            return partial(_restore_dict, value, dict(value))
        if issubclass(value_type, list | set | deque):
            return partial(_restore_collection, value, list(value))
        if value_type is CellType:
            with suppress(ValueError):  # The cell is empty.
                return partial(setattr, value, "cell_contents", value.cell_contents)
        if value_type is np.ndarray and value.flags.writeable and self._reserve_bytes(value.nbytes):
            return partial(_restore_array, value, value.copy())
        pandas, torch = sys.modules.get("pandas"), sys.modules.get("torch")
        if pandas and value_type in (pandas.DataFrame, pandas.Series):
            return partial(_restore_table, value, value.copy(deep=False))  # pandas copies the data on a write.
        is_tensor = torch and issubclass(value_type, torch.Tensor) and value.layout is torch.strided
        if is_tensor and value.is_leaf and not value.is_inference() and self._reserve_bytes(2 * value.nbytes):
            gradient = None if value.grad is None else value.grad.clone()
            return partial(_restore_tensor, value, value.detach().clone(), gradient)
        return None

    def _reserve_bytes(self, byte_count: int) -> bool:
        if byte_count > self._remaining_bytes:
            return False
        self._remaining_bytes -= byte_count
        return True


def _save_generator(value: Any) -> Restorer | None:
    """Return a function that resets `value` to its current state, or None if it is not a random generator."""
    value_type, torch = type(value), sys.modules.get("torch")
    if value_type is random.Random:
        return partial(value.setstate, value.getstate())
    if value_type is np.random.Generator:
        return partial(setattr, value.bit_generator, "state", value.bit_generator.state)
    if value_type is np.random.RandomState:
        return partial(value.set_state, value.get_state(legacy=False))
    if torch and value_type is torch.Generator:
        return partial(value.set_state, value.get_state())
    return None


def save_bindings(namespace: Namespace, names: Iterable[str]) -> Restorer:
    """Only `names` are restored, because another thread may assign the other variables of `namespace`."""
    saved_values = {name: namespace.get(name, _UNBOUND) for name in names}

    def restore_bindings() -> None:
        for name, value in saved_values.items():
            if value is _UNBOUND:
                namespace.pop(name, None)
            elif namespace.get(name, _UNBOUND) is not value:
                namespace[name] = value

    return restore_bindings


def _are_identical(first: Any, second: Any) -> bool:
    return len(first) == len(second) and all(map(operator.is_, first, second, strict=True))


def _restore_dict(target: dict[Any, Any], saved: dict[Any, Any]) -> None:
    if not (_are_identical(target, saved) and _are_identical(target.values(), saved.values())):
        target.clear()
        target.update(saved)


def _restore_collection(target: list[Any] | set[Any] | deque[Any], saved: list[Any]) -> None:
    if not _are_identical(target, saved):
        target.clear()
        add_elements = target.update if isinstance(target, set) else target.extend
        add_elements(saved)


def _restore_class_attributes(target: type, saved: Namespace) -> None:
    for name in vars(target).keys() - saved.keys():
        type.__delattr__(target, name)
    for name, value in saved.items():
        if vars(target).get(name, _UNBOUND) is not value:
            type.__setattr__(target, name, value)


def _restore_array(target: Any, saved: Any) -> None:
    if target.shape == saved.shape and target.flags.writeable:
        target[...] = saved


def _restore_table(target: Any, saved: Any) -> None:
    type(target).__init__(target, saved)
    target.attrs = saved.attrs


def _restore_tensor(target: Any, saved: Any, saved_gradient: Any) -> None:
    if not target.equal(saved):
        target.data = saved.clone()
    if target.grad is not None or saved_gradient is not None:
        target.grad = None if saved_gradient is None else saved_gradient.clone()
