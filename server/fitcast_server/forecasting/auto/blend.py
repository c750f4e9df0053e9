"""The trained default forecaster."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from fitcast.notes import Note
from fitcast.table import Floats
from fitcast_server.forecasting.auto import effects, smoothing
from fitcast_server.forecasting.auto.adjusted import Adjusted
from fitcast_server.forecasting.auto.effects import Effects
from fitcast_server.forecasting.auto.features import Lens
from fitcast_server.forecasting.auto.intervals import Calibration
from fitcast_server.forecasting.auto.masked import Array
from fitcast_server.forecasting.auto.members import FEW_POINTS, NAMES, Networks
from fitcast_server.forecasting.engine import Outlook
from fitcast_server.tables.panel import Panel


class Blend(Struct, frozen=True, eq=False, tag="blend"):
    """It holds nothing about any one series, so it forecasts new ones as it does its own.

    shares: each member's weight. errors: each member's held-out error over seasonal naive's, and
    then the blend's; empty if nothing could be held out.
    """

    lens: Lens
    effects: Effects | None
    networks: Networks | None
    shares: Floats
    errors: Floats
    calibration: Calibration

    @property
    def seasons(self) -> tuple[int, ...]:
        return self.lens.seasons

    @property
    def memory(self) -> int:
        smoothed = smoothing.memory(self.lens.horizon, self.seasons)
        return max(self.lens.memory, smoothed, effects.MEMORY if self.effects else 0)

    def forecast(self, panel: Panel, future: NDArray[np.float32]) -> Outlook:
        panel = panel.tail(self.memory)
        past = panel.lengths
        if self.effects:
            panel = _extended(panel, future)
        adjusted = Adjusted.of(panel, past, self.effects, self.seasons)
        origins = adjusted.origins(np.arange(len(panel)), past, panel.lengths)
        opinions = adjusted.consult(origins, self.lens, self.networks)
        point, margins = opinions.blend(self.shares)
        return Outlook(point, margins, self._notes(opinions.known))

    def bounds(self, outlook: Outlook, levels: Sequence[float]) -> Floats:
        return self.calibration.bounds(outlook.point, outlook.spread, levels)

    def describe(self) -> list[str]:
        weighted = [(name, share) for name, share in zip(NAMES, self.shares, strict=True) if share]
        lines = ["Blend: " + ", ".join(f"{name} {share:.0%}" for name, share in weighted)]
        if self.networks:
            shape = self.networks.shape
            lines.append(
                f"Networks: {shape.members} residual networks of width {shape.width}, "
                f"on windows of {self.lens.window} points"
            )
        if self.effects:
            form = "multiply positive series" if self.effects.multiplies else "add to each series"
            lines.append(f"Covariates: their effects {form}")
        if len(self.errors):
            scores = zip([*NAMES, "blend"], self.errors, [*self.shares, 1], strict=True)
            listed = ", ".join(f"{name} {error:.2f}" for name, error, share in scores if share)
            lines.append(f"Held-out error, with seasonal naive at 1: {listed}")
        return lines

    def _notes(self, known: Array) -> tuple[Note, ...]:
        few = int(np.sum(known < FEW_POINTS))
        short = int(np.sum(known < 1.5 * self.lens.season)) - few
        notes = []
        if few:
            notes.append(
                f"{few:,} series with fewer than {FEW_POINTS} recent points fell back to "
                "repeating their last value, with intervals guessed from its size"
            )
        if short > 0:
            notes.append(
                f"{short:,} series with less than one and a half seasons of {self.lens.season} "
                "points fell back to smoothing with no fitted season"
            )
        return tuple(Note("short_series", message) for message in notes)


def _extended(panel: Panel, future: NDArray[np.float32]) -> Panel:
    """Each series followed by a horizon of unknown points, which carry the future covariates."""
    count, horizon, width = future.shape
    ends = np.repeat(panel.bounds[1:], horizon)
    return Panel(
        np.insert(panel.values, ends, np.nan),
        panel.bounds + horizon * np.arange(count + 1),
        panel.starts,
        np.insert(panel.covariates, ends, future.reshape(-1, width), axis=0),
    )
