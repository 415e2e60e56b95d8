"""Generates a problem's inputs: its scored cases, its small cases and its complexity cases.

Each input's seed is derived from a string that includes its purpose. Changing such a string changes the answer key.
"""

import random
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from msgspec import UNSET

from grader.judge.requirements import COMPLEXITY_CASE_SIZES
from grader.models.answer_key import PackedArgs, count_argument_elements, pack_args, unpack_args
from grader.models.codec import OPAQUE_TAG, unpack_value
from grader.models.values import find_opaque_value, to_python
from grader.problems.author_code import AuthorCodeRunner
from grader.problems.generators import (
    GenerationError,
    count_generated_elements,
    generate_arguments,
    generate_sizes,
    get_minimum_sizes,
)
from grader.problems.schema import Generate
from grader.problems.scripts import ParsedScript
from grader.problems.yaml_document import KeyPath
from grader.sandbox.frames import pack_call
from grader.utils.errors import suggest_close_match

MAX_TOTAL_ELEMENTS = 10_000_000
NO_ENTRY_INDEX = -1  # The `entry_index` of an input that comes from a test. It has its own `script`, and no checker.

_SMALL_CASE_SIZES = (1,) * 6 + (2,) * 12 + (3,) * 12  # The target size of each small case.
_MAX_SMALL_CASE_ELEMENTS = 40
# A group whose smallest input has more elements than this is large: it gives scaled-down inputs and no small ones.
_LARGE_GROUP_ELEMENTS = 10_000
# For each scaled-down input, the caps to try on the group's sizes, in order.
# The last input is long, since a mistake such as an underflow takes many steps to appear.
_SCALED_DOWN_SIZE_CAPS = (*[(50, 12, 4)] * 3, (3000, 1000, 300, 80))
_SCALAR_SAMPLE_COUNT = 8

_GENERATOR_ENTRY_POINT = "_grader_generate"
# It is appended to a group's `code`, and runs in the sandbox.
_GENERATOR_WRAPPER_SOURCE = """

def _grader_generate(seed, drawn):
    import random

    def to_hashable(value):
        return tuple(map(to_hashable, value)) if isinstance(value, tuple) else to_plain_data(value)

    def to_plain_data(value):
        value = value.tolist() if hasattr(value, "tolist") else value
        if isinstance(value, list) and set(map(type, value)) <= {int, float, bool}:
            return value
        if isinstance(value, dict):
            return {to_hashable(key): to_plain_data(item) for key, item in value.items()}
        if isinstance(value, (set, frozenset)):
            return set(map(to_hashable, value))
        return list(map(to_plain_data, value)) if isinstance(value, (list, tuple)) else value

    random.seed(seed)
    if USES_NUMPY:
        import numpy.random
        numpy.random.seed(random.getrandbits(32))
    args = generate(random.Random(seed), drawn)
    if not isinstance(args, dict):
        return to_plain_data(args)
    series = {name: args[name] for name in SERIES_PARAMETERS if hasattr(args.get(name), "iloc")}
    return to_plain_data(args) | series
"""


class GeneratedInput(NamedTuple):
    """One input, from an entry's `args` or from its `generate` group."""

    entry_index: int  # In the problem file's `cases`.
    name: str
    args: PackedArgs
    seed: int  # For the random number generators that the solution uses.
    script: ParsedScript | None = None  # If set, it replaces the entry's script.


class _DeclaredValues(NamedTuple):
    """What a group's `sizes` and `args` generate for one input, before its `code` runs."""

    sizes: dict[str, int]
    args: dict[str, Any]


class InputGenerator:
    """In its methods, `entry_index` is an index into the problem file's `cases`."""

    def __init__(self, runner: AuthorCodeRunner) -> None:
        self._runner = runner
        self._problem = runner.problem
        entries = self._problem.spec.cases
        self._groups = {index: entry.generate for index, entry in enumerate(entries) if entry.generate}
        self._visible_groups = {index: group for index, group in self._groups.items() if not entries[index].hidden}
        self._element_count = 0

    def iter_scored_inputs(self, seed: int) -> Iterator[GeneratedInput]:
        """Yields the input of each visible and hidden case, in the order of the problem file."""
        for entry_index, entry in enumerate(self._problem.spec.cases):
            if entry.generate:
                inputs = self._generate_group_inputs(entry_index, f"seed {seed}", [None] * entry.generate.count)
                name_prefix = f"generated {entry_index + 1}." if entry.name is None else f"{entry.name} "
                for number, case_input in enumerate(inputs, 1):
                    yield case_input._replace(name=f"{name_prefix}{number}")
            else:
                yield self._build_written_input(entry_index, seed)

    def iter_written_inputs(self, seed: int) -> Iterator[GeneratedInput]:
        """Yields those of `iter_scored_inputs` that are not generated."""
        entry_indices = range(len(self._problem.spec.cases))
        return (self._build_written_input(index, seed) for index in entry_indices if index not in self._groups)

    def _build_written_input(self, entry_index: int, seed: int) -> GeneratedInput:
        entry = self._problem.spec.cases[entry_index]
        name = f"case {entry_index + 1}" if entry.name is None else str(entry.name)
        args = self._pack_arguments(entry_index, entry.args or {}, ("cases", entry_index, "args"))
        entry_seed = seed if entry.expected is UNSET else 0  # An `expected` key must hold under every `--seed`.
        return GeneratedInput(entry_index, name, args, _hash_seed(self._format_seed(entry_index, entry_seed)))

    def generate_small_inputs(self) -> list[GeneratedInput]:
        """Returns distinct inputs, smallest first. Only visible groups that allow small sizes give any."""
        entry_indices = [index for index in self._visible_groups if self._allows_small_inputs(index)]
        unique_inputs = {}
        for offset, entry_index in enumerate(entry_indices):
            script = self._problem.scripts[entry_index]
            script_id = script.id if script else None
            target_sizes = _SMALL_CASE_SIZES[offset :: len(entry_indices)]
            for case_input in self._generate_group_inputs(entry_index, "ladder", target_sizes):
                if count_argument_elements(case_input.args) <= _MAX_SMALL_CASE_ELEMENTS:
                    unique_inputs[script_id, tuple(case_input.args.items())] = case_input
        return sorted(unique_inputs.values(), key=_get_size_sort_key)

    def generate_scaled_down_inputs(self) -> list[GeneratedInput]:
        """Returns smaller inputs for the large visible groups, so that known mistakes need not run at full size.

        The author did not allow these sizes, so each input stays too large to be displayed as a counterexample.
        """
        if not self._problem.spec.mistakes:
            return []
        inputs = []
        for entry_index, group in self._visible_groups.items():
            if not self._is_large_group(entry_index) or group.code is not None:  # `code` may rely on the sizes.
                continue
            seed = self._format_seed(entry_index, "miniature")
            declared_values = []
            for index, size_caps in enumerate(_SCALED_DOWN_SIZE_CAPS):
                if sizes := _scale_down_sizes(group, size_caps):
                    rng = random.Random(f"{seed}/{index}")
                    declared_values.append(self._generate_declared_values(entry_index, rng, fixed_sizes=sizes))
            inputs += self._complete_inputs(entry_index, seed, declared_values, by_hand=False)
        return inputs

    def generate_extra_inputs(self, count_per_group: int, max_elements: int) -> list[GeneratedInput]:
        """Generates `count_per_group` more inputs like each group's cases, and returns those within `max_elements`."""
        inputs = []
        for entry_index in self._groups:
            if self._is_large_group(entry_index):
                continue
            trial_inputs = self._generate_group_inputs(entry_index, "trial", [None] * 3)
            if min(count_argument_elements(case_input.args) for case_input in trial_inputs) <= 10 * max_elements:
                inputs += self._generate_group_inputs(entry_index, "extra", [None] * count_per_group)
        return [case_input for case_input in inputs if count_argument_elements(case_input.args) <= max_elements]

    def generate_complexity_inputs(self) -> dict[int, GeneratedInput]:
        """Returns the inputs on which steps are counted, by the value of the size that `one_pass` names."""
        size_name = self._problem.spec.one_pass
        if size_name is None:
            return {}
        entry_index = self._find_visible_group_with_size(size_name)
        scalar_args = self._sample_largest_scalars(entry_index, size_name)
        declared_values = []
        for size in COMPLEXITY_CASE_SIZES:
            declared = self._generate_declared_values(entry_index, random.Random(0), fixed_sizes={size_name: size})
            declared_values.append(declared._replace(args=declared.args | scalar_args))
        inputs = self._complete_inputs(entry_index, "probe", declared_values, by_hand=False)
        return dict(zip(COMPLEXITY_CASE_SIZES, inputs, strict=True))

    def _find_visible_group_with_size(self, size_name: str) -> int:
        """Returns the entry index of the first visible group that declares `size_name`."""
        for entry_index, group in self._visible_groups.items():
            if size_name in group.sizes:
                return entry_index
        suggestion = suggest_close_match(size_name, [*group.sizes for group in self._visible_groups.values()])
        message = f"`{size_name}` is not a size of a visible `generate` group.{suggestion}"
        raise self._problem.create_error(("one_pass",), message)

    def _sample_largest_scalars(self, entry_index: int, size_name: str) -> dict[str, Any]:
        """Returns the largest of several samples of each scalar argument, since a discount near 0 would hide work."""
        samples = [
            self._generate_declared_values(entry_index, random.Random(seed), fixed_sizes={size_name: 1}).args
            for seed in range(_SCALAR_SAMPLE_COUNT)
        ]
        return {
            name: max(args[name] for args in samples)
            for name in self._groups[entry_index].args
            if all(isinstance(args[name], int | float) for args in samples)
        }

    def _allows_small_inputs(self, entry_index: int) -> bool:
        group = self._groups[entry_index]
        if not group.sizes and not group.args:
            return False
        allows_small_sizes = all(size <= max(_SMALL_CASE_SIZES) for size in get_minimum_sizes(group).values())
        return allows_small_sizes and not self._is_large_group(entry_index)

    def _is_large_group(self, entry_index: int) -> bool:
        group = self._groups[entry_index]
        with self._locate_generation_errors(entry_index):
            return count_generated_elements(group, get_minimum_sizes(group)) > _LARGE_GROUP_ELEMENTS

    def _format_seed(self, entry_index: int, purpose: str | int) -> str:
        return f"{self._problem.id}/{entry_index}/{purpose}"

    def _generate_group_inputs(
        self, entry_index: int, purpose: str, target_sizes: Sequence[int | None]
    ) -> list[GeneratedInput]:
        """Returns an input for each of `target_sizes`, in which None requests the group's ordinary sizes."""
        seed = self._format_seed(entry_index, purpose)
        rng = random.Random(seed)
        declared_values = [self._generate_declared_values(entry_index, rng, target_size=size) for size in target_sizes]
        return self._complete_inputs(entry_index, seed, declared_values, by_hand=any(target_sizes))

    def _generate_declared_values(
        self,
        entry_index: int,
        rng: random.Random,
        *,
        target_size: int | None = None,
        fixed_sizes: dict[str, int] | None = None,
    ) -> _DeclaredValues:
        """`target_size` requests a small input of round numbers. `fixed_sizes` override the generated sizes."""
        group = self._groups[entry_index]
        with self._locate_generation_errors(entry_index):
            sizes = generate_sizes(group, rng, target_size=target_size) | (fixed_sizes or {})
            self._element_count += count_generated_elements(group, sizes)
            if self._element_count > MAX_TOTAL_ELEMENTS:
                message = f"the generated cases have more than {MAX_TOTAL_ELEMENTS:,} elements in total."
                raise self._problem.create_error(("cases", entry_index), message)
            return _DeclaredValues(sizes, generate_arguments(group, sizes, rng, by_hand=target_size is not None))

    @contextmanager
    def _locate_generation_errors(self, entry_index: int) -> Iterator[None]:
        """Converts a GenerationError to a ProblemError under the entry's `generate` key."""
        try:
            yield
        except GenerationError as error:
            raise self._problem.create_error(("cases", entry_index, "generate", *error.key_path), str(error)) from None

    def _pack_arguments(self, entry_index: int, args: dict[str, Any], key_path: KeyPath) -> PackedArgs:
        packed_args = pack_args(self._problem.bind_arguments(entry_index, args, key_path))
        for name, packed_value in packed_args.items():
            if packed_value.startswith(OPAQUE_TAG):
                message = f"`{name}` is nested too deeply, or contains an integer with too many digits."
                raise self._problem.create_error(key_path, message)
        return packed_args

    def _complete_inputs(
        self, entry_index: int, seed: str, declared_values: Sequence[_DeclaredValues], *, by_hand: bool
    ) -> list[GeneratedInput]:
        """Runs the group's `code`, if any, on each of `declared_values`, and packs the resulting arguments."""
        source = self._groups[entry_index].code
        key_path = ("cases", entry_index, "generate", "args" if source is None else "code")
        input_seeds = [f"{seed}/{index}" for index in range(len(declared_values))]
        all_args = [declared.args for declared in declared_values]
        if source is not None:
            requests = [
                pack_call([input_seed, declared.sizes | declared.args | {"by_hand": by_hand}], exact=True)
                for input_seed, declared in zip(input_seeds, declared_values, strict=True)
            ]
            if not self._problem.scripts[entry_index]:  # A declared value that is not a parameter is only for `code`.
                parameters = self._problem.parameters
                all_args = [{name: args[name] for name in args if name in parameters} for args in all_args]
            all_overrides = self._run_generator_code(source, requests, key_path)
            all_args = [args | overrides for args, overrides in zip(all_args, all_overrides, strict=True)]
        return [
            GeneratedInput(entry_index, "", self._pack_arguments(entry_index, args, key_path), _hash_seed(input_seed))
            for args, input_seed in zip(all_args, input_seeds, strict=True)
        ]

    def _run_generator_code(self, source: str, requests: list[bytes], key_path: KeyPath) -> Iterator[dict[str, Any]]:
        """Yields the arguments that the `generate` function in `source` returns for each of `requests`."""
        argument_types = self._problem.argument_types.items()
        series_parameters = [name for name, conversion in argument_types if conversion and conversion[0] == "Series"]
        wrapper_source = _GENERATOR_WRAPPER_SOURCE.replace("USES_NUMPY", str("numpy" in source))
        source += wrapper_source.replace("SERIES_PARAMETERS", repr(series_parameters))
        executions = self._runner.run_source(
            source, requests, key_path, defines=(_GENERATOR_ENTRY_POINT,), require_all_statements=True
        )
        for execution in executions:
            self._runner.require_returned(execution, source, key_path, "the generator")
            if opaque_value := find_opaque_value(execution.value):
                message = f"an argument cannot be {opaque_value.description}. Build it in a `script`."
                raise self._problem.create_error(key_path, message)
            try:
                yield dict(to_python(unpack_value(execution.packed_value, exact=True)))
            except ValueError, TypeError, SyntaxError:
                raise self._problem.create_error(key_path, "`generate` must return a dict of arguments.") from None


def _scale_down_sizes(group: Generate, size_caps: Sequence[int]) -> dict[str, int] | None:
    """Returns the minimum sizes of `group` under the first of `size_caps` that makes it neither small nor large."""
    for size_cap in size_caps:
        sizes = {name: min(size, size_cap) for name, size in get_minimum_sizes(group).items()}
        if _MAX_SMALL_CASE_ELEMENTS < count_generated_elements(group, sizes) <= _LARGE_GROUP_ELEMENTS:
            return sizes
    return None


def _get_size_sort_key(case_input: GeneratedInput) -> tuple[int, int]:
    return count_argument_elements(case_input.args), len(repr(unpack_args(case_input.args)))


def _hash_seed(seed: str) -> int:
    return zlib.crc32(seed.encode(errors="replace"))
