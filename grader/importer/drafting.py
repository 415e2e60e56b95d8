"""Assembles a problem's keys and files from the tests of one exercise."""

import ast
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from grader.analysis.reachability import ReachabilityAnalysis
from grader.importer.dependencies import Dependencies, DependencyFinder, read_text
from grader.importer.discovery import HomeworkTest
from grader.importer.handout import Secrets, build_reference, build_starter, build_statement
from grader.importer.homework import Homework, has_assertion, is_display_statement, is_seed_call
from grader.importer.rendering import RenderedTest, format_script, format_test_file, is_star_import, render_test
from grader.importer.sources import TestSources
from grader.importer.statements import Statement

_PLOTTING_PACKAGES = {"matplotlib", "mpl_toolkits", "seaborn", "plotly"}
_SOLUTION_FILE_NAME = re.compile(r"(?:solution|answer).*\.py$")


@dataclass
class Draft:
    name: str  # That of `exercise`, with a suffix if an earlier draft has the same exercise.
    exercise: str
    context: Sequence[Statement]  # The statements before `checkpoint`.
    checkpoint: dict[str, str] | None = None
    tests: list[HomeworkTest] = field(default_factory=list)
    copied_files: dict[Path, bool] = field(default_factory=dict)  # Whether each is hidden.
    deselected: list[str] = field(default_factory=list)
    has_failed: bool = False  # Whether its reference has failed under the short time limit.
    is_slow: bool = False  # Whether that was for lack of time.
    includes_all_effects: bool = False  # Whether the reference has every statement that may modify what it needs.
    # These are derived from the above.
    keys: dict[str, Any] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)  # By path from the bank directory.
    rendered: dict[str, list[RenderedTest]] = field(default_factory=dict)  # By the path of their file; "" for scripts.
    reference_statements: list[Statement] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)  # Of its cases, once it is compiled.


class Drafter:
    def __init__(self, homework: Homework, sources: TestSources, base_id: str) -> None:
        self.homework, self.secrets = homework, Secrets(homework)
        self._sources, self._base_id = sources, base_id
        imports = [statement for statement in homework.statements if statement.is_import]
        code = "\n".join(ast.unparse(statement.node) for statement in imports)
        self._finder = DependencyFinder([homework.file.path, *sources.paths], code, sources.module)
        self.missing_imports = [each for each in imports if not self._finder.is_importable(each.node)]
        self.candidates = [  # For a reference.
            statement
            for statement in homework.statements
            if not (statement.is_test or is_display_statement(statement.node))
            and (statement.exercise or statement.is_definition or not has_assertion(statement.node))
            and (homework.file.path.is_dir() or statement not in self.missing_imports)
        ]

    def assemble_draft(self, draft: Draft) -> None:
        homework = self.homework
        draft.files, draft.rendered = {}, defaultdict(list)
        all_rendered = [*render_test(homework, test) for test in draft.tests]
        stem = re.sub(r"\W+", "_", draft.name, flags=re.A)
        for rendered in all_rendered:
            rendered.is_hidden |= not rendered.is_hidden and self._reveals_solution(
                rendered.text, rendered.test.location
            )
            path = f"tests/{self._base_id}/test_{stem}_{'hidden' if rendered.is_hidden else 'visible'}.py"
            draft.rendered["" if rendered.test.is_script else path].append(rendered)
        if not draft.copied_files and all(rendered.weight == 0 for rendered in all_rendered):
            for rendered in all_rendered:  # The problem is worth no points, but it needs a score.
                rendered.weight = None
        test_packages: set[str] = set()
        entries = self._add_test_files(draft, test_packages)
        cases: list[dict[str, Any]] = [
            {"name": f"{index}: {each.test.name}", "script": format_script(each)}
            | ({"hidden": True} if each.is_hidden else {})
            | ({} if each.weight in (None, 1) else {"weight": each.weight})
            for index, each in enumerate(draft.rendered.get("", ()), 1)
        ]
        names = {*rendered.selection.remote_names for rendered in all_rendered}
        sources = {*rendered.selection.sources for rendered in all_rendered}
        if draft.copied_files:
            names |= self._sources.imported_names
            sources.update(homework.solutions)
        ordered = sorted(filter(sources.__contains__, homework.statements), key=lambda s: s.exercise != draft.exercise)
        defines = list(dict.fromkeys(name for each in ordered for name in sorted(each.bound_names & names)))
        statements = self._select_reference(
            {*each.bound_names for each in ordered} | names, draft.context, draft.includes_all_effects
        )
        draft.reference_statements = statements
        support = self._find_support_files(statements, [case["script"] for case in cases])
        draft.files |= {f"files/{self._base_id}/{name}": path.read_bytes() for name, path in support.files.items()}
        reference, starter = (
            build_reference(homework, statements),
            build_starter(homework, statements, defines, self.secrets),
        )
        draft.keys = {
            "title": draft.name.replace("_", " ").strip().capitalize() or draft.name,
            "defines": defines,
            "statement": build_statement(homework, draft.exercise, starter, defines, self.secrets),
            "starter": starter,
            "reference": reference,
            "imports": ["numpy", *sorted((support.packages | test_packages) - {"numpy"})],
            "files": sorted({f"files/{self._base_id}/{name.partition('/')[0]}" for name in support.files}),
            "cell_seed": homework.cell_seed,
            "checkpoint": draft.checkpoint,
            "module": self._sources.module if entries else None,
            "tests": entries,
            "deselect": [node_id for node_id in draft.deselected if node_id.partition("::")[0] in draft.files],
            "cases": cases,
        }

    def _select_reference(
        self, names: set[str], context: Sequence[Statement], includes_all_effects: bool
    ) -> list[Statement]:
        """Returns what assigns the dependencies of `names` in `context`, and what may modify them in the same cells."""
        if self.homework.file.path.is_dir():
            return self.candidates
        has_variables = not names <= self.homework.definitions.keys()
        context_set = set(context)
        candidates = [each for each in self.candidates if each in context_set or each.is_import]
        body = [statement.node for statement in candidates]
        analysis = ReachabilityAnalysis([body], {}, names, has_variables=has_variables)
        cells = {each.cell for each in candidates if each.node in analysis.statements}
        analysis.include_side_effects()
        nodes = analysis.statements | {node for node in body if has_variables and is_seed_call(node)}
        selected = [each for each in candidates if each.node in nodes and (each.cell in cells or includes_all_effects)]
        used_names = {*each.used_names for each in selected} - {*each.bound_names for each in selected}
        dependencies = ReachabilityAnalysis([body], {}, used_names, has_variables=has_variables).statements
        dependencies |= {each.node for each in selected}
        return [
            each
            for each in candidates
            if is_star_import(each.node) or each.node in dependencies or (each.is_import and each.node in nodes)
        ]

    def get_copy_path(self, file: Path) -> str:
        """Returns the path in the bank of `file`, a copied test file or a file near one."""
        return f"tests/{self._base_id}/{file.resolve().relative_to(self._sources.root).as_posix()}"

    def _find_support_files(self, statements: list[Statement], scripts: list[str]) -> Dependencies:
        """Also returns what the rest of a notebook uses, since a solution in its handout may use that too."""
        code = [*(ast.unparse(each.node) for each in statements), *scripts]
        test_cells = {*(each.cell for each in test.body) for test in self._sources.tests if not test.is_script}
        given = [each for each in self.candidates if each.is_import or not (each.exercise or each.cell in test_cells)]
        given_code = [ast.unparse(each.visible_node) for each in given if each.cell.number and each.visible_node]
        required, support = (
            self._finder.find_dependencies("\n".join(lines), is_excluded=self._is_withheld_file)
            for lines in (code, code + given_code)
        )
        support.packages -= _PLOTTING_PACKAGES - required.packages
        return support

    def _is_withheld_file(self, path: Path) -> bool:
        is_test_file = any(map(path.samefile, self._sources.paths))
        if is_withheld := is_test_file or self._is_secret_file(path) or bool(_SOLUTION_FILE_NAME.search(path.name)):
            self.homework.notices["Not added to `files`, because it has solutions or tests."].append(str(path))
        return is_withheld

    def _add_test_files(self, draft: Draft, packages: set[str]) -> list[Any]:
        """Adds the test files of `draft` and what they need to its `files` and `packages`. Returns the `tests` key."""
        hidden_by_path = {}
        for path, group in draft.rendered.items():
            if path:
                code = format_test_file(group, self._sources.module)
                draft.files[path], hidden_by_path[path] = code.encode(errors="replace"), group[0].is_hidden
                directories = [each.test.body[0].cell.path.parent for each in group if each.test.kind == "definition"]
                if directories and (conftest := directories[0] / "conftest.py").is_file():
                    draft.files[f"tests/{self._base_id}/conftest.py"] = conftest.read_bytes()
                    code += read_text(conftest)
                dependencies = self._finder.find_dependencies(code)
                packages |= dependencies.packages
                for name, file in dependencies.files.items():
                    draft.files[f"tests/{self._base_id}/{name}"] = self._read_helper(name, file)
        for file, is_hidden in draft.copied_files.items():
            is_secret = file.suffix == ".py" and self._reveals_solution(read_text(file), str(file))
            hidden_by_path[self.get_copy_path(file)] = is_hidden or is_secret
            for companion in self._sources.list_companion_files(file):
                draft.files[self.get_copy_path(companion)] = companion.read_bytes()
                importer_name = companion.relative_to(self._sources.root).as_posix()
                code = read_text(companion) if companion.suffix == ".py" else ""
                dependencies = self._finder.find_dependencies(code, importer_name)
                packages |= dependencies.packages
                for name, helper in dependencies.files.items():
                    is_near = helper.is_relative_to(self._sources.root)
                    helper_path = self.get_copy_path(helper) if is_near else f"tests/{self._base_id}/{name}"
                    draft.files.setdefault(helper_path, self._read_helper(name, helper))
        return [{"path": path, "hidden": True} if is_hidden else path for path, is_hidden in hidden_by_path.items()]

    def _read_helper(self, name: str, path: Path) -> bytes:
        """A test that imports the homework under another name than `module` gets the reference, as an oracle."""
        if path.suffix != ".py":
            return path.read_bytes()
        code: Any = read_text(path)
        if path.samefile(self.homework.file.path):
            selected = self._select_reference(set(self.homework.definitions), self.homework.statements, False)
            code = build_reference(self.homework, [*self.missing_imports, *selected])
        loadable_code = self._finder.remove_missing_imports(code, name)
        if loadable_code != code:
            self.homework.notices["An import that would fail in the sandbox was commented out."].append(name)
        return loadable_code.encode()

    def _is_secret_file(self, path: Path) -> bool:
        return path.samefile(self.homework.file.path) or self.secrets.is_solution_in(read_text(path))

    def _reveals_solution(self, code: str, location: str) -> bool:
        if self.secrets.is_solution_in(code) or any(
            map(self._is_secret_file, self._finder.find_executed_modules(code))
        ):
            self.homework.notices["Hidden, because it needs a copy of a solution."].append(location)
            return True
        return False
