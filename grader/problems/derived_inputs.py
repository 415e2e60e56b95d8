"""Derives more inputs from a problem's visible cases, on which the repair search tests its candidates.

An author's preconditions are not written down, so a derived input only drops, shuffles and reuses the author's own
values, and must keep every invariant that the visible cases share.
"""

import ast
import random
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from grader.models.answer_key import count_argument_elements, pack_args, unpack_args
from grader.problems.input_invariants import Arguments, InputInvariants, is_editable_sequence
from grader.problems.inputs import GeneratedInput
from grader.problems.loader import LoadedProblem
from grader.problems.scripts import ParsedScript

MAX_DERIVED_INPUTS = 48
_MAX_EXAMPLE_ELEMENTS = 200
_MAX_EXAMPLES_PER_GROUP = 100
_MAX_MUTATIONS_PER_INPUT = 4
_ATTEMPTS_PER_INPUT = 10


def derive_inputs(problem: LoadedProblem, scored_inputs: Sequence[GeneratedInput]) -> list[GeneratedInput]:
    """Returns new inputs like the visible ones of `scored_inputs`, smallest first. The hidden ones have no effect.

    A problem with a visible `generate` group gets none, since that group gives inputs that are known to be valid.
    """
    entries = problem.spec.cases
    visible_inputs = [case_input for case_input in scored_inputs if not entries[case_input.entry_index].hidden]
    if any(entries[case_input.entry_index].generate for case_input in visible_inputs):
        return []
    groups: dict[tuple[str | None, ...], list[GeneratedInput]] = {}
    for visible_input in visible_inputs:
        script = problem.scripts[visible_input.entry_index]
        example = parameterize_script(visible_input, script, problem.defines)
        script = example.script or script
        if example.args and count_argument_elements(example.args) <= _MAX_EXAMPLE_ELEMENTS:
            group_key = (script.id if script else None, problem.checks[example.entry_index], *example.args)
            groups.setdefault(group_key, []).append(example)

    rng = random.Random(f"{problem.id}/derived")
    derived_inputs: list[GeneratedInput] = []
    for examples in islice(groups.values(), MAX_DERIVED_INPUTS):
        count = max(1, MAX_DERIVED_INPUTS // len(groups))
        variants = iter_variants(examples[:_MAX_EXAMPLES_PER_GROUP], rng, count * _ATTEMPTS_PER_INPUT)
        derived_inputs += islice(variants, count)
    return sorted(derived_inputs, key=lambda case_input: count_argument_elements(case_input.args))


def parameterize_script(
    case_input: GeneratedInput, script: ParsedScript | None, required_names: Sequence[str]
) -> GeneratedInput:
    """If `script` is one call of a required name on literals, returns an input that has those literals as `args`."""
    if script is None or case_input.args:
        return case_input
    tree = ast.parse(script.text)
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    calls = [call for call in calls if isinstance(call.func, ast.Name) and call.func.id in required_names]
    if len(tree.body) != 1 or not isinstance(tree.body[0], ast.Expr) or len(calls) != 1:
        return case_input
    (call,) = calls
    try:
        args = {f"argument_{number}": ast.literal_eval(node) for number, node in enumerate(call.args, 1)}
        packed_args = pack_args(args)
        if repr(unpack_args(packed_args)) != repr(args):  # An argument cannot hold such a value, as with bytes.
            return case_input
    except ValueError, TypeError:
        return case_input
    call.args = [ast.Name(name) for name in args]
    return case_input._replace(args=packed_args, script=ParsedScript(ast.unparse(tree)))


def iter_variants(
    examples: Sequence[GeneratedInput], rng: random.Random, attempt_count: int, *, keeps_invariants: bool = True
) -> Iterator[GeneratedInput]:
    """Yields distinct mutations of `examples`, by default only those that keep their invariants."""
    example_args = [unpack_args(example.args) for example in examples]
    invariants = InputInvariants(example_args)
    seen_args = set(map(repr, example_args))
    for _ in range(attempt_count):
        args = rng.choice(example_args)
        for _ in range(rng.randint(1, _MAX_MUTATIONS_PER_INPUT)):
            mutated_args = _mutate_arguments(args, example_args, rng)
            if not keeps_invariants or invariants.is_satisfied_by(mutated_args):
                args = mutated_args
        if repr(args) not in seen_args:
            seen_args.add(repr(args))
            yield examples[0]._replace(args=pack_args(args), seed=rng.getrandbits(32))


def _mutate_arguments(args: Arguments, example_args: Sequence[Arguments], rng: random.Random) -> Arguments:
    """Returns a copy of `args` with one random change, which may break an invariant."""
    name = rng.choice(list(args))
    value, other_value = args[name], rng.choice(example_args)[name]
    sequences = {key: argument for key, argument in args.items() if is_editable_sequence(argument) and argument}
    if name not in sequences:
        elements = [element for element in _list_fields(sequences) if type(element) is type(value)]
        can_reuse_element = elements and any(_is_element(example[name], example) for example in example_args)
        return args | {name: rng.choice(elements) if can_reuse_element and rng.random() < 0.5 else other_value}

    index = rng.randrange(len(value))
    match rng.choice(("drop", "keep a few", "drop in parallel", "shuffle", "insert", "replace")):
        case "drop":
            return args | {name: value[:index] + value[index + 1 :]}
        case "keep a few":
            indices = sorted(rng.sample(range(len(value)), min(len(value), rng.randint(1, 3))))
            return args | {name: type(value)(value[kept_index] for kept_index in indices)}
        case "drop in parallel":
            return args | {key: sequence[:index] + sequence[index + 1 :] for key, sequence in sequences.items()}
        case "shuffle":
            return args | {name: type(value)(rng.sample(value, len(value)))}
        case "insert" if is_editable_sequence(other_value) and other_value:
            return args | {name: type(value)([*value[:index], rng.choice(other_value), *value[index:]])}
    return args | {name: other_value}


def _list_fields(args: Arguments) -> list[Any]:
    """Returns the elements of the sequences in `args`, with each record replaced by its fields."""
    elements = [*value for value in args.values() if is_editable_sequence(value)]
    return [*(element if isinstance(element, list | tuple) else [element]) for element in elements]


def _is_element(value: Any, args: Arguments) -> bool:
    return value in _list_fields(args)
