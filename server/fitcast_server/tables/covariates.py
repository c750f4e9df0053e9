"""Columns known in advance, as numbers that a network can read."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fitcast.errors import InvalidInput, quote
from fitcast.table import Column, Floats
from fitcast_server.limits import Limits
from fitcast_server.tables.cells import blank, levels_as_numbers, numbers, show, spell
from fitcast_server.tables.features import MISSING, UNSEEN, Feature

_LARGEST = 1e18


class Covariate(Feature, frozen=True):
    """A feature of a forecaster."""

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
        levels = spell(Column(distinct, column.levels))
        return cls.of_levels(name, levels, numbered=column.kind != "text")

    def read(self, column: Column, *, unseen_as_baseline: bool = False) -> Floats:
        """Each row's number, or the position of its level; NaN where blank."""
        if not self.levels:
            return numbers(self.name, column, largest=_LARGEST)
        codes = self.codes(column)
        if not unseen_as_baseline and (unseen := codes == UNSEEN).any():
            row = int(unseen.argmax())
            raise InvalidInput(
                f"column {quote(self.name)}, row {row}: training never saw {show(column, row)}; "
                f"set unseen='baseline' to treat it as {quote(self.levels[0])}"
            )
        return np.where(codes == MISSING, np.nan, np.maximum(codes, 0))

    def encode(self, values: Floats) -> NDArray[np.floating | np.bool_]:
        """What `read` gave, with a last axis of `width` columns."""
        column = values[..., None]
        return column == np.arange(1, len(self.levels)) if self.levels else column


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
