"""Nixtla's forecasters, each run by the Python of an environment that has its library."""

import hashlib
import os
import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

_STATISTICAL = Path(os.environ.get("STATSFORECAST_HOME", ".venv-statsforecast"))
_NEURAL = Path(os.environ.get("NEURALFORECAST_HOME", ".venv-neuralforecast"))
HOMES = {"AutoETS": _STATISTICAL, "AutoTheta": _STATISTICAL, "NHITS": _NEURAL}


class Answer(NamedTuple):
    """Each array is (series, horizon). The bounds are at 80%, or NaN if there are none."""

    point: np.ndarray
    low: np.ndarray
    high: np.ndarray
    seconds: float


def forecast(name, problem, *, afresh=False):
    """Answers are kept, for they take minutes."""
    past = [values.tolist() for values in problem.past]
    question, home = pickle.dumps((name, past, problem.horizon, problem.season)), HOMES[name]
    kept = home / f"answer-{hashlib.sha256(question).hexdigest()[:16]}.npz"
    if afresh or not kept.exists():
        with tempfile.TemporaryDirectory() as folder:
            command = [(home / "bin/python").absolute(), "-P", __file__, kept.absolute()]
            subprocess.run(command, input=question, cwd=folder, check=True)
    answer = np.load(kept)
    return Answer(*answer["paths"], float(answer["seconds"]))


def _statistical(name, horizon, season):
    from statsforecast import StatsForecast, models

    model = getattr(models, name)(season_length=season)
    engine = StatsForecast([model], freq=1, n_jobs=-1, fallback_model=models.Naive())
    # AutoTheta simulates its intervals, which would count against its time.
    levels = [80] if name == "AutoETS" else None
    return lambda table: engine.forecast(df=table, h=horizon, level=levels)


def _neural(name, horizon, season):
    from neuralforecast import NeuralForecast, models

    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    model = getattr(models, name)(
        horizon, 2 * horizon, scaler_type="robust", start_padding_enabled=True, **quiet
    )
    engine = NeuralForecast([model], freq=1)

    def fit_and_predict(table):
        engine.fit(table)
        return engine.predict()

    return fit_and_predict


def _answer(name, past, horizon, season, destination):
    table = pd.concat(
        pd.DataFrame({"unique_id": row, "ds": range(len(values)), "y": values}).interpolate()
        for row, values in enumerate(past)
    )
    work = (_neural if name == "NHITS" else _statistical)(name, horizon, season)
    started = time.perf_counter()
    result = work(table)
    seconds = time.perf_counter() - started
    paths = result.reindex(columns=[name, f"{name}-lo-80", f"{name}-hi-80"]).to_numpy(float)
    np.savez(destination, paths=paths.T.reshape(3, len(past), horizon), seconds=seconds)


if __name__ == "__main__":
    _answer(*pickle.load(sys.stdin.buffer), sys.argv[1])
