"""A two-layer ReLU network and its gradients."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from corestack_cli.core.arrays import Floats


@dataclass(frozen=True)
class Network:
    """`relu(x W₁ + b₁) W₂ + b₂` from `(n, inputs)` to `(n, outputs)`. `Network(*parameters)` rebuilds it."""

    hidden_weights: Floats
    hidden_bias: Floats
    output_weights: Floats
    output_bias: Floats

    @classmethod
    def initial(cls, inputs: int, hidden: int, outputs: int, rng: np.random.Generator) -> Self:
        """In float32, for standardised inputs. The output starts at zero, so it changes nothing untrained."""
        weights = rng.standard_normal((inputs, hidden), np.float32) * (2 / inputs) ** 0.5
        return cls(weights, *(np.zeros(shape, np.float32) for shape in (hidden, (hidden, outputs), outputs)))

    @property
    def parameters(self) -> list[Floats]:
        return [self.hidden_weights, self.hidden_bias, self.output_weights, self.output_bias]

    @property
    def size(self) -> int:
        return sum(parameter.size for parameter in self.parameters)

    def __call__(self, inputs: Floats) -> Floats:
        return self.forward(inputs)[1]

    def forward(self, inputs: Floats) -> tuple[Floats, Floats]:
        """The hidden activations and the outputs."""
        hidden = inputs @ self.hidden_weights
        hidden += self.hidden_bias
        np.maximum(hidden, 0, out=hidden)
        return hidden, hidden @ self.output_weights + self.output_bias

    def backward(self, inputs: Floats, hidden: Floats, output_slope: Floats) -> list[Floats]:
        """A loss's gradient for each of `parameters`, from its `(n, outputs)` gradient at the outputs."""
        hidden_slope = output_slope @ self.output_weights.T
        hidden_slope *= hidden > 0
        # A product with ones is several times faster than `sum` down the rows of a narrow array.
        ones = np.ones(len(inputs), hidden.dtype)
        return [inputs.T @ hidden_slope, ones @ hidden_slope, hidden.T @ output_slope, ones @ output_slope]


def sigmoid(logits: Floats) -> Floats:
    """By `tanh`, which cannot overflow."""
    chances: Floats = 0.5 + 0.5 * np.tanh(0.5 * logits)
    return chances
