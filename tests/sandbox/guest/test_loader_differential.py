"""A function's result under grader equals its result under plain Python."""

import random
import re
import textwrap
from pathlib import Path

from grader.sandbox import frames
from grader.sandbox.protocol import Program
from grader.sandbox.session import SandboxSession
from grader.submissions.reading import parse_source
from tests.sandbox.guest.plain_python import run_in_plain_python
from tests.support import make_notebook_json, write_file

# Each fragment defines `result()`. No two bind the same name to different objects.
_, *_NAMES_AND_CODE = re.split(
    r"(?m)^### (.*)\n", Path(__file__).with_name("fragments.txt").read_text(encoding="utf-8")
)
FRAGMENTS = dict(zip(_NAMES_AND_CODE[::2], _NAMES_AND_CODE[1::2], strict=True))
HEADERS = ["", '"""The module docstring."""\n', "from __future__ import annotations\n"]
BLOCK_TEMPLATES = [
    "if True:\n{}",
    "if not __debug__:\n    import abc\nelse:\n{}",
    "try:\n{}except ZeroDivisionError:\n    def unreachable(): pass\n",
    "try:\n    import missing_package\nexcept ImportError:\n{}",
    "with memoryview(b''):\n{}",
    "for _once in [0]:\n{}",
    "match 1:\n  case 1:\n{}",
]
ENTRY_POINT = """
def f():
    outcomes = []
    for function in [{}]:
        try:
            outcomes.append(repr(function()))
        except Exception as error:
            outcomes.append(type(error).__name__)
    return repr((outcomes, "unreachable" in globals(), "abc" in globals()))
"""


def compose_program(names, generator):
    """Returns the cells of a program that has these fragments, some of them inside a compound statement."""
    cells = [generator.choice(HEADERS)]
    for index, name in enumerate(names):
        code = re.sub(r"\bresult\b", f"result_{index}", FRAGMENTS[name])
        if len(names) > 1 and "lazy " not in code and generator.random() < 0.5:
            code = generator.choice(BLOCK_TEMPLATES).format(textwrap.indent(code, "    "))
        cells.append(code)
    return [*cells, ENTRY_POINT.format(", ".join(f"result_{index}" for index in range(len(names))))]


def run_in_sandbox(sandbox, filename, text):
    program = Program(parse_source(filename, text.encode()), ("f",), ("numpy",), 10, 1024, 2**20)
    with SandboxSession(sandbox, program) as session:
        (result,) = session.run_calls([frames.pack_call([])])
        return result, session.load_program().skipped_statements


def test_generated_programs_give_the_same_results_as_plain_python(grader, tmp_path):
    generator = random.Random(0)
    selections = [[name] for name in FRAGMENTS] + [generator.sample(list(FRAGMENTS), 3) for _ in range(250)]
    programs = [compose_program(names, generator) for names in selections]
    paths = [write_file(tmp_path / f"program_{index}.py", "".join(cells)) for index, cells in enumerate(programs)]
    differences = []
    for index, expected in enumerate(run_in_plain_python(paths)):
        cells = programs[index]
        is_notebook = index >= len(FRAGMENTS) and index % 3 == 0
        file = ("hw.ipynb", make_notebook_json(*cells)) if is_notebook else ("hw.py", "".join(cells))
        result, skips = run_in_sandbox(grader.get_sandbox(), *file)
        if result.value != expected or skips:
            differences.append((paths[index].name, selections[index], expected, result.value or result, skips))
    assert not differences, "\n".join(map(str, differences))
