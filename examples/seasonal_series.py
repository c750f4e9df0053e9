"""Four years of daily points with a trend, a season and noise, for the network examples."""

import numpy as np

_days = np.arange(1461)
_phase = _days % 365 / 365
_season = np.where(_phase < 0.4, np.cos(2 * np.pi * _phase), np.exp(-3 * _phase))

SERIES = 10 + 0.05 * _days + 40 * _season + 5 * np.random.RandomState(42).randn(len(_days))
HELD_OUT = len(SERIES) - 1000
