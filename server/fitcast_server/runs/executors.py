"""Where runs are carried out. Solves have workers of their own, so never wait for a training."""

from typing import NamedTuple

from fitcast_server.runs.local import LocalExecutor
from fitcast_server.runs.ray.executor import Cluster, RayExecutor, RaySolver
from fitcast_server.runs.task import Executor
from fitcast_server.runs.worker import rehearse_forecast
from fitcast_server.settings import Settings

_TRAINING_MODULES = ["fitcast_server.regression.descent", "fitcast_server.training.loop", "pandas"]
_SOLVING_MODULES = ["fitcast_server.regression.report"]


class Executors(NamedTuple):
    training: Executor
    solving: Executor

    def warm(self) -> None:
        for executor in self:
            executor.warm()

    def close(self) -> None:
        for executor in self:
            executor.close()


def open_executors(settings: Settings) -> Executors:
    warm = settings.workers if settings.warm_workers is None else settings.warm_workers
    growth = settings.worker_growth_bytes
    solving = LocalExecutor(
        settings.solvers, _SOLVING_MODULES, warm=settings.warm_solvers, growth=growth
    )
    if settings.ray:
        cluster = Cluster(settings.ray, settings)
        return Executors(RayExecutor(cluster, settings.workers), RaySolver(cluster, solving))
    training = LocalExecutor(
        settings.workers, _TRAINING_MODULES, warm=warm, growth=growth, rehearse=rehearse_forecast
    )
    return Executors(training, solving)
