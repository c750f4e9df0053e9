import numpy as np
import pandas as pd
import pytest

from fitcast import MLP, SGD, InvalidInput, LimitExceeded
from tests.forecasting.series import codes, daily, train

OPTIONS = {"series": "shop", "horizon": 7, "covariates": ["price", "display"]}
LINEAR = {"network": MLP([]), "window": 1, "optimizer": SGD(0.02, momentum=0.9), "epochs": 50}


def sales(shop, seed):
    random = np.random.default_rng(seed)
    price, display = random.uniform(1, 3, 307), random.choice(["none", "end", "front"], 307)
    units = 100 - 15 * price + 30 * (display == "front") + random.normal(0, 0.5, 307)
    return daily(units, shop=shop, price=price, display=display)


TABLE = pd.concat([sales("a", 0), sales("b", 1)], ignore_index=True)
PAST, FUTURE = TABLE[TABLE["date"] < "2024-10-27"], TABLE[TABLE["date"] >= "2024-10-27"]


@pytest.fixture(scope="module")
def model(client):
    return train(client, PAST, **OPTIONS)


@pytest.mark.parametrize("options", [{}, LINEAR])
def test_covariates_steer_the_forecast(client, options):
    forecast = train(client, PAST, **OPTIONS, **options).forecast(future=FUTURE)
    assert np.abs(forecast.point.ravel() - FUTURE["y"]).mean() < FUTURE["y"].std() / 5


def test_future_is_matched_by_series_and_time(model):
    expected = model.forecast(future=FUTURE).point
    more = pd.concat([TABLE, sales("other", 2)]).sample(frac=1, random_state=0)
    np.testing.assert_array_equal(model.forecast(future=more).point, expected)
    np.testing.assert_allclose(model.forecast(PAST, FUTURE).point, expected)
    np.testing.assert_allclose(model.forecast(None, more, series=["b"]).point, expected[1:], 1e-6)


def test_an_absent_covariate_is_named_with_its_series_and_time(model):
    blank = FUTURE.assign(price=FUTURE["price"].mask(FUTURE.index == 610))
    for future in (FUTURE.drop(610), blank):
        with pytest.raises(InvalidInput, match="'price' for series 'shop' = 'b' at 2024-10-30"):
            model.forecast(future=future)
    with pytest.raises(InvalidInput, match="send future: a table with 'shop', 'date', 'price'"):
        model.forecast()
    with pytest.raises(InvalidInput, match="two values of 'price'"):
        model.forecast(future=pd.concat([FUTURE, FUTURE.assign(price=9)]))
    with pytest.raises(InvalidInput, match="reads covariates, so its history must be a table"):
        model.forecast(np.arange(50.0))


def test_an_unseen_category_is_refused_or_taken_as_the_baseline(model):
    with pytest.raises(InvalidInput, match=r"'display'.*never saw 'roof'"):
        model.forecast(future=FUTURE.assign(display="roof"))
    lenient = model.forecast(future=FUTURE.assign(display="roof"), unseen="baseline")
    baseline = model.forecast(future=FUTURE.assign(display="end"))
    np.testing.assert_array_equal(lenient.point, baseline.point)


def test_numbers_may_be_categories(client, model):
    numbered = TABLE.assign(display=TABLE["display"].map({"end": 1, "front": 2, "none": 3}))
    coded = train(client, numbered.loc[PAST.index], categorical="display", **OPTIONS)
    forecast = coded.forecast(future=numbered.astype({"display": float}))
    np.testing.assert_array_equal(forecast.point, model.forecast(future=FUTURE).point)


def test_gaps_in_covariates_repeat_the_last_value(client):
    holed = PAST.assign(price=PAST["price"].mask(PAST.index.isin([0, 50, 307])))
    filled = holed.assign(price=holed.groupby("shop")["price"].ffill().bfill())
    first, second = (train(client, table, **OPTIONS, **LINEAR) for table in (holed, filled))
    assert codes(first) == {"covariates_filled"}
    np.testing.assert_array_equal(first.weights[0].kernel, second.weights[0].kernel)


def test_without_times_future_has_a_row_a_step(client):
    past, future = PAST.drop(columns="date"), FUTURE.drop(columns="date")
    model = train(client, past, target="y", **OPTIONS, **LINEAR)
    np.testing.assert_allclose(model.forecast(future=future).point.ravel(), future["y"], atol=5)
    with pytest.raises(InvalidInput, match="more than 7 rows"):
        model.forecast(future=past)


def test_unusable_covariates_are_named(client):
    spoilt = PAST.assign(price=PAST["price"].astype(str).mask(PAST.index == 17, "?"))
    with pytest.raises(InvalidInput, match=r"'price', row 17: '\?' stands among numbers"):
        train(client, spoilt, **OPTIONS)
    with pytest.raises(LimitExceeded, match="categories of covariate 'id'"):
        train(client, daily(np.ones(2000), id=[f"r{n}" for n in range(2000)]), covariates="id")


@pytest.mark.parametrize(
    ("country", "days"),
    [
        ("Germany", ["12-25", "12-26", "01-01"]),
        ("united states", ["12-25", "01-01"]),
        ("CH-BE", ["12-25", "12-26", "01-01", "01-02"]),
    ],
)
def test_holidays_by_name(client, country, days):
    # Each output of this network copies its own step's holiday covariate.
    copy = [(np.eye(15, 14, -1), np.zeros(14))]
    options = {**LINEAR, "optimizer": SGD(1e-300), "epochs": 1, "scale": False, "init": copy}
    model = train(client, daily(np.ones(20), "2024-12-01"), horizon=14, holidays=country, **options)
    forecast = model.forecast().to_pandas()
    assert list(forecast["date"][forecast["forecast"] == 1].dt.strftime("%m-%d")) == days


@pytest.mark.parametrize(
    ("name", "message"), [("Atlantis", "no country 'Atlantis'"), ("US-XX", "no subdivision 'XX'")]
)
def test_unknown_holidays(client, name, message):
    with pytest.raises(InvalidInput, match=message):
        train(client, daily(np.ones(20)), holidays=name)
