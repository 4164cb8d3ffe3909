"""`corestack gauge sync`, `recover` and `simulate`."""

from typing import Annotated

import typer

from corestack_cli.cli.options import examples, output_option, with_settings
from corestack_cli.cli.output import Display, show
from corestack_cli.core.settings.gauge import RecoverSettings, SimulateSettings, SyncSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.render.gauge import render_recover, render_simulation, render_sync

app = typer.Typer(help="Align sources that disagree about which way is up.", no_args_is_help=True)

OutputFile = Annotated[str | None, output_option("FILE")]


@app.command(
    epilog=examples(
        "corestack gauge sync edges.csv -o gauge.yaml",
        "corestack gauge sync edges.csv --anchor lab_a=1 -o gauge.yaml",
    )
)
@with_settings
def sync(
    edges: Annotated[str, typer.Argument(help="A table of source_a, source_b, sign and an optional weight.")],
    settings: SyncSettings,
    runtime: Runtime,
    display: Display,
    output: OutputFile = None,
) -> None:
    """Find each source's sign from noisy relative signs."""
    from corestack_cli.stages.gauge.sync import run

    next_command = "corestack gauge recover SAMPLES --gauge {} --sparsity K"
    show(run(edges, output, settings, runtime), display, render_sync, next_command)


@app.command(
    epilog=examples(
        "corestack gauge recover samples.csv --gauge gauge.yaml --sparsity 20 -o direction.npy",
        "corestack gauge recover x.npy --sources sources.npy --gauge gauge.yaml --sparsity 20",
    )
)
@with_settings
def recover(
    samples: Annotated[str, typer.Argument(help="A table or arrays: source, an optional label, features.")],
    settings: RecoverSettings,
    runtime: Runtime,
    display: Display,
    output: OutputFile = None,
) -> None:
    """Recover the sparse direction that the sources share."""
    from corestack_cli.stages.gauge.recover import run

    show(run(samples, output, settings, runtime), display, render_recover)


@app.command(
    epilog=examples("corestack gauge simulate", "corestack gauge simulate --experiment phase --seeds 200")
)
@with_settings
def simulate(
    settings: SimulateSettings,
    runtime: Runtime,
    display: Display,
    output: Annotated[
        str, output_option("FILE", "The plot. Default: gauge-simulation.svg.")
    ] = "gauge-simulation.svg",
) -> None:
    """Run the paper's synthetic experiments, and print and plot the results."""
    from corestack_cli.stages.gauge.simulate import run

    show(run(output, settings, runtime), display, render_simulation)
