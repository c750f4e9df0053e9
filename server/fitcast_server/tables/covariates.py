"""Columns known in advance, as numbers that a network can read."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from fitcast.errors import InvalidInput, quote
from fitcast.table import Column, Floats
from fitcast_server.limits import Limits
from fitcast_server.tables.cells import blank, levels_as_numbers, numbers, show, spell

_LARGEST = 1e18


class Covariate(Struct, frozen=True):
    """A numeric column or, with sorted `levels`, a categorical one whose first is the baseline."""

    name: str
    levels: tuple[str, ...] | None = None

    @classmethod
    def learn(cls, name: str, column: Column, limits: Limits, *, categorical: bool) -> "Covariate":
        if column.kind == "times":
            raise InvalidInput(f"covariate {quote(name)} holds times; send numbers or text")
        if blank(column).all():
            raise InvalidInput(f"covariate {quote(name)} is blank in every row; leave it out")
        if column.kind != "text" and not categorical:
            return cls(name)
        if not categorical:
            _refuse_spoilt_numbers(name, column)
        distinct = np.unique(column.values[~blank(column)])
        limits.check("max_categories", len(distinct), f"categories of covariate {quote(name)}")
        return cls(name, tuple(sorted(spell(Column(distinct, column.levels)))))

    @property
    def width(self) -> int:
        return 1 if self.levels is None else len(self.levels) - 1

    def read(self, column: Column, *, unseen_as_baseline: bool = False) -> Floats:
        """Each row's number, or the position of its level; NaN where blank."""
        if self.levels is None:
            return numbers(self.name, column, largest=_LARGEST)
        distinct, codes = np.unique(column.values, return_inverse=True)
        known = {level: float(position) for position, level in enumerate(self.levels)}
        labels, stranger = spell(Column(distinct, column.levels)), 0 if unseen_as_baseline else -1
        positions = np.array([known.get(label, stranger) for label in labels], np.float64)[codes]
        positions[blank(column)] = np.nan
        if (positions < 0).any():
            row = int((positions < 0).argmax())
            raise InvalidInput(
                f"column {quote(self.name)}, row {row}: training never saw {show(column, row)}; "
                f"set unseen='baseline' to treat it as {quote(self.levels[0])}"
            )
        return positions

    def encode(self, values: Floats) -> NDArray[np.floating | np.bool_]:
        """What `read` gave, with a last axis of `width` columns."""
        column = values[..., None]
        return column if self.levels is None else column == np.arange(1, len(self.levels))


def spans(covariates: Sequence[Covariate]) -> list[slice]:
    """Where each covariate's columns lie."""
    ends = np.cumsum([covariate.width for covariate in covariates]).tolist()
    return [slice(end - each.width, end) for each, end in zip(covariates, ends, strict=True)]


def _refuse_spoilt_numbers(name: str, column: Column) -> None:
    """A stray "?" makes a file's numbers text, which must not pass for categories."""
    filled = ~blank(column)
    stray = np.isnan(levels_as_numbers(column))[column.values] & filled
    if 0 < stray.sum() < filled.sum() / 2:
        row = int(stray.argmax())
        raise InvalidInput(
            f"column {quote(name)}, row {row}: {show(column, row)} stands among numbers; correct "
            "it, leave it blank if it is unknown, or name the column in categorical"
        )
