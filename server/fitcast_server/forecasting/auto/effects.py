"""What known covariates do to each series. Every member forecasts what is left without them.

A series' coefficients are fitted on its own past whenever it is forecast, and shrunk towards those
of the whole training panel. A new series therefore needs no retraining.
"""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from fitcast.table import Floats, Ints
from fitcast_server.forecasting.auto.masked import Array, filled, mean, moving_average, ratio
from fitcast_server.forecasting.auto.origins import Origins
from fitcast_server.forecasting.auto.seasonality import without_phase_means
from fitcast_server.tables.panel import Panel

MEMORY = 4096
_POOLED_SERIES = 2048
_POOL_POINTS = 24
_HALF_LIFE = 60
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
        blank = cls(terms, season, np.zeros((2, len(terms))), multiplies=False)
        sample = Origins.after(panel, past)[:: 1 + len(panel) // _POOLED_SERIES]
        pooled, misfits = [], []
        for form in (blank, replace(blank, multiplies=True)):
            total = sum(form._regressions(batch).pooled() for batch in form._batches(sample))
            pooled.append(_sparing_solution(np.asarray(total)))
            form = replace(form, pooled=np.stack([pooled[-1]] * 2))
            misfits.append(sum(form._misfit(batch) for batch in form._batches(sample)))
        return cls(terms, season, np.stack(pooled), bool(misfits[1] < misfits[0]))

    def remove(self, panel: Panel, past: Ints) -> tuple[Panel, Floats, Floats]:
        """Fit each series on its first `past` points, and adjust all of it by a gain and a shift.

        The covariates of the result are the total effect, and then the strongest terms.
        """
        gain, shift = np.ones_like(panel.values), np.zeros_like(panel.values)
        strongest = np.argsort(-abs(self.pooled[int(self.multiplies)]))[:_DRIVERS]
        drivers = np.empty((len(gain), 1 + len(strongest)), np.float32)
        for batch in self._batches(Origins.after(panel, past)):
            fit = self._regressions(batch)
            points = slice(panel.bounds[batch.series[0]], panel.bounds[batch.series[-1] + 1])
            row = np.repeat(np.arange(len(batch)), batch.stop)
            terms = self.terms(panel.covariates[points])
            effect = np.einsum("pt,pt->p", terms - fit.usual[row], self._solve(fit)[row])
            logged = np.clip(effect, -_LARGEST_LOG_EFFECT, _LARGEST_LOG_EFFECT)
            gain[points] = np.exp(logged * fit.logged[row])
            shift[points] = effect * (fit.unit * ~fit.logged)[row]
            drivers[points] = np.clip(np.column_stack([effect, terms[:, strongest]]), -5, 5)
        values = (panel.values - shift) / gain
        return replace(panel, values=values, covariates=drivers), gain, shift

    def _batches(self, origins: Origins) -> list[Origins]:
        rows = max(len(self.terms), min(int(origins.stop.max()), MEMORY))
        return list(origins.batches(rows * len(self.terms)))

    def _regressions(self, origins: Origins) -> "_Regressions":
        values = origins.history(MEMORY)
        terms = self.terms(origins.history(MEMORY, origins.panel.covariates)).transpose(0, 2, 1)
        terms = np.where(np.isnan(values)[:, None], np.nan, terms)
        level = filled(mean(values))
        logged = self.multiplies & ~(values <= 0).any(axis=1, keepdims=True)
        logs = np.log(np.where(logged, ratio(values, level, 1.0), 1.0))
        target = self._swings(np.where(logged, logs, values - level))
        unit = np.where(logged, np.exp(filled(mean(logs))) * level, filled(mean(target**2)) ** 0.5)
        target = np.where(logged, target, ratio(target, unit))

        swings = self._swings(terms.reshape(-1, values.shape[1])).reshape(terms.shape)
        age = np.arange(values.shape[1])[::-1] / (_HALF_LIFE * max(1, self.season))
        both = filled(np.concatenate([swings, target[:, None]], axis=1)) * 0.5 ** (age / 2)
        count = ~np.isnan(values) @ 0.5**age
        usual = filled(mean(terms))[..., 0]
        return _Regressions(both @ both.transpose(0, 2, 1), count, usual, unit[:, 0], logged[:, 0])

    def _swings(self, rows: Floats) -> Floats:
        """Level and season are the members' business, so they must not be put down to covariates."""
        swings: Floats = rows - moving_average(rows, max(53, 4 * self.season + 1))
        plain = without_phase_means(swings, self.season)
        cycles = np.sum(~np.isnan(rows), axis=1, keepdims=True) / self.season
        return np.where(cycles >= 3, plain, swings)

    def _solve(self, fit: "_Regressions") -> Floats:
        """Ridge towards the pool, as strongly as the series is noisy: (series, terms)."""
        prior = self.pooled[fit.logged.astype(int)]
        gram, moment = fit.products[:, :-1, :-1], fit.products[:, :-1, -1]
        coefficients = prior
        for _ in range(3):
            noise = ratio(fit.squares(coefficients), fit.products[:, -1, -1], 1.0)
            pull = _POOL_POINTS * np.clip(noise, 1e-6, 1)[:, None]
            ridge = gram + pull[..., None] * np.eye(len(self.terms))
            coefficients = np.linalg.solve(ridge, (moment + pull * prior)[..., None])[..., 0]
        return coefficients

    def _misfit(self, origins: Origins) -> float:
        """Minus the log-likelihood in the user's units, so that the two forms compare."""
        fit = self._regressions(origins)
        size = np.sqrt(ratio(np.maximum(fit.squares(self._solve(fit)), 0), fit.count)) * fit.unit
        return float(fit.count @ np.log(size + 1e-300))


class _Regressions(Struct, frozen=True, eq=False):
    """A row a series. `products` holds the cross-products of the terms and, last, the target."""

    products: Floats
    count: Floats
    usual: Floats
    unit: Floats
    logged: Array

    def squares(self, coefficients: Floats) -> Floats:
        signed = np.column_stack([coefficients, -np.ones(len(coefficients))])
        result: Floats = np.einsum("si,sij,sj->s", signed, self.products, signed)
        return result

    def pooled(self) -> Floats:
        """The summed products of the series in the most fitting form, over a row of their count."""
        alike = self.logged == self.logged.any()
        products = self.products[alike].sum(axis=0)
        return np.vstack([products, np.full(len(products), self.count[alike].sum())])


def _sparing_solution(pooled: Floats) -> Floats:
    """Least squares in which a term that the data cannot tell from noise fades to zero."""
    gram, moment, squares, count = pooled[:-2, :-1], pooled[:-2, -1], pooled[-2, -1], pooled[-1, 0]
    penalty = np.ones(len(gram))
    for _ in range(10):
        inverse = np.linalg.inv(gram + np.diag(penalty))
        solution: Floats = inverse @ moment
        noise = max(squares - solution @ moment, 0) / max(count - len(gram), 1) + 1e-12
        penalty = 1e-6 * (1 + count) + 2 * noise / (solution**2 + noise * np.diag(inverse))
    return solution
