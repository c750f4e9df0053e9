"""Scores the default forecaster through the SDK, with the same settings for every problem."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.stats import gmean

from benchmarks.accuracy import peers, sets
from benchmarks.harness import extra_memory
from tests.support.servers import Server

ALONE = 100


def forecast(client, problem):
    table, started = problem.table(), time.perf_counter()
    columns = {"target": "value", "time": "time", "series": "id"}
    model = client.train_forecaster(table, horizon=problem.horizon, **columns).result()
    result = model.forecast(levels=[80])
    return peers.Answer(result.point, *result.interval(80), time.perf_counter() - started)


def competitions(client, options):
    """Three tables: errors, intervals and seconds."""
    errors, intervals, seconds, percentages = [], [], [], {"m3": [], "tourism": []}
    for name in sets.COMPETITIONS:
        problem = _competition(name, options.inside)
        others = {
            peer: peers.forecast(peer, problem, afresh=options.afresh) for peer in peers.HOMES
        }
        ours, ets = forecast(client, problem), others["AutoETS"]
        errors.append({"Set": name, **_beside_peers(problem, ours.point, others)})
        intervals.append(
            {
                "Set": name,
                "80% coverage": f"{problem.coverage(ours):.1f}",
                "AutoETS's coverage": f"{problem.coverage(ets):.1f}",
                "Interval score": problem.interval_score(ours),
                "AutoETS's score": problem.interval_score(ets),
            }
        )
        times = {
            peer: f"{other.seconds:.1f} s ({other.seconds / ours.seconds:.1f}×)"
            for peer, other in others.items()
        }
        seconds.append({"Set": name, "fitcast": f"{ours.seconds:.1f} s", **times})
        source, misses = name.split("-")[0], abs(problem.actual - ours.point)
        size = (abs(problem.actual) + abs(ours.point)) / 2 if source == "m3" else problem.actual
        percentages[source] += list(100 * abs(misses / size).ravel())
    yield from (*errors, *intervals, *seconds)
    yield {
        "Geometric mean over the best": gmean([row["Over the best"] for row in errors]),
        "M3 sMAPE": np.mean(percentages["m3"]),
        "Tourism MAPE": np.mean(percentages["tourism"]),
    }


def alone(client, options):
    """A model for each series, which sees no other."""
    problems = {name: _competition(name, options.inside) for name in sets.COMPETITIONS}
    random = np.random.default_rng(0)
    for name, problem in problems.items():
        problems[name] = problem.take(random.choice(len(problem.past), ALONE, replace=False))
    for name in sets.SINGLE_FILES if sets.FILES.is_dir() else ():
        problems[name] = (
            sets.single_file(name).inside() if options.inside else sets.single_file(name)
        )
    for name, problem in problems.items():
        answers = [forecast(client, problem.take([row])) for row in range(len(problem.past))]
        *paths, seconds = zip(*answers, strict=True)
        ours = peers.Answer(*map(np.concatenate, paths), np.median(seconds))
        others = {peer: peers.forecast(peer, problem) for peer in ("AutoETS", "AutoTheta")}
        yield {
            "Series": name,
            "Forecasts": str(len(answers)),
            **_beside_peers(problem, ours.point, others),
            "80% coverage": f"{problem.coverage(ours):.0f}",
            "Median seconds": f"{ours.seconds:.1f}",
        }


def hourly(client, options):
    problem = _competition("m4-hourly", options.inside)
    ours = forecast(client, problem)
    scores = {"M4 hourly MASE": problem.mase(ours.point), "80% coverage": problem.coverage(ours)}
    yield {**scores, "Seconds": ours.seconds}


def juice(client, options):
    past, future = sets.orange_juice(144 if options.inside else 152)
    columns = {"target": "units", "time": "week", "series": ["store", "brand"]}
    for covariates in (sets.OFFERS, sets.OFFERS + sets.RIVAL_OFFERS):
        started = time.perf_counter()
        model = client.train_forecaster(past, horizon=8, covariates=covariates, **columns).result()
        point = model.forecast(future=future.drop(columns="units")).point
        actual = future.units.to_numpy().reshape(point.shape)
        yield {
            "Orange juice, with": ", ".join(covariates),
            "Error over units": np.nansum(abs(actual - point)) / np.nansum(actual),
            "Seconds": time.perf_counter() - started,
        }


def scale(client, _):
    """Simulated daily sales, with weekly and yearly seasons."""
    random, days = np.random.default_rng(0), np.arange(1028)
    for count in (3000, 30_000):
        weekly = random.normal(0, 0.2, (count, 7))[:, days % 7]
        yearly = 0.3 * np.sin(2 * np.pi * (days / 365 + random.random((count, 1))))
        rate = np.exp(random.normal(2, 1, (count, 1)) + weekly + yearly)
        sales = random.poisson(rate).astype(float)
        problem = sets.Problem(list(sales[:, :1000]), sales[:, 1000:], 7, "D")
        with extra_memory() as peak:
            ours = forecast(client, problem)
        yield {
            "Series of 1,000 days": f"{count:,}",
            "MASE": problem.mase(ours.point),
            "The true rate's": problem.mase(rate[:, 1000:]),
            "80% coverage": f"{problem.coverage(ours):.1f}",
            "Seconds": f"{ours.seconds:.0f}",
            "Extra memory": f"{peak.bytes / 1e9:.1f} GB",
        }


def _competition(name, inside):
    return sets.competition(name).inside() if inside else sets.competition(name)


def _beside_peers(problem, point, others):
    scores = {name: problem.mase(answer.point) for name, answer in others.items()}
    ours = problem.mase(point)
    return {"fitcast": ours, **scores, "Over the best": ours / min(scores.values())}


def _print_tables(rows):
    header = None
    for row in rows:
        if header != list(row):
            header = list(row)
            print(f"\n| {' | '.join(header)} |\n|{' --- |' * len(header)}")
        cells = (cell if isinstance(cell, str) else f"{cell:.3f}" for cell in row.values())
        print(f"| {' | '.join(cells)} |", flush=True)


def main():
    suites = {suite.__name__: suite for suite in (competitions, alone, hourly, juice, scale)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(suites)}; all by default")
    parser.add_argument("--inside", action="store_true", help="leave the test periods unseen")
    parser.add_argument("--afresh", action="store_true", help="time the competitions' peers anew")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder) / "data", warm_workers=0) as server,
        server.client() as client,
    ):
        client.train_forecaster(np.arange(48.0), horizon=12).result()  # Loads TensorFlow.
        for name in options.suites or suites:
            if name in ("hourly", "juice") and not sets.FILES.is_dir():
                print(f"\n{name} needs the public data sets: see CONTRIBUTING.md")
            else:
                _print_tables(suites[name](client, options))


main()
