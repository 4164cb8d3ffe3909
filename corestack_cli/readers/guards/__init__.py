"""Statistical guards: refusing, or mending, predictions that are shuffled, flipped or permuted."""

from corestack_cli.readers.guards.guard import Guarded, MisalignedError, guard_new, guard_oof

__all__ = ["Guarded", "MisalignedError", "guard_new", "guard_oof"]
