"""Recognizes failures that Pyodide may have caused, in the sandbox or on the site. They must not become a verdict.

A cause is a fixed sentence. It never quotes a result, which may contain a hidden input.
"""

import re
import sys
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from grader.sandbox.execution_result import ExecutionResult

STACK_OVERFLOW = "overflowed WebAssembly's call stack"  # An `ExitStatus.description`.
FLOAT_ERRORS_CAUSE = "It handles NumPy's floating-point errors or warnings, which WebAssembly does not report."
SET_ORDER_CAUSE = (
    "Its result depends on the order of a set or on `hash`, which Python does not promise and which differ here. "
    "`sorted` gives a set the same order everywhere."
)
ROUND_OFF_CAUSE = (
    "It fails a test only by round-off in the last digits, which can differ here from the platform of the reference."
)
_FLOAT_TRAPS_CAUSE = (
    "It turns NumPy's floating-point errors or warnings into exceptions, and WebAssembly does not report them."
)
_COMPILED_CODE_CAUSE = "It ran out of time in compiled code, and NumPy is far slower here on large arrays."
_ERROR_NUMBERS_CAUSE = "It depends on the numbers of the operating system's errors, which differ in WebAssembly."
_C_LONG_CAUSE = "It uses C's `long`, which has 32 bits in WebAssembly."

_MAX_ALLOCATION_MB = 2048
_WINDOWS_MODULES = frozenset(("msvcrt", "nt", "winreg", "winsound", "_winapi"))
_MISSING_MODULE = re.compile(r"No module named '(\w+)")
_CAUSES_BY_MESSAGE = {
    (
        r"too large to convert to C (ssize_t|long(?! long))|from dtype\('int64'\) to dtype\('int32'\)"
        r"|lam value too large|0 <= x <= sys\.maxsize"
    ): "It needs a 64-bit size or index, and WebAssembly has 32-bit integers for those.",
    r"module 'hashlib' has no attribute '(pbkdf2_hmac|scrypt)'": "It needs OpenSSL, which Pyodide's hashlib lacks.",
    STACK_OVERFLOW: "It recurses through C code more deeply than WebAssembly's call stack allows.",
}
_RAISES_FLOAT_ERRORS = re.compile(
    r"""(errstate|seterr)\([^)]{0,200}["']raise|(simplefilter|filterwarnings)\(\s*(action\s*=\s*)?["']error"""
)
_CATCHES_FLOAT_ERRORS = re.compile(
    r"\bexcept\s*:|\bexcept\b[^:\n]{0,200}\b(FloatingPointError|ArithmeticError|(Runtime)?Warning|Exception)\b"
)
_OBSERVES_FLOAT_ERRORS = re.compile(
    r"\bseterrcall\(|catch_warnings\(\s*record\s*=\s*True|\brecwarn\b"
    r"|\b(warns|assert_warns|assertWarns(Regex)?)\(\s*\(?(\)|(Runtime)?Warning\b)"
)
_USES_ERROR_NUMBERS = re.compile(r"\b(OS|IO)Error\(\s*\d|\.errno\s*(==|!=|,)\s*\d|Errno \d")

_USES_NUMPY = re.compile(r"\bnumpy\b|\bnp\.")
_USES_MATH_LIBRARY = re.compile(r"\b(c?math|statistics|random|pow)\b|\*\*")
_USES_C_LONG = re.compile(
    r"""\bc_u?long\b|(\b(dtype|astype|array|calcsize|pack|unpack)\(|\bdtype\s*=)\s*["']@?\d*[lL]+["']"""
)
_MAY_USE_SETS = re.compile(r"\b(set|frozenset|hash)\b|[{&^|]|\.(keys|items)\(\)\s*-")
_COMMENT = re.compile(r"(?m)(^|\s)#.*")
# A file up to the first top-level statement that follows its last definition.
_THROUGH_LAST_DEFINITION = re.compile(r"(?ms).*^(def|class) .*?(?=^[^\s)#]|\Z)")


class ExecutedCode(NamedTuple):
    solution: str
    other_files: Sequence[str]  # The learner's modules, and the author's scripts, modules and tests.
    has_variables: bool  # Whether the solution's top level computes a result.
    has_array_arguments: bool

    @property
    def text(self) -> str:
        return "\n".join([self.solution, *self.other_files])

    @property
    def uses_numpy(self) -> bool:
        return self.has_array_arguments or _USES_NUMPY.search(self.text) is not None

    @property
    def may_use_math_library(self) -> bool:
        """Basic arithmetic gives the same bits on every platform, but `exp`, `pow` and NumPy's sums need not."""
        return self.uses_numpy or _USES_MATH_LIBRARY.search(self.text) is not None

    @property
    def may_use_sets(self) -> bool:
        return _MAY_USE_SETS.search(self.text) is not None


def find_limitation(
    load_result: ExecutionResult, failures: Iterable[ExecutionResult], code: ExecutedCode, memory_mb: int
) -> str | None:
    """Return the cause if Linux might not have one of `failures`, or might have others. Otherwise return None."""
    for result in failures:
        if cause := _match_limitation(result, memory_mb):
            return cause
        if (result.timed_out_in_compiled_code or load_result.timed_out_in_compiled_code) and code.uses_numpy:
            return _COMPILED_CODE_CAUSE
        if result.status in ("returned", "raised"):
            if handles_float_errors(code.text):
                return FLOAT_ERRORS_CAUSE
            if _USES_C_LONG.search(code.text):
                return _C_LONG_CAUSE
            if _USES_ERROR_NUMBERS.search(code.text):
                return _ERROR_NUMBERS_CAUSE
    return _FLOAT_TRAPS_CAUSE if load_result.status == "returned" and _enables_float_traps(code) else None


def _enables_float_traps(code: ExecutedCode) -> bool:
    """Return whether a floating-point error during a case may raise an exception on Linux."""
    if not (_RAISES_FLOAT_ERRORS.search(code.text) and code.uses_numpy):
        return False
    # The loader undoes the settings that are made after the definitions.
    if not code.has_variables and (match := _THROUGH_LAST_DEFINITION.match(code.solution)):
        code = code._replace(solution=match[0])
    return _RAISES_FLOAT_ERRORS.search(_COMMENT.sub("", code.text)) is not None


def _match_limitation(result: ExecutionResult, memory_mb: int) -> str | None:
    """Return the limitation that the status or message of `result` indicates, or None."""
    if result.status == "memory" and memory_mb > _MAX_ALLOCATION_MB:
        return f"It ran out of WebAssembly's 32-bit address space, and the problem's memory_mb is {memory_mb}."
    match = _MISSING_MODULE.search(result.message)
    if match and match[1] in sys.stdlib_module_names - _WINDOWS_MODULES:
        return f"It needs the standard module `{match[1]}`, which Pyodide lacks."
    for pattern, cause in _CAUSES_BY_MESSAGE.items():
        if re.search(pattern, result.message):
            return cause
    return None


def handles_float_errors(code: str) -> bool:
    """Return whether `code` appears to catch or record NumPy's floating-point errors or warnings."""
    if _RAISES_FLOAT_ERRORS.search(code) and _CATCHES_FLOAT_ERRORS.search(code):
        return True
    return _OBSERVES_FLOAT_ERRORS.search(code) is not None
