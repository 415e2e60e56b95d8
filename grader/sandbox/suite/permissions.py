"""What the reference did with the tests, beyond plain data. Another solution is allowed the same and no more."""

from typing import NamedTuple


class GlobalName(NamedTuple):
    """A top-level name of the reference that the tests mention."""

    name: str
    is_star_exported: bool
    # For a library's module, class or function, the tests use their own, which the solution cannot replace.
    library_module: str
    qualified_name: str


class Permissions(NamedTuple):
    global_names: dict[str, list[GlobalName]]  # By module name.
    # Each is an operator at a position in a test, a method of the solution, or an attribute of a library object.
    uses: list[str]
