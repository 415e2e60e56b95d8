"""Sets up `.venv` in this clone if necessary, then runs a task in it. It needs only Python 3.15.

python3 dev.py demo          grade an example that has a mistake in it
python3 dev.py test [ARGS]   run the tests; ARGS go to pytest
python3 dev.py lint          run ruff, mypy and import-linter
python3 dev.py bench [ARGS]  run the benchmarks, including the peer tools; try --help
"""

# This file must parse on Python 3.6, so that an older interpreter reaches the version check.

import hashlib
import os
import re
import shutil
import subprocess
import sys
import venv
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

MINIMUM_PYTHON = (3, 15)
ROOT = Path(__file__).resolve().parent
VENV_DIRECTORY = Path(os.environ.get("GRADER_VENV") or ROOT / ".venv")
SCRIPTS_DIRECTORY = VENV_DIRECTORY / ("Scripts" if os.name == "nt" else "bin")
# The tests import most modules of these distributions. The values are their top-level packages, in compilation order.
LARGE_TEST_DISTRIBUTIONS = {
    "numpy": "numpy",
    "pandas": "pandas",
    "hypothesis": "hypothesis",
    "playwright": "playwright",
    "matplotlib": "matplotlib",
    "scipy": "scipy",
    "scikit-learn": "sklearn",
    "distributed": "distributed",
}
COMPILE_SCRIPT = r"""
import compileall, importlib.util, re, sys
for package in sys.argv[1:]:
    (directory,) = importlib.util.find_spec(package).submodule_search_locations
    compileall.compile_dir(directory, rx=re.compile(r"\btests\b"), quiet=2)
"""


def run_in_venv(program: str, *arguments: str) -> int:
    # The environment starts with little bytecode, so Python must write it on each module's first import.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    return subprocess.run([SCRIPTS_DIRECTORY / program, *arguments], cwd=ROOT, env=environment).returncode


def run_pip(*arguments: str) -> int:
    return run_in_venv("python", "-m", "pip", "--quiet", "--disable-pip-version-check", *arguments)


def install_requirements(*arguments: str) -> None:
    if run_pip("install", "--no-compile", *arguments):  # Compiling every module would triple the time.
        sys.exit("The installation failed.")


@contextmanager
def compile_in_background(*packages: str) -> "Iterator[None]":
    """Compiles `packages` to bytecode until the block ends. A module that remains is compiled on its first import."""
    with subprocess.Popen([SCRIPTS_DIRECTORY / "python", "-c", COMPILE_SCRIPT, *packages], cwd=ROOT) as compiler:
        try:
            yield
        finally:
            compiler.kill()


def require_supported_python() -> None:
    if sys.version_info < MINIMUM_PYTHON:
        minimum = ".".join(map(str, MINIMUM_PYTHON))
        sys.exit(
            f"grader requires Python {minimum} or later, but {sys.executable} is Python {sys.version.split()[0]}.\n"
            f"Install Python {minimum} (https://www.python.org/downloads/), then run: "
            + " ".join(["py -" + minimum if os.name == "nt" else "python" + minimum, *sys.argv])
        )


def rebuild_outdated_environment() -> None:
    """Rebuilds `.venv` if its interpreter is missing or too old. A directory named by GRADER_VENV is never cleared."""
    configuration = VENV_DIRECTORY / "pyvenv.cfg"
    if not configuration.exists():
        return
    # venv writes `version`; uv and virtualenv write `version_info`.
    version = re.search(rb"^version(?:_info)? = (\d+)\.(\d+)", configuration.read_bytes(), re.MULTILINE)
    if (
        version
        and tuple(map(int, version.groups())) >= MINIMUM_PYTHON
        and shutil.which("python", path=SCRIPTS_DIRECTORY)
    ):
        return
    reason = f"The Python interpreter of {VENV_DIRECTORY} is missing or too old."
    if VENV_DIRECTORY != ROOT / ".venv" or VENV_DIRECTORY.is_symlink():
        sys.exit(f"{reason} Delete that environment, or set GRADER_VENV to another directory.")
    print(f"{reason} Rebuilding the environment ...", flush=True)
    venv.create(VENV_DIRECTORY, clear=True, symlinks=os.name != "nt")


def install_project(target: str) -> None:
    """Installs `target` in editable mode, unless it is already installed from the current pyproject.toml."""
    rebuild_outdated_environment()
    install_inputs = target.encode() + (ROOT / "pyproject.toml").read_bytes()
    stamp_path = VENV_DIRECTORY / f"installed-{hashlib.sha256(install_inputs).hexdigest()[:16]}"
    if stamp_path.exists():
        return
    print(f"Installing {target} into {VENV_DIRECTORY} ...", flush=True)
    if not any(SCRIPTS_DIRECTORY.glob("pip*")):
        venv.create(VENV_DIRECTORY, with_pip=True, symlinks=os.name != "nt")
    else:
        run_pip("uninstall", "--quiet", "--yes", "grader")  # A distribution of that name would own the same files.
    if "test" in target:
        # pip uses one core. The large packages go first, so that another core compiles them while it installs the rest.
        with compile_in_background("grader"):
            install_requirements("--no-deps", *LARGE_TEST_DISTRIBUTIONS)
        with compile_in_background(*LARGE_TEST_DISTRIBUTIONS.values()):
            install_requirements("--editable", target)
    else:
        install_requirements("--editable", target)
    # A sandbox cannot save the bytecode of the submodules that a solution imports.
    run_in_venv("python", "-c", COMPILE_SCRIPT, "numpy")
    stamp_path.touch()


def main(task: str = "", *arguments: str) -> int:
    if task == "demo":
        install_project(".")
        # The example is deliberately incorrect, so the expected exit status is 1.
        return int(run_in_venv("grader", "check", "examples/my_gae.py") != 1)
    if task == "test":
        install_project(".[test]")
        # One more worker than cores, since many tests wait for a time limit or a browser.
        worker_count = min(4, (os.process_cpu_count() or 1) + 1)
        return run_in_venv("pytest", "-n", str(worker_count), "--dist=loadfile", "--no-loadscope-reorder", *arguments)
    if task == "lint":
        install_project(".[test,lint]")
        return (
            run_in_venv("ruff", "check")
            | run_in_venv("ruff", "format", "--check")
            | run_in_venv("mypy")
            | run_in_venv("lint-imports")
        )
    if task == "bench":
        install_project(".[test,bench]")
        # EvalPlus's checker needs only NumPy and psutil. The rest of its dependencies are for running language models.
        run_pip("install", "--no-deps", "evalplus==0.3.1")
        return run_in_venv("python", "-m", "benchmarks", *arguments)
    sys.exit(__doc__)


if __name__ == "__main__":
    require_supported_python()
    sys.exit(main(*sys.argv[1:]))
