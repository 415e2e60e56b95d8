"""Patches the pinned NumPy wheel so that its default integer has 64 bits, as it does on Linux.

NumPy fixes that type at compile time to the size of a pointer, which is 32 bits in WebAssembly. No option changes it,
and Python cannot intercept the conversions that happen in C, as in `np.dot([50000], [50000])` or `mask * 2**40`. So the
instructions that select it are replaced in the binary. `numpy_int64.py` covers the results that C must write as
pointer-sized indices.

The offsets belong to one wheel. To find them in another, disassemble it with `wasm-objdump -d` and compare each
function named below with NumPy's source. tests/sandbox/wasm/test_numpy.py compares the result with native NumPy.
"""

from typing import NamedTuple

from grader.utils.errors import SandboxError


class BinaryPatch(NamedTuple):
    function: str  # In NumPy's C source.
    offset: int
    original: bytes
    replacement: bytes


# Each is an instruction and its replacement, of equal length.
_TYPE_NUMBER = b"\x41\x07", b"\x41\x09"  # i32.const: NPY_LONG to NPY_LONGLONG.
_DTYPE_GLOBAL = b"\x23\x8e\x02", b"\x23\x90\x02"  # global.get: PyArray_IntpDType to PyArray_Int64DType.
_SIGNED_DTYPE_ADDRESS = b"\x41\x98\x8e\x1e", b"\x41\x90\x8e\x1e"  # i32.const: the addresses of the same two.
_UNSIGNED_DTYPE_ADDRESS = b"\x41\x9c\x8e\x1e", b"\x41\x94\x8e\x1e"  # PyArray_UIntpDType to PyArray_UInt64DType.
_MAX_PROMOTED_ITEMSIZE = b"\x41\x03", b"\x41\x07"  # i32.const: sizeof(npy_intp) - 1.

_PATCHES = (
    # np.array([1]), and any other conversion of a Python int.
    BinaryPatch("discover_descriptor_from_pylong", 0xAB247, *_TYPE_NUMBER),
    BinaryPatch("discover_descriptor_from_pylong", 0xAB26B, *_TYPE_NUMBER),
    BinaryPatch("int_default_descriptor", 0xAB28B, *_TYPE_NUMBER),
    # A boolean array with a Python int.
    BinaryPatch("int_common_dtype", 0xAB2B7, *_DTYPE_GLOBAL),
    BinaryPatch("int_common_dtype", 0xAB37E, *_DTYPE_GLOBAL),
    # The operand that stands for a Python int in a ufunc's type resolution, as in np.power(2, 40).
    BinaryPatch("initialize_static_globals", 0x126203, *_TYPE_NUMBER),
    # np.arange(3)
    BinaryPatch("PyArray_ArangeObj", 0xC72F2, *_TYPE_NUMBER),
    # dtype=int
    BinaryPatch("_convert_from_type", 0xD0FF6, *_TYPE_NUMBER),
    # Sums and products of booleans and of narrow integers. The last two fill this function's switch table.
    BinaryPatch("reducelike_promote_and_resolve", 0x1C05E0, *_DTYPE_GLOBAL),
    BinaryPatch("reducelike_promote_and_resolve", 0x1C05EE, *_MAX_PROMOTED_ITEMSIZE),
    BinaryPatch("reducelike_promote_and_resolve", 0x1C05F3, *_DTYPE_GLOBAL),
    BinaryPatch("__wasm_apply_data_relocs", 0x2882B, *_UNSIGNED_DTYPE_ADDRESS),
    BinaryPatch("__wasm_apply_data_relocs", 0x2883E, *_SIGNED_DTYPE_ADDRESS),
)

# Modules that finish their import by calling a function of numpy_int64.py.
_IMPORT_HOOKS = {
    "numpy/__init__.py": "patch_core",
    "numpy/random/__init__.py": "patch_random",
    "numpy/strings/__init__.py": "patch_strings",
}


def patch_numpy(files: dict[str, bytes], hook_source: bytes) -> dict[str, bytes]:
    """Return a patched copy of the wheel's `files`, keyed by path. `hook_source` is the content of numpy_int64.py."""
    patched = files | {"numpy/_int64.py": hook_source}
    for path, content in files.items():
        if path.startswith("numpy/_core/_multiarray_umath.") and path.endswith(".so"):
            patched[path] = _patch_binary(content)
        elif path.endswith(".py"):
            # A solution sees Linux's sys.maxsize, but NumPy passes this value to C as a Py_ssize_t.
            patched[path] = content.replace(b"sys.maxsize", b"0x7FFFFFFF")
    for path, function in _IMPORT_HOOKS.items():
        patched[path] += f"\nfrom numpy._int64 import {function}\n{function}()\ndel {function}\n".encode()
    return patched


def _patch_binary(binary: bytes) -> bytes:
    patched = bytearray(binary)
    for patch in _PATCHES:
        span = slice(patch.offset, patch.offset + len(patch.original))
        if patched[span] != patch.original:
            raise SandboxError(f"The patch for {patch.function} at {patch.offset:#x} does not match the NumPy wheel.")
        patched[span] = patch.replacement
    return bytes(patched)
