"""The design matrix, read a block at a time so that memory does not grow with the rows."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from fitcast.errors import InvalidInput
from fitcast.table import Floats, Table
from fitcast_server.regression.encoding import Encoder, Encoding, bad_cell, numbers
from fitcast_server.regression.options import Options
from fitcast_server.regression.passes import Part, Source
from fitcast_server.training.epoch import Training

Sum = TypeVar("Sum")

_CACHED_CELLS = 2**18
_MOST_CELLS = 2**23
_MOST_ROWS = 2**14
_PART_CELLS = 2**21


class Block(NamedTuple):
    """Usable rows, which the reader may overwrite.

    cells: (rows, width + 1), column-major: ones if there is an intercept, the terms, the target.
    weights: (rows,), all above 0, or None for equal weights.
    """

    cells: Floats
    weights: Floats | None

    def weighted(self) -> Floats:
        """The cells, scaled in place so that plain least squares on them is the weighted one."""
        if self.weights is None:
            return self.cells
        return np.multiply(self.cells, np.sqrt(self.weights)[:, None], out=self.cells)


class Fault(NamedTuple):
    column: str
    row: int
    value: float
    remedy: str


@dataclass
class Tally:
    """What became of the rows read so far. Reading stops at a fault."""

    used: int = 0
    weight: float = 0.0
    log_weight: float = 0.0
    incomplete: int = 0
    weightless: int = 0
    fault: Fault | None = None

    @property
    def rows(self) -> int:
        return self.used + self.incomplete + self.weightless

    def extend(self, later: "Tally") -> None:
        """Count the next part in. Only now is it known where in the whole its fault lies."""
        if fault := later.fault:
            raise bad_cell(fault.column, self.rows + fault.row, fault.value, fault.remedy)
        self.used += later.used
        self.weight += later.weight
        self.log_weight += later.log_weight
        self.incomplete += later.incomplete
        self.weightless += later.weightless


@dataclass(frozen=True)
class Design:
    encoding: Encoding
    options: Options

    @property
    def first_term(self) -> int:
        """The columns before the terms: the intercept's, or none."""
        return int(self.options.intercept)

    @property
    def width(self) -> int:
        """The number of weights, the intercept included."""
        return self.first_term + len(self.encoding.terms)

    @property
    def block_rows(self) -> int:
        """Narrow blocks fit the cache; wide ones are tall enough to outweigh their square."""
        columns = self.width + 1
        wanted = max(_CACHED_CELLS // columns, 4 * columns)
        return min(wanted, _MOST_CELLS // columns, _MOST_ROWS)

    def owner(self, column: int) -> str:
        """The user's name for a column of a block, other than the intercept's."""
        if column == self.width:
            return self.options.target
        return self.encoding.owner(column - self.first_term)

    def reduce(
        self, source: Source, measure: Callable[[Block], Sum], merge: Callable[[Sum, Sum], Sum]
    ) -> Training[tuple[Sum, Tally]]:
        """Measure every block in one pass, and merge the measures in order."""
        part_rows = max(_PART_CELLS // (self.width + 1), 2 * self.block_rows)
        total, tally = None, Tally()
        for measured, counts in source.scan(partial(self._reduce, measure, merge), part_rows):
            tally.extend(counts)
            total = _merged(merge, total, measured)
            yield ()
        if total is None:
            raise InvalidInput(
                f"no rows are left to fit: {tally.incomplete:,} have a missing or infinite cell "
                f"and {tally.weightless:,} have a sample weight of 0"
            )
        return total, tally

    def blocks(self, tables: Iterable[Table], tally: Tally) -> Iterator[Block]:
        """The usable rows of `tables`. Each block takes the memory of the one before."""
        capacity, filled, encoder = self.block_rows, 0, None
        cells, weights = np.empty((capacity, self.width + 1), order="F"), np.ones(capacity)
        for table in tables:
            encoder = encoder or Encoder(self.encoding, table)
            start = 0
            while start < len(table):
                piece = table.take(slice(start, start + capacity - filled))
                room = slice(filled, filled + len(piece))
                filled += self._write(encoder, piece, cells[room], weights[room], tally)
                start += len(piece)
                if tally.fault:
                    return
                if filled > capacity * 0.9:
                    yield self._block(cells[:filled], weights[:filled], tally)
                    filled = 0
        if filled:
            yield self._block(cells[:filled], weights[:filled], tally)

    @np.errstate(all="ignore")  # Overflow is looked for in the sums.
    def _reduce(
        self, measure: Callable[[Block], Sum], merge: Callable[[Sum, Sum], Sum], part: Part
    ) -> tuple[Sum | None, Tally]:
        total, tally = None, Tally()
        for block in self.blocks(part, tally):
            total = _merged(merge, total, measure(block))
        return total, tally

    @np.errstate(over="ignore")
    def _block(self, cells: Floats, weights: Floats, tally: Tally) -> Block:
        tally.weight += float(weights.sum())
        if not self.options.weight:
            return Block(cells, None)
        tally.log_weight += float(np.log(weights).sum())
        return Block(cells, weights)

    def _write(
        self, encoder: Encoder, table: Table, cells: Floats, weights: Floats, tally: Tally
    ) -> int:
        """Encode the usable rows of `table` at the top of `cells`, and say how many they are."""
        options = self.options
        cells[:, : self.first_term] = 1
        gaps = encoder.fill(table, cells[:, self.first_term : -1])
        cells[:, -1] = numbers(table, options.target)
        if options.weight:
            weights[:] = numbers(table, options.weight)
        if not gaps and np.isfinite(cells).all() and 0 < weights.min() <= weights.max() < np.inf:
            tally.used += len(table)
            return len(table)

        weightless = weights == 0
        complete = np.isfinite(cells).all(axis=1) & np.isfinite(weights)
        for _, missing in gaps:
            complete &= ~missing
        faulty = (weights < 0) | (~complete & ~weightless & (options.missing == "error"))
        if faulty.any():
            row = int(faulty.argmax())
            tally.fault = self._fault(cells[row], weights[row], gaps, row, tally.rows)
        usable = complete & ~weightless
        count = int(usable.sum())
        cells[:count], weights[:count] = cells[usable], weights[usable]
        tally.used += count
        tally.weightless += int(weightless.sum())
        tally.incomplete += int((~complete & ~weightless).sum())
        return count

    def _fault(
        self,
        cells: Floats,
        weight: float,
        gaps: list[tuple[str, NDArray[np.bool_]]],
        row: int,
        rows_before: int,
    ) -> Fault:
        place = rows_before + row
        if weight < 0:
            return Fault(self.options.weight, place, weight, "a sample weight must be 0 or more")
        suspects = [
            *(
                (self.owner(int(index)), cells[index])
                for index in np.flatnonzero(~np.isfinite(cells))
            ),
            *((name, np.nan) for name, missing in gaps if missing[row]),
            (self.options.weight, weight),
        ]
        column, value = suspects[0]
        return Fault(column, place, value, 'fill it in, or pass missing="drop" to skip such rows')


def _merged(merge: Callable[[Sum, Sum], Sum], total: Sum | None, more: Sum | None) -> Sum | None:
    if total is None or more is None:
        return more if total is None else total
    return merge(total, more)
