"""Prepares the cases of an answer key for running and comparing, caching whatever is the same for every solution."""

import re
from collections import Counter
from functools import cached_property
from typing import Any, Literal

from grader.judge.reproduction import format_argument, format_seed_statements, prepend_imports
from grader.judge.tolerance import Tolerance
from grader.models.answer_key import AnswerKey, CaseInput, GradingConfig, PackedArgs, Script, TestCaseData
from grader.models.codec import pack_trace, pack_value, split_trace, unpack_value
from grader.models.results import CaseDetail
from grader.models.values import (
    MAX_DISPLAYED_ELEMENTS,
    NumericArray,
    Table,
    TextScalar,
    Trace,
    Value,
    contains_instance,
    count_elements,
    map_arrays,
    to_json,
    to_python,
)
from grader.sandbox.execution_result import ExecutionResult
from grader.sandbox.frames import pack_call

_MAX_MARSHALLED_ARGUMENT_BYTES = 2**14
_MAX_BOXED_EXPECTED_BYTES = 2**14


def build_case_request(
    config: GradingConfig,
    args: PackedArgs,
    script: Script | None,
    seed: int,
    *,
    count_steps: bool = False,
    has_checker: bool = False,
) -> bytes:
    """Returns the message that makes a sandbox run `script`, or the default call if that is None, on `args`."""
    is_default_call = script is None or script["in_place"]
    return pack_call(
        [_prepare_argument(packed) for packed in args.values()],
        argument_types=[config["arrivals"].get(name) for name in args] if is_default_call else (),
        script=script["code"] if script else "",
        names=list(args) if script else (),
        seed=seed,
        count_steps=count_steps,
        exact=has_checker,
    )


def _prepare_argument(packed: bytes) -> Any:
    """Unpacks a small argument so that it is sent with `marshal`. One that is large or not plain is sent packed."""
    if len(packed) > _MAX_MARSHALLED_ARGUMENT_BYTES:
        return packed
    value = unpack_value(packed, exact=True)
    return packed if contains_instance(value, (Table, TextScalar)) else to_python(value)


def build_complexity_request(answer_key: AnswerKey, case_input: CaseInput) -> bytes:
    """Returns the message that makes a sandbox run `case_input` and count its steps."""
    script = answer_key["scripts"].get(case_input["script"])
    return build_case_request(answer_key["rules"], case_input["args"], script, case_input["seed"], count_steps=True)


class TestCase:
    """A case of an answer key, with its request and its unpacked values computed on first use."""

    __test__ = False  # Not a test class for pytest to collect.

    def __init__(self, answer_key: AnswerKey, data: TestCaseData) -> None:
        self.data = data
        self.function_name = answer_key["card"]["function"]
        self.config = answer_key["rules"]
        self.tolerance = Tolerance.from_config(self.config)
        self.script = answer_key["scripts"].get(data["script"])
        self.checker_source = answer_key["checks"].get(data["check"])
        self.is_default_call = self.script is None or self.script["in_place"]
        self.packed_expected = data["expected"]
        self._variable_names = answer_key["card"].get("variables", ())

    @property
    def reads_variable(self) -> bool:
        """Whether the script names a required variable. As an example, the case would give that answer away."""
        return not set(re.findall(r"\w+", self.script["text"] if self.script else "")).isdisjoint(self._variable_names)

    @cached_property
    def expected(self) -> Value:
        """The expected value, with the per-element tolerances attached to its arrays."""
        expected = unpack_value(self.packed_expected)
        if len(self.packed_expected) <= _MAX_BOXED_EXPECTED_BYTES:
            expected = map_arrays(expected, _box_floats)
        expected = _attach_element_data(expected, "error_bounds", self.data["spread"])
        return _attach_element_data(expected, "absolute_tolerances", self.data["absolutes"])

    @cached_property
    def args(self) -> dict[str, Any]:
        """The arguments as plain Python data, by name. A `Table` or a `TextScalar` stays one."""
        return {name: to_python(value) for name, value in self._argument_values.items()}

    @cached_property
    def checker_args(self) -> dict[str, Any] | bytes:
        """The `args` of the case's checker, in a form that `pack_call` accepts."""
        has_objects = contains_instance(self._argument_values, (Table, TextScalar))
        return pack_value(self.args, exact=True) if has_objects else self.args

    @cached_property
    def request(self) -> bytes:
        """The message that runs this case with its own seed."""
        return self.build_request(self.data["seed"])

    @cached_property
    def input_size(self) -> int:
        """The number of elements in the arguments, plus the number of top-level statements in the script."""
        return self._argument_element_count + (len(self.script["ends"]) if self.script else 0)

    @cached_property
    def base_detail(self) -> CaseDetail:
        """The fields of a failure's detail that are the same for every solution."""
        detail: CaseDetail = {
            "args": {name: to_json(value) for name, value in self._argument_values.items()},
            "expected": to_json(self.round_for_display(unwrap_single_value(self.expected))),
        }
        if self.script:
            return detail | self.get_script_excerpt(self.script["ends"][-1])
        if self.input_size <= MAX_DISPLAYED_ELEMENTS:
            call = f"{self.function_name}({', '.join(self._format_arguments().values())})"
            detail["call"] = prepend_imports(self._format_seed_line() + call) if self.data["is_random"] else call
        return detail

    @cached_property
    def _argument_values(self) -> dict[str, Value]:
        return {name: unpack_value(packed, exact=True) for name, packed in self.data["args"].items()}

    @cached_property
    def _argument_element_count(self) -> int:
        return count_elements(self._argument_values)

    def build_request(self, seed: int) -> bytes:
        """Returns the message that runs this case with `seed`."""
        has_checker = bool(self.checker_source)
        return build_case_request(self.config, self.data["args"], self.script, seed, has_checker=has_checker)

    def drop_unjudged_values(self, execution: ExecutionResult) -> ExecutionResult:
        """Returns `execution` without the values of the script's bare expressions where the reference gave None."""
        trace = execution.value
        if not (self.script and isinstance(trace, Trace) and isinstance(self.expected, Trace)):
            return execution
        if trace.capture_points == self.expected.capture_points and not self.data["unjudged"]:
            return execution

        judged_points = {index for index, point in enumerate(self.script["sites"]) if not point["bare"]}
        judged_points.update(self.expected.capture_points)
        unjudged_visits = set(map(tuple, self.data["unjudged"]))
        visit_counts = Counter[int]()
        judged_entries = []
        for capture_point, packed in split_trace(execution.packed_value):
            if capture_point in judged_points and (capture_point, visit_counts[capture_point]) not in unjudged_visits:
                judged_entries.append((capture_point, packed))
            visit_counts[capture_point] += 1
        packed_trace = pack_trace(judged_entries)
        return execution._replace(value=unpack_value(packed_trace), packed_value=packed_trace)

    def get_capture_label(self, capture_point: int) -> str:
        """Returns the text of the script's expression that has the index `capture_point`."""
        assert self.script
        return self.script["sites"][capture_point]["label"]

    def get_script_excerpt(self, line: int) -> CaseDetail:
        """Returns the script up to the end of the top-level statement that contains `line`.

        Unless the arguments are large, the result also has a `call`: the same code with its setup, ready to paste.
        """
        assert self.script
        last_line = next((end for end in self.script["ends"] if end >= line), None)
        excerpt = "\n".join(self.script["text"].split("\n")[:last_line])
        if self._argument_element_count > MAX_DISPLAYED_ELEMENTS:
            return {"script": excerpt}
        assignments = "".join(f"{name} = {text}\n" for name, text in self._format_arguments().items())
        return {"script": excerpt, "call": prepend_imports(assignments + self._format_seed_line() + excerpt)}

    def round_for_display(self, expected: Value) -> Value:
        """Rounds `expected` as the problem requires. Of a long array, only the elements that are displayed remain."""
        decimals = self.config["decimals"]
        if decimals is None:
            return expected

        def round_array(array: NumericArray) -> NumericArray:
            if array.kind != "float":
                return array
            displayed = array.data[: MAX_DISPLAYED_ELEMENTS + 1]  # One more, so that a long array is still abridged.
            return array._replace(data=[round(element, decimals) for element in displayed])

        return map_arrays(expected, round_array)

    def _format_arguments(self) -> dict[str, str]:
        """Returns a Python expression for each argument, by name."""
        argument_types = self.config["arrivals"] if self.is_default_call else {}
        return {name: format_argument(argument, argument_types.get(name)) for name, argument in self.args.items()}

    def _format_seed_line(self) -> str:
        """Returns the line that seeds the random generators, or an empty string if the case is deterministic."""
        if not self.data["is_random"]:
            return ""
        return format_seed_statements(self.data["seed"], self.config["imports"]) + "\n"


def unwrap_single_value(value: Value) -> Value:
    """Returns the only item of a trace of length 1. Any other value is returned unchanged."""
    return value.items[0] if isinstance(value, Trace) and len(value.items) == 1 else value


def _box_floats(array: NumericArray) -> NumericArray:
    """Stores the elements of a float `array` in a tuple, so that no comparison has to create their objects."""
    return array._replace(data=tuple(array.data)) if array.kind == "float" else array


def _attach_element_data(
    expected: Value, field: Literal["error_bounds", "absolute_tolerances"], packed_vector: bytes
) -> Value:
    """Sets `field` of each array in `expected` to its slice of `packed_vector`, which has one number per element."""
    if not packed_vector:
        return expected
    vector = unpack_value(packed_vector)
    assert isinstance(vector, NumericArray)
    offset = 0

    def attach_slice(array: NumericArray) -> NumericArray:
        nonlocal offset
        numbers = vector.data[offset : offset + len(array.data)]
        offset += len(array.data)
        if field == "error_bounds":
            return array._replace(error_bounds=numbers)
        return array._replace(absolute_tolerances=numbers)

    return map_arrays(expected, attach_slice)
