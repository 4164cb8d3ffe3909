"""How well a fit explains its rows, once its freedom is paid for."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Evidence:
    """The two parts of a negative log evidence, in nats."""

    loss: float
    complexity: float
    """Occam's penalty for what was fitted."""

    @property
    def log(self) -> float:
        return -self.loss - self.complexity

    def after(self, complexity: float) -> "Evidence":
        """Of a fit that holds an earlier one fixed, and so must answer for its `complexity` too."""
        return Evidence(self.loss, self.complexity + complexity)
