"""Generates random arguments from the `sizes` and `args` of a `generate` group.

It uses `random` and not NumPy, so that a seed gives the same cases on every platform and version.
"""

import math
import random
import re
from array import array
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice, pairwise, repeat, starmap
from typing import Any

from grader.models.elementwise import MIN_NUMPY_ELEMENTS, iter_true_indices, map_elements
from grader.models.values import reshape_to_nested_lists
from grader.problems.schema import Draw, Generate
from grader.utils.errors import suggest_close_match

MAX_ARGUMENT_ELEMENTS = 2_000_000

# A repeated value is more likely to be chosen.
_ROUND_NUMBERS = (0, 1, 1, 2, -1, 3, -2)
_NARROW_RANGE_ROUND_NUMBERS = (0, 1, 2, -1, 3, -2, 0.5, 0.5, 0.25, -0.5, 1.5)
_MAX_NARROW_RANGE_WIDTH = 3
_ROUNDING_OFFSET = 1.5 * 2**52  # Adding this to a float and subtracting it again rounds the float to an integer.


class GenerationError(ValueError):
    """A `generate` group is invalid at `key_path`, which is relative to the group."""

    def __init__(self, message: str, *key_path: str) -> None:
        super().__init__(message)
        self.key_path = key_path


def generate_sizes(group: Generate, rng: random.Random, *, target_size: int | None = None) -> dict[str, int]:
    """Returns a random value for each of the group's `sizes`.

    With `target_size`, each is as close to that as its range allows. Among several sizes, some aim one lower.
    """
    sizes = {}
    for name, size_range in group.sizes.items():
        low, high = (size_range, size_range) if isinstance(size_range, int) else size_range
        if low > high:
            raise GenerationError(f"the range [{low}, {high}] is empty.", "sizes", name)
        if target_size is None:
            sizes[name] = rng.randint(low, high)
        else:
            is_reduced = len(group.sizes) > 1 and rng.random() < 0.3
            size = max(1, target_size - 1 if is_reduced else target_size)
            sizes[name] = max(low, min(high, size))
    return sizes


def get_minimum_sizes(group: Generate) -> dict[str, int]:
    return {name: size if isinstance(size, int) else size[0] for name, size in group.sizes.items()}


def count_generated_elements(group: Generate, sizes: dict[str, int]) -> int:
    """Returns the number of elements that `generate_arguments` produces for `sizes`."""
    element_count = 0
    for name, spec in group.args.items():
        with _locate_argument_errors(name):
            element_count += math.prod(_resolve_shape(spec, sizes)) if isinstance(spec, Draw) else 1
    return element_count


def generate_arguments(group: Generate, sizes: dict[str, int], rng: random.Random, *, by_hand: bool) -> dict[str, Any]:
    """Returns a value for each of the group's `args`. `by_hand` requests round numbers, for manual calculation."""
    args: dict[str, Any] = {}
    for name, spec in group.args.items():
        if not isinstance(spec, Draw):
            args[name] = spec
            continue
        with _locate_argument_errors(name):
            shape = _resolve_shape(spec, sizes)
            args[name] = reshape_to_nested_lists(_generate_elements(spec, shape, group, sizes, rng, by_hand), shape)
    return args


@contextmanager
def _locate_argument_errors(name: str) -> Iterator[None]:
    """Sets the key path of a GenerationError to the argument `name`."""
    try:
        yield
    except GenerationError as error:
        raise GenerationError(str(error), "args", name) from None


def _resolve_shape(spec: Draw, sizes: dict[str, int]) -> list[int]:
    shape = [_resolve_dimension(dimension, sizes) for dimension in spec.shape]
    if math.prod(filter(None, shape)) > MAX_ARGUMENT_ELEMENTS:
        raise GenerationError(f"more than {MAX_ARGUMENT_ELEMENTS:,} elements.")
    return shape


def _resolve_dimension(dimension: int | str, sizes: dict[str, int]) -> int:
    """Evaluates a `dimension` such as `3`, `T` or `T+1`."""
    if isinstance(dimension, int):
        return dimension
    match = re.fullmatch(r"(?P<name>\w+)(?P<offset>[-+][0-9]{1,9})?", dimension.replace(" ", ""))
    if not match or match["name"] not in sizes:
        suggestion = suggest_close_match(dimension, sizes)
        raise GenerationError(f"`{dimension}` is not one of `sizes`, plus or minus a number.{suggestion}")
    return max(0, sizes[match["name"]] + int(match["offset"] or 0))


def _resolve_indexed_length(name: str, group: Generate, sizes: dict[str, int]) -> int:
    """Returns the length of the argument, or else the value of the size, that `index_into` calls `name`."""
    spec = group.args.get(name)
    if isinstance(spec, Draw) and spec.shape:
        return _resolve_dimension(spec.shape[0], sizes)
    if name not in sizes:
        suggestion = suggest_close_match(name, [*sizes, *group.args])
        raise GenerationError(f"`{name}` is neither a size nor an argument with a shape.{suggestion}")
    return sizes[name]


def _generate_elements(
    spec: Draw, shape: list[int], group: Generate, sizes: dict[str, int], rng: random.Random, by_hand: bool
) -> list[Any]:
    """Returns the elements of one argument, in row-major order."""
    distributions = (spec.range, spec.integers, spec.choice, spec.index_into, spec.probabilities or None, spec.chance)
    if sum(distribution is not None for distribution in distributions) != 1:
        raise GenerationError("give exactly one of range, integers, choice, index_into, probabilities and chance.")
    count = math.prod(shape)
    if spec.probabilities:
        if not shape or not shape[-1]:
            raise GenerationError("probabilities need a shape whose last dimension is at least 1.")
        return [*_generate_probabilities(shape[-1], rng, by_hand) for _ in range(count // shape[-1])]
    if spec.chance is not None:
        return _generate_booleans(spec.chance, count, rng, by_hand)
    if spec.choice is not None:
        return _generate_choices(spec.choice, count, rng, by_hand)
    low, high = spec.range or spec.integers or (0, _resolve_indexed_length(spec.index_into or "", group, sizes) - 1)
    if spec.range and not math.isfinite(high - low):
        raise GenerationError("the range must be finite.")
    if low > high:
        raise GenerationError(f"the range from {low} to {high} is empty.")
    if by_hand and spec.index_into is None:
        return _sample_with_replacement(_list_round_numbers(low, high, allow_fractions=bool(spec.range)), count, rng)
    if spec.range:
        return _generate_floats(low, high, count, rng)
    return [low + offset for offset in _generate_integers_below(int(high - low) + 1, count, rng)]


def _generate_probabilities(length: int, rng: random.Random, by_hand: bool) -> list[float]:
    """Returns `length` positive probabilities that sum to 1."""
    denominator = 4 if by_hand and length <= 4 else 10 ** len(str(length * 5))
    boundaries = [0, *sorted(rng.sample(range(1, denominator), length - 1)), denominator]
    return [(end - start) / denominator for start, end in pairwise(boundaries)]


def _generate_booleans(probability: float, count: int, rng: random.Random, by_hand: bool) -> list[bool]:
    if by_hand and 0 < probability < 1:  # So that a short input is likely to have both values.
        probability = min(max(probability, 0.35), 0.65)
    return [rng.random() < probability for _ in range(count)]


def _generate_choices(choices: list[Any], count: int, rng: random.Random, by_hand: bool) -> list[Any]:
    """With `by_hand`, it avoids floats that are not multiples of 0.25, unless `choices` has nothing else."""
    if not choices:
        raise GenerationError("`choice` is empty.")
    round_choices = [choice for choice in choices if not isinstance(choice, float) or (choice * 4).is_integer()]
    return _sample_with_replacement(round_choices if by_hand and round_choices else choices, count, rng)


def _list_round_numbers(low: float, high: float, *, allow_fractions: bool) -> list[float]:
    """Returns the round numbers from `low` to `high`, or else those two bounds."""
    # In a narrow range, the only integers may be its bounds.
    is_narrow = allow_fractions and high - low <= _MAX_NARROW_RANGE_WIDTH
    candidates = _NARROW_RANGE_ROUND_NUMBERS if is_narrow else _ROUND_NUMBERS
    return [number for number in candidates if low <= number <= high] or [low, high]


def _generate_integers_below(bound: int, count: int, rng: random.Random) -> list[int]:
    """Returns the same values as `count` calls of `rng.randrange(bound)`, without a Python call for each."""
    return list(islice(filter(bound.__gt__, map(rng.getrandbits, repeat(bound.bit_length()))), count))


def _sample_with_replacement[T](population: Sequence[T], count: int, rng: random.Random) -> list[T]:
    return [population[index] for index in _generate_integers_below(len(population), count, rng)]


def _generate_floats(low: float, high: float, count: int, rng: random.Random) -> list[float]:
    """Returns `count` uniform floats from `low` to `high`, rounded to the third significant digit of `high - low`."""
    width = high - low
    decimals = 2 - math.floor(math.log10(width)) if width else 17
    fractions = array("d", starmap(rng.random, repeat((), count)))

    def interpolate_and_round(fraction: float) -> float:
        return min(max(round(low + width * fraction, decimals), low), high)

    if count < MIN_NUMPY_ELEMENTS or not 0 <= decimals <= 12 or max(-low, high) * 10**decimals > 1e9:
        return list(map(interpolate_and_round, fractions))

    # Vectorized rounding is much faster. It can differ only near a tie, at a bound, or in the sign of a zero.
    scale = 10.0**decimals

    def may_differ(scaled: Any, rounded: Any) -> Any:
        return (abs(scaled - rounded * scale) > 0.4999) | (rounded <= low) | (rounded >= high) | (rounded == 0)

    scaled_values = map_elements(lambda fraction: (low + width * fraction) * scale, fractions)
    rounded_values = map_elements(lambda scaled: (scaled + _ROUNDING_OFFSET - _ROUNDING_OFFSET) / scale, scaled_values)
    elements = list(rounded_values)
    for index in iter_true_indices(may_differ, scaled_values, rounded_values):
        elements[index] = interpolate_and_round(fractions[index])
    return elements
