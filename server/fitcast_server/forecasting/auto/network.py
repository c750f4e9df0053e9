"""An ensemble of small residual networks. One forward pass serves TensorFlow and NumPy."""

from dataclasses import dataclass
from itertools import accumulate
from math import prod
from types import ModuleType

import numpy as np

from fitcast_server.forecasting.auto.masked import Array
from fitcast_server.training.optimizers import Tensor

TAIL = 0.1
"""The share of outcomes meant to fall beyond each of a network's two margins."""


@dataclass(frozen=True)
class Network:
    """The ensemble's shape. Its members train side by side, from one flat vector of weights."""

    inputs: int
    paths: int
    horizon: int
    members: int = 3
    width: int = 96

    def initial_weights(self, random: np.random.Generator) -> Array:
        parts = [
            random.normal(0, size / shape[1] ** 0.5, prod(shape)) for shape, size in self._layers()
        ]
        return np.concatenate(parts, dtype=np.float32)

    def __call__(
        self, ops: ModuleType, weights: Tensor, inputs: Tensor, paths: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Each member's point, and its margins below and above: (members, rows, horizon) each.

        `ops` is `numpy` or `tensorflow`, to match the arrays.
        """
        shapes = [shape for shape, _ in self._layers()]
        ends = accumulate(map(prod, shapes))
        enter, enter_bias, inner, inner_bias, outer, outer_bias, leave, leave_bias = (
            ops.reshape(weights[end - prod(shape) : end], shape)
            for shape, end in zip(shapes, ends, strict=True)
        )
        hidden = inputs @ enter + enter_bias
        branch = ops.maximum(ops.maximum(hidden, 0.0) @ inner + inner_bias, 0.0)
        hidden = hidden + branch @ outer + outer_bias
        outputs = ops.maximum(hidden, 0.0) @ leave + leave_bias

        # A path's share may change over the horizon; margins are smooth curves.
        point, shares = outputs[..., : self.horizon], outputs[..., self.horizon :]
        lead = np.linspace(0, 1, self.horizon, dtype=np.float32)
        for path in range(self.paths):
            share = shares[..., 2 * path, None] + shares[..., 2 * path + 1, None] * (1 - lead) ** 2
            point = point + 0.3 * share * paths[:, path]
        curves = np.stack([lead**0, lead**0.5, lead**2])
        return point, 1 + shares[..., -6:-3] @ curves, 1 + shares[..., -3:] @ curves

    def _layers(self) -> list[tuple[tuple[int, int, int], float]]:
        """The shape of each matrix and bias, and the size of its first weights."""
        outputs = self.horizon + 2 * self.paths + 6
        dense = [
            (self.inputs, self.width, 1.0),
            (self.width, self.width, 1.0),
            (self.width, self.width, 0.5),
            (self.width, outputs, 0.1),
        ]
        return [
            layer
            for rows, columns, size in dense
            for layer in (((self.members, rows, columns), size), ((self.members, 1, columns), 0.0))
        ]
