"""A loaded YAML file that can attach a file name and line number to an error about any of its keys."""

from functools import cached_property
from pathlib import Path

import yaml
from yaml.reader import Reader

from grader.problems.yaml_loader import YamlLoadError, YamlParser, load_yaml
from grader.utils.errors import ProblemError

type KeyPath = tuple[str | int, ...]  # Mapping keys and list indices, from the root of the document.

# The parser's messages do not mention these causes. The first one that occurs near the error is used.
_SYNTAX_HINTS = {
    b"\t": " Indent with spaces, not tabs.",
    b"\xc2\xa0": " There is a no-break space here or on the line before. Type a plain one.",
    b"`": " Quote text that starts with a backtick, and leave out any code fence around the file.",
    b": ": " Check the indentation, and quote text that has a colon in it.",
}


class YamlDocument:
    def __init__(
        self, path: Path, data: bytes, *, as_text: bool = False, replace_no_break_spaces: bool = False
    ) -> None:
        """Loads `data`, the UTF-8 or UTF-16 content of `path`. Raises ProblemError if it is not valid YAML.

        `as_text` keeps every non-empty scalar as a string. `replace_no_break_spaces` is for text that was pasted from
        a web page or an email: YAML does not treat U+00A0 as whitespace.
        """
        self.path = path
        self.as_text = as_text
        try:
            if replace_no_break_spaces:
                data = data.decode(Reader(data).encoding).replace("\N{NO-BREAK SPACE}", " ").encode()
            self.content = load_yaml(data, as_text=as_text)
        except yaml.MarkedYAMLError as error:
            line_index = error.problem_mark.line if error.problem_mark else 0
            hint = _get_syntax_hint(data, line_index)
            raise self._create_error_at_line(line_index, f"invalid YAML: {error.problem}.{hint}") from None
        except yaml.YAMLError, UnicodeError:
            raise ProblemError(f"{path}: it is not text in UTF-8. Save it as UTF-8.") from None
        except YamlLoadError as error:
            raise self._create_error_at_line(error.line_index, str(error)) from None
        self._data = data

    @cached_property
    def _root_node(self) -> yaml.Node | None:
        root: yaml.Node | None = yaml.compose(self._data, YamlParser)
        return root

    def create_error(self, key_path: KeyPath, message: str) -> ProblemError:
        """Returns an error that prefixes `message` with the file, the line of `key_path` and the path's labels."""
        node, content = self._root_node, self.content
        line_index = 0
        labels: list[str] = []
        for key in key_path:
            if isinstance(node, yaml.MappingNode):
                matches = [entry for entry in node.value if entry[0].value == str(key)]
                key_node, node = matches[-1] if matches else (None, None)
                if key_node:
                    line_index = key_node.start_mark.line
                content = content.get(key)
                labels.append(str(key))
            elif isinstance(node, yaml.SequenceNode) and isinstance(key, int):
                item_node = node.value[key]
                node, content = item_node, content[key]
                line_index = item_node.start_mark.line
                list_label = labels.pop() if labels else ""
                labels.append(list_label + _format_item_label(key, content))
        if labels:
            message = f"{'.'.join(labels)}: {message}"
        return self._create_error_at_line(line_index, message)

    def _create_error_at_line(self, line_index: int, message: str) -> ProblemError:
        return ProblemError(f"{self.path}:{line_index + 1}: {message}")


def _format_item_label(index: int, item: object) -> str:
    """Returns `[index]`, followed by the `name` or `id` of `item` if it has one."""
    if isinstance(item, dict) and (name := item.get("name") or item.get("id")):
        return f'[{index}] ("{name}")'
    return f"[{index}]"


def _get_syntax_hint(data: bytes, line_index: int) -> str:
    """Searches line `line_index` and the line before it, since the parser may report an error one line late."""
    nearby_lines = b"\n".join(data.splitlines()[max(0, line_index - 1) : line_index + 1])
    return next((hint for marker, hint in _SYNTAX_HINTS.items() if marker in nearby_lines), "")
