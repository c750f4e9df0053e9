"""Turns the members' expected errors into intervals that held-out forecasts bear out."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from fitcast.table import Floats
from fitcast_server.forecasting.auto.masked import filled, mean, ratio

# The table runs over the log-odds of a level, in which quantiles of errors are nearly straight.
_LOG_ODDS = np.linspace(-5, 14, 39)
_LEVELS = 1 / (1 + np.exp(-_LOG_ODDS))
_PRIOR_ERRORS = 10
# However many series there are, they share one held-out stretch of time, calm or wild by chance.
_CHANCE, _MOST_CHANCE = 0.8, 0.4


class Calibration(Struct, frozen=True, eq=False):
    """A margin times `table` at a level, and `stretch` at its step, gives that level's bound."""

    table: Floats
    stretch: Floats

    @classmethod
    def default(cls, horizon: int) -> "Calibration":
        """Heavy tails, with the margins as the 80% bounds."""
        table = _default_quantiles(_LEVELS) / _default_quantiles(np.array(0.8))
        return cls(table, np.ones(horizon))

    @classmethod
    def fit(
        cls, misses: Floats, margins: Floats, *, independent: float, stretches: float
    ) -> "Calibration":
        """Move from the default towards the held-out errors, as far as they warrant.

        misses: (origins, horizon), actual less forecast. margins: (origins, 2, horizon).
        independent: about how many of the errors are independent of one another.
        stretches: how many horizons of time they span in a typical series.
        """
        # The two sides share a table: which way one stretch of time erred says little of the next.
        sizes = ratio(abs(misses), np.where(misses < 0, margins[:, 0], margins[:, 1]), np.nan)
        default = cls.default(misses.shape[1])
        if np.isnan(sizes).all():
            return default

        stretch = _stretch(sizes, _trust(independent / 4))
        observed = np.nanquantile(sizes / stretch, _LEVELS)
        gaps = np.log(np.clip(observed / default.table, 0.1, 10))
        overall = np.interp(0.8, _LEVELS, gaps)
        shape = _trust(independent * np.minimum(_LEVELS, 1 - _LEVELS)) * (gaps - overall)
        overall -= np.clip(_CHANCE * overall, -_MOST_CHANCE, _MOST_CHANCE) / stretches**0.5
        table = default.table * np.exp(_trust(independent) * overall + shape)
        return cls(np.maximum.accumulate(table), stretch)

    def bounds(self, point: Floats, margins: Floats, levels: Sequence[float]) -> Floats:
        """(levels, 2, series, horizon), for percentage `levels`."""
        percent = np.asarray(levels, np.float64)
        factors = np.interp(np.log(percent / (100 - percent)), _LOG_ODDS, self.table)
        reach = np.stack([-margins[:, 0], margins[:, 1]]) * self.stretch
        return point + factors[:, None, None, None] * reach


def _default_quantiles(levels: Floats) -> Floats:
    """Of the size of Student's t with four degrees of freedom, which has a closed form."""
    root = np.sqrt(1 - levels**2)
    return 2 * np.sqrt(np.cos(np.arccos(root) / 3) / root - 1)


def _trust(errors: Floats | float) -> Floats:
    return np.asarray(errors / (errors + _PRIOR_ERRORS))


def _stretch(sizes: Floats, trust: Floats) -> Floats:
    """A power of the lead time that evens out the errors' sizes over the horizon."""
    typical = np.log(mean(np.minimum(sizes, 3), axis=0) + 0.05)
    leads = np.log(np.arange(1, sizes.shape[1] + 1))[None]
    leads = leads - mean(leads + 0 * typical)
    power = filled(ratio(mean(leads * typical), mean(leads**2 + 0 * typical)))
    stretch: Floats = np.exp(trust * np.clip(power, -0.5, 0.5) * leads)[0]
    return stretch
