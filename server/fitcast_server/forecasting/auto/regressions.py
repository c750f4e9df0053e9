"""A small regression for each series of a batch, of its swings on those of its covariates."""

import numpy as np
from msgspec import Struct

from fitcast.table import Floats
from fitcast_server.forecasting.auto.masked import (
    Array,
    count_known,
    filled,
    mean,
    moving_average,
    positive,
    ratio,
)
from fitcast_server.forecasting.auto.seasonality import without_phase_means

_HALF_LIFE_SEASONS = 60
_PRIOR_POINTS = 24


class Regressions(Struct, frozen=True, eq=False):
    """A row a series.

    products: (series, terms + 1, terms + 1), cross-products of the terms and, last, the target.
    count: the points behind them. usual: (series, terms), each term's mean.
    unit: what 1 in the target is worth in the series' units. logged: whether it is a logarithm.
    """

    products: Floats
    count: Floats
    usual: Floats
    unit: Floats
    logged: Array

    @classmethod
    def of(cls, values: Floats, terms: Floats, season: int, *, logs: bool) -> "Regressions":
        """values: (series, points). terms: (series, terms, points). Recent points count most."""
        terms = np.where(np.isnan(values)[:, None], np.nan, terms)
        level, logged = filled(mean(values)), positive(values) & logs
        relative = np.log(np.where(logged, ratio(values, level, 1.0), 1.0))
        target = _swings(np.where(logged, relative, values - level), season)
        scatter = filled(mean(target**2)) ** 0.5
        unit = np.where(logged, level * np.exp(filled(mean(relative))), scatter)
        target = np.where(logged, target, ratio(target, unit))

        swings = _swings(terms.reshape(-1, values.shape[1]), season).reshape(terms.shape)
        weights = 0.5 ** (np.arange(values.shape[1])[::-1] / (_HALF_LIFE_SEASONS * season))
        both = filled(np.concatenate([swings, target[:, None]], axis=1))
        products = (both * weights) @ both.transpose(0, 2, 1)
        usual = filled(mean(terms))[..., 0]
        return cls(products, ~np.isnan(values) @ weights, usual, unit[:, 0], logged[:, 0])

    def solve(self, priors: Floats) -> Floats:
        """Ridge towards a prior, as strongly as the series is noisy: (series, terms).

        priors: (2, terms), for plain targets and for logarithms.
        """
        coefficients = prior = priors[self.logged.astype(int)]
        gram, moment = self.products[:, :-1, :-1], self.products[:, :-1, -1]
        for _ in range(3):
            noise = ratio(self._squares(coefficients), self.products[:, -1, -1], 1.0)
            pull = _PRIOR_POINTS * np.clip(noise, 1e-6, 1)[:, None]
            ridge = gram + pull[..., None] * np.eye(gram.shape[1])
            coefficients = np.linalg.solve(ridge, (moment + pull * prior)[..., None])[..., 0]
        return np.asarray(coefficients)

    def misfit(self, priors: Floats) -> float:
        """Minus the log-likelihood in the series' own units, so that the two forms compare."""
        size = np.sqrt(ratio(self._squares(self.solve(priors)), self.count)) * self.unit
        return float(self.count @ np.log(size + 1e-300))

    def _squares(self, coefficients: Floats) -> Floats:
        signed = np.column_stack([coefficients, -np.ones(len(coefficients))])
        squares: Floats = np.maximum(np.einsum("si,sij,sj->s", signed, self.products, signed), 0)
        return squares


def sparing_solution(products: Floats, count: float) -> Floats:
    """One regression, in which a term that the data cannot tell from noise fades to zero."""
    gram, moment, squares = products[:-1, :-1], products[:-1, -1], products[-1, -1]
    penalty = np.ones(len(gram))
    for _ in range(10):
        inverse = np.linalg.inv(gram + np.diag(penalty))
        solution: Floats = inverse @ moment
        noise = max(squares - solution @ moment, 0) / max(count - len(gram), 1) + 1e-12
        penalty = 1e-6 * (1 + count) + 2 * noise / (solution**2 + noise * np.diag(inverse))
    return solution


def _swings(rows: Floats, season: int) -> Floats:
    """Level and season are the members' business, and must not be put down to covariates."""
    swings: Floats = rows - moving_average(rows, max(53, 4 * season + 1))
    return np.where(count_known(rows) >= 3 * season, without_phase_means(swings, season), swings)
