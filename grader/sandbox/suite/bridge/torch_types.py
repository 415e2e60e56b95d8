"""Tensors as shared values. A tensor that autograd computed stays connected to its leaves in both processes."""

import sys
from collections.abc import Collection
from functools import cache, partial
from typing import Any

import numpy

from grader.sandbox.suite.bridge.mutable_types import VIEW_SUFFIX, MutableType, State, validate_view

_UNSHARED_STORAGE_USE_COUNT = 2  # Its tensor, and its Python object.


def _split_data(tensor: Any) -> tuple[Any, ...]:
    """Returns the dtype of `tensor`, its dimensions from the largest stride down, their sizes and its bytes."""
    torch = sys.modules["torch"]
    dimensions = tuple(range(tensor.ndim)) if tensor.is_contiguous() else tuple(tensor.dim_order())
    data = tensor.detach().resolve_conj().resolve_neg().permute(dimensions)
    elements = data.reshape(-1).clone(memory_format=torch.contiguous_format)
    return tensor.dtype, dimensions, tuple(data.shape), elements.view(torch.uint8).numpy().tobytes()


def _build_data(dtype: Any, dimensions: tuple[int, ...], sizes: tuple[int, ...], content: bytes) -> Any:
    torch = sys.modules["torch"]
    shape = [size for _, size in sorted(zip(dimensions, sizes, strict=True))]
    tensor = torch.empty_permuted(shape, dimensions, dtype=dtype)
    tensor.permute(dimensions).view(-1).view(torch.uint8).numpy()[:] = numpy.frombuffer(content, numpy.uint8)
    return tensor


def _find_leaves(tensor: Any) -> tuple[Any, ...]:
    """Returns the leaf tensors to which a gradient of `tensor` flows."""
    leaves, visited_nodes, pending_nodes = [], set(), [tensor.grad_fn]
    while pending_nodes:
        node = pending_nodes.pop()
        if node is None or node in visited_nodes:
            continue
        visited_nodes.add(node)
        if type(node).__name__ == "AccumulateGrad":
            leaves.append(node.variable)
        pending_nodes += [next_node for next_node, _ in node.next_functions]
    return tuple(leaves)


def _compute_gradients(output: Any, leaves: tuple[Any, ...], gradient: Any) -> tuple[Any, ...]:
    """Returns the gradient of `output` for each of `leaves`. Grad mode is on only for a higher-order backward pass."""
    torch = sys.modules["torch"]
    trainable_leaves = [leaf for leaf in leaves if leaf.requires_grad]
    gradients = iter(
        torch.autograd.grad(
            output,
            trainable_leaves,
            gradient,
            retain_graph=True,
            create_graph=torch.is_grad_enabled(),
            allow_unused=True,
        )
    )
    return tuple(next(gradients) if leaf.requires_grad else None for leaf in leaves)


@cache
def _get_remote_function() -> Any:
    """Returns the autograd function that stands for the part of a graph which the peer holds."""

    class RemoteFunction(sys.modules["torch"].autograd.Function):  # type: ignore[misc]
        @staticmethod
        def forward(context: Any, data: tuple[Any, ...], compute_gradients: Any, *leaves: Any) -> Any:
            context.compute_gradients = compute_gradients
            return _build_data(*data)

        @staticmethod
        def backward(context: Any, gradient: Any) -> tuple[Any, ...]:
            return None, None, *context.compute_gradients(gradient)

    return RemoteFunction


class _Tensor(MutableType):
    def get_state(self, value: Any) -> State:
        return _split_data(value), value.requires_grad, value.grad if value.is_leaf else None

    def get_creation_parts(self, value: Any) -> State:
        leaves = _find_leaves(value)
        compute_gradients = partial(_compute_gradients, value, leaves) if leaves else None
        return isinstance(value, sys.modules["torch"].nn.Parameter), leaves, compute_gradients

    def create(self, state: State, *parts: Any) -> Any:
        torch = sys.modules["torch"]
        is_parameter, leaves, compute_gradients = parts
        data, requires_grad, gradient = state
        if leaves:
            with torch.enable_grad():
                return _get_remote_function().apply(data, compute_gradients, *leaves)
        tensor = _build_data(*data)
        tensor = torch.nn.Parameter(tensor, requires_grad) if is_parameter else tensor.requires_grad_(requires_grad)
        tensor.grad = gradient
        return tensor

    def set_state(self, value: Any, state: State) -> None:
        data, requires_grad, gradient = state
        new_value = _build_data(*data)
        if (new_value.shape, new_value.dtype) != (value.shape, value.dtype):
            value.data = new_value
        elif data != _split_data(value):
            value.data.copy_(new_value)
        if value.is_leaf:
            value.requires_grad = requires_grad
            value.grad = gradient

    def is_unchanged(self, value: Any, snapshot: State) -> bool:
        data, requires_grad, gradient = self.get_state(value)
        old_data, old_requires_grad, old_gradient = snapshot
        return bool(data == old_data and requires_grad == old_requires_grad and gradient is old_gradient)

    def is_aliased(self, value: Any) -> bool:
        return bool(value._use_count() > 1)  # A graph or a view refers to it.

    def locate_view(self, value: Any, shared_values: Collection[Any]) -> State:
        torch = sys.modules["torch"]
        if type(value) is not torch.Tensor or value.requires_grad or value.is_conj() or value.is_neg():
            return ()
        storage = value.untyped_storage()
        if not value.numel() or torch._C._storage_Use_Count(storage._cdata) <= _UNSHARED_STORAGE_USE_COUNT:
            return ()
        for base in shared_values:
            is_in_storage = issubclass(type(base), torch.Tensor) and base.data_ptr() == storage.data_ptr()
            if is_in_storage and base.dtype == value.dtype and base.is_contiguous() and base.nbytes == storage.nbytes():
                return base, value.storage_offset(), value.stride()
        return ()


class _TensorView(_Tensor):
    """A tensor without a gradient, in the storage of another shared tensor, so that a test can tell it from a copy."""

    def create(self, state: State, *parts: Any) -> Any:
        base, offset, strides = parts
        value = _build_data(*state[0])
        if not (issubclass(type(base), type(value)) and base.dtype == value.dtype and base.is_contiguous()):
            return value
        validate_view(value.shape, strides, offset, 1, base.numel())
        return base.detach().as_strided(value.shape, strides, base.storage_offset() + offset)

    def set_state(self, value: Any, state: State) -> None:
        is_expanded = any(size > 1 and not stride for size, stride in zip(value.shape, value.stride(), strict=True))
        if not is_expanded:  # torch cannot write to such a view. Its base carries the change.
            super().set_state(value, state)


class _TorchRandom(MutableType):
    def get_state(self, value: Any) -> State:
        return (value.get_state().numpy().tobytes(),)

    def create(self, state: State, *parts: Any) -> Any:
        generator = sys.modules["torch"].Generator()
        self.set_state(generator, state)
        return generator

    def set_state(self, value: Any, state: State) -> None:
        torch = sys.modules["torch"]
        value.set_state(torch.frombuffer(bytearray(*state), dtype=torch.uint8))


TENSOR = "torch.Tensor"
TORCH_MUTABLE_TYPES: dict[str, MutableType] = {
    TENSOR: _Tensor(),
    TENSOR + VIEW_SUFFIX: _TensorView(),
    "torch.Generator": _TorchRandom(),
}
