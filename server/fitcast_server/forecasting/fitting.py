"""The steps that every forecasting run shares: read the series, then train an engine on them."""

import numpy as np
from msgspec.structs import replace

from fitcast.notes import Note
from fitcast.table import Ints
from fitcast_server.forecasting.engine import Task, Trained
from fitcast_server.forecasting.spec import NetworkSpec, Spec
from fitcast_server.limits import Limits
from fitcast_server.tables.batches import Batches, gather
from fitcast_server.tables.frequency import usual_seasons
from fitcast_server.tables.history import History, learn_history
from fitcast_server.tables.panel import Panel
from fitcast_server.training.epoch import Training


def read_series(
    batches: Batches, spec: Spec, limits: Limits
) -> tuple[History, Task, tuple[Note, ...]]:
    """The data as series, and the task with its seasons settled."""
    roles, notes = spec.roles.completed(batches[0])
    table = batches[0] if len(batches) == 1 else gather(batches, roles.columns, limits)
    history, more_notes = learn_history(table, roles, limits)
    panel, task = history.panel, spec.task
    size = len(panel) * task.horizon * (64 + 8 * history.layout.width)
    limits.check("max_memory_bytes", size, "bytes to forecast every series over the horizon")
    history.layout.calendar.check_reach(int(history.steps_ahead(1).max()) + task.horizon - 1)
    if task.seasons is None:
        seasons = usual_seasons(history.layout.calendar, int(panel.lengths.max()))
        task = replace(task, seasons=seasons)
    return history, task, notes + more_notes


def train_engine(
    panel: Panel, ranks: Ints, task: Task, network: NetworkSpec | None, limits: Limits
) -> Training[Trained]:
    """Train on the series in the order of their `ranks`, so that the rows' order has no say."""
    # These import TensorFlow, which the serving process must not.
    from fitcast_server.forecasting.auto.train import train_blend
    from fitcast_server.forecasting.explicit.train import Trainer

    order = np.argsort(ranks)
    if (np.diff(ranks) < 0).any():
        panel = panel.take(order)
    training = Trainer(panel, task, network, limits).fit() if network else train_blend(panel, task)
    trained = yield from training
    return replace(trained, engine=trained.engine.take(np.argsort(order)))
