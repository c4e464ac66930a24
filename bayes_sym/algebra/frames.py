"""Data that come with labels of their own: frames, and Series with an index."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

from bayes_sym.errors import ModelError


def axes_of(value: Any) -> tuple[Any, ...]:
    """The index of a pandas Series; the index and the columns of a frame."""
    axes = getattr(value, "axes", ())
    return tuple(axes) if isinstance(axes, list) else ()


def labelled(value: Any) -> Any:
    """A Series with labels of its own, such as value_counts() gives, as a mapping from them."""
    axes = axes_of(value)
    return value.to_dict() if len(axes) == 1 and type(axes[0]).__name__ != "RangeIndex" else value


def _is_shuffled(first: Any, second: Any) -> bool:
    """Do they share labels, yet not match? A plain shift is a lag, which is meant."""
    if len(first) != len(second) or first.equals(second):
        return False
    if not (first.is_unique and second.is_unique):
        return bool(first.value_counts().to_dict() == second.value_counts().to_dict())
    places = second.get_indexer(first).tolist() if first.nlevels == second.nlevels else []
    shifts = [place - k for k, place in enumerate(places) if place >= 0]
    return bool(shifts) and (len(set(shifts)) > 1 or len(shifts) + abs(shifts[0]) != len(first))


def check_pairing(name: str, first: Any, other: str, second: Any) -> None:
    """Data are paired by position, so their labels must not say otherwise."""
    if _is_shuffled(first, second):
        raise ModelError(
            f"{name} and {other} have their labels in another order, or only some in common. Align"
            " them, as with reindex() or in one frame, or pass arrays to pair them by position."
        )


def check_ascending(name: str, labels: Any) -> None:
    """Numbers as labels say which entry is which, and so does the position."""
    if labels.dtype.kind in "iuf" and not labels.is_monotonic_increasing:
        raise ModelError(
            f"the entries of {name} are read by position, but their labels are out of order. Sort"
            " them with sort_index(), or pass an array to take them as they stand."
        )


def arguments_of(mapping: Any, values: Mapping[str, Any]) -> dict[Any, Any]:
    """The values of a call that takes a mapping or a frame, and keywords."""
    if mapping is None:
        return {**values}
    if hasattr(mapping, "columns"):
        return {**{name: mapping[name] for name in mapping.columns}, **values}
    if not hasattr(mapping, "keys"):
        raise ModelError("give the values by name, as keywords or in a mapping.")
    return {**mapping, **values}


def paired_arguments(mapping: Any, values: Mapping[str, Any]) -> dict[Any, Any]:
    """The same, for arrays that broadcast against each other."""
    found = arguments_of(mapping, values)
    axes = [(str(key), own) for key, value in found.items() for own in axes_of(value)]
    for (name, first), (other, second) in combinations(axes, 2):
        if name != other:
            check_pairing(name, first, other, second)
    return found
