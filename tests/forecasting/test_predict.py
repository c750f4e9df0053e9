import numpy as np
import pandas as pd
import pytest

from fitcast import InvalidInput, LimitExceeded
from fitcast.v1.predict_pb2 import PredictRequest
from tests.forecasting.series import REPEAT, codes, daily, shops, train, weekly_pattern


@pytest.fixture(scope="module")
def model(client):
    return train(client, shops(), series="shop", horizon=7)


def test_intervals_nest_around_the_point(model):
    forecast = model.forecast(levels=[60, 80, 95])
    lows, highs = zip(*map(forecast.interval, [60, 80, 95]), strict=True)
    assert (np.diff([*lows[::-1], forecast.point, *highs], axis=0) > 0).all()


def test_stored_series_continue_as_their_history_would(model):
    stored, fresh = model.forecast(levels=[80]), model.forecast(shops(), levels=[80])
    pd.testing.assert_frame_equal(stored.to_pandas(), fresh.to_pandas())


def test_chosen_series_come_in_the_order_asked(model):
    whole, chosen = model.forecast(levels=[80]), model.forecast(series=["c", "a"], levels=[80])
    assert chosen.series == ("c", "a")
    np.testing.assert_array_equal(chosen.interval(80)[1], whole.interval(80)[1][[2, 0]])
    with pytest.raises(InvalidInput, match="does not store series 'shop' = 'z'"):
        model.forecast(series=["a", "z"])


def test_the_forecast_scales_with_an_unseen_series(model):
    larger = daily(100 * weekly_pattern(), "2031-03-03", shop="unseen")
    forecast, usual = model.forecast(larger, levels=[80]), model.forecast(levels=[80])
    assert (forecast.series, forecast.times[0, 0]) == (("unseen",), np.datetime64("2031-07-21"))
    np.testing.assert_allclose(forecast.point[0], 100 * usual.point[0], rtol=1e-4)
    np.testing.assert_allclose(forecast.interval(80)[0][0], 100 * usual.interval(80)[0][0], 1e-4)


def test_history_may_be_arrays_windows_or_a_table_without_keys(client, model):
    values, expected = weekly_pattern(), model.forecast().point[0]
    for point in [
        model.forecast(values).point,
        model.forecast([values, values[:50]]).point,
        model.forecast(daily(values)).point,
        model.predict([values]),
        client.predict(model.info.name, np.array([values])),
    ]:
        np.testing.assert_allclose(point[0], expected, rtol=1e-5)
    assert model.forecast(values).times[0, 0] == len(values)


def test_a_model_of_an_array_follows_the_dates_of_fresh_history(client):
    model = train(client, np.arange(9.0), **REPEAT)
    newest_first = daily([1.0, 2, 3]).set_index("date")["y"][::-1]
    forecast = model.forecast(newest_first)
    assert (forecast.point[0, 0], forecast.times[0, 0]) == (3, np.datetime64("2024-01-04"))


def test_an_unpacked_reply_says_the_same(model, stub):
    reply = stub.Predict(PredictRequest(model=model.info.name, levels=[80], recent_series=1))
    forecast = model.forecast(levels=[80])
    assert list(reply.values.values) == forecast.point.ravel().tolist()
    assert list(reply.intervals[0].low.values) == forecast.interval(80)[0].ravel().tolist()
    assert list(reply.series.columns[0].texts.values) == ["a", "b", "c"]
    assert (reply.times.name, reply.times.times.values[0]) == ("date", "2024-05-20T00:00:00")
    (recent,) = reply.recent
    assert list(recent.values.values) == weekly_pattern()[-48:].tolist()
    assert recent.times.times.values[-1] == "2024-05-19T00:00:00"


def test_a_future_that_is_not_read_is_noted(model):
    assert "future_ignored" in codes(model.forecast(future=shops()))


def test_a_huge_reply_is_refused(model):
    with pytest.raises(LimitExceeded, match="so many series, steps and levels"):
        model.forecast(np.ones((200_000, 2)), levels=np.linspace(2, 99, 100))


def test_bad_requests_are_named(model):
    with pytest.raises(InvalidInput, match="pass 95"):
        model.forecast(levels=[0.95])
    with pytest.raises(InvalidInput, match="only one of table and series"):
        model.forecast(shops(), series=["a"])
    with pytest.raises(InvalidInput, match="row 1: inf"):
        model.predict([[1, 2], [3, np.inf]])
    with pytest.raises(InvalidInput, match="'window' = 1 has no value"):
        model.predict([[1, 2], [np.nan, np.nan]])
