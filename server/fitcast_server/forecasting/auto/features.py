"""Turns the past of an origin into what a network reads, free of the series' level and scale."""

import numpy as np
from msgspec import Struct

from fitcast.table import Floats
from fitcast_server.forecasting.auto.masked import (
    Array,
    filled,
    last_known,
    mean,
    ratio,
    typical_change,
)
from fitcast_server.forecasting.auto.origins import Origins

_HORIZONS = 3
_LONGEST_WINDOW = 384
_CYCLES = (7, 4)
_SPARSE_ZEROS = 1 / 3


class Features(Struct, frozen=True, eq=False):
    """A row an origin. A network's output, times `scale`, is added to `base`.

    inputs: (rows, inputs). paths: (rows, paths, horizon), shapes that the future might follow,
    for the network to mix. base: (rows, horizon). scale: (rows, 1), 0 if the window is constant.
    sparse: (rows, 1), whether so much of the window is zero that its median is no use.
    """

    inputs: Array
    paths: Array
    base: Floats
    scale: Floats
    sparse: Array


class Lens(Struct, frozen=True):
    """How far back a network looks, and at what."""

    horizon: int
    seasons: tuple[int, ...]

    @property
    def season(self) -> int:
        return min(self.seasons, default=1)

    @property
    def window(self) -> int:
        return min(max(int(_HORIZONS * self.horizon), 2 * self.season, 12), _LONGEST_WINDOW)

    @property
    def memory(self) -> int:
        return self.window + max((n * season for season, n in self._cycles()), default=0)

    @property
    def cells(self) -> int:
        """About how many numbers an origin's features take."""
        return 2 * self.window + (3 + 5 * len(self.seasons)) * self.horizon

    def __call__(self, origins: Origins) -> Features:
        window = origins.read(np.arange(-self.window, 0))
        last = last_known(window)
        # Centring and scaling in double precision leaves single precision nothing to lose.
        spread = filled(mean(abs(window - last)))
        unit = ratio(1.0, spread)
        recent = ((window - last) * unit).astype(np.float32)
        change = typical_change(recent, self.season) + 1e-3
        sparse = mean((window == 0) + 0 * recent) > _SPARSE_ZEROS
        inputs = [
            recent,
            np.log(ratio(spread, mean(abs(window))) + 1e-4) / 2 + 1,
            np.log(change) / 2,
            np.mean(~np.isnan(recent), axis=1, keepdims=True),
            sparse,
        ]
        paths = [np.broadcast_to(filled(mean(recent)), (len(origins), self.horizon))]
        for season, cycles in self._cycles():
            lead_in = np.arange(-min(self.season, 24, self.window), 0)
            phases = np.concatenate([lead_in, np.arange(self.horizon) % season])
            earlier = [origins.read(phases - season * back) for back in range(1, cycles + 1)]
            past = ((np.stack(earlier) - last) * unit).astype(np.float32)
            _follow_cycles(past, recent[:, lead_in], change, inputs, paths)

        base, scale = (
            (paths[_BASE], change) if self.seasons else (0 * paths[0], np.ones_like(change))
        )
        if self.seasons:
            inputs.append(
                np.clip((recent[:, self.season :] - recent[:, : -self.season]) / change, -5, 5) / 2
            )
        shapes = np.clip((np.stack(paths, axis=1) - base[:, None]) / scale[:, None], -30, 30)
        if origins.panel.covariates.shape[1]:
            shapes = np.concatenate([shapes, self._drivers(origins, inputs)], axis=1)
        flat = filled(np.concatenate(inputs, axis=1, dtype=np.float32))
        return Features(flat, shapes, filled(last) + base * spread, scale * spread, sparse)

    def _cycles(self) -> list[tuple[int, int]]:
        return [(season, _CYCLES[season > self.season]) for season in self.seasons]

    def _drivers(self, origins: Origins, inputs: list[Array]) -> Array:
        offsets = np.arange(-self.window, self.horizon)
        drivers = origins.read(offsets, origins.panel.covariates).transpose(0, 2, 1)
        usual = filled(mean(drivers[..., : self.window]))
        swings = filled(drivers - usual)
        inputs += [usual[..., 0], swings[:, 0]]
        future = swings[..., self.window :]
        return np.concatenate([future, swings[:, :1, self.window - 1 : -1], abs(future[:, :1])], 1)


_BASE = 2


def _follow_cycles(
    cycles: Array, recent: Array, change: Array, inputs: list[Array], paths: list[Array]
) -> None:
    """Add the paths that earlier cycles suggest, and how well each has matched `recent` points.

    cycles: (cycles, rows, recent points + horizon), newest first.
    """
    split = recent.shape[1]
    profiles = [cycles[0], mean(cycles[:3], axis=0)[0], mean(cycles, axis=0)[0]]
    for profile in profiles:
        misses = recent - profile[:, :split]
        offset = mean(misses)
        paths.append(filled(profile[:, split:] + offset))
        inputs.append(np.log(mean(abs(misses - offset)) / change + 0.03) / 2)
        inputs.append(np.arcsinh(np.hstack([offset, misses[:, -1:]]) / change))
    paths += [filled(profiles[0][:, split:]), filled(profiles[-1][:, split:])]
