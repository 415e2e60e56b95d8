"""Formats problem and assignment files, and writes files without overwriting any."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from grader.authoring.scaffold import SCHEMA_FILENAME, require_nonexistent_path


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        """Text of several lines is a block. Other text is quoted unless it is a word, since `1e5` would be a number."""
        is_word = data[:1].isalpha() and data.lower() not in ("none", "inf", "nan")
        return self.represent_scalar("tag:yaml.org,2002:str", data, "|" if "\n" in data else None if is_word else "'")

    def analyze_scalar(self, scalar: str) -> Any:
        """PyYAML refuses a block that has a tab or a trailing space, though YAML allows both."""
        stripped = "\n".join(line.replace("\t", " ").rstrip(" ") for line in scalar.split("\n"))
        analysis = super().analyze_scalar(scalar)
        if scalar.endswith("\n") and scalar[0] != "\t":
            analysis.allow_block |= super().analyze_scalar(stripped).allow_block
        return analysis


_Dumper.add_representer(str, _Dumper.represent_str)


def format_yaml(keys: Mapping[str, Any]) -> bytes:
    """Returns a YAML mapping of those `keys` whose values are not empty."""
    document = {key: value for key, value in keys.items() if value not in (None, [], {})}
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120).encode(errors="replace")


def format_problem(keys: Mapping[str, Any]) -> bytes:
    return f"# yaml-language-server: $schema={SCHEMA_FILENAME}\n".encode() + format_yaml(keys)


def write_files(directory: Path, contents: Mapping[str, bytes]) -> None:
    """Writes `contents` by relative path. Raises GraderError, and writes nothing, if any of the paths exists."""
    for name in contents:
        require_nonexistent_path(directory / name)
    for name, content in contents.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        with (directory / name).open("xb") as file:
            file.write(content)
