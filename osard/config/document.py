"""YAML text to plain values, refusing what is oversized or silently ambiguous."""

from pathlib import Path
from typing import Any

import yaml

from osard import limits
from osard.errors import UserError


class _Loader(yaml.BaseLoader):
    """Keeps each value as typed, for the schema to read: the password 0123 is not the number 83."""

    def __init__(self, stream: bytes) -> None:
        super().__init__(stream)
        self._depth = self._nodes = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self._depth += 1
        self._check(self._depth, self.get_mark())
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node

    def _check(self, depth: int, mark: Any) -> None:
        self._nodes += 1
        if depth > limits.CONFIG_DEPTH or self._nodes > 2 * limits.CONFIG_NODES:
            problem = f"more than {limits.CONFIG_DEPTH} levels or {limits.CONFIG_NODES} values"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=mark)

    def plain(self, node: yaml.Node, depth: int = 0) -> Any:
        """Aliases are counted each time they are used, so they cannot multiply a small file."""
        self._check(depth, node.start_mark)
        if isinstance(node, yaml.SequenceNode):
            return [self.plain(item, depth + 1) for item in node.value]
        if isinstance(node, yaml.ScalarNode):
            return None if node.style is None and node.value in ("", "~", "null") else node.value
        mapping: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode) or key.value in mapping:
                problem = (
                    f"the key '{key.value}' is given twice"
                    if isinstance(key.value, str)
                    else "a key must be a word"
                )
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            if key.value == "<<" and isinstance(value, yaml.MappingNode):
                merged |= self.plain(value, depth + 1)
            else:
                mapping[key.value] = self.plain(value, depth + 1)
        return merged | mapping


def read_document(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(limits.CONFIG_BYTES + 1)
        if len(content) > limits.CONFIG_BYTES:
            raise UserError(
                f"{path}: larger than {limits.CONFIG_BYTES} bytes; is it the right file?"
            )
        loader = _Loader(content)
        root = loader.get_single_node()
        document = None if root is None else loader.plain(root)
    except OSError as error:
        raise UserError(f"{path}: cannot be read: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        # PyYAML's own message quotes the line, which may hold a password.
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        problem = error.problem or ""
        if "'\\t'" in problem:
            problem = "a tab; YAML takes spaces only"
        elif "alias" in problem or "tag" in problem:
            problem = "a value that starts with * or ! needs quotes"
        raise UserError(f"{path}: {line}not valid YAML: {problem}") from None
    except yaml.YAMLError:
        raise UserError(f"{path}: not readable as text; save it as UTF-8") from None
    if not isinstance(document, dict | None):
        raise UserError(f"{path}: expected keys such as `sources:` and `mqtt:` at the top")
    return document or {}
