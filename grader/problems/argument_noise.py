"""Adds noise of float32 magnitude to arguments, and measures how much each element of the result changes."""

import math
import random
from array import array
from collections.abc import Iterator, Sequence
from typing import Any

from grader.judge.tolerance import FLOAT32_NOISE
from grader.models.answer_key import PackedArgs, pack_args
from grader.models.codec import unpack_value
from grader.models.elementwise import Column, get_magnitude, map_elements, select_elements
from grader.models.values import NumericArray, Value, get_inexact_elements, iter_arrays, map_arrays, to_python

RUN_COUNT = 4


def add_argument_noise(args: PackedArgs, run_index: int) -> PackedArgs:
    """Returns `args` with each float perturbed. Equal floats get equal noise, since they stay equal in float32.

    Unequal floats, even opposite or adjacent ones, get unrelated noise, or it would cancel wherever they do.
    Run 1 has the opposite noise of run 0, so one of the two stays on the original side of any threshold.
    """
    rng = random.Random(max(0, run_index - 1))
    amplitude = -FLOAT32_NOISE if run_index == 1 else FLOAT32_NOISE
    modulus = rng.uniform(1e-20, 2e-20)
    multiplier = rng.uniform(1e6, 2e6)

    def perturb_element(element: Any) -> Any:
        # Hashes `element` to [0, 1), with operations that Python and NumPy round identically.
        low_digits = abs(element) % modulus / modulus + (element < 0) + 1
        hashed = low_digits * low_digits * multiplier % 1
        perturbed = element * (1 + (hashed - (hashed < 0.5)) * amplitude)
        return select_elements(abs(element) < math.inf, perturbed, element)

    def perturb_array(values: NumericArray) -> NumericArray:
        if values.kind != "float":
            return values
        if isinstance(values.data, array):
            return values._replace(data=map_elements(perturb_element, values.data))
        elements = [perturb_element(element) if type(element) is float else element for element in values.data]
        return values._replace(data=elements)

    noisy_args = {name: map_arrays(unpack_value(packed, exact=True), perturb_array) for name, packed in args.items()}
    return pack_args({name: to_python(value) for name, value in noisy_args.items()})


def measure_changes(expected: Value, noisy_results: Sequence[Value]) -> Iterator[list[Column]]:
    """For each array in `expected`, yields its absolute elementwise difference from each of `noisy_results`.

    The difference is zero for an integer array, and for a result whose shapes differ from those of `expected`.
    """
    expected_arrays = list(iter_arrays(expected))
    expected_shapes = [values.shape for values in expected_arrays]
    arrays_by_run = []
    for result in noisy_results:
        arrays = list(iter_arrays(result))
        has_same_shapes = [values.shape for values in arrays] == expected_shapes
        arrays_by_run.append(arrays if has_same_shapes else expected_arrays)
    for index, expected_array in enumerate(expected_arrays):
        elements = get_inexact_elements(expected_array)
        changes: list[Column] = []
        for arrays in arrays_by_run:
            noisy_elements = elements if expected_array.is_integral else get_inexact_elements(arrays[index])
            changes.append(map_elements(_get_finite_difference_magnitude, elements, noisy_elements))
        yield changes


def _get_finite_difference_magnitude(element: Any, noisy_element: Any) -> Any:
    """An elementwise function. A difference that is not finite counts as 0."""
    magnitude = get_magnitude(element - noisy_element)
    return select_elements(magnitude < math.inf, magnitude, 0.0)
