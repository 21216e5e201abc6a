"""JSON objects whose keys are attributes."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any


class Record:
    """A report, or a part of one. A key that the JSON leaves out reads as empty, or as None."""

    def __init__(self, json: dict[str, Any]) -> None:
        self._json = json

    def to_dict(self) -> dict[str, Any]:
        """The JSON as sfit wrote it."""
        return copy.deepcopy(self._json)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._json == other._json

    def __repr__(self) -> str:
        keys = ", ".join(f"{name}={value!r}" for name, value in self._json.items())
        return f"{type(self).__name__}({keys})"


class Printable(Record):
    def __str__(self) -> str:
        return str(self._json["text"]).removesuffix("\n")


class _Key:
    def __init__(self, kind: type[Record] | None, absent: Callable[[], object]) -> None:
        self.kind, self.absent = kind, absent

    def __set_name__(self, owner: type[Record], name: str) -> None:
        self.name = name.removesuffix("_")  # `from` is a keyword

    def __get__(self, record: Record | None, owner: type[Record] | None = None) -> object:
        if record is None:
            return self
        value = record._json.get(self.name)
        if value is None:
            return self.absent()
        if self.kind is None:
            return value
        return [self.kind(item) for item in value] if isinstance(value, list) else self.kind(value)


def json_key(kind: type[Record] | None = None, absent: Callable[[], object] = lambda: None) -> Any:
    """The attribute for the JSON key of its name. `kind` is the class of its value, or of each item."""
    return _Key(kind, absent)
