"""Finds the seasons of series that come with no calendar."""

import numpy as np
from scipy.special import chdtrc

from fitcast.table import Floats
from fitcast_server.forecasting.auto.masked import mean, ratio, slope
from fitcast_server.forecasting.auto.origins import Origins
from fitcast_server.forecasting.auto.seasonality import without_phase_means
from fitcast_server.tables.panel import Panel

_SERIES, _POINTS, _LONGEST = 32, 2048, 400
_FALSE_ALARMS = 0.01
_LEAST_EXPLAINED = 0.03


def find_seasons(panel: Panel) -> tuple[int, ...]:
    """Up to two season lengths that the longest series clearly show; the second is a multiple."""
    longest = np.argsort(-panel.lengths, kind="stable")[: 8 * _SERIES]
    sample = longest[:: -(-len(longest) // _SERIES)]
    rows = _whitened(Origins.after(panel, panel.lengths)[sample].history(_POINTS))
    limit = min(_LONGEST, int(rows.shape[1] / 2.5))
    first = _clearest(rows, range(2, limit + 1), nested=1)
    if first is None:
        return ()
    second = _clearest(
        without_phase_means(rows, first), range(2 * first, limit + 1, first), nested=first
    )
    if second is None:
        return (first,)
    # A short cycle inside a short season is one of its harmonics, not a season of its own.
    return (first, second) if second > 24 else (second,)


def _whitened(history: Floats) -> Floats:
    """Remove the trend and the pull of the previous point, either of which can mimic a season."""
    rows = history - mean(history)
    rows = rows - slope(rows) * np.arange(rows.shape[1])
    rows = rows - mean(rows)
    pull = np.clip(ratio(mean(rows[:, 1:] * rows[:, :-1]), mean(rows**2)), 0, 1)
    whitened: Floats = rows[:, 1:] - pull * rows[:, :-1]
    # Rounding error is all that a straight line leaves, and it can be periodic.
    return whitened * (mean(abs(rows)) > 1e-14 * mean(abs(history)))


def _clearest(rows: Floats, lengths: range, *, nested: int) -> int | None:
    evidence = {length: _evidence(rows, length, nested) for length in lengths}
    best = max(evidence, key=evidence.__getitem__, default=None)
    if best is None or evidence[best] <= 0:
        return None
    # Every multiple of a season explains what the season does, and a little more.
    return next(n for n in lengths if best % n == 0 and evidence[n] >= 0.45 * evidence[best])


def _evidence(rows: Floats, length: int, nested: int) -> float:
    """The likelihood ratio of a mean for each phase, less its cost; 0 unless it is significant."""
    count = np.sum(~np.isnan(rows), axis=1, keepdims=True)
    variance = mean(rows**2)
    usable = (count > 2 * length) & (variance > 0)
    left = ratio(mean(without_phase_means(rows, length) ** 2), variance)[usable]
    statistic = -np.sum((count[usable] - length / 2 - 1) * np.log(np.clip(left, 1e-6, 1)))
    freedom = (length - nested) * usable.sum()
    # Among hundreds of candidates a long one must be very unlikely by chance.
    if not chdtrc(freedom, statistic) < _FALSE_ALARMS / length**2:
        return 0.0
    return float(statistic - 1.3 * freedom - _LEAST_EXPLAINED * count[usable].sum())
