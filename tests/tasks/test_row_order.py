"""With ids, the order of the rows changes no result."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from corestack_cli.core import pool as pools
from corestack_cli.core.pool import Pool
from corestack_cli.core.settings.ensemble import BlendSettings, FitSettings, PruneSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.tasks import task_named
from corestack_cli.tasks.rows import fit_sample
from tests import detectors
from tests.memory_pool import InMemory
from tests.support import simulate

ROWS = 240


def with_ids(*columns, **details):
    ids = {f"id{index}": np.array(column, object) for index, column in enumerate(columns)}
    return Pool("regression", ("m",), ("value",), len(columns[0]), InMemory([]), ids=ids, **details)


@pytest.mark.parametrize(
    ("pool", "ranks"),
    [
        (with_ids(["10", "9", "-1"]), [2, 1, 0]),
        (with_ids(["10", "9", "é"]), [0, 1, 2]),
        (with_ids(["9" * 30, "1", "5"]), [2, 0, 1]),
        (with_ids(["b", "a", "a"], ["1", "10", "9"]), [2, 1, 0]),
        (with_ids(["3", "2", "1"], time_ordered=True), [0, 1, 2]),
        (with_ids(["3", "2", "1"], time_ordered=True, folds=np.array([0, 1, 1])), [2, 1, 0]),
    ],
)
def test_ids_rank_by_value_or_as_text_unless_position_is_time(pool, ranks):
    assert pool.id_ranks.tolist() == ranks


def pool_of(task, classes, rng):
    """With its ids in order. An image has 2 to 10 pixels."""
    models, labels = simulate(
        "multiclass" if task in ("multilabel", "segmentation") else task, 3, ROWS, classes
    )
    arrays = [
        np.column_stack([1 - p, p]) if task == "binary" else p.reshape(ROWS, -1) for p in models.values()
    ]
    offsets = np.append(0, np.cumsum([2, 10, 7, 5] * 10)) if task == "segmentation" else None
    items = ROWS if offsets is None else len(offsets) - 1
    if task == "multilabel":
        labels = np.eye(classes, dtype=np.int8)[labels]
    if task == "binary":
        labels = labels * (rng.random(ROWS) < 0.15)  # So rare that it is drawn more often.
    return Pool(
        task,
        tuple(models),
        tuple(map(str, range(arrays[0].shape[1]))),
        ROWS,
        InMemory([array.astype(float if task == "regression" else np.float32) for array in arrays]),
        labels,
        ids={"id": np.arange(items).astype(str).astype(object)},
        groups=np.arange(items) // 3 if classes == 3 else None,
        weights=rng.choice([0.0, 1, 1, 2], items),
        offsets=offsets,
    )


def shuffled(pool, rng):
    order = rng.permutation(pool.n_items)
    edges = np.arange(ROWS + 1) if pool.offsets is None else pool.offsets
    rows = np.concatenate([np.arange(edges[item], edges[item + 1]) for item in order])
    return replace(
        pool,
        predictions=InMemory([array[rows] for array in pool.predictions.arrays]),
        labels=pool.labels[rows],
        ids={"id": pool.ids["id"][order]},
        groups=None if pool.groups is None else pd.factorize(pool.groups[order])[0],
        weights=pool.weights[order],
        offsets=None if pool.offsets is None else np.append(0, np.cumsum(np.diff(edges)[order])),
    )


def results(pool, new):
    ensembler, runtime = task_named(pool.task).ensembler, Runtime(jobs=1)
    common = {"recipe": "auto", "metric": "rmse" if pool.task == "regression" else "log_loss"}
    pruned = ensembler.prune(pool, PruneSettings(**common, tau="auto"), runtime)
    fitted = ensembler.fit(pool, pool.models, FitSettings(**common), runtime, pruned.state)
    blended = ensembler.blend(fitted.state, pool.target, BlendSettings())
    block = pools.Block(slice(0, ROWS), new, None, np.arange(ROWS), {})
    values = ensembler.predictor(blended.state, pool.target).predict(block).values
    return pruned.summary["retained"], np.append(values, blended.summary["score"])


@pytest.mark.parametrize(
    ("task", "classes"),
    [("binary", 2), ("regression", 3), ("multiclass", 40), ("multilabel", 4), ("segmentation", 3)],
)
def test_a_shuffled_and_sampled_pool_gives_the_blend_of_one_without_ids(task, classes, monkeypatch):
    monkeypatch.setattr(fit_sample, "_MOST_ROWS", 100)
    monkeypatch.setattr(fit_sample, "_MOST_WHOLE_ROWS", 70)
    monkeypatch.setattr(pools, "_CHUNK_BYTES", 200 * classes)
    rng = np.random.default_rng(0)
    pool = pool_of(task, classes, rng)
    new = pool.predictions.read(range(3), slice(None))
    (kept, expected), (retained, found) = (
        results(replace(pool, ids={}), new),
        results(shuffled(pool, rng), new),
    )
    assert retained == kept
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_the_predictions_of_a_shuffled_file_keep_its_order(corestack):
    models, labels = simulate("binary", rows=120)
    table = pd.DataFrame({"id": [f"r{row}" for row in range(120)], "target": labels, **models})
    written = []
    for seed in (0, 1):
        rows = table.sample(frac=1, random_state=seed)
        rows.to_csv("oof.csv", index=False)
        corestack("oof", "oof.csv", "-o", "p.zarr")
        corestack("fit", "p.zarr", "-o", "f.zarr")
        corestack("blend", "f.zarr", "-o", "b.zarr")
        corestack("predict", "b.zarr", "--oof", "-o", f"{seed}.csv")
        written.append(pd.read_csv(f"{seed}.csv", index_col="id"))
        assert list(written[-1].index) == list(rows["id"])
    np.testing.assert_allclose(written[0].sort_index(), written[1].sort_index(), atol=1e-6)


def test_the_order_of_boxes_with_equal_scores_changes_nothing(corestack):
    labels, found = detectors.simulate(images=20)
    written = []
    for seed in (0, 1):

        def mixed(records, seed=seed):
            return np.random.default_rng(seed).permutation(records).tolist()

        rounded = {
            name: detectors.changed(boxes, score=lambda s: round(s, 1)) for name, boxes in found.items()
        }
        annotations = labels | {key: mixed(labels[key]) for key in ("images", "annotations")}
        detectors.save_split("oof", annotations, {name: mixed(boxes) for name, boxes in rounded.items()})
        corestack("oof", "oof", "--labels", "oof.json", "-o", "p.zarr")
        corestack("fit", "p.zarr", "-o", "f.zarr")
        corestack("blend", "f.zarr", "-o", "b.zarr")
        corestack("predict", "b.zarr", "--oof", "-o", f"{seed}.json")
        written.append(detectors.load(f"{seed}.json"))
    assert written[0] == written[1]
