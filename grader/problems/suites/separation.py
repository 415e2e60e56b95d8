"""Removes the hidden tests from a suite's code, with everything that only they use.

The result is a candidate. The compiler accepts it only if pytest collects exactly the visible tests from it.
"""

import ast
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from grader.analysis.def_use import find_bound_names
from grader.analysis.nodes import FUNCTION_NODES, IMPORT_NODES, get_called_name, is_main_block
from grader.models.suite import CollectedTest
from grader.problems.suites.code_units import CodeUnit
from grader.problems.suites.dependencies import DependencyGraph, Symbol, get_fixture_options
from grader.problems.suites.imports import list_implicit_files
from grader.problems.suites.reading import SuiteFiles

# The names that pytest, unittest or Python look up themselves.
_IMPLICIT_NAME = re.compile(
    r"pytest\w*|collect_ignore\w*|(async)?(set_?up|tear_?down)\w*|__\w+__|maxDiff|longMessage", re.IGNORECASE
)
_DATA_CONSTRUCTORS = frozenset(("array", "asarray", "tensor", "DataFrame", "Series", "dict", "list", "set", "param"))
_DYNAMIC_LOOKUP = re.compile(
    rb"\b(globals|vars|dir|getmembers|eval|exec)\(|\b(getattr\([^,]*,|getfixturevalue\()\s*(?![\s'\"])"
)


def extract_visible_code(files: SuiteFiles, module: str, tests: Sequence[CollectedTest]) -> dict[str, bytes]:
    """Returns the Python and doctest files that the visible ones of `tests` need, without anything else's code."""
    return _Separator(files, module, tests).extract_visible_code()


def get_test_file(test: CollectedTest) -> str:
    """Returns the target that `test` is collected from."""
    return test.node_id.partition("::")[0]


class _Separator:
    def __init__(self, files: SuiteFiles, module: str, tests: Sequence[CollectedTest]) -> None:
        self._contents = files.contents
        self._graph = DependencyGraph(files.contents, module, self._list_loaded_files(files.targets))
        self._visible_tests = [test for test in tests if not test.is_hidden]
        self._hidden_tests = [test for test in tests if test.is_hidden]
        self._visible_targets = set(map(get_test_file, self._visible_tests))
        self._hidden_targets = (files.hidden_targets | set(map(get_test_file, tests))) - self._visible_targets
        self._visible_test_units = self._find_test_units(self._visible_tests)

    def extract_visible_code(self) -> dict[str, bytes]:
        graph = self._graph
        hidden_roots = set(self._iter_hidden_roots())
        hidden_symbols = {*graph.doctest_needs.get(path, ()) for path in self._hidden_targets}
        hidden_symbols |= _Traversal(graph, lambda _unit: True).add_units(hidden_roots).symbols
        # These are kept only if visible code refers to them.
        optional_units = {*graph.providers.get(symbol, ()) for symbol in hidden_symbols} | hidden_roots
        optional_units = set(filter(self._is_removable, optional_units))

        visible = _Traversal(graph, lambda unit: unit not in optional_units, requires_parent=True)
        visible.add_symbols(Symbol("file", path) for path in self._list_loaded_files(self._visible_targets))
        visible.add_symbols({*graph.doctest_needs.get(path, ()) for path in self._visible_targets})
        return {
            path: graph.files[path].remove_other_units(visible.units) if path in graph.files else content
            for path, content in self._contents.items()
            if Symbol("file", path) in visible.symbols
        }

    def _list_loaded_files(self, targets: Collection[str]) -> list[str]:
        return [
            *targets,
            *(path for target in targets for path in list_implicit_files(target) if path in self._contents),
        ]

    def _find_test_units(self, tests: Iterable[CollectedTest]) -> set[CodeUnit]:
        """Returns the definition of each of `tests` with its enclosing classes, and the names in its node id."""
        units: set[CodeUnit] = set()
        for test in tests:
            file = self._graph.files.get(test.path)
            unit = file.find_unit_at(test.line) if file else None
            while unit:
                units.add(unit)
                unit = unit.parent
            path, *names = test.node_id.partition("[")[0].split("::")
            named_units = self._graph.providers.get(Symbol("global", names[0], path), []) if names else []
            for name in names[1:]:
                units.update(named_units)
                named_units = [child for parent in named_units for child in parent.children if child.name == name]
            units.update(named_units)
        return units

    def _iter_hidden_roots(self) -> Iterator[CodeUnit]:
        """Yields the units that are not needed for their own sake in the visible part."""
        yield from self._find_test_units(self._hidden_tests) - self._visible_test_units
        has_dynamic_lookup = any(_DYNAMIC_LOOKUP.search(self._contents[path]) for path in self._graph.files)
        for path, file in self._graph.files.items():
            # A helper file may also serve the hidden tests of other problems.
            is_shared_helper = path not in self._visible_targets and not has_dynamic_lookup
            for unit in file.units:
                if (
                    unit.is_hidden_row
                    or file.has_hidden_mark(unit)
                    or path in self._hidden_targets
                    or (self._hidden_tests and is_main_block(unit.node) and not getattr(unit.node, "orelse", None))
                    or (is_shared_helper and not unit.parent and self._is_plain_definition(unit))
                ):
                    yield unit

    def _is_plain_definition(self, unit: CodeUnit) -> bool:
        """Whether `unit` defines a function, a fixture or data, and has no other effect."""
        node = unit.node
        if isinstance(node, FUNCTION_NODES):
            return not node.decorator_list or get_fixture_options(node) is not None
        if not isinstance(node, ast.Assign | ast.AnnAssign):
            return False
        providers = [self._graph.providers[Symbol("global", name, unit.file.path)] for name in find_bound_names(node)]
        called_names = {get_called_name(child) for child in ast.walk(node) if isinstance(child, ast.Call)}
        return bool(providers) and all(units == [unit] for units in providers) and called_names <= _DATA_CONSTRUCTORS

    def _is_removable(self, unit: CodeUnit) -> bool:
        """Whether only a reference in the tests' own code can make `unit` necessary."""
        if unit.is_hidden_row:
            return True
        if unit in self._visible_test_units or "autouse" in (get_fixture_options(unit.node) or {}):
            return False
        if isinstance(unit.node, IMPORT_NODES):  # Importing the solution or a library is part of the test.
            return any(symbol.kind == "file" for symbol in self._graph.needs[unit])
        if any(map(_IMPLICIT_NAME.fullmatch, find_bound_names(unit.node))):
            return False
        outermost_unit = unit
        while outermost_unit.parent:
            outermost_unit = outermost_unit.parent
        # The solution may use any member of another class, such as a fake environment.
        return unit is outermost_unit or outermost_unit in self._visible_test_units or unit.file.has_hidden_mark(unit)


class _Traversal:
    """Collects the `units` and `symbols` that are reachable from those added to it."""

    def __init__(
        self, graph: DependencyGraph, is_implied: Callable[[CodeUnit], bool], *, requires_parent: bool = False
    ) -> None:
        """A unit for which `is_implied` is true is reached with the unit or file that contains it.

        With `requires_parent`, no unit is reached before that container. Without it, files imply nothing.
        """
        self.units: set[CodeUnit] = set()
        self.symbols: set[Symbol] = set()
        self._graph = graph
        self._is_implied = is_implied
        self._requires_parent = requires_parent
        self._requested_units: set[CodeUnit] = set()

    def add_symbols(self, symbols: Iterable[Symbol]) -> None:
        self.add_units([*self._visit_symbol(symbol) for symbol in symbols])

    def add_units(self, units: Iterable[CodeUnit]) -> _Traversal:
        worklist = list(units)
        while worklist:
            unit = worklist.pop()
            self._requested_units.add(unit)
            if unit in self.units or (self._requires_parent and not self._has_reached_parent(unit)):
                continue
            self.units.add(unit)
            worklist += self._select_contained_units(unit.children)
            worklist += [*self._visit_symbol(symbol) for symbol in self._graph.needs[unit]]
        return self

    def _visit_symbol(self, symbol: Symbol) -> list[CodeUnit]:
        """Records `symbol`, and returns the units that it leads to."""
        if symbol in self.symbols:
            return []
        self.symbols.add(symbol)
        if symbol.kind == "file" and self._requires_parent and symbol.name in self._graph.files:
            return self._select_contained_units(self._graph.files[symbol.name].units)
        return self._graph.providers.get(symbol, [])

    def _select_contained_units(self, units: Iterable[CodeUnit]) -> list[CodeUnit]:
        return [unit for unit in units if unit in self._requested_units or self._is_implied(unit)]

    def _has_reached_parent(self, unit: CodeUnit) -> bool:
        return unit.parent in self.units if unit.parent else Symbol("file", unit.file.path) in self.symbols
