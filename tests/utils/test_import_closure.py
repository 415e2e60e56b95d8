"""Which of grader's files are copied into Pyodide for an entry module."""

import pytest

from grader.utils import import_closure
from tests.support import write_file


def clear_caches():
    import_closure._list_dependencies.cache_clear()
    import_closure._find_module_file.cache_clear()


@pytest.fixture
def find_closure(monkeypatch, tmp_path):
    """Return a function that gives the closure of `grader.entry`, without that file and the root `__init__.py`."""
    monkeypatch.setattr(import_closure, "SOURCE_ROOT", tmp_path)
    for path in ("__init__.py", "unused.py", "package/__init__.py", "package/leaf.py"):
        write_file(tmp_path / "grader" / path, "")

    def find(entry_source):
        write_file(tmp_path / "grader" / "entry.py", entry_source)
        return set(import_closure.find_import_closure("grader.entry")) - {"grader/__init__.py", "grader/entry.py"}

    clear_caches()
    yield find
    clear_caches()


@pytest.mark.parametrize(
    "source",
    [
        "import grader.package.leaf",
        "from grader.package import leaf",
        "from grader.package.leaf import name",
        "from .package import leaf",
        "lazy import grader.package.leaf",
        "lazy from grader.package.leaf import name",
        "def f():\n    from grader.package import leaf",
        "try:\n    pass\nexcept OSError:\n    import grader.package.leaf",
        "if TYPE_CHECKING:\n    import grader.unused\nelse:\n    import grader.package.leaf",
    ],
)
def test_closure_includes_imported_module_and_its_package(find_closure, source):
    assert find_closure(source) == {"grader/package/__init__.py", "grader/package/leaf.py"}


def test_closure_is_transitive_and_tolerates_cycles(find_closure, tmp_path):
    write_file(tmp_path / "grader" / "first.py", "import os, grader.second")
    write_file(tmp_path / "grader" / "second.py", "import grader.first")
    assert find_closure("import grader.first") == {"grader/first.py", "grader/second.py"}


def test_closure_excludes_deferred_imports_of_init_file(find_closure, tmp_path):
    write_file(tmp_path / "grader" / "__init__.py", "lazy import grader.unused\ndef f():\n    import grader.unused")
    assert find_closure("") == set()
