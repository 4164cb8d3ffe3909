"""Statistical guards: refusing, or mending, predictions and labels that would give a wrong blend."""

from corestack_cli.guards.labels import refuse_one_label
from corestack_cli.guards.new import SlipError, guard_new
from corestack_cli.guards.oof import guard_oof
from corestack_cli.guards.outcome import MisalignedError
from corestack_cli.guards.slips import NewFile

__all__ = ["MisalignedError", "NewFile", "SlipError", "guard_new", "guard_oof", "refuse_one_label"]
