"""Aliases and type variables in a starter's annotations determine how arguments are converted."""

import ast

import pytest

from grader.problems.scripts import AuthorCodeError
from grader.problems.starter import ParsedStarter
from tests.support import write_file

ARRAY, FLOAT32 = ["ndarray", ""], ["ndarray", "float32"]
MAYBE_ALIAS = "type Maybe[T] = T | None\n"
SUPPORT_FILES = {
    "shapes.py": b"import numpy as np\ntype Vector = np.ndarray",
    "course/__init__.py": b"from .aliases import *",
    "course/aliases.py": b"from . import Matrix as Cycle\nMatrix = NDArray[np.float32]",
}


def resolve_argument_type(source):
    return ParsedStarter(ast.parse(f"{source}: ...")).get_argument_types("f", SUPPORT_FILES).get("x")


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("def f[A: np.ndarray](x: A)", ARRAY),
        ("def f[A: 'np.ndarray'](x: 'list[A]')", ["list", ARRAY]),
        ("def f[A: (np.ndarray, torch.Tensor)](x: A)", ARRAY),
        ("def f[A: (np.ndarray, list)](x: A)", None),
        ("def f[A = np.ndarray](x: A)", ARRAY),
        ("def f[A: np.ndarray = Any](x: A)", ARRAY),
        ("def f[A: np.ndarray, B = A](x: B)", ARRAY),
        ("def f[S: np.float32](x: NDArray[S])", FLOAT32),
        ("def f[S: (np.float32, np.float64)](x: NDArray[S])", ["ndarray", "float64"]),
        ("def f[Tensor](x: Tensor)", None),
        ("A = np.ndarray\ndef f[A](x: A)", None),
        ("A = np.ndarray\ntype B = A\ndef f[A](x: B)", ARRAY),
        (f"{MAYBE_ALIAS}def f(x: Maybe[np.ndarray])", ARRAY),
        (f"{MAYBE_ALIAS}def f(x: Maybe[Maybe[tuple]])", ["tuple", None]),
        (f"{MAYBE_ALIAS}def f(x: np.ndarray | Maybe[list])", None),
        (f"{MAYBE_ALIAS}def f[T: np.ndarray](x: Annotated['Maybe[T]', 'doc'])", ARRAY),
        ("type Batch[T = np.ndarray] = list[T]\ndef f(x: Batch)", ["list", ARRAY]),
        ("type Swap[A, B] = tuple[B, A]\ndef f(x: Swap[int, np.ndarray])", ["record", ARRAY, None]),
        ("type Row[*Ts, B] = tuple[B, *Ts]\ndef f(x: Row[int, str, np.ndarray])", ["record", ARRAY, None, None]),
        ("type Vector[S] = np.ndarray[tuple[int], np.dtype[S]]\ndef f(x: Vector[np.float32])", FLOAT32),
        ("type Array = float | list[Array]\ndef f(x: Array)", None),
        ("Vector = NDArray\ndef f(x: Vector[np.float32])", FLOAT32),
        ("Vector: TypeAlias = 'np.ndarray'\ndef f(x: Vector)", ARRAY),
        ("A = TypeVar('A', bound=np.ndarray)\ndef f(x: A)", ARRAY),
        ("A = typing.TypeVar('A', np.ndarray, torch.Tensor)\ndef f(x: A)", ARRAY),
        ("from typing import TypeVar as V\nA = V('A', default=np.ndarray)\ndef f(x: A)", ARRAY),
        ("T = TypeVar('T')\nMaybe = Optional[T]\ndef f(x: Maybe[np.ndarray])", ARRAY),
        ("T = TypeVar('T')\nL = TypeAliasType('L', list[T], type_params=(T,))\ndef f(x: L[NDArray])", ["list", ARRAY]),
        ("Vector = NewType('Vector', np.ndarray)\ndef f(x: Vector)", ARRAY),
        ("if TYPE_CHECKING:\n    from numpy import ndarray as V\ndef f(x: V)", ARRAY),
        ("try:\n    from numpy import ndarray as V\nexcept ImportError:\n    V = None\ndef f(x: V)", ARRAY),
        ("class Tensor: ...\ndef f(x: Tensor)", None),
        ("class Tensor: ...\ndef f(x: torch.Tensor)", ["tensor", ""]),
        ("from shapes import Vector\ndef f(x: Vector)", ARRAY),
        ("import shapes as s\ndef f(x: s.Vector)", ARRAY),
        ("from course import Matrix\ndef f(x: Matrix)", FLOAT32),
        ("import course.aliases\ndef f(x: course.aliases.Matrix)", FLOAT32),
    ],
)
def test_annotation_resolves_to_argument_type(source, expected):
    assert resolve_argument_type(source) == expected


def test_exponentially_expanding_alias_is_rejected():
    aliases = "".join(f"type A{index + 1} = tuple[A{index}, A{index}]\n" for index in range(25))
    with pytest.raises(AuthorCodeError, match="too large"):
        resolve_argument_type(f"{aliases}def f(x: A25)")


def test_type_parameter_and_imported_alias_convert_arguments_to_arrays(make_problem_grader, tmp_path):
    write_file(tmp_path / "bank" / "aliases.py", MAYBE_ALIAS)
    grade = make_problem_grader(
        function="f",
        files=["aliases.py"],
        starter="import numpy as np\nfrom aliases import Maybe\ndef f[A: np.ndarray](x: A, y: Maybe[np.ndarray]): ...",
        reference="def f(x, y): return x * 2, y * 2",
        cases=[{"args": {"x": [1, 2], "y": [3]}, "expected": [[2, 4], [6]]}],
    )
    assert grade("def f(x, y): return x + x, y + y")["passed"]
