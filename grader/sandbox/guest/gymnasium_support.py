"""Prepares Gymnasium in the same way for every sandbox."""

import importlib
from typing import Any


def replace_async_vector_env(vector: Any) -> None:
    """Make `AsyncVectorEnv` of the module `gymnasium.vector` sequential, since a solution cannot start processes."""

    class AsyncVectorEnv(vector.SyncVectorEnv):  # type: ignore[misc]
        def __init__(self, env_fns: Any, shared_memory: bool = True, copy: bool = True, **options: Any) -> None:
            for process_option in ("context", "daemon", "worker"):
                options.pop(process_option, None)
            super().__init__(env_fns, copy, **options)

    vector.AsyncVectorEnv = AsyncVectorEnv


def preload_environments() -> None:
    """Import the environments that need no other package, which `gymnasium.make` would import on first use."""
    for name in ("classic_control", "toy_text"):
        importlib.import_module(f"gymnasium.envs.{name}")
