"""Each feature through each Python interface, at tiny, usual and tenfold sizes."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from benchmarks.accuracy import peers
from benchmarks.accuracy.sets import Problem
from benchmarks.harness import Row, extra_memory, side_by_side, timed
from benchmarks.peers import bare_server, predict_call
from fitcast import MLP, AsyncClient
from fitcast.v1.predict_pb2 import PredictRequest
from tests.support.work import publish_line

random = np.random.default_rng(1)


def rows(client):
    for part in (solves, categories, predictions, panels, long_horizons, registry):
        yield from part(client)


def measured(work, ours, peer="", theirs=None, rounds=3):
    with extra_memory() as peak:
        ours()
    seconds = side_by_side(ours, *filter(None, [theirs]), rounds=rounds, warm_up=0)
    return Row(work, seconds[0], peer, seconds[1] if theirs else None, peak_bytes=peak.bytes)


def holders(X):
    names = [f"c{index}" for index in range(X.shape[1])]
    return {
        "array": X,
        "pandas": pd.DataFrame(X, columns=names),
        "Polars": pl.DataFrame(X, names, orient="row"),
    }


def solves(client):
    publish_line(client, None, 1)
    for shape in [(200, 8), (70_000, 30), (700_000, 30), (6000, 1500)]:
        X = random.normal(size=shape)
        y = X.sum(axis=1) + random.normal(size=len(X))
        for holder, data in holders(X).items():
            ours, theirs = (
                partial(client.solve_normal_equation, data, y),
                partial(LinearRegression().fit, data, y),
            )
            yield measured(
                f"Solve {shape[0]:,} × {shape[1]:,}, {holder}", ours, "scikit-learn", theirs
            )


def categories(client):
    encoder = make_column_transformer(
        (OneHotEncoder(drop="first"), ["shop"]), remainder="passthrough"
    )
    for count in (30_000, 300_000):
        shops = random.integers(400, size=count)
        table = pd.DataFrame(
            {"shop": [f"shop {shop}" for shop in shops], "price": random.random(count)}
        )
        y = np.sin(shops) + table["price"] + random.normal(size=count)
        ours = partial(client.solve_normal_equation, table, y)
        theirs = partial(make_pipeline(encoder, LinearRegression()).fit, table, y)
        yield measured(
            f"Solve {count:,} rows, 400 categories",
            ours,
            "scikit-learn, sparse and iterative",
            theirs,
        )


def predictions(client):
    X = random.normal(size=(500_000, 12))
    name = client.solve_normal_equation(holders(X[:100])["pandas"], X[:100, 0]).name
    loop, concurrent = asyncio.new_event_loop(), AsyncClient(client.address)

    def awaited(part):
        return loop.run_until_complete(concurrent.predict(name, part))

    def plain(call, part):
        matrix = {"width": part.shape[1], "values": part.ravel().tolist()}
        return list(call(PredictRequest(model=name, table={"matrix": matrix})).values.values)

    def packed(call, part):
        for piece in np.array_split(part, 1 + part.nbytes // 2**20):
            call(
                PredictRequest(
                    table={"matrix": {"width": piece.shape[1], "packed": piece.tobytes()}}
                )
            )

    with bare_server() as address:
        raw, bare = predict_call(client.address), predict_call(address)
        for count, rounds in [(1, 500), (5000, 30), (500_000, 3)]:
            part = X[:count]
            ways = {
                holder: partial(client.predict, name, data)
                for holder, data in holders(part).items()
            }
            ways["AsyncClient"] = partial(awaited, part)
            for way, ours in ways.items():
                yield measured(
                    f"Predict {count:,} × 12, {way}",
                    ours,
                    "bare gRPC",
                    partial(packed, bare, part),
                    rounds,
                )
            if count <= 5000:
                work = f"Predict {count:,} × 12, raw stub with `repeated double`"
                yield measured(
                    work, partial(plain, raw, part), "bare gRPC", partial(plain, bare, part), rounds
                )


def hourly_table(series, points):
    times = pd.date_range("2026-03-20", periods=points, freq="h", tz="Europe/Zurich")
    daily = 20 + 5 * np.sin(np.arange(points) * np.pi / 12)
    return pd.DataFrame(
        {
            "meter": np.repeat([f"meter-{index:06}" for index in range(series)], points),
            "at": times.take(np.tile(np.arange(points), series)),
            "load": (
                daily * random.uniform(1, 9, (series, 1)) + random.normal(size=(series, points))
            ).ravel(),
        }
    )


def theta_seconds(table, horizon):
    """statsforecast's quickest automatic model, which fits anew for every forecast."""
    past = list(table.load.to_numpy().reshape(table.meter.nunique(), -1))
    problem = Problem(past, np.empty((len(past), horizon)), 24, "h")
    return peers.forecast("AutoTheta", problem, afresh=True).seconds


def panels(client):
    roles = {"target": "load", "time": "at", "series": "meter", "horizon": 24}
    for series in (1, 500, 5000):
        table, shape = hourly_table(series, 400), f"{series:,} zoned hourly series of 400"

        def least_training(data):
            options = {"network": MLP([]), "window": 24, "epochs": 1, "batch_size": 1024}
            return client.train_forecaster(data, **options, **roles).result()

        def upload(data):
            client.upload(data).delete()

        for holder, data in {"pandas": table, "Polars": pl.from_pandas(table)}.items():
            work = f"Read {shape} and train one epoch, {holder}"
            yield measured(work, partial(least_training, data), "its upload", partial(upload, data))
        theta = {"peer": "AutoTheta", "peer_seconds": theta_seconds(table, 24)}
        run = partial(client.train_forecaster, table, name="panel", **roles)
        yield replace(first_run(f"Default forecaster on {shape}", run), **theta)
        forecast = partial(client.model("panel").forecast, levels=[80, 95])
        yield measured(f"Continue the {series:,}, with two intervals", forecast, rounds=9)
        work = f"Forecast the {series:,} from fresh history"
        yield replace(measured(work, partial(forecast, table)), **theta)


def first_run(work, start):
    """Compiling included."""
    with extra_memory() as peak:
        seconds = timed(lambda: start().result())
    return Row(work, seconds, peak_bytes=peak.bytes)


def long_horizons(client):
    table, roles = hourly_table(1, 20_000), {"target": "load", "time": "at"}
    for horizon in (72, 720):
        run = partial(client.train_forecaster, table, horizon=horizon, **roles)
        row = first_run(f"Default forecaster, 20,000 hours, horizon {horizon}", run)
        yield replace(row, peer="AutoTheta", peer_seconds=theta_seconds(table, horizon))
    run = partial(client.backtest, table[:2000], horizon=24, **roles)
    folds = sum(theta_seconds(table[: 2000 - 24 * fold], 24) for fold in (1, 2, 3))
    row = first_run("Backtest of 2,000 hours, 3 folds", run)
    yield replace(row, peer="AutoTheta", peer_seconds=folds)


def registry(client):
    published = 0
    for count in (1000, 10_000):
        with ThreadPoolExecutor(4) as threads:
            list(
                threads.map(lambda i: publish_line(client, f"many-{i}", 1), range(published, count))
            )
        published, among = count, f"among {count:,} models"
        yield measured(
            f"Publish a tiny solve {among}", partial(publish_line, client, "one", 1), rounds=50
        )
        yield measured(f"Predict {among}", partial(client.predict, "many-7", [1.0]), rounds=500)
        yield measured(f"List all {count:,}", client.models)
