"""Selects the other files of a learner that their solution may import, for both `check` and `grade`.

Code is never parsed outside the sandbox, so a file is selected if its name occurs as a word in the solution, or in
another selected file. That covers `import`, `%run` and `importlib`.
"""

import re
from collections.abc import Callable, Container, Iterable, Mapping
from functools import partial

from grader.models.source import Source
from grader.submissions.reading import UnreadableFileError

MAX_LOCAL_MODULES = 200
MAX_LOCAL_MODULE_BYTES = 8 * 2**20  # For all the modules of one solution.

WORD_PATTERN = re.compile(r"\w+")
_RELATIVE_IMPORT = re.compile(r"\bfrom[ \t]+\.")

# Takes the words in the code selected so far. Returns the path of each candidate file and a function that reads it.
type FileLister = Callable[[Container[str]], Iterable[tuple[str, Callable[[], Source]]]]


def attach_submitted_files(source: Source, path: str, files: Mapping[str, Source]) -> Source:
    """Return `source` with its `path`, and with the `files` that it may import as its local modules.

    `files` is all the code of one learner, by path with forward slashes.
    """
    if files.keys() <= {path}:
        return source._replace(path=path)
    readers = [(file_path, partial(files.__getitem__, file_path)) for file_path in files]
    return attach_local_modules(source, path, lambda _words: readers)


def attach_local_modules(source: Source, path: str, list_files: FileLister) -> Source:
    """Return `source` with its `path`, and with the files from `list_files` that it may import, transitively."""
    modules = list(source.local_modules)  # Those that a notebook writes with `%%writefile`.
    visited_paths = {path, *(module.path for module in modules)}
    words = _extract_words(source.text, path)
    for module in modules:
        words |= _extract_words(module.text, module.path)

    remaining_bytes = MAX_LOCAL_MODULE_BYTES
    while True:
        readers = {
            module_path: read_module
            for module_path, read_module in list_files(words)
            if module_path not in visited_paths and _is_module_mentioned(module_path, words)
        }
        if not readers:
            return source._replace(path=path, local_modules=tuple(modules))
        visited_paths.update(readers)
        for module_path in sorted(readers):
            try:
                module = readers[module_path]()
            except UnreadableFileError:
                continue
            if len(modules) < MAX_LOCAL_MODULES and len(module.text) <= remaining_bytes:
                remaining_bytes -= len(module.text)
                modules.append(module._replace(path=module_path, local_modules=()))
                words |= _extract_words(module.text, module_path)


def _extract_words(code: str, path: str) -> set[str]:
    """Return the words in `code`. A relative import adds the packages in `path`, which it names implicitly."""
    words = set(WORD_PATTERN.findall(code))
    if _RELATIVE_IMPORT.search(code):
        words.update(path.split("/")[:-1])
    return words


def _is_module_mentioned(path: str, words: Container[str]) -> bool:
    """Return whether `words` has the name of the module or package that the file `path` defines."""
    module_path = path.rpartition(".")[0].removesuffix("/__init__")
    return module_path.rpartition("/")[2] in words
