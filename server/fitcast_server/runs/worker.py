"""What happens inside a worker process. It holds one task, and advances it when asked."""

import multiprocessing
import os
import threading
import time
from collections.abc import Sequence
from importlib import import_module
from typing import NamedTuple

import psutil

from fitcast.errors import FitcastError, RunAborted
from fitcast_server.runs.task import Task, Work
from fitcast_server.store.records import Fitted, Progress, Report
from fitcast_server.telemetry import configure_logs

# Each step costs the server a transaction, and takes its attention from `Predict`.
_STEP_SECONDS = 0.08

_work: Work | None = None


class Step(NamedTuple):
    progress: Sequence[Progress] = ()
    outcome: Fitted | Report | FitcastError | None = None

    def conclude(self) -> Work:
        """End a task with its last step."""
        yield self.progress
        if isinstance(self.outcome, FitcastError):
            raise self.outcome
        assert self.outcome is not None
        return self.outcome


def prepare() -> None:
    """Yield the processor to `Predict`, and die with the server."""
    if hasattr(os, "nice"):
        os.nice(5)
    configure()
    threading.Thread(target=_follow_parent, daemon=True).start()


def configure() -> None:
    """What any worker needs, here or on a cluster, before it imports TensorFlow."""
    configure_logs("error")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # Nothing here uses Keras. Sent after a package that is absent, TensorFlow loads without it,
    # in two thirds of the time.
    os.environ.setdefault("TF_USE_LEGACY_KERAS", "1")


def _follow_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def load(modules: Sequence[str]) -> int:
    """Import what tasks will need. Returns the bytes in use."""
    for module in modules:
        import_module(module)
    return release()


def rehearse_forecast() -> None:
    """Compile the commonest forecaster's kernel before anyone waits for it."""
    from fitcast_server.forecasting.auto.train import warm_up

    warm_up()


def begin(task: Task) -> Step:
    global _work
    _work = task.perform()
    return Step(next(_work))


def advance() -> Step:
    return step_of(_work) if _work else Step(outcome=RunAborted("the run's worker died"))


def step_of(work: Work) -> Step:
    """Work for a moment, and report what came of it."""
    progress: list[Progress] = []
    until = time.monotonic() + _STEP_SECONDS
    try:
        while time.monotonic() < until:
            progress += next(work)
    except StopIteration as end:
        return Step(progress, end.value)
    except FitcastError as error:
        return Step(progress, error)
    return Step(progress)


def release() -> int:
    """Drop the task, finished or not. Returns the bytes still in use."""
    global _work
    _work = None
    return int(psutil.Process().memory_info().rss)
