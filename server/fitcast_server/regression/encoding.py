"""From a table's columns to the numbers that a linear model multiplies."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from fitcast.errors import InvalidInput, quote
from fitcast.table import Column, Floats, Ints, Table

MISSING, UNSEEN = -1, -2


class Feature(Struct, frozen=True, dict=True):
    """A column of numbers or, with `levels`, a category whose first level is the baseline.

    `numbered` levels were numbers in training, so the text "1.0" matches the level "1".
    """

    name: str
    levels: tuple[str, ...] = ()
    numbered: bool = False

    @property
    def width(self) -> int:
        return len(self.levels) - 1 if self.levels else 1

    @property
    def terms(self) -> list[str]:
        """One name a coefficient."""
        return [f"{self.name}={level}" for level in self.levels[1:]] if self.levels else [self.name]

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {level: position for position, level in enumerate(self.levels)}

    def codes(self, column: Column) -> Ints:
        """Each cell's position among the levels, or MISSING or UNSEEN."""
        labels, codes = categories(self.name, column)
        if self.numbered and column.kind == "text":
            labels = [_as_number(label) for label in labels]
        positions = [self._positions.get(label, UNSEEN) for label in labels]
        return np.array([*positions, MISSING], np.int64).take(codes)


class Encoding(Struct, frozen=True, dict=True):
    """The features, in the order of the coefficients.

    `unnamed_width` is that of the training matrix if its columns had no names, and else 0.
    """

    features: tuple[Feature, ...]
    unnamed_width: int

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(feature.name for feature in self.features)

    @cached_property
    def terms(self) -> tuple[str, ...]:
        return tuple(term for feature in self.features for term in feature.terms)

    @cached_property
    def categorical(self) -> tuple[Feature, ...]:
        return tuple(feature for feature in self.features if feature.levels)

    @cached_property
    def _owners(self) -> list[str]:
        return [feature.name for feature in self.features for _ in range(feature.width)]

    def owner(self, term: int) -> str:
        """The feature that a term comes from."""
        return self._owners[term]

    def placed(self) -> Iterator[tuple[Feature, int]]:
        """Each feature, with the position of its first term."""
        position = 0
        for feature in self.features:
            yield feature, position
            position += feature.width


class Encoder:
    """Encodes tables that are laid out like `sample`, copying neighbouring columns together."""

    def __init__(self, encoding: Encoding, sample: Table) -> None:
        width = 0 if sample.matrix is None else sample.matrix.shape[1]
        in_matrix = {name: index for index, name in enumerate(sample.names[:width])}
        self._stretches: list[list[int]] = []  # First term, first matrix column, length.
        self._others: list[tuple[Feature, int]] = []
        for feature, term in encoding.placed():
            source = in_matrix.get(feature.name)
            if source is None or feature.levels:
                self._others.append((feature, term))
            elif not self._extend_stretch(term, source):
                self._stretches.append([term, source, 1])

    def _extend_stretch(self, term: int, source: int) -> bool:
        if not self._stretches:
            return False
        last = self._stretches[-1]
        adjoins = (last[0] + last[2], last[1] + last[2]) == (term, source)
        last[2] += adjoins
        return adjoins

    def fill(self, table: Table, out: Floats) -> list[tuple[str, NDArray[np.bool_]]]:
        """Write (rows, terms) into `out`, taking a missing or unseen level for the baseline.

        Returns the categorical features that have missing cells, each with a mask of them.
        """
        if table.matrix is not None:
            for term, source, length in self._stretches:
                out[:, term : term + length] = table.matrix[:, source : source + length]
        gaps = []
        for feature, term in self._others:
            if not feature.levels:
                out[:, term] = numbers(table, feature.name)
                continue
            codes = feature.codes(table.column(feature.name))
            rows = np.flatnonzero(codes > 0)
            out[:, term : term + feature.width] = 0
            out[rows, term + codes[rows] - 1] = 1
            if (missing := codes == MISSING).any():
                gaps.append((feature.name, missing))
        return gaps


def numbers(table: Table, name: str) -> NDArray[Any]:
    """A numeric column's cells. Text passes only if every cell of it is missing."""
    column = table.column(name)
    if column.kind in ("numbers", "integers"):
        return column.values
    if column.kind == "times":
        raise _times_refused(name)
    if (column.values == MISSING).all():
        return np.full(len(column), np.nan)
    labels = [column.levels[code] for code in np.unique(column.values[column.values >= 0])]
    example = next((label for label in labels if not is_number(label)), labels[0])
    raise InvalidInput(
        f"column {quote(name)} must hold numbers, but holds text such as {quote(example)}; "
        "convert it, with blank cells for what is missing"
    )


def categories(name: str, column: Column) -> tuple[Sequence[str], NDArray[Any]]:
    """A column's labels, and each cell's index into them or MISSING."""
    if column.kind == "text":
        return column.levels, column.values
    if column.kind == "times":
        raise _times_refused(name)
    distinct, codes = np.unique(column.values, return_inverse=True)
    labels = [_spell(number) for number in distinct.tolist()]
    return labels, np.where(np.isfinite(column.values), codes, MISSING)


def is_number(text: str) -> bool:
    return _parse(text) is not None


def by_value(label: str) -> float:
    """Sorts the labels of numbers."""
    return _parse(label) or 0


def bad_cell(name: str, row: int, value: float, remedy: str) -> InvalidInput:
    what = "a missing value" if np.isnan(value) else f"the value {value:g}"
    return InvalidInput(f"column {quote(name)} has {what} in row {row} (counting from 0); {remedy}")


def _parse(text: str) -> float | None:
    # Whole numbers first: an id above 2^53 has no float.
    parsers: tuple[Callable[[str], float], ...] = (int, float)
    for parser in parsers:
        with suppress(ValueError):
            return parser(text)
    return None


def _spell(number: float) -> str:
    """One label for 1 and 1.0."""
    return str(int(number)) if number % 1 == 0 else repr(number)


def _as_number(label: str) -> str:
    number = _parse(label)
    return label if number is None else _spell(number)


def _times_refused(name: str) -> InvalidInput:
    return InvalidInput(
        f"column {quote(name)} holds times, which a regression cannot use as they are; leave it "
        "out of features, or derive numbers or categories from it, such as days since a start"
    )
