"""What a forecasting method is asked, and what it answers. It sees arrays, never calendars."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from fitcast.notes import Note
from fitcast.table import Floats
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


class Outlook(Struct, frozen=True, eq=False):
    """Forecasts before any clipping: `point` and `spread` have a row a series.

    point: (series, horizon). spread: whatever the engine needs to put intervals around it.
    """

    point: Floats
    spread: Floats
    notes: tuple[Note, ...] = ()


class Engine(Protocol):
    """A trained method. It needs no TensorFlow, and works on series that it never saw."""

    @property
    def seasons(self) -> tuple[int, ...]: ...

    @property
    def memory(self) -> int:
        """The most points of a series' past that a forecast reads."""

    def forecast(self, panel: Panel, future: NDArray[np.float32]) -> Outlook:
        """Continue each series. `future` holds covariates: (series, horizon, width)."""

    def bounds(self, outlook: Outlook, levels: Sequence[float]) -> Floats:
        """Nested intervals at percentage `levels`: (levels, 2, series, horizon), low first."""

    def describe(self) -> list[str]:
        """Lines for the model's summary, saying what was chosen."""


class Trained(Struct, frozen=True):
    """What training a method returns."""

    engine: Engine
    validation: Validation | None
    notes: tuple[Note, ...] = ()
