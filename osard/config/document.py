"""YAML text to plain values, refusing what is oversized or silently ambiguous.

Any stretch of a mistyped file may be a password, so an error here gives a line and never its text.
"""

import re
from pathlib import Path
from typing import Any

import yaml

from osard import limits
from osard.errors import UserError

QUOTE_IT = "a password or other value with any of ! & * # , : [ ] { } needs quotes"
TEXT_TAG = "tag:yaml.org,2002:str"
# These are never shown, or are checked by the schema. Any other value may be logged or published.
MAY_HOLD_A_LOGIN = ("url", "password", "username", "host", "public_urls", "clip_url")


class _MistakeError(Exception):
    def __init__(self, problem: str, mark: Any) -> None:
        super().__init__(f"line {mark.line + 1}: {problem}")


def _is_nothing(node: Any) -> bool:
    is_plain = isinstance(node, yaml.ScalarNode) and node.style is None
    return is_plain and node.value in ("", "~", "null")


class _Loader(yaml.BaseLoader):
    """Keeps each value as typed, for the schema to read: the password 0123 is not the number 83."""

    def __init__(self, stream: bytes) -> None:
        super().__init__(stream)
        self._depth = self._nodes = 0
        self._idle_anchors: dict[str, Any] = {}

    def document(self) -> Any:
        root = self.get_single_node()
        for mark in self._idle_anchors.values():
            raise _MistakeError(f"nothing refers to the anchor after &; {QUOTE_IT}", mark)
        return None if root is None else self._plain(root, None, 0)

    def parse_flow_mapping_empty_value(self) -> Any:
        problem = f"inside braces, write `key: value` between commas; {QUOTE_IT}"
        raise _MistakeError(problem, self.get_mark())

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()  # type: ignore[no-untyped-call]
        if isinstance(event, yaml.AliasEvent):
            self._idle_anchors.pop(event.anchor or "", None)
        elif isinstance(event, yaml.ScalarEvent):
            self._check_scalar(event)
        self._depth += 1
        self._count(self._depth, event.start_mark)
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node

    def _check_scalar(self, event: Any) -> None:
        """YAML takes these for something else than the value that was meant."""
        if event.tag not in (None, TEXT_TAG):
            raise _MistakeError(f"YAML reads ! as a tag; {QUOTE_IT}", event.start_mark)
        if event.anchor:
            self._idle_anchors[event.anchor] = event.start_mark
        if event.style is None and event.end_mark.line > event.start_mark.line:
            problem = "it is indented further than the line before, or a comma is missing"
            raise _MistakeError(problem, event.end_mark)

    def _count(self, depth: int, mark: Any) -> None:
        self._nodes += 1
        if depth > limits.CONFIG_DEPTH or self._nodes > 2 * limits.CONFIG_NODES:
            problem = f"more than {limits.CONFIG_DEPTH} levels or {limits.CONFIG_NODES} values"
            raise _MistakeError(problem, mark)

    def _plain(self, node: yaml.Node, key: str | None, depth: int) -> Any:
        """Aliases are counted each time they are used, so they cannot multiply a small file."""
        self._count(depth, node.start_mark)
        if isinstance(node, yaml.SequenceNode):
            return [self._plain(item, key, depth + 1) for item in node.value]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, depth)
        if key not in MAY_HOLD_A_LOGIN:
            _refuse_address(node)
        mark: Any = node.end_mark
        if key == "password" and not node.value and re.match(r" +#\S", mark.buffer[mark.pointer :]):
            raise _MistakeError(f"YAML reads # as a comment; {QUOTE_IT}", mark)
        return None if _is_nothing(node) else node.value

    def _mapping(self, node: yaml.MappingNode, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise _MistakeError("a key must be a word", key.start_mark)
            if key.value in mapping:
                raise _MistakeError("this key is given twice", key.start_mark)
            _refuse_address(key)
            if key.value == "<<" and isinstance(value, yaml.MappingNode):
                merged |= self._plain(value, None, depth + 1)
            else:
                mapping[key.value] = self._plain(value, key.value, depth + 1)
        return merged | mapping


def _refuse_address(node: yaml.Node) -> None:
    if "://" in node.value or "@" in node.value.partition(":")[2]:
        raise _MistakeError(
            "this looks like a stream's address; name the source, and put it under `url`",
            node.start_mark,
        )


def read_document(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            return parse_document(file.read(limits.CONFIG_BYTES + 1), str(path))
    except OSError as error:
        raise UserError(f"{path}: cannot be read: {error.strerror}") from None


def parse_document(content: bytes, where: str) -> dict[str, Any]:
    if len(content) > limits.CONFIG_BYTES:
        raise UserError(f"{where}: larger than {limits.CONFIG_BYTES} bytes; is it the right file?")
    try:
        document = _Loader(content).document()
    except _MistakeError as error:
        raise UserError(f"{where}: {error}") from None
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        problem = (
            "a tab; YAML takes spaces only"
            if "'\\t'" in (error.problem or "")
            else f"check its indentation, colons and brackets; {QUOTE_IT}"
        )
        raise UserError(f"{where}: {line}not valid YAML: {problem}") from None
    except yaml.YAMLError:
        raise UserError(f"{where}: not readable as text; save it as UTF-8") from None
    except (ValueError, OverflowError):
        raise UserError(f"{where}: a value with \\ needs single quotes, not double") from None
    if not isinstance(document, dict | None):
        raise UserError(f"{where}: expected keys such as `sources:` and `mqtt:` at the top")
    return document or {}
