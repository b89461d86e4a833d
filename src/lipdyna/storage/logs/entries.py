"""A log has one column per entry of a space. Only discrete entries differ from a layout's one-hot columns."""

from dataclasses import replace

import numpy as np

from lipdyna.envs.layout import Layout


def entry_names(layout: Layout, role: str) -> list[str]:
    return [name for field in layout.fields for name in replace(field, categories=()).column_names(role)]


def to_entries(layout: Layout, flat: np.ndarray) -> list[np.ndarray]:
    """One array per field, of shape (rows, entries)."""
    arrays, start = [], 0
    for field in layout.fields:
        if not field.categories:
            arrays.append(flat[:, start : start + field.entries])
            start += field.entries
            continue
        values = []
        for first, count in field.categories:
            values.append(first + flat[:, start : start + count].argmax(axis=1))
            start += count
        arrays.append(np.stack(values, axis=1))
    return arrays


def from_entries(layout: Layout, entries: np.ndarray) -> np.ndarray:
    if not any(field.categories for field in layout.fields):
        return entries
    rows = len(entries)
    parts = np.split(entries, np.cumsum([field.entries for field in layout.fields])[:-1], axis=1)
    arrays = [part.reshape(rows, *field.shape) for field, part in zip(layout.fields, parts, strict=True)]
    return layout.flatten(layout.nest(arrays), allow_batch=True)
