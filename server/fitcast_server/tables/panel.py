"""Regular series of any lengths, laid end to end."""

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from fitcast.table import Floats, Ints


class Panel(Struct, frozen=True, eq=False):
    """Series on a common step, each at least one point long.

    values: (points,), NaN where unknown, and otherwise finite.
    bounds: (series + 1,); series `i` is `values[bounds[i]:bounds[i + 1]]`.
    starts: (series,), the calendar step of each series' first point. Equal steps are the same
        moment in every series, so a step modulo a season is its phase.
    covariates: (points, width), finite, in the user's units, categories as 0/1 columns.
    """

    values: Floats
    bounds: Ints
    starts: Ints
    covariates: NDArray[np.float32]

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def lengths(self) -> Ints:
        return np.diff(self.bounds)

    def cut(self, first: Ints, stop: Ints, series: Ints | slice = slice(None)) -> "Panel":
        """Keep points `first[i]` up to `stop[i]`, counted within it, of each chosen series."""
        lengths = stop - first
        bounds = np.concatenate([[0], np.cumsum(lengths)])
        shifts = self.bounds[:-1][series] + first - bounds[:-1]
        points = np.arange(bounds[-1]) + np.repeat(shifts, lengths)
        starts = self.starts[series] + first
        return Panel(self.values[points], bounds, starts, self.covariates[points])
