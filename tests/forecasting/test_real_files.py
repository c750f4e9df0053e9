"""Public series, as `pandas.read_csv` gives them."""

import numpy as np
import pandas as pd
import pytest

from fitcast import InvalidInput
from tests.forecasting.series import REPEAT


@pytest.mark.parametrize(
    ("file", "options", "frequency", "next_time"),
    [
        ("airline-passengers", {}, "MS", "1961-01-01"),
        ("example_air_passengers", {}, "MS", "1961-01-01"),
        ("monthly-sunspots", {}, "MS", "1984-01-01"),
        ("daily-min-temperatures", {}, "D", "1991-01-01"),
        ("example_wp_log_peyton_manning", {}, "D", "2016-01-21"),
        ("example_yosemite_temps", {}, "5min", "2017-07-05 00:05"),
        ("bike-day", {"target": "cnt"}, "D", "2013-01-01"),
        ("ETTh1", {"target": "OT"}, "h", "2018-06-26 20:00"),
        ("carparts", {"series": "part"}, "MS", "2002-04-01"),
    ],
)
def test_calendars_are_found(client, shared, file, options, frequency, next_time):
    table = pd.read_csv(shared / "real" / f"{file}.csv")
    model = client.train_forecaster(table, **options, **REPEAT).result()
    forecast = model.forecast()
    assert (model.frequency, forecast.times.max(axis=0)[0]) == (frequency, pd.Timestamp(next_time))
    assert np.isfinite(forecast.point).all()


def test_yields_run_on_business_days(client, shared):
    table = pd.read_csv(shared / "real" / "fred-DGS10.csv")
    forecast = client.train_forecaster(table, horizon=10).result().forecast()
    days = pd.bdate_range(table["observation_date"].iloc[-1], periods=11)[1:]
    np.testing.assert_array_equal(forecast.times[0], days)
    np.testing.assert_allclose(forecast.point, table["DGS10"].dropna().iloc[-1], atol=0.2)


def test_two_digit_years_are_not_guessed(client, shared):
    table = pd.read_csv(shared / "real" / "bike-hour-us-dates.csv")
    with pytest.raises(InvalidInput, match="'dteday', row 0: '1/1/11' is ambiguous"):
        client.train_forecaster(table, target="cnt", time="dteday").result()
