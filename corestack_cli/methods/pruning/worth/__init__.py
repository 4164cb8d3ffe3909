"""Pruning by worth: remove the model that a joint fit of them all would miss least, and repeat."""

from corestack_cli.methods.pruning.worth.choice import Loss, Worth, prune_by_worth, subset_loss

__all__ = ["Loss", "Worth", "prune_by_worth", "subset_loss"]
