"""The compiled heart of the epoch loop: many optimizer steps in one XLA call."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import tensorflow as tf

from fitcast_server.training.optimizers import Optimizer, Slots, Tensor
from fitcast_server.training.plan import Objective, Tensors


class State(NamedTuple):
    weights: Tensor
    slots: Slots
    steps_taken: Tensor


class Work(NamedTuple):
    """`epochs` times over: take `steps` training batches, then score the first `checks` others.

    The arrays have fixed shapes, and the counts say how much of them to use. A row of -1 is
    padding. batches, checked: (capacity, batch size). rates: (most epochs,).
    """

    batches: Tensor
    checked: Tensor
    rates: Tensor
    epochs: Tensor
    steps: Tensor
    checks: Tensor


class Log(NamedTuple):
    """Sums of loss and absolute error, and each epoch's last weights.

    batches: (capacity, 2). checked: (most epochs, check capacity, 2). weights: (most epochs, size).
    """

    batches: Tensor
    checked: Tensor
    weights: Tensor


Kernel = Callable[[State, Tensors, Tensor, Work], tuple[State, Log]]


@cache
def compiled(objective: Objective, optimizer_type: type[Optimizer]) -> Kernel:
    """The kernel for a model. Its third argument holds the optimizer's fields, in order."""

    def kernel(state: State, data: Tensors, settings: Tensor, work: Work) -> tuple[State, Log]:
        optimizer = optimizer_type(*tf.unstack(settings))

        def epoch(index: Tensor, carried: tuple[State, Log]) -> tuple[State, Log]:
            state, log = carried

            def learn(step: Tensor, carried: tuple[State, Tensor]) -> tuple[State, Tensor]:
                batch = index * work.steps + step
                rows, rate = tf.gather(work.batches, batch), tf.gather(work.rates, index)
                state, sums = _step(objective, optimizer, carried[0], data, rows, rate)
                return state, _put(carried[1], [batch], sums)

            def check(step: Tensor, checked: Tensor) -> Tensor:
                sums = _sums(objective, state.weights, data, tf.gather(work.checked, step))
                return _put(checked, [index, step], tf.stack(sums))

            state, batches = _repeat(work.steps, learn, (state, log.batches))
            checked = _repeat(work.checks, check, log.checked)
            return state, Log(batches, checked, _put(log.weights, [index], state.weights))

        (most_epochs,), dtype = work.rates.shape, state.weights.dtype
        blank = Log(
            tf.zeros((work.batches.shape[0], 2), dtype),
            tf.zeros((most_epochs, work.checked.shape[0], 2), dtype),
            tf.zeros((most_epochs, *state.weights.shape), dtype),
        )
        result: tuple[State, Log] = _repeat(work.epochs, epoch, (state, blank))
        return result

    function: Kernel = tf.function(kernel, jit_compile=True, autograph=False)
    return function


def _step(
    objective: Objective,
    optimizer: Optimizer,
    state: State,
    data: Tensors,
    rows: Tensor,
    rate: Tensor,
) -> tuple[State, Tensor]:
    weights = state.weights
    loss, error = _sums(objective, weights, data, rows)
    size = tf.reduce_sum(tf.cast(rows >= 0, weights.dtype))
    (gradient,) = tf.gradients(loss / size + objective.penalty(weights, data), weights)
    count = state.steps_taken + 1
    change, slots = optimizer.step(
        tf.convert_to_tensor(gradient), state.slots, rate, tf.cast(count, weights.dtype)
    )
    weights = objective.project(weights + change, data, rate)
    return State(weights, slots, count), tf.stack([loss, error])


def _sums(objective: Objective, weights: Tensor, data: Tensors, rows: Tensor) -> list[Tensor]:
    real = rows >= 0
    # Padding repeats the batch's first row, which is known to be safe to read.
    measures = objective.errors(weights, data, tf.where(real, rows, rows[0]))
    return [tf.reduce_sum(measure * tf.cast(real, measure.dtype)) for measure in measures]


def _repeat(count: Tensor, body: Callable[[Tensor, Tensor], Tensor], carried: Tensor) -> Tensor:
    return tf.while_loop(
        lambda index, _: index < count,
        lambda index, carried: (index + 1, body(index, carried)),
        (tf.constant(0), carried),
    )[1]


def _put(buffer: Tensor, index: list[Tensor], value: Tensor) -> Tensor:
    return tf.tensor_scatter_nd_update(buffer, [index], [value])
