"""Assembles the site's files. The caller adds the answer keys, as for any published copy."""

import hashlib
from collections.abc import Container, Sequence
from pathlib import Path

from grader.judge.suites import build_test_suite
from grader.models.answer_key import AnswerKey
from grader.reports.html_renderer import read_blocks_css
from grader.sandbox.wasm.contents import TEST_RUNNER_DIRECTORY
from grader.sandbox.wasm.runtime import load_package_files
from grader.site.archives import build_package_zip
from grader.site.index_page import render_index_page
from grader.site.libraries import build_import_map, load_javascript_libraries, load_python_runtime_files
from grader.utils.import_closure import SOURCE_ROOT, find_import_closure
from grader.utils.wasm_packages import WASM_PACKAGES

_SITE_DIRECTORY = Path(__file__).parent


def build_site_files(answer_keys: Sequence[AnswerKey], image_paths: Container[str] = ()) -> dict[str, bytes]:
    """Returns the content of each file of the site, by relative path.

    `answer_keys` must contain nothing that learners may not see. The caller publishes the `image_paths`.
    """
    app_files = {path.name: path.read_bytes() for path in sorted((_SITE_DIRECTORY / "static").glob("[!.]*"))}
    app_files["blocks.css"] = read_blocks_css().encode()
    app_files["grader.zip"] = _build_judge_archive(runs_tests=any("shown_tests" in key for key in answer_keys))
    packages = sorted({*list_site_packages(answer_key) for answer_key in answer_keys})
    app_files |= load_python_runtime_files(packages)
    for package in packages:
        files = load_package_files(package)  # They include the licences.
        prefixes = WASM_PACKAGES[package].bytecode_prefixes
        app_files[f"packages/{package}.zip"] = build_package_zip(package, files, prefixes)
    # The content hash in the name stops a browser's cache from mixing the scripts or runtimes of two releases.
    app_directory = f"app-{hashlib.sha256(b''.join(app_files.values())).hexdigest()[:8]}"
    site_files = load_javascript_libraries()
    site_files |= {f"{app_directory}/{path}": content for path, content in app_files.items()}
    site_files["index.html"] = render_index_page(answer_keys, app_directory, build_import_map(), image_paths).encode()
    return site_files


def list_site_packages(answer_key: AnswerKey) -> list[str]:
    """Returns the packages besides NumPy that the site needs for the visible cases and tests of `answer_key`."""
    tests = answer_key.get("shown_tests")
    return [*answer_key["card"]["packages"], *(build_test_suite(answer_key, tests).test_packages if tests else ())]


def _build_judge_archive(*, runs_tests: bool) -> bytes:
    """Returns a zip of the modules of grader that worker.js imports, and their dependencies."""
    paths = find_import_closure(
        "grader.site.browser.worker", "grader.sandbox.wasm.environment", "grader.sandbox.wasm.package_imports"
    )
    if not runs_tests:
        paths = [path for path in paths if not path.startswith(TEST_RUNNER_DIRECTORY)]
    cache_name = "grader-with-tests" if runs_tests else "grader"
    return build_package_zip(cache_name, {path: (SOURCE_ROOT / path).read_bytes() for path in paths}, ("grader/",))
