"""Unscored cases with which `verify` tries to separate a surviving mutant from the reference."""

import ast
import random
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple
from unicodedata import category

from grader.authoring.asserted_calls import list_asserted_calls
from grader.judge.cases import TestCase
from grader.models.answer_key import count_argument_elements, get_suite_part, pack_args, unpack_args
from grader.mutation.node_mutations import get_numeric_value
from grader.problems.compiler import select_usable_cases
from grader.problems.derived_inputs import iter_variants, parameterize_script
from grader.problems.input_invariants import Arguments, InputInvariants
from grader.problems.inputs import NO_ENTRY_INDEX, GeneratedInput, InputGenerator
from grader.problems.reference import ReferenceRunner
from grader.problems.scripts import ParsedScript

_EXTRA_INPUTS_PER_GROUP = 60
_MAX_CASE_ELEMENTS = 200  # The case has to fit into the problem file.
_MAX_EXAMPLES_PER_GROUP = 50
_MAX_DERIVED_INPUTS = 300
_MIN_DERIVED_INPUTS_PER_GROUP = 10
_ATTEMPTS_PER_INPUT = 5
_MIN_EXAMPLES_FOR_INVARIANTS = 3  # What fewer examples share is mostly a coincidence.


class CandidateCase(NamedTuple):
    case: TestCase
    is_hidden: bool  # It may contain part of a hidden case or test.
    is_derived: bool  # No `generate` group drew it, so it may break a precondition.
    has_inline_args: bool = False  # Its `args` stand for literals in its script.


class _Example(NamedTuple):
    case_input: GeneratedInput
    is_hidden: bool


def build_candidate_cases(reference: ReferenceRunner) -> list[CandidateCase]:
    """Returns the small cases, newly generated ones and then derived ones, each in the order of size."""
    answer_key, entries = reference.answer_key, reference.problem.spec.cases
    candidates = [CandidateCase(TestCase(answer_key, data), False, False) for data in answer_key["ladder"]]
    generator = InputGenerator(reference.runner)
    extra_inputs = generator.generate_extra_inputs(_EXTRA_INPUTS_PER_GROUP, _MAX_CASE_ELEMENTS)
    extra_examples = [_Example(case_input, entries[case_input.entry_index].hidden) for case_input in extra_inputs]
    candidates += _run_reference(reference, extra_examples, is_derived=False)

    groups = _group_written_examples(reference, generator, extra_inputs)
    constants = _list_reference_constants(reference)
    rng = random.Random(f"{reference.problem.id}/verify")
    input_count = max(_MIN_DERIVED_INPUTS_PER_GROUP, _MAX_DERIVED_INPUTS // max(1, len(groups)))
    derived_examples = [
        _Example(case_input, any(example.is_hidden for example in group))
        for group in groups[: _MAX_DERIVED_INPUTS // _MIN_DERIVED_INPUTS_PER_GROUP]
        for case_input in _derive_inputs([example.case_input for example in group], constants, rng, input_count)
    ]
    return candidates + _run_reference(reference, derived_examples, is_derived=True)


def _run_reference(
    reference: ReferenceRunner, examples: Sequence[_Example], *, is_derived: bool
) -> list[CandidateCase]:
    """Returns a candidate for each of `examples` on which the reference gives a usable value, smallest first."""
    if not examples:
        return []
    case_data = reference.build_case_data([example.case_input for example in examples])
    examples_by_data = {id(data): example for data, example in zip(case_data, examples, strict=True)}
    candidates = []
    for case in select_usable_cases(reference.runner, reference.answer_key, case_data):
        case_input, is_hidden = examples_by_data[id(case.data)]
        candidates.append(CandidateCase(case, is_hidden, is_derived, has_inline_args=case_input.script is not None))
    return sorted(candidates, key=lambda candidate: (candidate.case.input_size, len(repr(candidate.case.args))))


def _group_written_examples(
    reference: ReferenceRunner, generator: InputGenerator, generated_inputs: Sequence[GeneratedInput]
) -> list[list[_Example]]:
    """Groups the written cases and the tests' calls by their script, unless `generated_inputs` have that script."""
    problem = reference.problem
    entries = problem.spec.cases
    examples = [
        _Example(
            parameterize_script(case_input, problem.scripts[case_input.entry_index], problem.defines),
            entries[case_input.entry_index].hidden,
        )
        for case_input in generator.iter_written_inputs(reference.answer_key["seed"])
    ]
    if not (problem.is_package or problem.spec.check):  # A package cannot have cases, and `check` would apply to them.
        examples += _iter_test_examples(reference)

    def get_script_id(case_input: GeneratedInput) -> str | None:
        script = case_input.script or problem.scripts[case_input.entry_index]
        return script.id if script else None

    generated_script_ids = set(map(get_script_id, generated_inputs))
    groups: dict[tuple[str | None, ...], list[_Example]] = {}
    for example in examples:
        case_input = example.case_input
        if not case_input.args or count_argument_elements(case_input.args) > _MAX_CASE_ELEMENTS:
            continue
        if (script_id := get_script_id(case_input)) not in generated_script_ids:
            groups.setdefault((script_id, reference.get_checker_source(case_input), *case_input.args), []).append(
                example
            )
    return [group[:_MAX_EXAMPLES_PER_GROUP] for group in groups.values()]


def _iter_test_examples(reference: ReferenceRunner) -> Iterator[_Example]:
    """Yields an example for each distinct call on literals whose result a test asserts."""
    defines = reference.problem.defines
    is_hidden_by_call: dict[str, bool] = {}
    for is_hidden in (False, True):
        if part := get_suite_part(reference.answer_key, hidden=is_hidden):
            for path in part["targets"]:
                for call in list_asserted_calls(part["files"][path], defines) if path.endswith(".py") else ():
                    is_hidden_by_call.setdefault(call, is_hidden)
    for call, is_hidden in is_hidden_by_call.items():
        case_input = GeneratedInput(NO_ENTRY_INDEX, "", {}, 0)
        yield _Example(parameterize_script(case_input, ParsedScript(call), defines), is_hidden)


def _list_reference_constants(reference: ReferenceRunner) -> list[float]:
    values = map(get_numeric_value, ast.walk(ast.parse(reference.problem.reference)))
    return list(dict.fromkeys(value for value in values if value is not None and not isinstance(value, bool)))


def _derive_inputs(
    examples: Sequence[GeneratedInput], constants: Sequence[float], rng: random.Random, count: int
) -> list[GeneratedInput]:
    """Returns up to `count` inputs: half from the repair search's generator, and half with one value edited."""
    example_args = [unpack_args(example.args) for example in examples]
    keeps_invariants = len(examples) >= _MIN_EXAMPLES_FOR_INVARIANTS
    variants = iter_variants(examples, rng, count * _ATTEMPTS_PER_INPUT, keeps_invariants=keeps_invariants)
    inputs = list(islice(variants, count // 2))

    invariants = InputInvariants(example_args)
    edited_args = [
        *_iter_boundary_arguments(example_args, constants, rng),
        *_iter_edited_strings(example_args, rng, count),
    ]
    args_by_text = {repr(args): args for args in edited_args}
    shuffled_args = rng.sample(list(args_by_text.values()), len(args_by_text))
    valid_args = filter(invariants.is_satisfied_by, shuffled_args) if keeps_invariants else shuffled_args
    return inputs + [examples[0]._replace(args=pack_args(args)) for args in islice(valid_args, count - len(inputs))]


def _iter_boundary_arguments(
    example_args: Sequence[Arguments], constants: Sequence[float], rng: random.Random
) -> Iterator[Arguments]:
    """Yields each example with one number set to, or next to, a constant or another number of that example.

    The number stays within the range that its argument has in `example_args`, where it is most likely valid.
    """
    for name in example_args[0]:
        seen_numbers = [*_list_numbers(args[name]) for args in example_args]
        if not seen_numbers:
            continue
        low, high = min(seen_numbers), max(seen_numbers)
        is_integral = all(isinstance(number, int) for number in seen_numbers)
        for args in example_args:
            value = args[name]
            if not _list_numbers(value):
                continue
            scalars = [argument for argument in args.values() if _is_number(argument)]
            for number in dict.fromkeys(anchor + step for anchor in (*constants, *scalars) for step in (0, -1, 1)):
                if not low <= number <= high or (is_integral and not isinstance(number, int)):
                    continue
                if _is_number(value):
                    yield args | {name: number}
                else:
                    index = rng.randrange(len(value))
                    yield args | {name: type(value)([*value[:index], number, *value[index + 1 :]])}


def _iter_edited_strings(example_args: Sequence[Arguments], rng: random.Random, count: int) -> Iterator[Arguments]:
    """Yields `count` examples for each string argument, with one letter or digit replaced by another of its category.

    An argument whose values mostly repeat is left alone, since it probably names one of a few options.
    """
    for name in example_args[0]:
        texts = [args[name] for args in example_args]
        if not all(isinstance(text, str) for text in texts) or 2 * len(set(texts)) <= len(texts):
            continue
        alphabet = sorted(filter(str.isalnum, set("".join(texts))))
        for args in rng.choices(example_args, k=count):
            text = args[name]
            if indices := [index for index, character in enumerate(text) if character.isalnum()]:
                index = rng.choice(indices)
                replacement = rng.choice([other for other in alphabet if category(other) == category(text[index])])
                yield args | {name: text[:index] + replacement + text[index + 1 :]}


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _list_numbers(value: Any) -> list[float]:
    """Returns the numbers in `value` if it is a number or a flat sequence of them, and otherwise an empty list."""
    elements = list(value) if isinstance(value, list | tuple) else [value]
    return elements if all(map(_is_number, elements)) else []
