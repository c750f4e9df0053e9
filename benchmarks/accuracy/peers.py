"""AutoETS and AutoTheta, run by the Python of an environment that has statsforecast."""

import hashlib
import os
import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

HOME = Path(os.environ.get("STATSFORECAST_HOME", ".venv-statsforecast"))
NAMES = ["AutoETS", "AutoTheta"]


def forecasts(problem):
    """By name: point, low and high at 80%, and seconds. Answers are kept, for they take minutes."""
    question = pickle.dumps(([x.tolist() for x in problem.past], problem.horizon, problem.season))
    kept = HOME / f"answer-{hashlib.sha256(question).hexdigest()[:16]}.npz"
    if not kept.exists():
        with tempfile.TemporaryDirectory() as folder:
            command = [(HOME / "bin/python").absolute(), "-P", __file__, kept.absolute()]
            subprocess.run(command, input=question, cwd=folder, check=True)
    answer = np.load(kept)
    return dict(zip(NAMES, zip(*answer["paths"], answer["seconds"], strict=True), strict=True))


def _answer(past, horizon, season, destination):
    from statsforecast import StatsForecast, models

    table = pd.concat(
        pd.DataFrame({"unique_id": row, "ds": range(len(values)), "y": values}).interpolate()
        for row, values in enumerate(past)
    )
    paths, seconds = [], []
    for name in NAMES:
        model = getattr(models, name)(season_length=season)
        engine = StatsForecast([model], freq=1, n_jobs=-1, fallback_model=models.Naive())
        # AutoTheta simulates its intervals, which would count against its time.
        levels = [80] if name == "AutoETS" else None
        started = time.perf_counter()
        result = engine.forecast(df=table, h=horizon, level=levels)
        seconds.append(time.perf_counter() - started)
        result = result.reindex(columns=[name, f"{name}-lo-80", f"{name}-hi-80"])
        paths.append(result.to_numpy(float).T.reshape(3, len(past), horizon))
    np.savez(destination, paths=np.stack(paths, axis=1), seconds=seconds)


if __name__ == "__main__":
    _answer(*pickle.load(sys.stdin.buffer), sys.argv[1])
