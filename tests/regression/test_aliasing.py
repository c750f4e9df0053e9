"""Columns that earlier ones explain."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from tests.regression.oracles import notes_of, plain, weights_of, with_ones

ALIASES = {
    "shifted": lambda X: X[:, 2] + 2,
    "shifted far": lambda X: X[:, 2] + 1e9,
    "constant": lambda X: np.full(len(X), 0.1),
    "zero": lambda X: np.zeros(len(X)),
    "rescaled": lambda X: X[:, 0] * 1e-9 / 3,
    "summed": lambda X: X.sum(axis=1),
    "saved with 15 digits": lambda X: np.char.mod("%.15g", X[:, 1] / 3 + 100).astype(float),
}


@pytest.mark.parametrize("rows", [50, 80_000])
@pytest.mark.parametrize("alias", ALIASES)
def test_the_later_column_is_named_and_left_out(client, alias, rows):
    X, y = plain(rows, 4)
    wider = np.insert(X, 3, ALIASES[alias](X[:, :3]), axis=1)

    model = client.solve_normal_equation(wider, y)

    expected = sm.OLS(y, with_ones(X)).fit()
    assert model.rank == 5
    assert ": 'x3'." in notes_of(model)["aliased_columns"]
    assert_allclose(weights_of(model), np.insert(expected.params, 4, 0), rtol=1e-10)
    assert_allclose(model.std_errors, np.insert(expected.bse[1:], 3, np.nan), rtol=1e-10)
    assert_allclose(model.predict(wider), expected.fittedvalues, atol=1e-10)


def test_a_small_difference_of_large_columns_is_aliased(client):
    X, y = plain()
    start = 1.7e9 + 1e6 * X[:, 0]
    times = np.column_stack([start, start + X[:, 1], X[:, 1]])
    assert ": 'x2'." in notes_of(client.solve_normal_equation(times, y))["aliased_columns"]


@given(rows=st.integers(1, 12), columns=st.integers(12, 40), intercept=st.booleans())
def test_more_columns_than_rows(client, rows, columns, intercept):
    X, y = plain(rows, columns)

    model = client.solve_normal_equation(X, y, fit_intercept=intercept)

    assert model.rank == rows
    assert not model.coefficients[rows - intercept :].any()
    assert_allclose(model.predict(X), y, atol=1e-8)
    assert "no more rows than coefficients" in notes_of(model)["no_inference"]


def test_nothing_but_zeros_and_no_intercept(client):
    model = client.solve_normal_equation(np.zeros((5, 2)), np.arange(5), fit_intercept=False)
    assert (model.rank, model.mse, *model.coefficients) == (0, pytest.approx(6), 0, 0)


def test_a_constant_target_is_the_intercept(client):
    X, _ = plain()
    model = client.solve_normal_equation(X, np.full(len(X), 0.1))
    assert_allclose(weights_of(model), [0.1, 0, 0, 0], rtol=0, atol=1e-30)
    assert model.r2 == 1


def test_bike_counts_are_the_sum_of_their_parts(client, shared):
    frame = pd.read_csv(shared / "real" / "bike-day.csv").drop(columns="dteday")

    explained = client.solve_normal_equation(frame, "cnt")
    aliased = client.solve_normal_equation(frame, "temp")

    assert_allclose(weights_of(explained), [0] * 13 + [1, 1], atol=1e-20)
    assert ": 'cnt'." in notes_of(aliased)["aliased_columns"]
