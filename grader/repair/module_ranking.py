"""Selects the modules of a package that the repair search tries. A fix lies within one module."""

from collections.abc import Mapping, Sequence

from grader.models.definitions import find_definitions
from grader.models.results import Result
from grader.models.source import Source

_MAX_SEARCHED_MODULES = 3


def rank_modules(files: Sequence[Source], starter_files: Mapping[str, str], result: Result) -> list[int]:
    """Returns the indices of the modules to search: the learner's own work, first those that the failures mention."""
    failures = " ".join(
        f"{case.get('call', '')} {case.get('places', '')}" for case in result["cases"] if case["status"] != "passed"
    )

    def count_mentions(index: int) -> int:
        names = (f"{definition.name}(" for definition in find_definitions(files[index].text))
        return sum(map(failures.count, [repr(files[index].path), *names]))

    starter_texts = set(starter_files.values())
    indices = [index for index, file in enumerate(files) if file.text.strip() and file.text not in starter_texts]
    return sorted(indices, key=count_mentions, reverse=True)[:_MAX_SEARCHED_MODULES]
