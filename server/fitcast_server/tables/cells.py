"""Users' cells as numbers, and as they are shown in messages."""

import numpy as np
from numpy.typing import NDArray

from fitcast.errors import InvalidInput, quote
from fitcast.table import Column, Floats
from fitcast_server.tables.features import spell_number


def show(column: Column, row: int) -> str:
    """One cell, for a message."""
    value = column.values[row]
    if column.kind == "text":
        return quote(column.levels[value] if value >= 0 else "")
    if column.kind == "times":
        spelt = str(np.datetime_as_string(value, unit="auto")).replace("T", " ")
        return f"{spelt} UTC" if column.zone else spelt
    return str(value).removesuffix(".0")


def spell(column: Column) -> list[str]:
    """Cells as text, such that 7, 7.0 and "7" are the same."""
    if column.kind == "text":
        return [column.levels[code] if code >= 0 else "" for code in column.values.tolist()]
    return list(map(str if column.kind == "times" else spell_number, column.values.tolist()))


def blank(column: Column) -> NDArray[np.bool_]:
    """Which cells are missing."""
    return column.values < 0 if column.kind == "text" else np.isnan(column.values)


def levels_as_numbers(column: Column) -> Floats:
    """What each level of a text column reads as, NaN if no number; then NaN, for missing cells."""
    import pandas as pd

    cells = np.array([*column.levels, None], object)
    return np.asarray(pd.to_numeric(cells, errors="coerce"), np.float64)


def numbers(
    name: str, column: Column, *, largest: float, width: int = 1, first_row: int = 0
) -> Floats:
    """A column, `width` cells to a row, as floats, NaN where missing. Text must spell numbers."""
    if column.kind == "times":
        raise InvalidInput(f"column {quote(name)} holds times, where numbers are needed")
    values: Floats
    if column.kind == "text":
        values = levels_as_numbers(column)[column.values]
        unreadable = np.isnan(values) & ~blank(column)
    else:
        values, unreadable = column.values.astype(np.float64, copy=False), np.False_
    wrong = unreadable | (values > largest) | (values < -largest)
    if wrong.any():
        row = int(wrong.argmax())
        raise InvalidInput(
            f"column {quote(name)}, row {first_row + row // width}: {show(column, row)} is not a "
            f"{'number' if np.isnan(values[row]) else f'number between ±{largest:g}'}; "
            "correct it, or leave it blank if it is unknown"
        )
    return values
