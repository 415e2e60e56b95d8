"""The cache of archives that have bytecode for Pyodide. tests/site checks that Pyodide accepts the bytecode."""

import pytest

from grader.sandbox.wasm.bytecode import load_or_build_archive
from tests.support import write_file


@pytest.fixture(autouse=True)
def empty_downloads(monkeypatch, tmp_path):
    monkeypatch.setenv("GRADER_DOWNLOADS", str(tmp_path))


def test_archive_is_reused_until_its_inputs_change():
    assert load_or_build_archive("name", [b"a", b"bc"], lambda: b"first") == b"first"
    assert load_or_build_archive("name", [b"a", b"bc"], lambda: b"second") == b"first"
    assert load_or_build_archive("name", [b"ab", b"c"], lambda: b"third") == b"third"


@pytest.mark.parametrize("retained_bytes", [0, -1])
def test_truncated_archive_is_rebuilt(tmp_path, retained_bytes):
    load_or_build_archive("name", [], lambda: b"first")
    path = tmp_path / "bytecode" / "name"
    path.write_bytes(path.read_bytes()[:retained_bytes])
    assert load_or_build_archive("name", [], lambda: b"second") == b"second"


def test_unwritable_cache_is_tolerated(tmp_path):
    write_file(tmp_path / "bytecode", "a file")
    assert load_or_build_archive("name", [], lambda: b"first") == b"first"
