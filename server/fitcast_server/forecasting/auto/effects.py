"""What known covariates do to each series. Every member forecasts what is left without them.

A series' coefficients are fitted on its own past whenever it is forecast, and shrunk towards those
of the whole training panel. A new series therefore needs no retraining.
"""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from fitcast.table import Floats, Ints
from fitcast_server.forecasting.auto.masked import Array, ratio
from fitcast_server.forecasting.auto.origins import Origins
from fitcast_server.forecasting.auto.regressions import Regressions, sparing_solution
from fitcast_server.tables.panel import Panel

MEMORY = 4096
_POOLED_SERIES = 2048
_DRIVERS = 4
_LARGEST_LOG_EFFECT = 6.0


class Terms(Struct, frozen=True, eq=False):
    """Standardised covariates, then the squares of those in `curved`."""

    columns: Ints
    centre: Floats
    scale: Floats
    curved: Ints

    @classmethod
    def of(cls, panel: Panel) -> "Terms":
        """A covariate that never changes within a series says nothing that its level does not."""
        changes = panel.covariates[1:] != panel.covariates[:-1]
        changes[panel.bounds[1:-1] - 1] = False
        columns = np.flatnonzero(changes.any(axis=0))
        sample = panel.covariates[:: 1 + changes.size // 2**24, columns].astype(np.float64)
        levels = (np.diff(np.sort(sample, axis=0), axis=0) != 0).sum(axis=0) + 1
        return cls(columns, sample.mean(axis=0), sample.std(axis=0), np.flatnonzero(levels > 4))

    def __len__(self) -> int:
        return len(self.centre) + len(self.curved)

    def __call__(self, covariates: Array) -> Floats:
        straight = ratio(covariates[..., self.columns] - self.centre, self.scale)
        squares = np.minimum(straight[..., self.curved] ** 2, 9)
        return np.concatenate([straight, squares / 4], axis=-1)


class Effects(Struct, frozen=True, eq=False):
    """`pooled` is (2, terms): coefficients in units of a series' scatter, then on its logarithm.

    `multiplies` says whether positive series use the second form.
    """

    terms: Terms
    season: int
    pooled: Floats
    multiplies: bool

    @classmethod
    def fit(cls, panel: Panel, past: Ints, season: int) -> "Effects | None":
        """Pool the first `past` points of each series; None if there is nothing to learn."""
        terms = Terms.of(panel)
        if not terms:
            return None
        sample = Origins.after(panel, past)[:: 1 + len(panel) // _POOLED_SERIES]
        pooled, misfits = np.zeros((2, len(terms))), []
        for logs in (False, True):
            form = cls(terms, season, pooled, logs)
            products, count = np.zeros((len(terms) + 1,) * 2), 0.0
            for _, fit in form._regressions(sample):
                products += fit.products[fit.logged == logs].sum(axis=0)
                count += fit.count[fit.logged == logs].sum()
            pooled[int(logs)] = sparing_solution(products, count)
            misfits.append(sum(fit.misfit(pooled) for _, fit in form._regressions(sample)))
        return cls(terms, season, pooled, misfits[1] < misfits[0])

    def remove(self, panel: Panel, past: Ints) -> tuple[Panel, Floats, Floats]:
        """Fit each series on its first `past` points, and adjust all of it by a gain and a shift.

        The covariates of the result are the total effect, and then the strongest terms.
        """
        gain, shift = np.ones_like(panel.values), np.zeros_like(panel.values)
        strongest = np.argsort(-abs(self.pooled[int(self.multiplies)]))[:_DRIVERS]
        drivers = np.empty((len(gain), 1 + len(strongest)), np.float32)
        for batch, fit in self._regressions(Origins.after(panel, past)):
            points = slice(panel.bounds[batch.series[0]], panel.bounds[batch.series[-1] + 1])
            row = np.repeat(np.arange(len(batch)), batch.stop)
            terms = self.terms(panel.covariates[points])
            effect = np.einsum("pt,pt->p", terms - fit.usual[row], fit.solve(self.pooled)[row])
            logged = np.clip(effect, -_LARGEST_LOG_EFFECT, _LARGEST_LOG_EFFECT)
            gain[points] = np.exp(logged * fit.logged[row])
            shift[points] = effect * (fit.unit * ~fit.logged)[row]
            drivers[points] = np.clip(np.column_stack([effect, terms[:, strongest]]), -5, 5)
        values = (panel.values - shift) / gain
        return replace(panel, values=values, covariates=drivers), gain, shift

    def _regressions(self, origins: Origins) -> Iterator[tuple[Origins, Regressions]]:
        rows = max(len(self.terms), min(int(origins.stop.max()), MEMORY))
        for batch in origins.batches(rows * len(self.terms)):
            values = batch.history(MEMORY)
            terms = self.terms(batch.history(MEMORY, batch.panel.covariates)).transpose(0, 2, 1)
            yield batch, Regressions.of(values, terms, self.season, logs=self.multiplies)
