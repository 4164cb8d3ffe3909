"""What hashing finds and saves, beside comparing every pair of a wide pool.

python -m benchmarks.lsh [--scale 0.2]
"""

import argparse
import time

import numpy as np
from scipy.special import softmax

from benchmarks.measure import print_table, verdict
from corestack_cli.core.arrays import Floats
from corestack_cli.methods.pruning.redundancy import COPY_TAU, similarity_matrix

MODELS, ROWS, CLASSES = 1000, 20_000, 2
MODELS_IN_A_FAMILY = 20
REQUIRED_RECALL = 0.99


def wide_pool(n_models: int) -> Floats:
    """Families of models of one task, whose members range from copies to distant cousins."""
    rng = np.random.default_rng(0)
    signal = 1.5 * rng.normal(size=(ROWS, CLASSES))
    pool = np.empty((n_models, ROWS, CLASSES), np.float32)
    for model in range(n_models):
        if model % MODELS_IN_A_FAMILY == 0:
            family = signal + rng.uniform(0.2, 1) * rng.normal(size=signal.shape)
        pool[model] = softmax(family + 10 ** rng.uniform(-2.8, 0) * rng.normal(size=signal.shape), axis=1)
    return pool


def timed(pool: Floats, tau: float | None) -> tuple[Floats, float]:
    start = time.process_time()
    matrix = similarity_matrix(pool, lsh=True, tau=tau)
    return matrix[np.triu_indices(len(pool), 1)], time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--scale", type=float, default=1, help="share of the 1,000 models")
    pool = wide_pool(round(MODELS * parser.parse_args().scale))
    every_pair, seconds = timed(pool, None)
    rows = []
    for tau in (0.85, 0.95, 0.99, 0.999, COPY_TAU):
        hashed, hashed_seconds = timed(pool, tau)
        over = every_pair > tau
        recall = float(np.mean(hashed[over] > 0))
        found = f"{recall:.2%} ({verdict(recall >= REQUIRED_RECALL)})"
        rows.append(
            [tau, f"{over.sum():,}", found, f"{np.mean(hashed > 0):.1%}", f"{hashed_seconds / seconds:.2f}"]
        )
    print(f"{len(pool):,} models × {ROWS:,} rows. Comparing every pair takes {seconds:.1f} CPU seconds.\n")
    print_table(
        ["τ", "pairs over τ", f"found (required: {REQUIRED_RECALL:.0%})", "pairs compared", "time ratio"],
        rows,
    )


if __name__ == "__main__":
    main()
