"""The pure-Python packages that the wasm sandbox and the practice site provide to the problems that permit them.

To add one, pin it here. If importing it in Pyodide takes more than `import`, also add a function to
sandbox/wasm/package_imports.py.
"""

from typing import NamedTuple


class WasmPackage(NamedTuple):
    title: str
    wheel_hashes: frozendict[str, str]  # The SHA-256 of its wheel and of each dependency's, by filename.
    imports_numpy_random: bool = False  # A snapshot can hold only those extension modules that were linked in advance.
    bytecode_prefixes: tuple[str, ...] = ()  # The modules whose paths start with these are compiled in advance.
    standard_modules: str = ""  # So are these modules of the standard library, which it imports.


WASM_PACKAGES = frozendict(
    gymnasium=WasmPackage(
        "Gymnasium",
        frozendict(
            {
                "gymnasium-1.4.0-py3-none-any.whl": "1cb947c59e7c72d8eabb2c2274c00cd20948e69f8452a9ef4092223be24fdf0e",
                "cloudpickle-3.1.3-py3-none-any.whl": (
                    "1654f4f18e416447210a63c5c25a135d65a292156aa5fa519dfa4baf7726dddb"
                ),
                "farama_notifications-0.0.6-py3-none-any.whl": (
                    "f84839188efa1ce5bb361c2a84881b2dc2c0d0d7fb661ff00421820170930935"
                ),
                "typing_extensions-4.16.0-py3-none-any.whl": (
                    "481caa481374e813c1b176ada14e97f1f67a4539ce9cfeb3f350d78d6370c2e8"
                ),
            }
        ),
        imports_numpy_random=True,
        bytecode_prefixes=(
            *(f"gymnasium/{name}" for name in ("core", "spaces/", "vector/", "wrappers/")),
            *(f"gymnasium/envs/{name}" for name in ("_", "registration", "classic_control/", "toy_text/")),
            "typing_extensions",
        ),
    ),
    pytest=WasmPackage(
        "pytest",
        frozendict(
            {
                "pytest-9.2.0-py3-none-any.whl": "07acdcf88ec174f907dc01af70bf52d49b014bbab03faeeade31c96b18c2e588",
                "iniconfig-2.3.1-py3-none-any.whl": "9121e2c1fdb355232495be3194c8dfe87ccc2d5dee45947b78e68f499790d7a7",
                "packaging-26.4-py3-none-any.whl": "81383611a09c1bc0b08b76e0fd5829d7c6824c65b27a6aee339da133f4233ea2",
                "pluggy-1.7.0-py3-none-any.whl": "7dd7b0d8832ba3cb632c306926ded123429211b83641b35dc5c41ad2d34f9bec",
                "pygments-2.21.1-py3-none-any.whl": "25abec17e464ad42ce80606a0f2f9d9097c59868e168ec41f28620c1d74f15e6",
            }
        ),
        imports_numpy_random=True,
        bytecode_prefixes=("_pytest/", "pluggy/", "pygments/lexer.py", "pygments/lexers/python.py"),
        standard_modules=(
            "_ast_unparse _colorize _pyrepl/utils argparse bdb cmd code difflib doctest gettext html/entities "
            "importlib/metadata importlib/resources pdb pkgutil shlex unittest uuid"
        ),
    ),
)
