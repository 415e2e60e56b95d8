"""The global state that a call can read or change, and that both processes must therefore agree on."""

import ctypes
import hashlib
import random
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy
import numpy.random

from grader.sandbox.suite.bridge.value_types import MUTABLE_TYPES


class _Variable(NamedTuple):
    get_value: Callable[[], Any]
    set_value: Callable[[Any], object]
    get_fingerprint: Callable[[], object]  # It changes whenever the value does, and is quick.
    seed: Callable[[int], object] | None = None  # For a random generator.


def _read_fields(instance: object) -> bytes:
    """Returns the C fields of `instance`. Asking a Mersenne Twister for its state would double a message's cost."""
    header_size = object.__basicsize__
    return ctypes.string_at(id(instance) + header_size, type(instance).__basicsize__ - header_size)


def _bind_setting(get_value: Callable[[], Any], set_value: Callable[[Any], object]) -> _Variable:
    return _Variable(get_value, set_value, get_value)


def _bind_generator(
    type_name: str, generator: Any, seed: Callable[[int], object], get_fingerprint: Callable[[], object] | None = None
) -> _Variable:
    mutable_type = MUTABLE_TYPES[type_name]
    get_state = partial(mutable_type.get_state, generator)
    return _Variable(get_state, partial(mutable_type.set_state, generator), get_fingerprint or get_state, seed)


def _list_variables() -> dict[str, _Variable]:
    python_generator, numpy_generator = vars(random)["_inst"], vars(numpy.random.mtrand)["_rand"]
    variables = {
        "random": _bind_generator(
            "random.Random",
            python_generator,
            python_generator.seed,
            lambda: (_read_fields(python_generator), python_generator.gauss_next),
        ),
        "numpy.random": _bind_generator(
            "numpy.RandomState",
            numpy_generator,
            numpy_generator.seed,
            lambda: (_read_fields(numpy_generator), _read_fields(numpy_generator._bit_generator)),
        ),
        "numpy.errors": _bind_setting(lambda: frozendict(numpy.geterr()), lambda modes: numpy.seterr(**modes)),
    }
    if torch := sys.modules.get("torch"):
        torch_generator = torch.default_generator
        variables["torch.random"] = _bind_generator("torch.Generator", torch_generator, torch_generator.manual_seed)
        variables["torch.grad"] = _bind_setting(torch.is_grad_enabled, torch.set_grad_enabled)
        variables["torch.dtype"] = _bind_setting(torch.get_default_dtype, torch.set_default_dtype)
    return variables


class AmbientState:
    """The global random generators, NumPy's error modes, and torch's grad mode and default dtype."""

    def __init__(self) -> None:
        """Both processes must have just been seeded alike."""
        self._variables = _list_variables()
        self._peer_fingerprints = {name: variable.get_fingerprint() for name, variable in self._variables.items()}

    def find_changes(self) -> Iterator[tuple[str, Any]]:
        for name, variable in self._variables.items():
            fingerprint = variable.get_fingerprint()
            if fingerprint != self._peer_fingerprints[name]:
                self._peer_fingerprints[name] = fingerprint
                yield name, variable.get_value()

    def apply_change(self, name: str, value: Any, may_set_generator: Callable[[str], bool]) -> None:
        """A generator that the peer may not set is reseeded from `value`, so that the peer cannot choose its output."""
        variable = self._variables[name]
        variable.set_value(value)
        self._peer_fingerprints[name] = variable.get_fingerprint()
        if variable.seed and not may_set_generator(name):
            digest = hashlib.blake2b(repr(variable.get_value()).encode(), digest_size=4).digest()
            variable.seed(int.from_bytes(digest))
