"""Seeds every source of randomness before each case. A source that is imported later is seeded as it loads."""

import sys
from importlib.machinery import ModuleSpec
from itertools import count
from types import FunctionType, ModuleType
from typing import Any

from grader.sandbox.frames import UNSEEDED

_RANDOM_MODULES = ("random", "numpy.random", "torch")
# Limits on the search for generators inside objects, such as a wrapped environment.
_MAX_SEARCH_DEPTH = 4
_MAX_SEARCHED_ATTRIBUTES = 50

type _AttributePath = tuple[object, ...]  # A file index, a global name, and the attributes that lead to an object.


class RandomSeeder:
    """Seeds global and tracked random generators. It is a meta path finder, so that it sees their modules load."""

    def __init__(self) -> None:
        self._seed = 0
        self._stream_ids = count()
        self._issued_entropy: set[int] = set()
        # Each generator that a global variable holds, and its initial state, which is None if it had no seed.
        self._tracked_generators: dict[_AttributePath, tuple[Any, Any]] = {}

    def seed_all_sources(self, seed: int) -> None:
        """Seeds the global generators with `seed`, and resets the tracked ones."""
        if seed == UNSEEDED:
            return
        self._seed = seed
        self._stream_ids = count(1)
        for name in _RANDOM_MODULES:
            if name in sys.modules:
                self.seed_module(name)
        unseeded_ids = count()
        for generator, state in self._tracked_generators.values():
            if state is None:
                generator.state = type(generator)([seed, next(unseeded_ids), 1]).state
            elif hasattr(generator, "setstate"):
                generator.setstate(state)
            elif hasattr(generator, "set_state"):
                generator.set_state(state)
            else:
                generator.state = state

    def clear_tracked_generators(self) -> None:
        self._tracked_generators = {}

    def store_generator_states(self, value: Any, path: _AttributePath, *, is_reseeded: bool = False) -> None:
        """Stores the state of each generator in `value`, so that no case depends on the code that ran before it.

        `is_reseeded` replaces a state that is already stored, as after `generator.manual_seed(0)`.
        """
        if is_reseeded:
            tracked = self._tracked_generators.items()
            self._tracked_generators = {key: entry for key, entry in tracked if entry[0] is not value}
        type_name = type(value).__module__, type(value).__name__
        if type_name == ("random", "Random"):
            self._store_state(path, value, value.getstate())
        elif type_name in (("numpy.random.mtrand", "RandomState"), ("torch._C", "Generator")):
            self._store_state(path, value, value.get_state())
        elif type_name == ("numpy.random._generator", "Generator"):
            bit_generator = value.bit_generator
            entropy = getattr(bit_generator._seed_seq, "entropy", None)
            is_unseeded = isinstance(entropy, int) and entropy in self._issued_entropy
            self._store_state(path, bit_generator, None if is_unseeded else bit_generator.state)
        elif len(path) <= _MAX_SEARCH_DEPTH:
            for name, member in _list_members(value):
                self.store_generator_states(member, (*path, name), is_reseeded=is_reseeded)

    def _store_state(self, path: _AttributePath, generator: object, state: object) -> None:
        if all(generator is not tracked for tracked, _ in self._tracked_generators.values()):
            self._tracked_generators[path] = generator, state

    def _issue_entropy(self, bit_count: int = 0) -> int:
        """Returns a deterministic seed, different on each call, for a generator that is created without one."""
        entropy = next(self._stream_ids) << 64 | self._seed
        self._issued_entropy.add(entropy)
        return entropy

    def seed_module(self, name: str) -> None:
        """Seeds the global generator of the loaded module `name`, and makes its unseeded generators deterministic."""
        module: Any = sys.modules[name]
        if name == "torch":
            module.default_generator.manual_seed(self._seed)
        elif name == "numpy.random":
            module.bit_generator.randbits = self._issue_entropy
            module.mtrand._rand.seed(self._seed)
        else:
            if not hasattr(module.Random.seed, "__wrapped__"):
                self._patch_random_seed(module)
            module._inst.seed(self._seed)

    def _patch_random_seed(self, random: Any) -> None:
        """Makes `random.Random.seed` use `_issue_entropy` when it gets no seed."""
        original_seed = random.Random.seed

        def seed(generator: object, a: object = None, version: int = 2) -> None:
            original_seed(generator, self._issue_entropy() if a is None else a, version)

        vars(seed)["__wrapped__"] = original_seed
        random.Random.seed = seed
        random.seed = random._inst.seed

    def find_spec(self, name: str, path: Any = None, target: object = None) -> ModuleSpec | None:
        if name not in _RANDOM_MODULES:
            return None
        for finder in sys.meta_path:
            if finder is not self and (spec := finder.find_spec(name, path)):
                spec.loader = _SeedingLoader(spec.loader, self)  # type: ignore[assignment]
                return spec
        return None


def _list_members(value: object) -> list[tuple[object, object]]:
    """Returns the attributes of `value` with their names, or its default arguments if it is a function."""
    if type(value) is FunctionType:
        return [*enumerate(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).items()]
    if type(value) is ModuleType:
        return []
    try:
        attributes = object.__getattribute__(value, "__dict__")
    except AttributeError:
        return []
    return list(attributes.items()) if len(attributes) <= _MAX_SEARCHED_ATTRIBUTES else []


class _SeedingLoader:
    """Wraps a module's `loader`, and seeds the module once it has been executed."""

    def __init__(self, loader: Any, seeder: RandomSeeder) -> None:
        self._loader = loader
        self._seeder = seeder

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._loader.exec_module(module)
        self._seeder.seed_module(module.__name__)


SEEDER = RandomSeeder()  # A singleton, since the generators that it seeds are global to the process.
