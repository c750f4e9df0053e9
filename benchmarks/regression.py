"""Regressions through the SDK, upload included, beside scikit-learn."""

from functools import partial

import numpy as np
from sklearn.linear_model import LinearRegression, SGDRegressor

from benchmarks.harness import Row, extra_memory, side_by_side, timed


def rows(client):
    # First, before the workers have grown and kept memory that this solve could use.
    yield four_gigabytes(client)
    yield least_squares(client, "", *problem(1_000_000, 50), target=3)
    yield least_squares(client, "", *problem(100_000, 500), target=1.5)
    yield least_squares(client, ", no noise", *problem(1_000_000, 50, noise=0))
    yield least_squares(client, ", HC3", *problem(1_000_000, 50), covariance="hc3")
    yield least_squares(client, ", condition 1e8", *problem(1_000_000, 50, gap=2e-8))
    yield least_squares(client, "", *problem(1000, 10))
    yield descent(client, *problem(1_000_000, 50))


def problem(count, width, *, noise=1.0, gap=None):
    """Standard normal columns. With a `gap`, the second differs from the first by only that."""
    random = np.random.default_rng(0)
    X = random.standard_normal((count, width))
    if gap:
        X[:, 1] = X[:, 0] + gap * X[:, 1]
    return X, X @ random.standard_normal(width) + 3 + noise * random.standard_normal(count)


def least_squares(client, remark, X, y, *, target=None, **options):
    ours, theirs = side_by_side(
        partial(client.solve_normal_equation, X, y, **options),
        partial(LinearRegression().fit, X, y),
        rounds=3,
    )
    work = f"Least squares with standard errors, {len(X):,} × {X.shape[1]}{remark}"
    return Row(work, ours, "LinearRegression", theirs, target)


def descent(client, X, y):
    models, peer = [], SGDRegressor(penalty=None, random_state=0)
    ours, theirs = side_by_side(
        lambda: models.append(client.fit_linear(X, y).result(progress=False)),
        partial(peer.fit, X, y),
        rounds=3,
    )
    our_loss, their_loss = (np.mean((fit.predict(X) - y) ** 2) for fit in (models[-1], peer))
    work = f"Default `fit_linear`, {len(X):,} × {X.shape[1]}, to MSE {our_loss:.5f}"
    return Row(work, ours, f"SGDRegressor, to MSE {their_loss:.5f}", theirs, target=2)


def four_gigabytes(client):
    X, y = problem(100_000, 50)
    client.solve_normal_equation(X[:100], y[:100])  # Starts the worker.
    with extra_memory() as peak:
        seconds = timed(lambda: client.solve_normal_equation((X, y) for _ in range(100)))
    return Row("Least squares, 10,000,000 × 50 (4 GB) in batches", seconds, peak_bytes=peak.bytes)
