"""Statistical guards: refusing, or mending, predictions that are shuffled, flipped or permuted."""

from corestack_cli.readers.guards.guard import Guarded, guard_new, guard_oof

__all__ = ["Guarded", "guard_new", "guard_oof"]
