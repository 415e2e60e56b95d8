"""Expands `~`, `*` and `?` in path arguments, because Windows shells do not."""

import os
from argparse import Action, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
lazy import glob


def expand_home_directory(path: str) -> str:
    """Expand a leading `~` component of `path`, unless a file with that literal name exists."""
    starts_with_home = path.replace(os.sep, "/").partition("/")[0] == "~"
    return os.path.expanduser(path) if starts_with_home and not os.path.lexists(path) else path


def expand_glob(pattern: str) -> list[str]:
    """Return the sorted matches of `pattern`, or `pattern` itself if it names a file or matches nothing."""
    pattern = expand_home_directory(pattern)
    has_wildcard = "*" in pattern or "?" in pattern
    if not has_wildcard or os.path.lexists(pattern):
        return [pattern]
    # Brackets are matched literally: they are common in names such as `hw[1]`, and cmd.exe does not interpret them.
    return sorted(glob.glob(pattern.replace("[", "[[]"), recursive=True)) or [pattern]


def expand_single_path(pattern: str) -> str:
    """Expand `pattern` for an option that takes one path. Several matches are a usage error."""
    paths = expand_glob(pattern)
    if len(paths) > 1:
        raise ArgumentTypeError(f"{pattern!r} matches both {paths[0]!r} and {paths[1]!r}. Name one.")
    return paths[0]


class ExpandPathsAction(Action):
    """Appends the expansion of each pattern to the list of an argument whose `nargs` is "*" or "+"."""

    def __call__(
        self,
        parser: ArgumentParser,
        namespace: Namespace,
        values: Sequence[str] | None,
        option_string: str | None = None,
    ) -> None:
        previous_paths = getattr(namespace, self.dest) or []
        setattr(namespace, self.dest, previous_paths + [*expand_glob(pattern) for pattern in values or ()])
