"""Settings of `report`."""

from dataclasses import dataclass

from corestack_cli.core.settings.option import option
from corestack_cli.core.settings.shared import (
    ALIGN_HELP,
    ON_SHIFT_HELP,
    REFERENCE_HELP,
    TRUST_HELP,
    OnShift,
    Seeded,
)


@dataclass(frozen=True)
class ReportSettings(Seeded):
    test: tuple[str, ...] = option((), "Score on this labelled pool. Repeat for more.", "POOL")
    nested: bool | None = option(
        None, "Repeat the pruning and blending inside each fold. Default: when the rows are few."
    )
    ood: str | None = option(None, "Measure how well these out-of-distribution rows are told apart.", "POOL")
    class_counts: str | None = option(None, "Training rows of each class, for head, mid and tail.", "FILE")
    ablation: bool = option(False, "Add the paper's components one at a time, refitting for each.")
    tau_sweep: bool = option(False, "Refit at a range of similarity thresholds.")
    on_shift: OnShift | None = option(None, ON_SHIFT_HELP)
    reference: str | None = option(None, REFERENCE_HELP, "FILES")
    align: bool = option(False, ALIGN_HELP)
    trust: tuple[str, ...] = option((), TRUST_HELP, "MODEL")
    pool: str | None = option(None, "Where the blend's pool is, if it has moved.", "POOL")
    html: str | None = option(None, "Write the report as one self-contained page.", "FILE")
    markdown: str | None = option(None, "Write the report for a pull request.", "FILE")
    against: str | None = option(None, "Exit 1 if significantly worse than this earlier blend.", "BLEND")
    require: tuple[str, ...] = option(
        (), "Exit 1 unless this holds, such as 'log_loss<=0.2'. Repeat for more.", "CONDITION"
    )

    @property
    def renderings(self) -> dict[str, str]:
        """The files to render the report to, by their flags."""
        named = {"--html": self.html, "--markdown": self.markdown}
        return {flag: address for flag, address in named.items() if address is not None}
