"""The files that `grader publish --web` writes, inspected without a browser."""

import json
import zipfile

import pytest

from grader.sandbox.wasm.backend import WasmSandbox
from grader.site.browser.in_process import InProcessSandbox
from tests.site.support import HOSTILE_PROBLEM, SECRET_STRINGS
from tests.suites.support import REFERENCE, STARTER, write_bank
from tests.support import RUNNING_MEAN, run_cli, write_file


def test_site_contains_no_reference_or_hidden_case(site_directory):
    contents = [path.read_bytes() for path in site_directory.rglob("*") if path.is_file()]
    with zipfile.ZipFile(next(site_directory.glob("app-*/grader.zip"))) as judge_archive:
        contents += map(judge_archive.read, judge_archive.namelist())
        assert not [name for name in judge_archive.namelist() if "/problems/" in name or "/bundled/" in name]
    for secret in SECRET_STRINGS:
        assert secret in HOSTILE_PROBLEM
        assert not any(secret.encode() in content for content in contents)
    assert [json.loads(key_path.read_bytes())["hidden"] for key_path in site_directory.glob("*.key.json")] == [[]] * 4


def test_every_library_includes_its_licence(site_directory):
    libraries = [
        *site_directory.glob("lib/[!@]*"),
        *site_directory.glob("lib/@*/*"),
        *site_directory.glob("app-*/lib/*"),
    ]
    assert len(libraries) > 10
    assert all((directory / "LICENSE").is_file() or (directory / "NOTICE.txt").is_file() for directory in libraries)


@pytest.mark.parametrize("sandbox", ["auto", "wasm"])
def test_publish_rejects_package_unavailable_in_browser(tmp_path, sandbox):
    write_file(tmp_path / "bank" / "running_mean.yaml", RUNNING_MEAN + "imports: [numpy, yaml]\n")
    process = run_cli(
        "publish", "--web", "--out", tmp_path / "out", "--problems", tmp_path / "bank", "--sandbox", sandbox
    )
    assert process.returncode == 2 and "the site has only NumPy" in process.stderr
    assert not (tmp_path / "out").exists()


def test_publish_skips_package_solution_and_rejects_visible_hypothesis_test(tmp_path):
    files = {"test_a.py": "import hypothesis\ndef test_a(): pass"}
    write_bank(tmp_path, files, tests=["test_a.py"])
    package_files = {"starter": {"__init__.py": STARTER}, "reference": {"__init__.py": REFERENCE}}
    bank = write_bank(tmp_path, {}, "library", tests=["test_a.py"], **package_files)
    process = run_cli("publish", "--web", "--out", tmp_path / "out", "--problems", bank)
    assert "Skipped library: the site's editor has only one file." in process.stdout
    assert process.returncode == 2 and "tests of `returns` import `hypothesis`" in process.stderr
    assert not (tmp_path / "out").exists()


def test_publish_accepts_standard_library_imports(tmp_path):
    write_file(tmp_path / "bank" / "running_mean.yaml", RUNNING_MEAN + "imports: [numpy.linalg, math]\n")
    process = run_cli("publish", "--web", "--out", tmp_path / "out", "--problems", tmp_path / "bank")
    assert process.returncode == 0, process.stderr


def test_browser_time_scale_matches_wasm_sandbox():
    assert InProcessSandbox.time_scale == WasmSandbox.time_scale
