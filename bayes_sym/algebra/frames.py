"""Data that come with labels of their own: frames, and Series with an index."""

from collections.abc import Mapping
from typing import Any

from bayes_sym.errors import ModelError


def _index(value: Any) -> Any:
    """The labels of a pandas Series or frame along its rows. A list's `index` is a method."""
    index = getattr(value, "index", None)
    return index if hasattr(index, "equals") else None


def check_order(values: Mapping[Any, Any]) -> None:
    """Data are paired by position, so the same rows in another order would be paired wrongly."""
    seen: list[tuple[Any, Any]] = []
    for key, value in values.items():
        if (index := _index(value)) is None:
            continue
        for name, other in seen:
            if len(index) != len(other) or index.equals(other):
                continue
            if index.sort_values().equals(other.sort_values()):
                raise ModelError(
                    f"{name} and {key} have the same index in another order. Align them, as with"
                    f" {key}.reindex({name}.index), or pass arrays to pair them by position."
                )
        seen.append((key, index))


def arguments_of(mapping: Any, values: Mapping[str, Any]) -> dict[Any, Any]:
    """The values of a call that takes a mapping or a frame, and keywords."""
    if mapping is None:
        found: dict[Any, Any] = {**values}
    elif hasattr(mapping, "columns"):
        found = {**{name: mapping[name] for name in mapping.columns}, **values}
    elif hasattr(mapping, "keys"):
        found = {**mapping, **values}
    else:
        raise ModelError("give the values by name, as keywords or in a mapping.")
    check_order(found)
    return found
