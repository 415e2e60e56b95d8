"""Formats a case as Python code that a learner can paste to reproduce it."""

import cmath
import re
from collections.abc import Sequence
from itertools import chain, repeat
from typing import Any

from grader.models.answer_key import ArgumentType
from grader.models.values import Level, Table, TextScalar, Value, split_sequence, to_python

_IMPORTS_BY_USAGE_PATTERN = {
    r"\bdeque\(": "from collections import deque",
    r"\brandom\.seed\(": "import random",
    r"\bnp\.": "import numpy as np",
    r"\bpd\.": "import pandas as pd",
    r"\btorch\.": "import torch",
    r"\bdatetime\.\w+\.fromisoformat\(": "import datetime",
}
_INFERRED_DTYPES = ("int64", "float64", "bool", "str")


def format_argument(argument: Any, argument_type: ArgumentType = None) -> str:
    """Returns an expression for the plain data `argument`, converted to `argument_type`.

    It is like `repr`, except that arrays, tensors, infinities and NaN can be evaluated too.
    """
    if not argument_type and type(argument) is list and {int, float}.issuperset(map(type, argument)):
        text = repr(argument)  # A fast path for the most common argument.
        if "inf" not in text and "nan" not in text:
            return text

    type_name, *type_parameters = argument_type or ["", None]
    if isinstance(argument, TextScalar):
        return _format_text_scalar(argument)
    if isinstance(argument, Table) and type_name not in ("ndarray", "tensor"):
        return _format_table(argument)
    if type_name in ("Series", "DataFrame") and not isinstance(argument, str | None):
        dtype_argument = f", dtype={type_parameters[0]!r}" if type_parameters[0] else ""
        return f"pd.{type_name}({format_argument(argument)}{dtype_argument})"
    if type_name in ("ndarray", "tensor") and not isinstance(argument, str | None):
        return _format_array(argument, type_name, dtype_name=type_parameters[0])
    if isinstance(argument, dict):
        value_type = type_parameters[0] if type_name == "dict" else None
        items = [f"{key!r}: {format_argument(value, value_type)}" for key, value in argument.items()]
        return "{" + ", ".join(items) + "}"
    if isinstance(argument, list | set):
        return _format_collection(argument, type_name, type_parameters)
    if isinstance(argument, float | complex) and not cmath.isfinite(argument):
        return f'{type(argument).__name__}("{argument}")'
    return repr(argument)


def _format_array(argument: Any, type_name: str, dtype_name: Any) -> str:
    """Returns a call of `np.array` or `torch.tensor`, with a `dtype` unless `dtype_name` is empty."""
    if type_name == "tensor":
        constructor, dtype = "torch.tensor", f"torch.{dtype_name}"
    else:
        constructor, dtype = "np.array", "bool" if dtype_name == "bool" else f"np.{dtype_name}"
    dtype_argument = f", dtype={dtype}" if dtype_name else ""
    return f"{constructor}({format_argument(argument)}{dtype_argument})"


def _format_text_scalar(scalar: TextScalar) -> str:
    type_name, text = scalar
    if type_name in ("date", "time"):
        return f"datetime.{type_name}.fromisoformat({text!r})"
    if type_name == "interval":
        closed = {"[]": "both", "[)": "left", "(]": "right"}.get(text[:1] + text[-1:], "neither")
        ends = [f"pd.Timestamp({end!r})" if ":" in end else end for end in text[1:-1].split(", ")]
        return f"pd.Interval({', '.join(ends)}, {closed!r})"
    return f"pd.{'Timestamp' if type_name == 'datetime' else type_name.title()}({text!r})"


def _format_table(table: Table) -> str:
    """Returns a call of `pd.Series` or `pd.DataFrame` that gives the labels and the dtypes of `table`."""
    columns = list(map(_format_vector, table.items, table.dtypes, strict=True))
    index = _format_index(table.row_levels)
    index_argument = "" if index == repr(list(range(table.row_count))) else f", index={index}"
    labels = _format_cells(table.column_levels[0].labels)
    if table.container == "Series":
        name_argument = "" if labels == ["None"] else f", name={labels[0]}"
        return f"pd.Series({columns[0]}{index_argument}{name_argument})"
    suffix = ""
    if len(table.column_levels) > 1 or len(set(labels)) < len(labels):
        labels = list(map(str, range(len(columns))))
        suffix = f".set_axis({_format_index(table.column_levels)}, axis=1)"
    items = ", ".join(f"{label}: {column}" for label, column in zip(labels, columns, strict=True))
    return f"pd.DataFrame({{{items}}}{index_argument}){suffix}"


def _format_cells(vector: Value) -> list[str]:
    return [format_argument(to_python(cell)) for cell in split_sequence(vector)]


def _format_vector(vector: Value, dtype: Value) -> str:
    """Returns a list, or a pandas array if pandas would not infer `dtype`."""
    cells = f"[{', '.join(_format_cells(vector))}]"
    if isinstance(dtype, str):
        return cells if dtype in _INFERRED_DTYPES else f"pd.Series({cells}, dtype={dtype!r}).array"
    categories, is_ordered = split_sequence(dtype)
    return f"pd.Categorical({cells}, [{', '.join(_format_cells(categories))}], {to_python(is_ordered)})"


def _format_index(levels: Sequence[Level]) -> str:
    vectors = [_format_vector(level.labels, level.dtype) for level in levels]
    names = [format_argument(to_python(level.name)) for level in levels]
    if len(levels) > 1:
        return f"pd.MultiIndex.from_arrays([{', '.join(vectors)}], names=[{', '.join(names)}])"
    return vectors[0] if names == ["None"] else f"pd.Index({vectors[0]}, name={names[0]})"


def _format_collection(argument: list[Any] | set[Any], type_name: str, type_parameters: list[Any]) -> str:
    """Formats `argument` as the collection `type_name`, or as its own type if that names no collection."""
    elements = argument if isinstance(argument, list) else sorted(argument, key=repr)
    if type_name == "record":
        element_types = type_parameters
    elif type_name == "dict":
        element_types = []
    else:
        element_types = type_parameters * len(elements)
    contents = ", ".join(map(format_argument, elements, chain(element_types, repeat(None)), strict=False))

    if type_name in ("", "dict"):
        type_name = type(argument).__name__
    if type_name in ("tuple", "record"):
        return f"({contents},)" if len(elements) == 1 else f"({contents})"
    if type_name == "set" and elements:
        return "{" + contents + "}"
    return f"[{contents}]" if type_name == "list" else f"{type_name}([{contents}])"


def format_seed_statements(seed: int, permitted_imports: Sequence[str]) -> str:
    """Returns one line that seeds `random`, NumPy and, if it is among `permitted_imports`, torch."""
    statements = [f"random.seed({seed})", f"np.random.seed({seed})"]
    if any(module.split(".")[0] == "torch" for module in permitted_imports):
        statements.append(f"torch.manual_seed({seed})")
    return "; ".join(statements)


def prepend_imports(code: str) -> str:
    """Returns `code` preceded by the imports that it needs and does not already contain."""
    lines = code.split("\n")
    missing_imports = [
        statement
        for pattern, statement in _IMPORTS_BY_USAGE_PATTERN.items()
        if re.search(pattern, code) and statement not in lines
    ]
    return "\n".join(missing_imports + lines)
