"""What the default forecaster learns from covariates, on sales whose rates are known."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

HORIZON = 12


def forecast(client, values, **covariates):
    """Of the last points of `values`, (series, points), given `covariates` of the same shape."""
    series, steps = np.indices(values.shape)
    columns = {"shop": series, "step": steps, "units": values, **covariates}
    table = pd.DataFrame({name: cells.ravel() for name, cells in columns.items()})
    roles = {"target": "units", "time": "step", "series": "shop", "covariates": [*covariates]}
    past = table[table.step < values.shape[1] - HORIZON]
    model = client.train_forecaster(past, horizon=HORIZON, season=1, **roles).result()
    return model.forecast(future=table).point


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.parametrize("multiplies", [False, True])
def test_a_single_series_learns_its_covariates(client, random, multiplies):
    price, deal = random.uniform(1, 3, (1, 132)), random.random((1, 132)) < 0.25
    effect = 0.8 * deal - 0.6 * price
    rate = 200 * (np.exp(effect) if multiplies else 2 + effect)
    point = forecast(client, rate * random.normal(1, 0.02, rate.shape), price=price, deal=deal)
    np.testing.assert_allclose(point, rate[:, -HORIZON:], rtol=0.06)


def test_both_cold_and_heat_raise_the_load_despite_wild_readings(client, random):
    degrees = random.normal(15, 8, (5, 400))
    rate = 100 + 3 * np.maximum(10 - degrees, 0) + 5 * np.maximum(degrees - 22, 0)
    load = rate + random.normal(size=rate.shape)
    load[:, [40, 250]] *= 10
    point = forecast(client, load, degrees=degrees)
    assert np.mean(abs(point - rate[:, -HORIZON:])) < 0.25 * np.mean(abs(rate - rate.mean()))


def test_a_deal_works_only_with_a_display(client, random):
    deal, display = random.random((2, 10, 150)) < 0.5
    rate = 100.0 + 80 * (deal & display)
    point = forecast(client, rate + random.normal(size=rate.shape), deal=deal, display=display)
    np.testing.assert_allclose(point, rate[:, -HORIZON:], rtol=0.03)


def test_goods_at_any_price_share_what_a_first_discount_does(client, random):
    discount = random.choice([1, 0.9, 0.8], (30, 100))
    discount[:3, :-HORIZON] = 1
    rate = 500 / discount**2
    price = discount * np.tile([1, 30, 1000], 10)[:, None]
    point = forecast(client, rate * random.normal(1, 0.02, rate.shape), price=price)
    np.testing.assert_allclose(point[:3], rate[:3, -HORIZON:], rtol=0.08)


def test_a_shut_shop_sells_nothing_and_then_as_much_as_before(client, random):
    shut = random.random((10, 200)) < 0.15
    rate = random.uniform(100, 900, (10, 1)) * np.linspace(1, 2, 200)
    point = forecast(client, rate * ~shut * random.normal(1, 0.03, rate.shape), shut=shut)
    np.testing.assert_allclose(point / rate[:, -HORIZON:], ~shut[:, -HORIZON:], atol=0.1)


def test_rare_sales_keep_their_rate_with_and_without_a_deal(client, random):
    deal = random.random((100, 200)) < 0.2
    point = forecast(client, random.poisson(0.2 + 0.4 * deal).astype(float), deal=deal)
    dealt = deal[:, -HORIZON:]
    assert (point[~dealt].mean(), point[dealt].mean()) == pytest.approx((0.2, 0.6), rel=0.2)


def test_useless_covariates_spoil_neither_the_point_nor_the_interval(client, random):
    table = pd.DataFrame(random.normal(size=(360, 60))).add_prefix("c")
    covariates, rate = list(table), 50 + 5 * table.c0.to_numpy()
    table["units"] = rate + random.normal(size=len(table))
    options = {"target": "units", "covariates": covariates, "season": 1, "horizon": 60}
    model = client.train_forecaster(table[:300], **options).result()
    result = model.forecast(future=table[300:], levels=[80])
    assert np.mean(abs(result.point[0] - rate[300:])) < 0.5
    low, high = result.interval(80)
    over_the_noise = np.mean(high - low) / (2 * stats.norm.ppf(0.9))
    assert 0.9 < over_the_noise < 2
