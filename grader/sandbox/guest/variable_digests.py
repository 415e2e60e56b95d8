"""Summarises the final value of each numeric local variable in a call, for `feedback.intermediate_values`."""

import opcode
import sys
from collections.abc import Callable, Container
from contextlib import suppress
from types import FrameType
from typing import Any

_MAX_ELEMENTS = 100_000
_MAX_CALLS = 50
_MAX_VARIABLES = 100
_WEIGHT_STEP = 0.6180339887498949  # It is irrational, so that no two elements have the same weight.
_LOOP_OPCODE = opcode.opmap["JUMP_BACKWARD"]


def collect_variable_digests(run_case: Callable[[], object], filenames: Container[str]) -> dict[str, list[float]]:
    """Calls `run_case`, and returns digests by variable name for the functions in `filenames`.

    The first call's arguments are under the keys "0", "1" and so on. A name that occurs in several calls is omitted.
    The result is empty if the code has a loop, whose variables hold only the values of the last iteration.
    """
    digests: dict[str, list[float] | None] = {}
    call_count = 0
    has_loop = False

    def profile_event(frame: FrameType, event: str, _: object) -> None:
        nonlocal call_count, has_loop
        if has_loop or frame.f_code.co_filename not in filenames:
            return
        if event == "call":
            call_count += 1
            has_loop = call_count > _MAX_CALLS or _LOOP_OPCODE in frame.f_code.co_code[::2]
            if call_count == 1:
                digests.update(
                    {str(index): _compute_digest(value) for index, value in enumerate(frame.f_locals.values())}
                )
        elif event == "return":  # An exception causes this event too.
            for name, value in list(frame.f_locals.items())[:_MAX_VARIABLES]:
                digests[name] = None if name in digests else _compute_digest(value)

    previous_profiler = sys.getprofile()
    sys.setprofile(profile_event)
    try:
        with suppress(Exception):  # The variables that precede an error are still of use.
            run_case()
    finally:
        sys.setprofile(previous_profiler)
    return {} if has_loop else {name: digest for name, digest in digests.items() if digest}


def _compute_digest(value: Any) -> list[float] | None:
    """Returns a weighted sum of `value`, that of its magnitudes, whether it has a gradient, and then its shape.

    It is None unless `value` is a finite float, or an array, a tensor or a list of finite real numbers.
    """
    numpy = sys.modules["numpy"]
    is_tensor = isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))
    if not (is_tensor or isinstance(value, numpy.ndarray | numpy.floating | float | list)):
        return None
    try:
        array = numpy.asarray(value.detach().numpy() if is_tensor else value)
    except Exception:  # Such as a ragged list, or a list of tensors that have gradients.
        return None
    if array.dtype.kind not in "biuf" or not 0 < array.size <= _MAX_ELEMENTS or not numpy.isfinite(array).all():
        return None
    with numpy.errstate(all="ignore"):
        terms = array.ravel().astype(float) * (1 + numpy.arange(array.size) * _WEIGHT_STEP % 1)
        return list(map(float, (terms.sum(), abs(terms).sum(), is_tensor and value.requires_grad, *array.shape)))
