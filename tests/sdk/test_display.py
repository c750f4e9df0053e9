"""Plots, progress bars and reprs show the results' own numbers."""

import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from fitcast import MLP, SGD, InvalidInput
from tests.support.work import X, start_descent

WAVE = 10 + np.sin(np.arange(120) * np.pi / 6)
NETWORK = {"network": MLP([]), "window": 12, "epochs": 20}


@pytest.fixture(autouse=True)
def rendered():
    yield
    for number in plt.get_fignums():
        plt.figure(number).savefig(io.BytesIO())
    plt.close("all")


def drawn(ax, label):
    return np.concatenate([line.get_ydata() for line in ax.lines if line.get_label() == label])


def test_loss_and_weights_by_epoch(client):
    run = client.fit_linear({"$x^{": X}, 3 * X, optimizer=SGD(0.01), epochs=10)
    run.result()
    assert drawn(run.plot(skip=3), "training").tolist() == [epoch.loss for epoch in run.history[3:]]
    slope, intercept = run.plot_weights().lines
    assert slope.get_ydata().tolist() == [epoch.coefficients[0] for epoch in run.history]
    assert intercept.get_ydata().tolist() == [epoch.intercept for epoch in run.history]
    with pytest.raises(InvalidInput, match="skip"):
        run.plot(skip=10)


def test_the_fitted_line_and_residuals(client):
    model = client.solve_normal_equation(X, X**2, name="square")
    np.testing.assert_allclose(model.plot(X, X**2).lines[0].get_xydata(), [[0, -7], [7, 42]])
    residuals = model.plot_residuals(X, X**2).collections[0].get_offsets()[:, 1]
    np.testing.assert_allclose(sorted(residuals), sorted(X**2 - 7 * X + 7))
    assert "square@1" in repr(model)


def test_the_sweep_marks_its_suggestion_on_a_log_axis(client):
    sweep = client.find_learning_rate(WAVE, optimizer=SGD(1e-3), **NETWORK).result()
    ax = sweep.plot()
    assert (ax.get_xscale(), ax.lines[1].get_xdata()[0]) == ("log", sweep.suggested)


def test_a_forecast_with_history_and_bands(client):
    times = pd.date_range("2020-01-01", periods=120, freq="h", tz="Asia/Tokyo")
    table = pd.concat(pd.DataFrame({"id": key, "at": times, "y": WAVE}) for key in "ab")
    options = {"time": "at", "series": "id", "horizon": 6, "validation": 30, **NETWORK}
    forecast = client.train_forecaster(table, **options).result().forecast(levels=[80, 95])
    _, second = forecast.plot().axes
    np.testing.assert_array_equal(drawn(second, "forecast"), forecast.point[1])
    np.testing.assert_array_equal(drawn(second, "history")[-12:], WAVE[-12:])
    assert [band.get_label() for band in second.collections] == ["80% interval", "95% interval"]
    assert "2 series × 6 steps" in repr(forecast)


def test_a_backtest_shows_each_fold(client):
    report = client.backtest(WAVE, folds=2, horizon=6, validation=20, **NETWORK).result()
    (ax,) = report.plot().axes
    np.testing.assert_array_equal(drawn(ax, "actual"), WAVE[-12:])
    np.testing.assert_array_equal(drawn(ax, "forecast"), report.to_pandas()["forecast"])
    assert f"{report.scores.mae:.5g}" in report.summary()


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_shows_in_a_terminal_only(client, monkeypatch, is_terminal):
    screen = io.StringIO()
    screen.isatty = lambda: is_terminal
    monkeypatch.setattr("sys.stderr", screen)
    run = start_descent(client)
    next(iter(run))
    with pytest.raises(TimeoutError):
        run.result(timeout=1)
    run.cancel()
    assert "loss=" in screen.getvalue() if is_terminal else screen.getvalue() == ""
