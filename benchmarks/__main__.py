"""Runs the benchmark sections that the command line names, each in a new temporary directory with an empty cache."""

import argparse
import compileall
import os
import platform
import tempfile
from importlib.metadata import version
from pathlib import Path

import grader
from benchmarks import (
    assignment_workflow,
    features,
    input_sizes,
    interfaces,
    large_case,
    notebook,
    peers,
    problem_kinds,
    scaling,
    suites,
)
from grader.utils.storage import get_downloads_directory

SECTIONS = {
    "peers": peers.benchmark_generated_classes,
    "real": peers.benchmark_refactory_class,
    "commands": interfaces.benchmark_commands,
    "library": interfaces.benchmark_library,
    "notebook": notebook.benchmark_notebook_check,
    "features": features.benchmark_features,
    "sizes": input_sizes.benchmark_input_sizes,
    "class": interfaces.benchmark_class_grading,
    "term": assignment_workflow.benchmark_assignment_workflow,
    "homework": problem_kinds.benchmark_problem_kinds,
    "suites": suites.benchmark_test_suites,
    "large": large_case.benchmark_large_cases,
    "wasm": interfaces.benchmark_wasm_sandbox,
    "site": interfaces.benchmark_site,
    "scaling": scaling.benchmark_case_scaling,
    "100k": scaling.benchmark_class_scaling,
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Times grader. Run it on an idle machine.")
    parser.add_argument(
        "sections", nargs="*", default=["peers"], help=f"of {', '.join(SECTIONS)}, or all (default: peers)"
    )
    section_names = parser.parse_args().sections
    if not {*SECTIONS, "all"}.issuperset(section_names):
        parser.error("unknown section")
    if "all" in section_names:
        section_names = list(SECTIONS)
    print(f"{os.process_cpu_count()} cores, Python {platform.python_version()}, NumPy {version('numpy')}")
    # pip compiled the peers when it installed them. An editable install of grader is not compiled.
    compileall.compile_dir(Path(grader.__file__).parent, quiet=1)
    os.environ["GRADER_DOWNLOADS"] = str(get_downloads_directory())
    for name in section_names:
        with tempfile.TemporaryDirectory() as directory:
            os.environ.update(GRADER_CACHE=f"{directory}/cache", GRADER_PROGRESS=f"{directory}/progress.json")
            SECTIONS[name](Path(directory))


main()
