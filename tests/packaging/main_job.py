"""Regresses and forecasts with nothing but the SDK: at FITCAST_ADDRESS, or on a private server."""

import os

import numpy as np

from fitcast import Client, NotFound

x = np.arange(50.0)
months = np.arange("2015-01", "2025-01", dtype="datetime64[M]")
sales = 100 + np.arange(126) + 20 * np.sin(np.arange(126) * np.pi / 6)

with Client() if "FITCAST_ADDRESS" in os.environ else Client.local() as client:
    line = client.solve_normal_equation({"x": x, "y": 3 * x + 2}, "y")
    np.testing.assert_allclose(line.predict({"x": [100]}), [302])

    dataset = client.upload({"x": x, "y": 3 * x + 2})
    np.testing.assert_allclose(client.fit_linear(dataset, "y").result().coefficients, [3], 1e-3)

    run = client.train_forecaster({"month": months, "sales": sales[:120]}, time="month", horizon=6)
    assert list(run), "no epoch arrived"
    forecast = run.result().forecast(levels=[80])
    np.testing.assert_allclose(forecast.point[0], sales[120:], rtol=0.05)
    assert forecast.times[0, 0] == np.datetime64("2025-01")

    np.testing.assert_raises(NotFound, client.model, "absent")
