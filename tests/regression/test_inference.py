"""Standard errors, tests and intervals, against statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge

from fitcast import InvalidInput
from tests.regression.oracles import dummies, notes_of, plain, real_table, shops, with_ones


def assert_agrees(model, expected, *, intercept=True, level=95):
    ours = np.column_stack(
        [model.std_errors, model.t_values, model.p_values, model.confidence_intervals]
    )
    if intercept:
        ours = np.vstack([list(vars(model.intercept_estimate).values()), ours])
    intervals = expected.conf_int(1 - level / 100)
    theirs = np.column_stack([expected.bse, expected.tvalues, expected.pvalues, intervals])
    assert_allclose(model.coefficients, expected.params[intercept:], rtol=1e-8)
    assert_allclose(ours, theirs, rtol=1e-6, atol=1e-300)
    assert_allclose(
        [model.r2, model.adjusted_r2, model.f_statistic, model.aic, model.bic, model.residual_std],
        [
            *(expected.rsquared, expected.rsquared_adj, expected.fvalue),
            *(expected.aic, expected.bic, expected.scale**0.5),
        ],
        rtol=1e-7,
    )
    assert_allclose(model.f_p_value, expected.f_pvalue, rtol=1e-4, atol=1e-300)
    assert model.degrees_of_freedom == expected.df_resid


def reference(design, y, weights=1.0, covariance="classical"):
    kind = {"classical": "nonrobust", "hc3": "HC3"}[covariance]
    return sm.WLS(np.asarray(y), design, weights).fit(cov_type=kind, use_t=True)


@pytest.mark.parametrize("covariance", ["classical", "hc3"])
@pytest.mark.parametrize("table", ["insurance", "wine", "bike"])
def test_real_tables(client, shared, table, covariance):
    frame, categorical = real_table(shared, table)
    target = frame.columns[-1]

    model = client.solve_normal_equation(
        frame, target, categorical=categorical, covariance=covariance
    )

    design = dummies(frame.drop(columns=target), categorical)
    expected = reference(with_ones(design), frame[target], covariance=covariance)
    assert model.feature_names == tuple(design.columns)
    assert_agrees(model, expected)
    intervals = expected.get_prediction(with_ones(design)).conf_int(obs=True, alpha=0.2)
    assert_allclose(np.column_stack(model.predict_interval(frame, 80)), intervals, atol=1e-6)


@pytest.mark.parametrize("rows", [40, 120_000])
@pytest.mark.parametrize("covariance", ["classical", "hc3"])
@pytest.mark.parametrize("intercept", [True, False])
def test_weights_and_intercepts(client, rows, covariance, intercept):
    X, y = plain(rows)
    weights = np.random.default_rng(1).uniform(0.2, 5, rows)

    model = client.solve_normal_equation(
        X, y, sample_weight=weights, fit_intercept=intercept, covariance=covariance, level=90
    )

    design = with_ones(X) if intercept else X
    expected = reference(design, y, weights, covariance)
    assert_agrees(model, expected, intercept=intercept, level=90)
    assert_allclose(model.mse, np.average(expected.resid**2, weights=weights))
    unit_length = expected.model.wexog / np.linalg.norm(expected.model.wexog, axis=0)
    assert_allclose(model.condition, np.linalg.cond(unit_length))
    intervals = expected.get_prediction(design[:5], weights=1).conf_int(obs=True)
    assert_allclose(np.column_stack(model.predict_interval(X[:5])), intervals)


def test_diabetes_by_the_normal_equation(client):
    X, y = load_diabetes(return_X_y=True)
    model = client.solve_normal_equation(X, y)
    assert model.predict(X[31:32]) == pytest.approx([69.4758], abs=1e-4)
    assert model.mse == pytest.approx(2859.70, abs=0.005)


@pytest.mark.parametrize("shape", [(200, 3), (8, 20), (100_000, 4)])
def test_ridge_is_scikit_learns_and_has_no_inference(client, shape):
    X, y = plain(*shape)
    X[:, 2] = X[:, 1] + 2
    weights = np.linspace(0.5, 2, len(y))

    model = client.solve_normal_equation(X, y, l2=3.0, sample_weight=weights)

    expected = Ridge(alpha=3.0).fit(X, y, weights)
    assert_allclose([model.intercept, *model.coefficients], [expected.intercept_, *expected.coef_])
    assert_allclose(model.r2, expected.score(X, y, weights))
    assert model.rank == min(shape)
    assert model.std_errors is model.aic is None
    assert list(notes_of(model)) == ["no_inference"]
    with pytest.raises(InvalidInput, match=r"no prediction intervals.*penalty"):
        model.predict_interval(X)


def test_hc3_is_left_out_when_one_row_decides_a_coefficient(client):
    frame = shops()
    frame.loc[0, "city"] = "Sion"
    model = client.solve_normal_equation(frame, "sales", covariance="hc3")
    assert model.std_errors is None
    assert "HC3 is undefined" in notes_of(model)["no_inference"]


def test_the_summary_shows_every_term_and_note(client):
    frame = shops().rename(columns={"staff": "st\naff"}).assign(twice=lambda f: 2 * f.area)

    lines = client.solve_normal_equation(frame, "sales").summary().splitlines()

    expected = reference(with_ones(dummies(frame.iloc[:, :3])), frame.sales)
    rows = {line.split()[0]: line.split()[1:] for line in lines if line}
    assert_allclose(
        np.array(rows["city=Zürich"][:2], float), [expected.params[3], expected.bse[3]], rtol=1e-5
    )
    assert rows["twice"] == ["0", *"-----"]
    assert {"intercept", r"'st\naff'", "R²", "AIC", "Note:"} <= set(rows)
