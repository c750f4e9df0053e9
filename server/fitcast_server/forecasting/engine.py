"""What a forecasting method is asked, and what it answers. It sees arrays, never calendars."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from fitcast.notes import Note
from fitcast.table import Floats, Ints
from fitcast_server.tables.panel import Panel


class Task(Struct, frozen=True):
    """`seasons` are lengths in steps, each above 1, shortest first; there may be none.

    `seasons` is None when neither the user nor a calendar could tell, as for a bare array.
    `time_budget` is in seconds.
    """

    horizon: int
    seasons: tuple[int, ...] | None
    seed: int = 0
    time_budget: float | None = None


class Validation(Struct, frozen=True, eq=False):
    """Forecasts of held-out points: each (origins, horizon), in the target's units."""

    predicted: Floats
    actual: Floats
    naive: Floats


class Forecast(NamedTuple):
    """point: (series, horizon). bounds: (levels, 2, series, horizon), nested, low first."""

    point: Floats
    bounds: Floats

    def floored(self, series: NDArray[np.bool_]) -> "Forecast":
        """Keep the marked `series` from going below zero."""
        least = np.where(series, 0, -np.inf)[:, None]
        return Forecast(np.maximum(self.point, least), np.maximum(self.bounds, least))


class Engine(Protocol):
    """A trained method that faces some series, at first its own. It needs no TensorFlow."""

    @property
    def seasons(self) -> tuple[int, ...]: ...

    @property
    def notes(self) -> tuple[Note, ...]:
        """The fallbacks that the series need."""

    def facing(self, panel: Panel, *, windows: bool = False) -> Self:
        """The same method for other series, or for `windows` cut from its own."""

    def take(self, series: Ints) -> Self:
        """The same method for some of the series."""

    def forecast(self, future: NDArray[np.float32], levels: Sequence[float]) -> Forecast:
        """Continue each series. `future` holds covariates: (series, horizon, width)."""

    def supports(self, level: float) -> bool:
        """Whether it has intervals at this percentage."""

    def describe(self) -> list[str]:
        """Lines for the model's summary, saying what was chosen."""


class Trained(Struct, frozen=True):
    """What training a method returns."""

    engine: Engine
    validation: Validation | None
    notes: tuple[Note, ...] = ()
