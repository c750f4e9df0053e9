"""The statistical members: Theta and damped-trend exponential smoothing.

Nothing is optimised series by series. One pass over time runs a grid of settings on every series
at once, and each series averages the grid by how well each setting predicted it.
"""

from functools import cache

import numpy as np
from msgspec import Struct

from fitcast.table import Floats
from fitcast_server.forecasting.auto.masked import (
    Array,
    filled,
    last_known,
    mean,
    ratio,
    slope,
    softmin,
    typical_change,
)
from fitcast_server.forecasting.auto.origins import Origins
from fitcast_server.forecasting.auto.seasonality import deseason

_THETA_GAINS = np.array([0.002, 0.01, 0.03, 0.07, 0.15, 0.3, 0.5, 0.7, 0.85, 1.0], np.float32)
_THETA_DRIFT = 0.6
_MULTISTEP_POINTS = 100
_EVIDENCE = 0.3
_PARAMETER_COST = 0.7
_NOISY, _CUSHION = 1.2, 0.2


class Smoothed(Struct, frozen=True, eq=False):
    """Each is (origins, horizon). `error` is the size of miss to expect, judged in sample.

    Forecasts are NaN where nothing is known within `memory`.
    """

    theta: Floats
    damped: Floats
    error: Floats
    known: Array


def memory(horizon: int, seasons: tuple[int, ...]) -> int:
    """The most points that `smooth` reads."""
    return max(_filtered_points(horizon, seasons), 5 * max(seasons, default=1))


def smooth(origins: Origins, horizon: int, seasons: tuple[int, ...]) -> Smoothed:
    points = memory(horizon, seasons)
    parts = [
        _smooth(batch.history(points), horizon, seasons)
        for batch in origins.batches(max(points, 1024))
    ]
    return Smoothed(*map(np.concatenate, zip(*parts, strict=True)))


def _filtered_points(horizon: int, seasons: tuple[int, ...]) -> int:
    return max(300, min(8 * horizon, 4000), min(4 * min(seasons, default=1), 1500))


def _smooth(history: Floats, horizon: int, seasons: tuple[int, ...]) -> tuple[Array, ...]:
    plain = deseason(history, seasons, horizon)
    rows = plain.rest[:, -_filtered_points(horizon, seasons) :]
    last = last_known(plain.rest)
    positive = ~(rows <= 0).any(axis=1, keepdims=True)
    # Logarithms tame noise that is skewed upwards, but would inflate a full-strength trend.
    noisy = typical_change(rows, 3) < _NOISY * typical_change(rows, 1)
    for_theta, for_damped = _Ruler.of(rows, last, positive), _Ruler.of(rows, last, positive & noisy)

    theta, error = _theta(for_theta.measure(rows), horizon)
    damped = _damped(for_damped.measure(rows), horizon, min(seasons, default=1))
    error = for_theta.values(theta + error / 2) - for_theta.values(theta - error / 2)
    return (
        for_theta.values(theta) * plain.gain + plain.shift,
        for_damped.values(damped) * plain.gain + plain.shift,
        filled(error) * plain.gain,
        np.sum(~np.isnan(history), axis=1, keepdims=True),
    )


class _Ruler(Struct, frozen=True, eq=False):
    """Measures each series from its `last` value, in units that suit single precision.

    Below `last`, a series with a `floor` is measured by the logarithm of its height above that.
    """

    last: Floats
    unit: Floats
    bend: Floats

    @classmethod
    def of(cls, rows: Floats, last: Floats, logged: Array) -> "_Ruler":
        unit = filled(mean(abs(rows - last)))
        return cls(last, unit, ratio(unit, last + _CUSHION * mean(rows)) * logged)

    def measure(self, rows: Floats) -> Array:
        plain = (rows - self.last) * ratio(1.0, self.unit)
        return ratio(np.log1p(plain * self.bend), self.bend, plain).astype(np.float32)

    def values(self, measures: Floats) -> Floats:
        # Growth beyond the first step continues in a straight line, not an exponential one.
        start = measures[:, :1]
        curved = np.minimum(measures, start)
        plain = ratio(np.expm1(curved * self.bend), self.bend, curved)
        return self.last + self.unit * (plain + (measures - curved) * np.exp(start * self.bend))


def _theta(rows: Array, horizon: int) -> tuple[Floats, Floats]:
    """A smoothed level with part of the long-run drift, and its in-sample error at each step.

    Short series choose their smoothing by one-step errors. Long ones choose it for each lead time,
    so that a passing swing fades from their forecast.
    """
    drift = _THETA_DRIFT * slope(rows)
    values = (rows - drift * np.arange(1 - rows.shape[1], 1, dtype=np.float32)).T
    levels = _levels(values)
    known = np.sum(~np.isnan(values), axis=0)
    recency = np.cumsum(~np.isnan(values), axis=0, dtype=np.float32) ** 2
    trust = known / (known + _MULTISTEP_POINTS)

    leads = np.unique(np.geomspace(1, horizon, 4).round().astype(int))
    forecasts, errors = [], []
    for lead in leads:
        misses = abs(values[lead:, None] - levels[:-lead])
        count = np.sum(~np.isnan(misses[:, 0]), axis=0)
        size = filled(mean(misses, axis=0)[0], 1.0)
        weights = softmin(count / lead**0.5 * np.log(size + 1e-9))
        lately = recency[lead:] * ~np.isnan(misses[:, 0])
        recent = ratio(np.einsum("pgs,ps->gs", filled(misses), lately), lately.sum(axis=0))
        if lead == 1:
            weights = one_step = softmin(2 * count * np.log(size + 1e-9))
            first_error = (weights * recent).sum(axis=0)
        weights = trust * weights + (1 - trust) * one_step
        forecasts.append((weights * filled(levels[-1])).sum(axis=0))
        # Few errors at this lead: lean on the square-root growth of a random walk.
        seen = count / (count + 2 * lead)
        errors.append(seen * (weights * recent).sum(axis=0) + (1 - seen) * first_error * lead**0.5)

    steps = np.arange(1, horizon + 1)
    between = np.array([np.interp(steps**0.5, leads**0.5, one) for one in np.eye(len(leads))])
    return np.transpose(forecasts) @ between + drift * steps, np.transpose(errors) @ between


def _levels(values: Array) -> Array:
    """Exponentially weighted means up to each point: (points, gains, series)."""
    known, values = ~np.isnan(values), filled(values)
    levels = np.empty((len(values), len(_THETA_GAINS), values.shape[1]), np.float32)
    level, weight = np.zeros((2, *levels.shape[1:]), np.float32)
    for point, value in enumerate(values):
        weight += known[point] * (1 - _THETA_GAINS[:, None] * weight)
        level += known[point] * (value - level) / np.maximum(weight, 1)
        levels[point] = level
    return np.where(known.cumsum(axis=0)[:, None] > 0, levels, np.nan)


def _damped(rows: Array, horizon: int, season: int) -> Floats:
    """Holt-Winters with a damped trend. Its season tracks what the fixed profile missed."""
    alpha, beta, phi, gamma, parameters = _grid(seasonal=season > 1)
    known, values = ~np.isnan(rows.T), filled(rows.T)
    count = known.cumsum(axis=0, dtype=np.float32)
    # Early on the level is a plain mean, so that it needs no starting value.
    least_gain, scored = known * ratio(1.0, count), known & (count > 1)

    level, squares = np.zeros((2, len(alpha), len(rows)), np.float32)
    cycle = np.zeros((min(season, len(values) + horizon), *level.shape), np.float32)
    trend = slope(rows).T * (phi > 0)
    for point, value in enumerate(values):
        phase = cycle[(point - len(values)) % len(cycle)]
        trend *= np.where(count[point] > 1, phi, 1)
        level += trend
        miss = value - level - phase
        level += np.maximum(alpha * known[point], least_gain[point]) * miss
        miss *= scored[point]
        trend += beta * miss
        phase += gamma * miss
        squares += miss * miss

    weights = softmin(_EVIDENCE * count[-1] * np.log(squares + 1e-9) + _PARAMETER_COST * parameters)
    growth = (weights * trend).T @ np.cumsum(phi ** np.arange(1, horizon + 1), axis=1)
    swing = (weights * cycle).sum(axis=1).T[:, np.arange(horizon) % len(cycle)]
    forecast: Floats = (weights * level).sum(axis=0)[:, None] + growth + swing
    return forecast


@cache
def _grid(*, seasonal: bool) -> Array:
    """Level gain, trend gain, damping, seasonal gain and parameter count: (5, settings, 1)."""
    trends = [(0, 0), (0, 1), *((gain, phi) for gain in (0.05, 0.2) for phi in (0.85, 0.95, 1))]
    settings = [
        (
            alpha,
            alpha * beta,
            phi,
            (1 - alpha) * gamma,
            (phi > 0) + (beta > 0) + (0 < phi < 1) + (gamma > 0),
        )
        for alpha in (0.05, 0.15, 0.3, 0.5, 0.75, 1)
        for beta, phi in trends
        for gamma in ((0, 0.25) if seasonal and alpha < 1 else (0,))
    ]
    return np.array(settings, np.float32).T[..., None]
