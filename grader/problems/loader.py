"""Parses a problem file, and validates everything that does not require running code."""

import ast
import hashlib
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from importlib.util import decode_source
from pathlib import Path
from typing import Any, Literal

from msgspec import UNSET

from grader.models.answer_key import ProblemMetadata
from grader.models.definitions import find_assignments, find_definitions
from grader.models.source import Source, build_package_source, replace_file_text
from grader.problems import schema
from grader.problems.files import ProblemFiles, get_reference_path, read_bytes_with_limit, read_reference_files
from grader.problems.schema_validation import convert_document
from grader.problems.scripts import AuthorCodeError, ParsedScript, build_checker_source, parse_author_code
from grader.problems.starter import ParsedStarter
from grader.problems.support_files import SupportFileError, hash_support_files, read_support_files
from grader.problems.yaml_document import KeyPath, YamlDocument
from grader.utils.errors import ProblemError, suggest_close_match
from grader.utils.packages import list_extra_packages
lazy from grader.problems.suites.reading import SuiteFiles, read_suite_files

_CASE_KEYS = ("script", "check", "returns", "round", "one_pass")
_NO_CASES_MESSAGE = "expected at least one entry in `cases` or in `tests`."
_MODULE_PATH = re.compile(r"(?:[^\W\d]\w*/)*[^\W\d]\w*\.py")

type CodeKey = Literal["script", "check"]  # The keys that an entry of `cases` inherits from the problem.


def read_problem_metadata(path: Path) -> ProblemMetadata:
    """Reads the problem file at `path` without parsing its Python, which would take most of the time."""
    document = YamlDocument(path, read_bytes_with_limit(path))
    return _build_metadata(document, convert_document(document, schema.Problem))


def _build_metadata(document: YamlDocument, spec: schema.Problem) -> ProblemMetadata:
    _validate_top_level_keys(document, spec)
    starter = _join_starter_files(spec)
    defines = [spec.function] if spec.function else list(dict.fromkeys(spec.defines or _list_starter_names(starter)))
    metadata: ProblemMetadata = {
        "id": document.path.stem,
        "title": spec.title,
        "function": defines[0] if defines else "",
        "defines": defines,
        "topic": spec.topic,
        "difficulty": spec.difficulty,
        "prerequisites": spec.prerequisites,
        "packages": list_extra_packages(spec.imports),
    }
    definition_names = defines if spec.function else {definition.name for definition in find_definitions(starter)}
    if variables := [name for name in defines if name not in definition_names]:
        metadata["variables"] = variables
    if spec.tests:
        metadata["module"] = spec.module or document.path.stem
    if isinstance(spec.starter, dict):
        metadata["is_package"] = True
    return metadata


def _validate_top_level_keys(document: YamlDocument, spec: schema.Problem) -> None:
    """Raises ProblemError if `spec` lacks a key that its other keys require, or has two that conflict."""
    if not (spec.cases or spec.tests):
        raise document.create_error(("cases",) if "cases" in document.content else (), _NO_CASES_MESSAGE)
    if (spec.function and spec.defines) or (spec.cases and not (spec.function or spec.defines)):
        message = "give either the key `function`, or `defines` for several functions, a class or variables."
        raise document.create_error(("defines",) if spec.defines else (), message)
    for key in ("module", "deselect") if not spec.tests else _CASE_KEYS if not spec.cases else ():
        if key in document.content:
            raise document.create_error((key,), f"it applies only to `{'cases' if spec.tests else 'tests'}`.")
    if spec.tests and not (spec.module or document.path.stem.isidentifier()):
        message = f"the tests cannot import `{document.path.stem}`. Add the key `module`, with the name that they use."
        raise document.create_error(("tests",), message)
    if isinstance(spec.starter, dict) and spec.cases:
        raise document.create_error(("cases",), "the starter is a package, which only `tests` can import.")


def _join_starter_files(spec: schema.Problem) -> str:
    if isinstance(spec.starter, str):
        return spec.starter
    return "\n".join(f"# {path}\n{text.rstrip()}\n" for path, text in spec.starter.items())


def _list_starter_names(starter: str) -> list[str]:
    """Returns the public functions and classes of `starter` or, if it has none, its variables."""
    names = [definition.name for definition in find_definitions(starter) if not definition.indent]
    return [name for name in names or find_assignments(starter) if not name.startswith("_") and name != "main"]


class LoadedProblem:
    """A parsed and validated problem file. In its methods, `entry_index` is an index into the file's `cases`."""

    def __init__(self, files: ProblemFiles) -> None:
        self.id = files.path.stem
        self.files = files
        self.document = YamlDocument(files.path, files.data)
        self.spec = convert_document(self.document, schema.Problem)
        self.metadata = _build_metadata(self.document, self.spec)
        self.module = self.metadata.get("module", "")
        self.is_package = isinstance(self.spec.starter, dict)
        self.starter_text = _join_starter_files(self.spec)
        self.starter_source = self._build_source(self.spec.starter, "starter")
        self.starter = ParsedStarter(self._parse_source(self.starter_source, "starter"))
        self.defines = self.metadata["defines"]
        self.variables = self.metadata.get("variables", [])
        self._validate_defines()
        self.parameters = list(self.starter.get_positional_parameters(self.metadata["function"]))
        self.defaults = self.starter.get_literal_defaults(self.metadata["function"])
        self.reference_source = self._build_source(self._read_reference(), "reference")
        self.reference = self.reference_source.text
        self._validate_reference_signature()
        # Both are indexed by `entry_index`. None stands for the default call, or the default comparison.
        self.scripts = self._parse_code_per_entry("script", ParsedScript)
        self.checks = self._parse_code_per_entry("check", build_checker_source)
        self.argument_types = {}
        if self._has_default_call:
            with self._locate_code_errors("starter"):
                self.argument_types = self.starter.get_argument_types(self.defines[0], self.support_files)
            if not self.spec.permits_import("pandas"):  # The annotation may name another library's DataFrame.
                self.argument_types = {
                    name: argument_type
                    for name, argument_type in self.argument_types.items()
                    if not re.search("'(DataFrame|Series)'", repr(argument_type))
                }
        if self.spec.cases:
            self._validate_cases()
        self._validate_mistakes()
        self._validate_checkpoint()

    def create_error(self, key_path: KeyPath, message: str) -> ProblemError:
        return self.document.create_error(key_path, message)

    @cached_property
    def support_files(self) -> dict[str, bytes]:
        """The content of each support file, keyed by the path at which a solution sees it."""
        try:
            contents = read_support_files(self.files.path, self.spec.files)
        except SupportFileError as error:
            raise self.create_error(("files", error.entry_index), str(error)) from None
        if contents:
            self._validate_support_files(contents)
        return contents

    @cached_property
    def suite_files(self) -> SuiteFiles:
        """The files of `tests`, and those that they load."""
        try:
            return read_suite_files(self.files.path, self.spec.test_entries, self.module)
        except SupportFileError as error:
            raise self.create_error(("tests", error.entry_index), str(error)) from None

    @property
    def sha256(self) -> str:
        """A hash of the problem file, the reference, the support files and the test files."""
        hashes = [hash_support_files(self.support_files)] if self.support_files else []
        if self.spec.tests:
            hashes.append(hash_support_files(self.suite_files.contents))
        if not hashes:
            return self.files.sha256
        return hashlib.sha256(" ".join([self.files.sha256, *hashes]).encode()).hexdigest()

    def bind_arguments(self, entry_index: int, args: dict[str, Any], key_path: KeyPath) -> dict[str, Any]:
        """Validates the names in `args`, and reports errors at `key_path`.

        For a script it returns `args`. For the default call it returns them in the order of the starter's parameters.
        """
        if self.scripts[entry_index]:
            for name in args:
                if not str(name).isidentifier() or name in self.defines:
                    raise self.create_error((*key_path, name), f"`{name}` cannot be a variable of the script.")
            return args
        for name in args:
            if name not in self.parameters:
                suggestion = suggest_close_match(name, self.parameters)
                message = f"`{name}` is not a positional parameter of the starter.{suggestion}"
                raise self.create_error((*key_path, name), message)
        # Trailing parameters with defaults are omitted. A default that precedes an explicit argument must be passed.
        names = list(self.parameters)
        while names and names[-1] in self.defaults and names[-1] not in args:
            names.pop()
        bound_args = {name: args.get(name, self.defaults.get(name, UNSET)) for name in names}
        for name, value in bound_args.items():
            if value is UNSET:
                raise self.create_error(key_path, f"the argument `{name}` is missing.")
        return bound_args

    def get_key_path(self, entry_index: int, key: CodeKey) -> KeyPath:
        """Returns the location of the `key` that applies to the entry: its own, or else the problem's."""
        return ("cases", entry_index, key) if getattr(self.spec.cases[entry_index], key) else (key,)

    def iter_mistake_sources(self, mistake_index: int) -> Iterator[Source]:
        """Yields each variant of a mistake: the reference under each `edit`, then each `code`."""
        mistake = self.spec.mistakes[mistake_index]
        for replacements in mistake.edit if isinstance(mistake.edit, list) else [mistake.edit]:
            source = self.reference_source
            for old_text, new_text in replacements.items():
                texts = [file.text for file in (source, *source.local_modules)]
                counts = [text.count(old_text) for text in texts]
                if sum(counts) != 1:
                    message = f"`{old_text}` must occur once in the reference, but occurs {sum(counts)} times."
                    raise self.create_error(("mistakes", mistake_index, "edit"), message)
                file_index = counts.index(1)
                source = replace_file_text(source, file_index, texts[file_index].replace(old_text, new_text))
            yield source
        if mistake.code and self.is_package:
            raise self.create_error(("mistakes", mistake_index, "code"), "for a package, give an `edit` instead.")
        yield from map(Source, mistake.code if isinstance(mistake.code, list) else [mistake.code])

    def iter_mistake_variants(self, mistake_index: int) -> Iterator[str]:
        """Yields the text of each of `iter_mistake_sources`, for a problem whose solution is one file."""
        return (source.text for source in self.iter_mistake_sources(mistake_index))

    @property
    def _has_default_call(self) -> bool:
        return None in self.scripts

    @contextmanager
    def _locate_code_errors(self, *key_path: str | int) -> Iterator[None]:
        """Converts an AuthorCodeError to a ProblemError at `key_path`."""
        try:
            yield
        except AuthorCodeError as error:
            raise self.create_error(key_path, str(error)) from None

    def _read_reference(self) -> str | dict[str, str]:
        """Returns the `reference` key, or else the decoded reference file or package."""
        if self.spec.reference is not None:
            return self.spec.reference
        path = get_reference_path(self.files.path)
        if self.files.reference is not None:
            return _decode_reference_file(path, self.files.reference)
        directory = path.with_suffix("")
        if not (self.is_package and self.files.reference_modules):
            location = f"the package in {directory}" if self.is_package else path
            raise self.create_error((), f"no reference. Add the key `reference`, or write {location}.")
        return {name: _decode_reference_file(directory / name, data) for name, data in self.files.reference_modules}

    def _build_source(self, code: str | dict[str, str], key: Literal["starter", "reference"]) -> Source:
        if isinstance(code, dict) != self.is_package:
            raise self.create_error((key,), "the starter and the reference must both be packages, or both be one file.")
        if isinstance(code, str):
            return Source(code)
        for path in code:
            if not _MODULE_PATH.fullmatch(path):
                raise self.create_error((key, path), "expected the path of a module in the package, such as `ops.py`.")
        return build_package_source(self.module, {path: Source(text) for path, text in code.items()})

    def _parse_source(self, source: Source, key: Literal["starter", "reference"]) -> ast.Module:
        """Returns the statements of all the files of `source`."""
        statements = []
        for file in (source, *source.local_modules):
            with self._locate_code_errors(key):
                statements += parse_author_code(file.text, f"{key}'s {file.path}" if file.path else key).body
        return ast.Module(statements, [])

    def _parse_code_per_entry[T](self, key: CodeKey, parse: Callable[[str], T]) -> list[T | None]:
        """Applies `parse` to the `key` of each entry of `cases`. An entry without one gets the problem's, or None."""

        def parse_section(section: schema.Problem | schema.CaseEntry, *key_path: str | int) -> T | None:
            source = getattr(section, key)
            with self._locate_code_errors(*key_path, key):
                return parse(source) if source else None

        default = parse_section(self.spec)
        return [parse_section(entry, "cases", index) or default for index, entry in enumerate(self.spec.cases)]

    def _validate_defines(self) -> None:
        starter_names = [*self.starter.definitions, *sorted(self.starter.variables)]
        if self.spec.function in self.starter.variables:
            message = f"`{self.spec.function}` is a variable in the starter. List it in `defines`, and add a `script`."
            raise self.create_error(("function",), message)
        for name in [self.spec.function] if self.spec.function else self.spec.defines:
            if name not in starter_names:
                suggestion = suggest_close_match(name, starter_names)
                key_path = ("function",) if self.spec.function else ("defines", self.spec.defines.index(name))
                raise self.create_error(key_path, f"the starter does not define `{name}`.{suggestion}")

    def _validate_reference_signature(self) -> None:
        """Rejects a reference that has the starter's parameters in a different order."""
        tree = self._parse_source(self.reference_source, "reference")
        parameters = list(ParsedStarter(tree).get_positional_parameters(self.metadata["function"]))
        if self.spec.cases and parameters != self.parameters and sorted(parameters) == sorted(self.parameters):
            order = ", ".join(self.parameters)
            message = f"arguments are passed by position, and the starter has them in another order: {order}."
            raise self.create_error(("reference",), message)

    def _validate_support_files(self, contents: dict[str, bytes]) -> None:
        """Rejects a file that contains a reference of the bank, and a top-level module with a syntax error."""
        sources = [*self._list_reference_texts(), *read_reference_files(self.files.path.parent)]
        references = [source.replace(b"\r\n", b"\n").strip() for source in sources if source.strip()]
        for path, content in contents.items():
            top_level_name = path.split("/")[0]
            file_index = next(index for index, entry in enumerate(self.spec.files) if top_level_name in entry)
            normalized_content = content.replace(b"\r\n", b"\n")
            if self.spec.tests and content in self._list_hidden_test_files():
                raise self.create_error(
                    ("files", file_index), f"{path} has hidden tests, which learners could then read."
                )
            if any(reference in normalized_content for reference in references):
                message = f"{path} contains a reference solution, which learners could then read."
                raise self.create_error(("files", file_index), message)
            if path.endswith(".py") and path == top_level_name:
                with self._locate_code_errors("files", file_index):
                    parse_author_code(content, f"file {path}")

    def _list_reference_texts(self) -> list[bytes]:
        """For a package, it omits the files that are the same in the starter."""
        if not self.is_package:
            return [self.reference.encode()]
        starter_texts = {file.text for file in (self.starter_source, *self.starter_source.local_modules)}
        files = (self.reference_source, *self.reference_source.local_modules)
        return [file.text.encode() for file in files if file.text not in starter_texts]

    def _list_hidden_test_files(self) -> list[bytes]:
        contents = self.suite_files.contents
        hidden_paths = self.suite_files.hidden_targets
        return [content for path, content in contents.items() if path in hidden_paths or b"mark.hidden" in content]

    def _validate_cases(self) -> None:
        entries = self.spec.cases
        names: set[str] = set()
        for entry_index, entry in enumerate(entries):
            self._validate_case_entry(entry_index, entry)
            if entry.name is not None and str(entry.name) in names:
                raise self.create_error(("cases", entry_index, "name"), "another case has this name.")
            names.add(str(entry.name))
        if not any(entry.weight for entry in entries):
            raise self.create_error(("cases", 0, "weight"), "every weight is 0, so there is nothing to score.")
        if sum(entry.generate.count if entry.generate else 1 for entry in entries) > schema.MAX_CASES:
            raise self.create_error(("cases",), f"more than {schema.MAX_CASES:,} cases.")
        if self.spec.returns != "any" and not self._has_default_call:
            message = "`returns` applies only to the default call. Have a script show `type(x).__name__`."
            raise self.create_error(("returns",), message)
        has_tensor_argument = "'tensor'" in repr(list(self.argument_types.values()))  # At any nesting depth.
        if has_tensor_argument and not self.spec.permits_import("torch"):
            raise self.create_error(("starter",), "an argument is annotated as a tensor, so add `torch` to `imports`.")

    def _validate_case_entry(self, entry_index: int, entry: schema.CaseEntry) -> None:
        key_path = ("cases", entry_index)
        has_script = bool(self.scripts[entry_index])
        has_args = entry.args is not None
        if not has_script and (len(self.defines) > 1 or not self.starter.is_function(self.defines[0])):
            message = "with a class, a variable or several functions, the case or the problem needs a `script`."
            raise self.create_error(key_path, message)
        if (has_args and entry.generate) or not (has_args or entry.generate or has_script):
            raise self.create_error(key_path, "a case needs either `args` or `generate`.")
        if entry.generate and entry.expected is not UNSET:
            raise self.create_error((*key_path, "expected"), "generated cases take their values from the reference.")
        if entry.args is not None:
            self.bind_arguments(entry_index, entry.args, (*key_path, "args"))

    def _validate_checkpoint(self) -> None:
        if checkpoint := self.spec.checkpoint:
            if bool(checkpoint.name) == bool(checkpoint.code):
                raise self.create_error(("checkpoint",), "give either `name` or `code`.")
            with self._locate_code_errors("checkpoint", "code"):
                parse_author_code(checkpoint.code or "", "checkpoint")

    def _validate_mistakes(self) -> None:
        mistake_ids: set[str] = set()
        for mistake_index, mistake in enumerate(self.spec.mistakes):
            if mistake.id in mistake_ids:
                raise self.create_error(("mistakes", mistake_index, "id"), "another mistake has this id.")
            if not list(self.iter_mistake_variants(mistake_index)):
                raise self.create_error(("mistakes", mistake_index), "a mistake needs an `edit` or `code`.")
            mistake_ids.add(mistake.id)


def _decode_reference_file(path: Path, content: bytes) -> str:
    try:
        return decode_source(content)
    except SyntaxError, ValueError, LookupError:
        raise ProblemError(f"{path}: it is not valid UTF-8.") from None
