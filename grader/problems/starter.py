"""Reads the signatures in a problem's starter code, and derives each argument's type from its annotation."""

import ast
from collections.abc import Mapping, Sequence

from msgspec import UNSET, UnsetType

from grader.analysis.names import find_variable_names
from grader.models.answer_key import ArgumentType
from grader.problems.annotations import AnnotationResolver, TypeExpression

type _DefaultValue = int | float | str | UnsetType | None

# The keys of both tables are type names in lower case.
_CONTAINERS_BY_TYPE_NAME = {
    **{name: name for name in ("list", "tuple", "set", "frozenset", "deque")},
    **dict.fromkeys(("sequence", "iterable", "collection", "mutablesequence"), "list"),
    **dict.fromkeys(("dict", "mapping", "mutablemapping"), "dict"),
}
_SIZED_DTYPES = "float16 float32 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64 complex64 complex128"
_DTYPES_BY_TYPE_NAME = {
    **{name: name for name in _SIZED_DTYPES.split()},
    **dict.fromkeys(("float_", "double"), "float64"),
    **dict.fromkeys(("int", "int_", "integer", "signedinteger", "intp", "long"), "int64"),
    **dict.fromkeys(("complex", "complexfloating", "cdouble"), "complex128"),
    **dict.fromkeys(("bool", "bool_"), "bool"),
    "single": "float32",
    "half": "float16",
}


class ParsedStarter:
    """In its methods, `name` is the name of a top-level function, class or variable."""

    def __init__(self, tree: ast.Module) -> None:
        self._tree = tree
        self.definitions = {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef | ast.ClassDef)}
        self.variables = find_variable_names(tree.body) - self.definitions.keys()

    def is_function(self, name: str) -> bool:
        return isinstance(self.definitions.get(name), ast.FunctionDef)

    def format_signature(self, name: str) -> str:
        if self.is_function(name):
            return f"def {name}({', '.join(self.get_positional_parameters(name))})"
        return f"class {name}" if name in self.definitions else f"{name} = ..."

    def get_positional_parameters(self, name: str) -> dict[str, ast.expr | None]:
        """Returns the annotation of each positional parameter, by parameter name."""
        node = self.definitions.get(name)
        if not isinstance(node, ast.FunctionDef):
            return {}
        return {parameter.arg: parameter.annotation for parameter in node.args.posonlyargs + node.args.args}

    def get_literal_defaults(self, name: str) -> dict[str, _DefaultValue]:
        """Returns each positional parameter's default, or UNSET for a default that is not a scalar literal."""
        node = self.definitions.get(name)
        if not isinstance(node, ast.FunctionDef):
            return {}
        pairs = zip(reversed(self.get_positional_parameters(name)), reversed(node.args.defaults), strict=False)
        return {parameter: _evaluate_scalar_literal(default) for parameter, default in pairs}

    def get_argument_types(self, name: str, support_files: Mapping[str, bytes]) -> dict[str, ArgumentType]:
        """Returns the type of each argument that needs conversion. Modules in `support_files` may define aliases."""
        resolver = AnnotationResolver(self._tree, support_files)
        type_params = self.definitions[name].type_params if name in self.definitions else []
        argument_types: dict[str, ArgumentType] = {}
        for parameter, annotation in self.get_positional_parameters(name).items():
            if annotation and (
                argument_type := _get_argument_type(resolver.resolve_annotation(annotation, type_params))
            ):
                argument_types[parameter] = argument_type
        return argument_types


def _get_argument_type(annotation: TypeExpression) -> ArgumentType:
    """Returns the conversion that `annotation` requires of a YAML value, or None if it requires none."""
    name = annotation.name
    if name == "union":
        return _get_union_argument_type(annotation.operands)
    if name in ("ndarray", "array"):
        return ["ndarray", _get_ndarray_dtype(annotation)]
    if name == "dataframe":
        return ["DataFrame", ""]
    if name == "series":
        return ["Series", _get_ndarray_dtype(annotation)]
    if name.endswith("tensor"):
        dtype = _get_dtype(name.removesuffix("tensor"), "tensor")  # As in `torch.FloatTensor`.
        if dtype or name == "tensor":
            return ["tensor", dtype]
    if name in _CONTAINERS_BY_TYPE_NAME:
        return _build_container_type_descriptor(_CONTAINERS_BY_TYPE_NAME[name], annotation.operands)
    match annotation.operands:
        case [array_annotation, shape] if shape.is_quoted:  # jaxtyping, as in `Float[Tensor, "batch"]`.
            array_type = _get_argument_type(array_annotation)
            if array_type and array_type[0] in ("ndarray", "tensor"):
                return [array_type[0], _get_dtype(name, array_type[0])]
    return None


def _get_union_argument_type(members: Sequence[TypeExpression]) -> ArgumentType:
    """Returns None if one of `members` accepts a plain list, and otherwise the first conversion among them."""
    member_types = [_get_argument_type(member) for member in members]
    for member, member_type in zip(members, member_types, strict=True):
        if _CONTAINERS_BY_TYPE_NAME.get(member.name) == "list" and not member_type:
            return None
    return next(filter(None, member_types), None)


def _build_container_type_descriptor(container: str, operands: Sequence[TypeExpression]) -> ArgumentType:
    operand_types = [_get_argument_type(operand) for operand in operands]
    if container == "tuple" and len(operands) > 1 and operands[-1].name != "...":
        return ["record", *operand_types]
    element_type = None
    if operand_types:
        element_type = operand_types[-1] if container == "dict" else operand_types[0]
    if container in ("list", "dict") and not element_type:
        return None  # YAML already produces this type.
    return [container, element_type]


def _get_ndarray_dtype(annotation: TypeExpression) -> str:
    """Returns the dtype that an array `annotation` names, or "" to let NumPy infer it.

    A union of float types that includes float64 gives float64.
    """
    scalar_type = annotation.operands[-1] if annotation.operands else TypeExpression()
    if scalar_type.name == "dtype" and scalar_type.operands:
        scalar_type = scalar_type.operands[0]
    members = scalar_type.operands if scalar_type.name == "union" else [scalar_type]
    dtypes = {_get_dtype(member.name, "ndarray") for member in members}
    if "float64" in dtypes and all(dtype.startswith("float") for dtype in dtypes):
        return "float64"
    return dtypes.pop() if len(dtypes) == 1 else ""


def _get_dtype(type_name: str, container: str) -> str:
    """Returns the dtype for a scalar `type_name` in an "ndarray" or "tensor" `container`, or "" if it is unknown."""
    if type_name in ("float", "floating"):
        return "float32" if container == "tensor" else "float64"
    return _DTYPES_BY_TYPE_NAME.get(type_name, "")


def _evaluate_scalar_literal(node: ast.expr) -> _DefaultValue:
    try:
        value = ast.literal_eval(node)
    except ValueError, TypeError:
        return UNSET
    return value if isinstance(value, int | float | str | None) else UNSET
