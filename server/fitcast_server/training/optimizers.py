"""Update rules, with the formulas of Keras.

The loop rebuilds an optimizer with tensors for fields, so new settings need no new compilation.
"""

from typing import Any, ClassVar

from msgspec import Struct

Tensor = Any
Slots = tuple[Tensor, ...]


class SGD(Struct, frozen=True):
    learning_rate: float = 0.01
    momentum: float = 0.0

    slot_count: ClassVar[int] = 1

    def step(
        self, gradient: Tensor, slots: Slots, rate: Tensor, count: Tensor
    ) -> tuple[Tensor, Slots]:
        """The change to the weights at step number `count` (from 1), and the new slots."""
        velocity = self.momentum * slots[0] - rate * gradient
        return velocity, (velocity,)


class Adam(Struct, frozen=True):
    learning_rate: float = 0.001
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-7

    slot_count: ClassVar[int] = 2

    def step(
        self, gradient: Tensor, slots: Slots, rate: Tensor, count: Tensor
    ) -> tuple[Tensor, Slots]:
        mean = slots[0] + (gradient - slots[0]) * (1 - self.beta1)
        square = slots[1] + (gradient * gradient - slots[1]) * (1 - self.beta2)
        unbiased_rate = rate * (1 - self.beta2**count) ** 0.5 / (1 - self.beta1**count)
        return -unbiased_rate * mean / (square**0.5 + self.epsilon), (mean, square)


Optimizer = SGD | Adam
