"""Matches a file to the problems that it solves.

The code is searched as text and never parsed, since it may have a syntax error or be crafted to crash a parser.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property, lru_cache
from typing import NamedTuple
lazy import difflib

from grader.models.answer_key import AnswerKey, ProblemMetadata
from grader.models.definitions import (
    CHECKER_MODULES,
    COMMENT_OR_STRING_PATTERN,
    DEFINITION_PATTERN,
    extract_text_cells,
    find_assignments,
    find_definitions,
    is_implemented,
    split_definitions,
)
from grader.models.source import Source
from grader.utils.text import normalize_id

_FILLER_WORD = re.compile(r"my|copy|of|final|solution|sol|answer|submission|v|\d+")
_UUID = re.compile(r"-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_ASSIGNMENT = re.compile(r"^(\w+)[ \t]*=(?!=)(.*)", re.MULTILINE)
_ALIAS = re.compile(r"^[ \t]*((?:\w+(?: *: *\w[^=\n]{0,99})? *=(?!=) *){1,9})(.*[^,\n])$", re.MULTILINE)
_UNCALLED_NAME = re.compile(r"(?<![\w.])(\w+)[ \t]*(?:[,)]|$)")
_FROM_IMPORT = re.compile(r"^(?:lazy[ \t]+)?from[ \t]+[\w.]+[ \t]+import[ \t]+(\([^()]*|.*)", re.MULTILINE)
_IMPORT = re.compile(r"\bfrom[ \t]+([\w.]+)[ \t]*import\b|\bimport[ \t]+([\w., \t]+)")
_CHECKER_PACKAGES = [module.partition(".")[0] for module in CHECKER_MODULES]
_CHECKER_IMPORT = re.compile(
    rf"^[ \t]*(?:lazy )?(?:from +(?:{'|'.join(CHECKER_MODULES)})\b[\w.]* +import +(\([^()]*\)?|.*)"
    rf"|import +((?:{'|'.join(CHECKER_MODULES)})\b[\w. ]*)$)",
    re.MULTILINE,
)
# The assigned name, if any, is in group 1, and the name with which the expression starts is in group 2.
_CALL_OR_ATTRIBUTE = re.compile(r"^[ \t]*+(?:(\w++)[ \t]*=[ \t]*)?(\w++)[.(].*", re.MULTILINE)


class DefinitionCounts(NamedTuple):
    """How many of a problem's required names a file has."""

    implemented: int  # Those whose body is neither a stub nor the starter's.
    defined: int


class ProblemMatcher:
    def __init__(self, problem_ids: Collection[str], get_metadata: Callable[[], Mapping[str, ProblemMetadata]]) -> None:
        """`get_metadata` returns the metadata of each problem, by id.

        It reads the whole bank, so it is called only when a file's name is not enough.
        """
        self.problem_ids = frozenset(problem_ids)
        self._ids_by_normalized_id = {normalize_id(problem): problem for problem in problem_ids}
        self._get_metadata = cache(get_metadata)
        self.match_file_name = lru_cache(maxsize=256)(self._match_file_name)  # Most of a class uses a few file names.

    @cached_property
    def _required_names(self) -> dict[str, list[str]]:
        return {problem: metadata["defines"] for problem, metadata in self._get_metadata().items()}

    @cached_property
    def _required_variables(self) -> dict[str, list[str]]:
        """By problem, for only the problems that have any."""
        metadata_items = self._get_metadata().items()
        return {problem: metadata["variables"] for problem, metadata in metadata_items if "variables" in metadata}

    @cached_property
    def _problems_by_module(self) -> dict[str, list[str]]:
        """The problems that have tests, by the normalized last part of the name that those import."""
        problems_by_module = defaultdict(list)
        for problem, metadata in self._get_metadata().items():
            if "module" in metadata:
                problems_by_module[normalize_id(metadata["module"].rpartition(".")[2])].append(problem)
        return dict(problems_by_module)

    def _find_assigned_variables(self, code: str) -> Collection[str]:
        return _find_answer_assignments(code) if self._required_variables else ()

    def _match_file_name(self, file_name: str) -> str | None:
        """Return the problem that `file_name` names, ignoring case, separators and filler words as in `my GAE-2.py`."""
        return _look_up_file_name(file_name, self._ids_by_normalized_id)

    def match_module_name(self, file_name: str) -> list[str]:
        """Return the problems whose tests import a module with the name of the file, apart from filler words."""
        return list(_look_up_file_name(file_name, self._problems_by_module) or ()) if self._problems_by_module else []

    def match_package_directories(self, directory_names: Iterable[str]) -> list[str]:
        """Return the problems whose solution is a package with one of `directory_names`."""
        if not self._problems_by_module:
            return []
        problems = [*self._problems_by_module.get(normalize_id(name), ()) for name in dict.fromkeys(directory_names)]
        return [problem for problem in problems if "is_package" in self._get_metadata()[problem]]

    def match_file(self, file_name: str, code: str) -> list[str]:
        """Return the problems for the strongest evidence in `file_name` and `code`.

        A weak match, such as a misspelled function, is graded so that the learner is told what is wrong.
        """
        if problem := self.match_file_name(file_name):
            return [problem]
        stripped_code = _extract_answer_code(code)
        top_level_names = _find_top_level_names(stripped_code)
        defined_problems = self._match_defined_names(top_level_names, file_name, self._find_assigned_variables(code))
        module_problems = self.match_module_name(file_name)
        # A name such as `solution` is the module of unrelated problems, so it is weaker evidence than a definition.
        if module_problems and not all(map(_FILLER_WORD.fullmatch, _split_file_name_words(file_name))):
            return module_problems + [problem for problem in defined_problems if problem not in module_problems]
        return (
            defined_problems
            or self._match_defined_names(_find_all_bound_names(stripped_code), file_name)
            or module_problems
            or self.find_problems_in_file_name(file_name)[:1]
            or self._match_misspelled_names(top_level_names)
            or self._match_text_cell_definitions(code)
        )

    def match_assigned_problems(self, file_name: str, code: str, assigned_problems: Collection[str]) -> list[str]:
        """Return the `assigned_problems` that the file may solve, even if `file_name` names another problem."""
        problems = self.match_file(file_name, code)
        if self.may_define_any(code, (problem for problem in assigned_problems if problem not in problems)):
            problems += self.match_definitions(code) + self._match_text_cell_definitions(code)
        return [problem for problem in dict.fromkeys(problems) if problem in assigned_problems]

    def is_solution(self, file_name: str, code: str, answer_key: AnswerKey) -> bool:
        """Return whether the file is named after the problem or defines a required name, which a test does not."""
        if self.match_file_name(file_name) == answer_key["card"]["id"]:
            return True
        if "module" in answer_key["card"] and answer_key["card"]["id"] in self.match_module_name(file_name):
            return True
        return count_required_definitions(code, answer_key).defined > 0

    def may_define_any(self, code: str, problems: Iterable[str]) -> bool:
        """A fast pre-check: return True whenever `match_definitions(code)` would include one of `problems`."""
        return any(name in code for problem in problems for name in self._required_names[problem])

    def match_definitions(self, code: str) -> list[str]:
        """Return the problems whose required names `code` defines at the top level."""
        top_level_names = _find_top_level_names(_extract_answer_code(code))
        return self._match_defined_names(top_level_names, variables=self._find_assigned_variables(code))

    def find_problems_in_file_name(self, file_name: str) -> list[str]:
        """Return the ids in `file_name`, longest first: `gae_rollout` and then `gae` for `hw3_gae_rollout.py`."""
        words = _split_file_name_words(file_name)
        problems = (self._ids_by_normalized_id.get("".join(words[start:end])) for start, end in _iter_word_spans(words))
        return [problem for problem in problems if problem]

    def _match_text_cell_definitions(self, code: str) -> list[str]:
        """Return the problems that the notebook `code` implements in a Markdown or raw cell."""
        definitions = [*find_definitions(cell.text) for cell in extract_text_cells(code)]
        names = [definition.name for definition in definitions if not definition.is_stub]
        return self._match_defined_names(names) if names else []

    def _match_defined_names(
        self, names: Sequence[str], file_name: str = "", variables: Collection[str] = ()
    ) -> list[str]:
        """Return the problems that require any of `names`, or any of `variables` as a variable.

        `file_name` decides between problems with equal names.
        """
        required_names = self._required_names
        name_set = frozenset(names)
        matched_names = {
            problem: name_set.intersection(required)
            for problem, required in required_names.items()
            if not name_set.isdisjoint(required)
        }
        for problem, required in self._required_variables.items():
            if assigned := frozenset(required).intersection(variables):
                matched_names[problem] = assigned.union(matched_names.get(problem, ()))
        complete_problems = {
            problem for problem, matched in matched_names.items() if len(matched) == len(required_names[problem])
        }
        names_of_complete_problems = {*matched_names[problem] for problem in complete_problems}

        problems_by_names: dict[frozenset[str], list[str]] = defaultdict(list)
        for problem, matched in matched_names.items():
            # A partial match counts, unless complete matches of other problems account for all its names.
            if problem in complete_problems or not matched <= names_of_complete_problems:
                problems_by_names[matched].append(problem)
        return [*self._filter_by_file_name(problems, file_name) for problems in problems_by_names.values()]

    def _filter_by_file_name(self, problems: list[str], file_name: str) -> list[str]:
        """Return the one of `problems` whose id is in `file_name`, or all of them if none is."""
        if len(problems) > 1:
            for problem in self.find_problems_in_file_name(file_name):
                if problem in problems:
                    return [problem]
        return problems

    def _match_misspelled_names(self, names: Sequence[str]) -> list[str]:
        """Return the problem for the first of `names` that is close to a required name, or an empty list."""
        problem_by_name = {
            normalize_id(name): problem for problem, required in self._required_names.items() for name in required
        }
        for name in names[:20]:
            if close_names := difflib.get_close_matches(normalize_id(name[:100]), problem_by_name, n=1, cutoff=0.8):
                return [problem_by_name[close_names[0]]]
        return []


def collect_imported_modules(source: Source) -> set[str]:
    """Return the dotted names that `source` or its local modules import. A relative import keeps its leading dots."""
    modules = set()
    for file in (source, *source.local_modules):
        code = _strip_comments_and_strings(file.text).replace("\\\n", " ")
        for from_module, import_list in _IMPORT.findall(code):
            for clause in (from_module or import_list).split(","):
                modules.update(clause.split()[:1])  # Without `as` and the alias.
    return modules


def count_required_definitions(code: str, answer_key: AnswerKey) -> DefinitionCounts:
    """Return how many of the names that `answer_key` requires are implemented and defined in `code`."""
    last_definitions = {definition.name: definition for definition in find_definitions(code)}
    top_level_names = set(_find_top_level_names(_extract_answer_code(code)))
    variables = answer_key["card"].get("variables", [])
    assignments = _find_answer_assignments(code) if variables else {}
    assigned_names = [name for name in variables if name in assignments]
    defined_names = top_level_names.intersection(answer_key["card"]["defines"]).difference(assigned_names)
    # An alias has no definition of its own, and counts as implemented.
    implemented_count = sum(
        name not in last_definitions or is_implemented(last_definitions[name], answer_key) for name in defined_names
    )
    starter = answer_key["lesson"]["starter"]
    implemented_count += sum(_is_answered(name, assignments[name], code, starter) for name in assigned_names)
    return DefinitionCounts(implemented_count, len(defined_names) + len(assigned_names))


def _is_answered(name: str, values: list[str], code: str, starter: str) -> bool:
    """Return whether `code`, which assigns `values` to the variable `name`, does more with it than `starter` does."""
    if values[-1] == "...":
        return False
    mutation = re.compile(rf"\b{name}(?:\.\w+\(|\[| *[-+*/|]=)")
    has_new_mutation = len(mutation.findall(code)) > len(mutation.findall(starter))
    return has_new_mutation or values != find_assignments(starter).get(name)


def uses_without_defining(code: str, answer_key: AnswerKey) -> bool:
    """Return whether `code` mentions a required name and defines none, as a test or a training script does."""
    stripped_code = _strip_comments_and_strings(code)
    required_names = set(answer_key["card"]["defines"])
    defined_names = _find_top_level_names(stripped_code) + _find_definition_names(stripped_code)
    if variables := answer_key["card"].get("variables"):
        defined_names += _find_answer_assignments(code).keys() & variables
    return required_names.isdisjoint(defined_names) and not required_names.isdisjoint(re.findall(r"\w+", stripped_code))


def _strip_comments_and_strings(code: str) -> str:
    return COMMENT_OR_STRING_PATTERN.sub("", code)


def _extract_answer_code(code: str) -> str:
    """Return `code` without comments, strings, and the lines with which a notebook checks itself."""
    return _remove_checker_lines(_strip_comments_and_strings(code))


def _find_answer_assignments(code: str) -> dict[str, list[str]]:
    return find_assignments(_remove_checker_lines(code))


def _remove_checker_lines(code: str) -> str:
    """Return `code` without the imports of `CHECKER_MODULES`, and without statements such as `report = check(gae)`."""
    if not any(package in code for package in _CHECKER_PACKAGES):
        return code
    checker_names = {"grader"}
    for from_clause, import_clause in _CHECKER_IMPORT.findall(code):
        checker_names.update(re.findall(r"\w+", (from_clause or import_clause).partition("#")[0]))

    def remove_checker_use(match: re.Match[str]) -> str:
        if match[2] not in checker_names:
            return match[0]
        checker_names.add(match[1])
        return ""

    return _CALL_OR_ATTRIBUTE.sub(remove_checker_use, _CHECKER_IMPORT.sub("", code))


def _find_top_level_names(stripped_code: str) -> list[str]:
    """Return the outermost functions and classes, even under `try` or `if`, and aliases as in `gae = gae_fast`."""
    names = [definition.name for definition in split_definitions(stripped_code)]
    callable_names = {*names, *_find_imported_names(stripped_code)}
    for targets, value in _ALIAS.findall(stripped_code):
        if not callable_names.isdisjoint(_UNCALLED_NAME.findall(value)):
            names.extend(target.partition(":")[0].strip() for target in targets.split("=")[:-1])
    return list(dict.fromkeys(names))


def _find_definition_names(stripped_code: str) -> list[str]:
    """Return the names of the functions and classes at any depth, and of the top-level lambdas."""
    return [name or lambda_name for name, lambda_name in DEFINITION_PATTERN.findall(stripped_code)]


def _find_imported_names(stripped_code: str) -> list[str]:
    """Return the names in the top-level `from ... import` statements."""
    return [*re.findall(r"\w+", import_list) for import_list in _FROM_IMPORT.findall(stripped_code)]


def _find_all_bound_names(stripped_code: str) -> list[str]:
    """Return the names that are defined at any depth, or are assigned or imported at the top level."""
    assigned_names = [name for name, _ in _ASSIGNMENT.findall(stripped_code)]
    return [*_find_definition_names(stripped_code), *assigned_names, *_find_imported_names(stripped_code)]


def _look_up_file_name[T](file_name: str, values_by_normalized_name: Mapping[str, T]) -> T | None:
    """Return the value for the name that `file_name` consists of, apart from filler words."""
    words = _split_file_name_words(file_name)
    for start, end in _iter_word_spans(words):
        value = values_by_normalized_name.get("".join(words[start:end]))
        if value and all(map(_FILLER_WORD.fullmatch, words[:start] + words[end:])):
            return value
    return None


def _split_file_name_words(file_name: str) -> list[str]:
    """Return the first 16 words and numbers in `file_name`, in lowercase, without its suffixes or a UUID."""
    stem = re.sub(r"(\.(py|ipynb|txt|json|[qr]?md))+$", "", file_name[-255:].casefold())
    return re.findall(r"[^\W\d_]+|\d+", _UUID.sub("", stem))[:16]


def _iter_word_spans(words: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Yield the start and end index of every slice of `words`, longest first."""
    for length in range(len(words), 0, -1):
        for start in range(len(words) - length + 1):
            yield start, start + length
