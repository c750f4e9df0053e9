"""A stored forecaster: an engine, and the ends of the series that it was trained on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from fitcast.errors import InvalidInput, quote
from fitcast.notes import Note
from fitcast.table import Floats, Ints, Table
from fitcast_server.forecasting.auto.blend import Blend
from fitcast_server.forecasting.engine import Engine, Outlook
from fitcast_server.forecasting.explicit.network import Network
from fitcast_server.tables.history import History
from fitcast_server.tables.keys import group
from fitcast_server.tables.panel import Panel


class Forecast(NamedTuple):
    """point: (series, horizon). bounds: (levels, 2, series, horizon), low first."""

    point: Floats
    bounds: Floats
    notes: tuple[Note, ...]


class HeldOut(Struct, frozen=True, eq=False):
    """How forecasts of held-out points did. The (origins, horizon) arrays are empty if large."""

    mae: float
    naive_mae: float
    predicted: Floats
    actual: Floats


class Forecaster(Struct, frozen=True, eq=False, tag="forecaster"):
    """`outlook` continues the stored series, unless that waits on future covariates."""

    engine: Blend | Network
    history: History
    horizon: int
    clips: bool
    outlook: Outlook | None
    validation: HeldOut | None
    notes: tuple[Note, ...]

    @property
    def metrics(self) -> dict[str, float]:
        if self.validation is None:
            return {}
        return {"validation_mae": self.validation.mae, "naive_mae": self.validation.naive_mae}

    def find(self, table: Table) -> Ints:
        """The stored series that each row of key columns names."""
        if not len(table) or not self.history.keys.columns:
            raise InvalidInput("series must hold a row of key columns for each series to continue")
        keys, rows = group(table, self.history.layout.roles.series)
        found = self.history.keys.find(keys)
        if found.min() < 0:
            name = keys.name(int(found.argmin()))
            raise InvalidInput(f"the model does not store {name}; send its history to forecast it")
        return found[rows]

    def forecast(
        self,
        history: History,
        future: NDArray[np.float32],
        levels: Sequence[float],
        stored: Ints | None = None,
    ) -> Forecast:
        """`stored` says which of the model's own series `history` holds, if it does."""
        if stored is None or self.outlook is None:
            outlook = look_ahead(self.engine, history.panel, future, stored)
        else:
            whole = self.outlook
            outlook = Outlook(whole.point[stored], whole.spread[stored], whole.notes)
        floor = history.never_negative if self.clips else None
        return conclude(self.engine, outlook, levels, floor)

    def forecast_windows(self, history: History, levels: Sequence[float]) -> Forecast:
        """A network of one series reads windows as parts of it, just as its validation did."""
        panel, engine = history.panel, self.engine
        future = np.empty((len(panel), self.horizon, 0), np.float32)
        if not isinstance(engine, Network) or len(self.history.panel) > 1:
            return self.forecast(history, future, levels)
        outlook = look_ahead(engine, panel, future, np.zeros(len(panel), np.int64))
        return conclude(engine, outlook, levels, None)

    def summary(self) -> str:
        layout, seasons = self.history.layout, self.engine.seasons
        steps = f" of {layout.calendar.frequency}" if layout.calendar.dated else ""
        lines = [
            f"Forecaster of {quote(layout.roles.target)}: {len(self.history.panel):,} series, "
            f"horizon {self.horizon} steps{steps}",
            f"Seasons: {', '.join(map(str, seasons)) or 'none'}",
        ]
        if layout.roles.covariates:
            lines.append(f"Known in advance: {', '.join(map(quote, layout.roles.covariates))}")
        if layout.roles.holidays:
            lines.append(f"Holidays: {quote(layout.roles.holidays)}")
        lines += self.engine.describe()
        if held_out := self.validation:
            lines.append(
                f"Validation MAE: {held_out.mae:.4g}, against {held_out.naive_mae:.4g} for "
                f"{'seasonal naive' if seasons else 'naive'}"
            )
        return "\n".join([*lines, *(f"Note: {note}" for note in self.notes)])


def look_ahead(
    engine: Engine, panel: Panel, future: NDArray[np.float32], stored: Ints | None = None
) -> Outlook:
    """Continue `panel`, whose series are the `stored` ones of those that `engine` trained on."""
    if not isinstance(engine, Network):
        return engine.forecast(panel.tail(engine.memory), future)
    return engine.forecast(panel, future, None if stored is None else engine.scaler.take(stored))


def conclude(
    engine: Engine, outlook: Outlook, levels: Sequence[float], floor: NDArray[np.bool_] | None
) -> Forecast:
    """Add intervals, and keep the series marked in `floor` from going below zero."""
    point = outlook.point
    bounds = engine.bounds(outlook, levels) if levels else np.empty((0, 2, *point.shape))
    if floor is not None:
        least = np.where(floor, 0, -np.inf)[:, None]
        point, bounds = np.maximum(point, least), np.maximum(bounds, least)
    return Forecast(point, bounds, outlook.notes)


def recent_length(horizon: int, seasons: Sequence[int]) -> int:
    """How much of the past gives a forecast its context in a plot."""
    return min(max(4 * horizon, 3 * min(seasons, default=0), 48), 1000)
