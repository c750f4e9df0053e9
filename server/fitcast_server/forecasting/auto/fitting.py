"""Trains the networks on the shared epoch loop."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from fitcast.table import Floats, Ints
from fitcast_server.forecasting.auto.effects import Adjusted
from fitcast_server.forecasting.auto.features import Lens
from fitcast_server.forecasting.auto.holdout import training_origins
from fitcast_server.forecasting.auto.masked import Array, filled, ratio
from fitcast_server.forecasting.auto.members import Networks
from fitcast_server.forecasting.auto.network import TAIL, Network, widened
from fitcast_server.forecasting.auto.origins import Origins
from fitcast_server.training.epoch import Training
from fitcast_server.training.loop import train
from fitcast_server.training.optimizers import Adam, Tensor
from fitcast_server.training.plan import Objective, Plan, Tensors, padded

_FEW_ROWS = 4096
_COMMON_SHAPE = Network(inputs=152, paths=6, horizon=24)
_MOST_WORK = 1.5e8
_BATCH = 256
_EPOCHS = 20
_MEMBERS, _WIDTH = 3, 96
_MOST_STEPS, _FEWEST_STEPS, _PASSES = 800, 60, 20
_RATE = 4e-3
_DECAY = 0.7
_MARGIN_WEIGHT = 0.5
_HEAVIEST_ROW = 10
_POOL_CELLS, _POOL_ROWS = 2**26, 2**17
_REFIT_STEPS, _REFIT_RATE = 0.6, 0.7


@dataclass(frozen=True)
class _ScaledError(Objective):
    """Absolute error in units of seasonal naive's, with pinball losses for the margins."""

    network: Network

    def errors(self, weights: Tensor, data: Tensors, rows: Tensor) -> tuple[Tensor, Tensor]:
        batch = {name: tf.gather(table, rows) for name, table in data.items()}
        point, below, above = self.network(tf, weights, batch["inputs"], batch["paths"])
        misses = (batch["targets"] - point) * batch["weights"]
        # Squared error aims at the mean, which for mostly zeros is the rate and not zero.
        loss = abs(misses) + batch["sparse"] * (misses * misses / 4 - abs(misses))
        fixed = tf.stop_gradient(misses)
        for excess in (-fixed - below * batch["weights"], fixed - above * batch["weights"]):
            loss += _MARGIN_WEIGHT * tf.maximum((1 - TAIL) * excess, -TAIL * excess)
        error = abs(tf.reduce_mean(misses, axis=0))
        return tf.reduce_mean(loss, axis=(0, 2)), tf.reduce_mean(error, axis=1)

    def project(self, weights: Tensor, data: Tensors, rate: Tensor) -> Tensor:
        return weights * (1 - _DECAY * rate)


@dataclass(frozen=True)
class Trainer:
    """`units` holds each series' typical error, so that every series counts alike."""

    lens: Lens
    units: Floats
    random: np.random.Generator

    def fit(
        self,
        adjusted: Adjusted,
        stop: Ints,
        validation: Origins,
        start: Networks | None,
        deadline: float,
    ) -> Training[Networks | None]:
        """Learn from each series' points before `stop`, afresh or on from `start`."""
        rows = min(_POOL_ROWS, 1 << (_POOL_CELLS // self.lens.cells).bit_length() - 1)
        most = max(rows - len(validation), rows // 2)
        origins = training_origins(adjusted.panel, stop, self.lens.season, most, self.random)
        if not len(origins):
            return start
        parts = []
        for batch in (*origins.batches(self.lens.cells), *validation.batches(self.lens.cells)):
            parts.append(self._examples(adjusted, batch))
            yield ()
        data = {
            name: padded(np.concatenate([part.pop(name) for part in parts]))
            for name in list(parts[0])
        }
        useful = np.flatnonzero(data["weights"].any(axis=1))
        learnt, checked = np.split(useful, [np.searchsorted(useful, len(origins))])
        if not len(learnt):
            return start
        typical = np.median(data["weights"][learnt].max(axis=1))
        np.minimum(data["weights"], _HEAVIEST_ROW * typical, out=data["weights"])

        shape = Network(
            data["inputs"].shape[1], data["paths"].shape[1], self.lens.horizon, _MEMBERS, _WIDTH
        )
        if start:
            shape = start.shape
        elif len(data["inputs"]) <= _FEW_ROWS and _COMMON_SHAPE.holds(shape):
            shape = _COMMON_SHAPE
        data["weights"] *= shape.horizon / self.lens.horizon
        data["inputs"] = widened(data["inputs"], shape.inputs)
        data["paths"] = widened(data["paths"], shape.paths, shape.horizon)
        data["targets"], data["weights"] = (
            widened(data[k], shape.horizon) for k in ("targets", "weights")
        )
        weights = start.weights if start else shape.initial_weights(self.random)
        steps = np.clip(
            _PASSES * len(learnt) / _BATCH,
            _FEWEST_STEPS,
            min(_MOST_STEPS, max(_FEWEST_STEPS, _MOST_WORK / len(weights))),
        )
        epochs = round(_EPOCHS * _REFIT_STEPS) if start else _EPOCHS
        rates = _RATE * (_REFIT_RATE if start else 1) * _rise_and_fall(epochs)
        orders = self._orders(learnt, origins, _BATCH * round(steps / _EPOCHS))
        plan = Plan(Adam(beta2=0.99), orders, _BATCH, rates, 1.0, checked, deadline=deadline)
        return Networks(shape, (yield from train(_ScaledError(shape), weights, data, plan)))

    def _examples(self, adjusted: Adjusted, origins: Origins) -> dict[str, Array]:
        seen, ahead = self.lens(origins), np.arange(self.lens.horizon)
        targets = ratio(origins.read(ahead) - seen.base, seen.scale, np.nan)
        weights = ratio(seen.scale, self.units[origins.series, None]) * ~np.isnan(targets)
        if adjusted.gain is not None:
            weights *= filled(origins.read(ahead, adjusted.gain))
        examples = {
            "inputs": seen.inputs,
            "paths": seen.paths,
            "sparse": seen.sparse,
            "targets": np.clip(filled(targets), -100, 100),
            "weights": weights,
        }
        return {name: table.astype(np.float32, copy=False) for name, table in examples.items()}

    def _orders(self, rows: Ints, origins: Origins, size: int) -> Iterator[Ints]:
        while True:
            yield self.random.choice(rows, size)


def _rise_and_fall(epochs: int) -> Floats:
    rates = np.linspace(1, 0.03, epochs)
    rates[0] = 0.3
    return rates
