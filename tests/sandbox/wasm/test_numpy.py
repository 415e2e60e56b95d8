"""NumPy in WebAssembly gives the values, dtypes and random streams of native NumPy."""

import json
from contextlib import closing
from pathlib import Path

import pytest

from grader.models.source import Source
from grader.sandbox.frames import pack_call
from grader.sandbox.protocol import Program
from grader.sandbox.session import SandboxSession
from grader.sandbox.wasm.backend import WasmSandbox
from grader.sandbox.wasm.numpy_patch import patch_numpy
from grader.utils.errors import SandboxError

EXPRESSIONS = Path(__file__).with_name("numpy_expressions.txt").read_text().splitlines()

EVALUATOR = """
import json, sys
import numpy as np

def describe(value):
    if isinstance(value, tuple | list):
        return [describe(part) for part in value]
    if isinstance(value, np.ndarray | np.generic):
        rounded = np.round(value, 9) if value.dtype.kind == "f" else value
        return f"{'array' if isinstance(value, np.ndarray) else 'scalar'} {value.dtype} {rounded.tolist()}"
    return repr(value)

def evaluate(expression):
    np.random.seed(3)
    x, grid = np.array([3, 1, 0, 1]), np.array([[4, 0, 2], [1, 5, 3]])
    names = {"np": np, "sys": sys, "x": x, "mask": x > 0, "grid": grid, "rng": np.random.default_rng(3)}
    return json.dumps(describe(eval(expression, names)))
"""


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::PendingDeprecationWarning")  # Such as np.matrix.
def test_expressions_equal_native_numpy():
    native = {}
    exec(EVALUATOR, native)
    program = Program(Source(EVALUATOR), ("evaluate",), ("numpy",), 10, 256, 10_000)
    with closing(WasmSandbox()) as sandbox, SandboxSession(sandbox, program) as session:
        results = session.run_calls([pack_call([expression]) for expression in EXPRESSIONS])
    actual = {
        expression: result.message or json.loads(result.value)
        for expression, result in zip(EXPRESSIONS, results, strict=True)
    }
    assert actual == {expression: json.loads(native["evaluate"](expression)) for expression in EXPRESSIONS}


def test_patch_rejects_another_binary():
    with pytest.raises(SandboxError, match="does not match the NumPy wheel"):
        patch_numpy({"numpy/_core/_multiarray_umath.other.so": bytes(2**21)}, b"")
