"""Tensors nested in tuples, lists, dicts and dataclasses, and taking some of their rows.

A *layout* has the nesting of its value. Each leaf is the dimension that holds the rows, or None for something that all
rows share.
"""

import copy
import dataclasses
from collections.abc import Callable, Iterator, Mapping, MutableMapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

Layout = Any
ARRAYS = (Tensor, np.ndarray)


def parts_of(value: Any) -> Mapping[Any, Any] | None:
    """None unless it is a container."""
    if isinstance(value, tuple | list):
        return dict(enumerate(value))
    if isinstance(value, Mapping):
        return value
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return None


def with_parts(value: Any, parts: dict[Any, Any]) -> Any:
    """A container of the same type."""
    if isinstance(value, tuple | list):
        return type(value)(*parts.values()) if hasattr(value, "_fields") else type(value)(parts.values())
    if isinstance(value, Mapping) and not isinstance(value, MutableMapping):
        return parts
    result = copy.copy(value)
    for key, part in parts.items():
        if isinstance(result, MutableMapping):
            result[key] = part
        else:
            object.__setattr__(result, key, part)
    return result


def arrays_in(value: Any) -> Iterator[Any]:
    if isinstance(value, ARRAYS):
        yield value
    elif parts := parts_of(value):
        for part in parts.values():
            yield from arrays_in(part)


def tensors_in(value: Any) -> list[Tensor]:
    return [array for array in arrays_in(value) if isinstance(array, Tensor)]


def map_tensors(function: Callable[[Tensor], Any], value: Any) -> Any:
    if isinstance(value, Tensor):
        return function(value)
    parts = parts_of(value)
    return with_parts(value, {key: map_tensors(function, part) for key, part in parts.items()}) if parts else value


def shapes_in(value: Any) -> Any:
    """Hashable, and equal for two batches that can be treated alike."""
    if isinstance(value, ARRAYS):
        return value.shape
    if isinstance(value, tuple | list):
        return tuple(map(shapes_in, value))
    parts = parts_of(value)
    return parts and tuple((key, shapes_in(part)) for key, part in parts.items())


def layout_of(value: Any, rows: int, dims: Sequence[int], shares_squares: bool) -> Layout:
    """An array's rows are on the first of `dims` that is long enough. A list may have an item for each row."""
    if isinstance(value, ARRAYS):
        if shares_squares and tuple(value.shape) == (rows, rows):
            return None
        return next((dim for dim in dims if dim < value.ndim and value.shape[dim] == rows), None)
    parts = parts_of(value)
    if not parts:
        return None
    layouts = {key: layout_of(part, rows, dims, shares_squares) for key, part in parts.items()}
    has_items = type(value) in (list, tuple) and len(value) == rows and not all(map(has_rows, layouts.values()))
    is_arguments = isinstance(value, tuple) and has_rows(layouts)
    return 0 if has_items and not is_arguments else layouts


def has_rows(layout: Layout) -> bool:
    return any(map(has_rows, layout.values())) if isinstance(layout, dict) else layout is not None


def placed(value: Any, layout: Layout) -> Iterator[tuple[Any, int | None]]:
    """Each leaf, with the dimension of its rows."""
    if isinstance(layout, dict):
        for key, part in (parts_of(value) or {}).items():
            yield from placed(part, layout[key])
    else:
        yield value, layout


def row_counts(value: Any, layout: Layout) -> set[int]:
    """One count, unless the batch is ragged. Raises a LookupError or a TypeError if it has another layout."""
    leaves = [(leaf, dim) for leaf, dim in placed(value, layout) if dim is not None]
    return {leaf.shape[dim] if isinstance(leaf, ARRAYS) else len(leaf) for leaf, dim in leaves}


def take(value: Any, layout: Layout, rows: slice | list[int]) -> Any:
    """A slice gives views, and a list gives copies."""
    if layout is None:
        return value
    if isinstance(layout, dict):
        parts = parts_of(value) or {}
        return with_parts(value, {key: take(part, layout[key], rows) for key, part in parts.items()})
    if isinstance(value, Tensor) and value.is_sparse:
        numbers = range(value.shape[layout])[rows] if isinstance(rows, slice) else rows
        return value.index_select(layout, torch.tensor(numbers, device=value.device))
    if isinstance(value, ARRAYS):
        return value[(*[slice(None)] * layout, rows)]
    return value[rows] if isinstance(rows, slice) else type(value)(value[row] for row in rows)


def join(pieces: Sequence[Any], layout: Layout) -> Any:
    """Undoes `take`, for tensors. What is shared comes from the first piece."""
    if layout is None:
        return pieces[0]
    if not isinstance(layout, dict):
        return torch.cat(list(pieces), layout)
    parts = [parts_of(piece) or {} for piece in pieces]
    return with_parts(pieces[0], {key: join([each[key] for each in parts], layout[key]) for key in layout})


def even_cuts(rows: int, micro_batch: int, fewest_rows: int = 1) -> list[slice]:
    """Their sizes differ by at most one."""
    count = max(1, min(-(-rows // micro_batch), rows // fewest_rows))
    return [slice(*ends) for ends in pairwise(-(-rows * index // count) for index in range(count + 1))]
