import pickle
import subprocess
import sys
import tracemalloc
from dataclasses import dataclass, field, replace

import numpy as np
import pytest
from scipy.special import expit, softmax

from corestack_cli import guards
from corestack_cli.core.errors import InputError
from corestack_cli.core.expected import Expected
from corestack_cli.core.pool import Pool
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.guards import NewFile, guard_oof
from tests.memory_pool import InMemory
from tests.support import oof_section, typed_oof_section

WIDTHS = {"binary": 2, "multiclass": 5, "multilabel": 5, "regression": 1}
FAULTS = {
    "flipped": ("binary", lambda p: p[:, ::-1], "is flipped"),
    "negated values": ("regression", lambda p: -p, "is negated"),
    "negated logits": ("multiclass", lambda p: softmax(-np.log(p), axis=1), "is negated"),
    "permuted": ("multiclass", lambda p: p[:, [2, 0, 3, 4, 1]], "classes permuted"),
    "swapped": ("multiclass", lambda p: p[:, [0, 3, 2, 1, 4]], "'c1' and 'c3' swapped"),
    "labels permuted": ("multilabel", lambda p: p[:, [1, 2, 0, 3, 4]], "classes permuted"),
    "a label flipped": ("multilabel", lambda p: np.where(np.arange(5) == 2, 1 - p, p), "absence of 'c2'"),
}


def draw(task, models=6, rows=1000, seed=0, skill=2.0, skew=0.0, noise=1.0, width=None):
    """`(K, N, C)` noisy views of one signal, and the labels."""
    rng = np.random.default_rng(seed)
    signal = skill * rng.normal(size=(rows, width or WIDTHS[task]))
    signal -= skew * np.linspace(0, 1, signal.shape[1])
    views = signal + noise * rng.normal(size=(models, *signal.shape))
    if task == "regression":
        return views, signal[:, 0] + rng.normal(size=rows)
    if task == "multilabel":
        return expit(views), (rng.random(signal.shape) < expit(signal)).astype(int)
    return softmax(views, axis=2), (signal + rng.gumbel(size=signal.shape)).argmax(axis=1)


def pool_of(task, predictions, labels=None, names=None, **details):
    models, rows, width = predictions.shape
    names = tuple(names or (f"m{k}" for k in range(models)))
    source = InMemory(predictions.astype(float if task == "regression" else np.float32))
    return Pool(task, names, tuple(f"c{c}" for c in range(width)), rows, source, labels, **details)


def guard_new(pool, gauge, align, files=None, trusted=(), model_of=None):
    given = [NewFile((model_of or {}).get(name, name), (files or {}).get(name, name)) for name in pool.models]
    expected = Expected(typed_oof_section(gauge=gauge), pool.models, align=align, trust=trusted)
    return guards.guard_new(pool, given, expected, Runtime())


def values(pool):
    return pool.predictions.read(range(len(pool.models)), slice(0, pool.n_rows))


def spoiled(predictions, spoil, models, rows=slice(None)):
    result = predictions.copy()
    for model in models:
        result[model, rows] = spoil(predictions[model, rows])
    return result


def shuffle(rows):
    return np.random.default_rng(0).permutation(rows)


def reference_of(task, **options):
    return guard_oof(pool_of(task, *draw(task, **options)), align=False).summary


def named(guard, pool, *reference, align=False, **options):
    """The models that the refusal names, and its text."""
    with pytest.raises(InputError) as refusal:
        guard(pool, *reference, align=align, **options)
    return [name for name in pool.models if repr(name) in str(refusal.value)], str(refusal.value)


@pytest.mark.parametrize("labelled", [True, False], ids=["oof", "new"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_third_of_the_models_astray_are_refused_by_name_or_mended(fault, labelled):
    task, spoil, words = FAULTS[fault]
    clean, labels = draw(task, seed=1)
    pool = pool_of(task, spoiled(clean, spoil, [1, 4]), labels if labelled else None)
    guard, reference = (guard_oof, ()) if labelled else (guard_new, (reference_of(task),))

    models, message = named(guard, pool, *reference, files={"m1": "oof/m1.csv"})
    assert models == ["m1", "m4"]
    assert all(part in message for part in (words, "oof/m1.csv", "--align"))

    mended = guard(pool, *reference, align=True)
    np.testing.assert_allclose(values(pickle.loads(pickle.dumps(mended.pool))), clean, atol=1e-5)
    assert [repair["model"] for repair in mended.summary["repairs"]] == ["m1", "m4"]
    assert mended.summary["aligned_mass"]["before"] < mended.summary["aligned_mass"]["after"]
    assert not mended.warnings


@pytest.mark.parametrize("folds", [[3], [0, 1, 2, 4]])
@pytest.mark.parametrize("fault", ["flipped", "negated values", "permuted", "swapped"])
def test_folds_are_aligned_by_themselves(fault, folds):
    task, spoil, _ = FAULTS[fault]
    (clean, labels), of_rows = draw(task), np.arange(1000) % 5
    pool = pool_of(task, spoiled(clean, spoil, [2], np.isin(of_rows, folds)), labels, folds=of_rows)
    assert named(guard_oof, pool)[0] == ["m2"]
    mended = guard_oof(pool, align=True).pool
    np.testing.assert_allclose(
        mended.predictions.read([2, 0], slice(7, 900)), clean[[2, 0], 7:900], atol=1e-5
    )


def test_a_model_is_checked_on_its_own_folds():
    (clean, labels), own = draw("binary"), np.arange(1000) // 250
    pool = pool_of("binary", spoiled(clean, np.fliplr, [0], own == 2), labels, folds=np.arange(1000) % 5)
    assert "Fold 2 of 'm0'" in named(guard_oof, pool, model_folds={"m0": own})[1]


def test_the_folds_of_images_are_spread_over_their_pixels():
    (clean, labels), folds = draw("binary"), np.arange(50) % 2
    given = spoiled(clean, np.fliplr, [0], np.repeat(folds, 20) == 1)
    pool = pool_of("segmentation", given, labels, folds=folds, offsets=np.arange(0, 1001, 20))
    mended = guard_oof(pool, align=True).pool
    np.testing.assert_allclose(mended.predictions.read([0], slice(30, 990)), clean[:1, 30:990], atol=1e-6)


@pytest.mark.parametrize("models", [1, 2, 6])
@pytest.mark.parametrize("fault", ["flipped", "permuted"])
def test_labels_outvote_any_majority(fault, models):
    task, spoil, _ = FAULTS[fault]
    clean, labels = draw(task, models)
    mended = guard_oof(pool_of(task, spoiled(clean, spoil, range(models)), labels), align=True)
    np.testing.assert_allclose(values(mended.pool), clean, atol=1e-6)


@pytest.mark.parametrize("task", WIDTHS)
def test_shuffled_rows_are_refused_even_under_align(task):
    clean, labels = draw(task, seed=1)
    given = spoiled(clean, shuffle, [3])
    models, message = named(guard_oof, pool_of(task, given, labels), align=True)
    assert (models, "another order" in message) == (["m3"], True)
    assert named(guard_new, pool_of(task, given), reference_of(task), align=True)[0] == ["m3"]


def test_the_labels_say_which_of_two_models_is_shuffled():
    clean, labels = draw("binary", models=2)
    assert named(guard_oof, pool_of("binary", spoiled(clean, shuffle, [0]), labels))[0] == ["m0"]


def test_one_shuffled_fold_is_refused():
    (clean, labels), folds = draw("multiclass"), np.arange(1000) % 5
    pool = pool_of("multiclass", spoiled(clean, shuffle, [1], folds == 4), labels, folds=folds)
    assert "Fold 4 of 'm1'" in named(guard_oof, pool)[1]


def test_labels_in_another_order_are_refused():
    clean, labels = draw("multiclass", skill=4)
    assert (
        "labels seem to be in another" in named(guard_oof, pool_of("multiclass", clean, shuffle(labels)))[1]
    )


def test_a_model_that_knows_nothing_is_only_warned_about_when_ids_joined_the_rows():
    clean, labels = draw("binary")
    pool = pool_of("binary", spoiled(clean, shuffle, [3]), labels)
    (warning,) = guard_oof(pool, align=False, joined_by_id=True).warnings
    assert "'m3'" in warning


def test_a_trusted_model_is_taken_as_it_is():
    clean, labels = draw("binary")
    pool = pool_of("binary", spoiled(clean, np.fliplr, [3]), labels)
    assert guard_oof(pool, align=True, trusted=["m3"]).pool is pool
    assert guard_new(pool, reference_of("binary"), align=True, trusted=["m3"]).pool is pool
    with pytest.raises(InputError, match="--trust names 'm9'"):
        guard_oof(pool, align=False, trusted=["m9"])


def test_one_flipped_fold_among_test_files_is_found():
    clean, _ = draw("binary", models=6, seed=1)
    model_of = {f"m{k // 3}_fold{k % 3}": f"m{k // 3}" for k in range(6)}
    pool = pool_of("binary", spoiled(clean, np.fliplr, [4]), names=model_of)
    assert named(guard_new, pool, reference_of("binary"), model_of=model_of)[0] == ["m1_fold1"]


@pytest.mark.parametrize(("models", "flipped"), [(1, [0]), (2, [1]), (3, [0, 1]), (3, [0, 1, 2])])
def test_the_class_balance_decides_where_a_majority_cannot(models, flipped):
    clean, _ = draw("binary", models, seed=1, skew=3)
    pool = pool_of("binary", spoiled(clean, np.fliplr, flipped))
    mended = guard_new(pool, reference_of("binary", skew=3), align=True)
    np.testing.assert_allclose(values(mended.pool), clean, atol=1e-6)
    assert "class balance" in mended.warnings[0]


def test_two_balanced_models_that_disagree_cannot_be_mended():
    pool = pool_of("binary", spoiled(draw("binary", 2, seed=1)[0], np.fliplr, [1]))
    models, message = named(guard_new, pool, reference_of("binary"), align=True)
    assert (models, "cannot mend" in message) == (["m0", "m1"], True)


@pytest.mark.parametrize("fault", ["flipped", "permuted"])
def test_test_files_are_checked_afresh_and_a_tiny_batch_gets_the_oof_repair(fault):
    task, spoil, _ = FAULTS[fault]
    (oof, labels), (clean, _) = draw(task), draw(task, seed=1)
    reference = guard_oof(pool_of(task, spoiled(oof, spoil, [0]), labels), align=True).summary
    for models in (2, 6):
        assert not guard_new(pool_of(task, clean[:models]), reference, align=False).summary["repairs"]
    for rows in (3, 1000):
        pool = pool_of(task, spoiled(clean, spoil, [0])[:, :rows])
        assert named(guard_new, pool, reference)[0] == ["m0"]
        mended = guard_new(pool, reference, align=True)
        np.testing.assert_allclose(values(mended.pool), clean[:, :rows], atol=1e-6)
        assert bool(mended.warnings) == (rows == 3)


HONEST = {
    "near chance": {"skill": 0},
    "weak": {"skill": 0.3},
    "rare classes": {"skew": 8},
    "a pool of two": {"models": 2},
    "a pool of one": {"models": 1},
    "tiny": {"rows": 20},
    "one row": {"rows": 1},
}


@pytest.mark.parametrize("task", WIDTHS)
@pytest.mark.parametrize("case", HONEST)
def test_honest_pools_and_batches_pass_untouched(case, task):
    for seed in range(3):
        predictions, labels = draw(task, seed=seed, **HONEST[case])
        pool = pool_of(task, predictions, labels, folds=np.arange(len(labels)) % 5)
        guarded = guard_oof(pool, align=True)
        assert guarded.pool is pool
        new, _ = draw(task, seed=seed + 100, **HONEST[case])
        for models, rows in ((6, 1000), (2, 1000), (3, 25), (6, 2)):
            batch = pool_of(task, new[:models, :rows])
            assert guard_new(batch, guarded.summary, align=True).pool is batch


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_constant_hard_and_timid_models_pass(task):
    predictions, labels = draw(task, models=7)
    truth = np.eye(WIDTHS[task])[labels]
    predictions[0] = truth.mean(axis=0)
    predictions[1] = (truth.sum(axis=0) - truth) / 999  # Leave-one-out: perfectly anti-correlated.
    predictions[2] = np.eye(WIDTHS[task])[predictions[2].argmax(axis=1)]
    predictions[3] = softmax(0.15 * np.random.default_rng(1).normal(size=truth.shape), axis=1)
    guarded = guard_oof(pool_of(task, predictions, labels), align=False)
    assert not guarded.warnings
    assert guarded.summary["unchecked"] == [
        "Row and class order were not checked for 'm0' and 'm1': all but constant."
    ]
    assert not guard_new(pool_of(task, predictions), guarded.summary, align=False).warnings


def test_two_retained_models_that_never_agreed_need_not_agree_now():
    halves = np.random.default_rng(0).normal(size=(2, 2000, 1))
    predictions = np.concatenate([halves, np.repeat(halves.sum(axis=0)[None], 5, axis=0)])
    labels = halves.sum(axis=0)[:, 0] + np.random.default_rng(1).normal(size=2000)
    reference = guard_oof(pool_of("regression", predictions, labels), align=False).summary
    guarded = guard_new(pool_of("regression", halves), reference, align=False)
    assert "'m0' and 'm1'" in guarded.summary["unchecked"][0]


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_shifted_batches_pass(task):
    reference = reference_of(task, skew=2)
    clean, labels = draw(task, seed=1, skew=2, rows=3000)
    noisy, _ = draw(task, seed=2, skill=0.6, skew=2)
    collapsed = spoiled(noisy, lambda p: softmax(np.log(p) + 6 * np.eye(p.shape[1])[1], axis=1), [0])
    middling = np.argsort(clean.mean(axis=0)[:, -1])[1400:1600]
    for batch in (noisy, collapsed, collapsed[:2], clean[:, labels == 1], clean[:, middling]):
        pool = pool_of(task, batch)
        assert guard_new(pool, reference, align=True).pool is pool


def test_rows_that_are_not_finite_or_unlabelled_are_skipped():
    predictions, labels = draw("binary")
    predictions[0, :100], labels[100:200] = np.nan, -1
    assert guard_oof(pool_of("binary", predictions, labels), align=False).summary["rows"] == 800


@dataclass
class Generated:
    """A big pool that is made as it is read."""

    labels: np.ndarray
    classes: int
    orders: dict = field(default_factory=dict)
    values_read: int = 0

    def read(self, models, rows):
        labels = self.labels[rows]
        block = np.full((len(models), len(labels), self.classes), 0.2 / self.classes, dtype=np.float32)
        for position, model in enumerate(models):
            tops = np.where(
                (np.arange(rows.start, rows.stop) + model) % 7, labels, (labels + model + 1) % self.classes
            )
            block[
                position, np.arange(len(labels)), self.orders.get(model, np.arange(self.classes))[tops]
            ] += 0.8
        self.values_read += block.size
        return block


def generated(models, rows, classes, orders=None):
    labels = np.random.default_rng(0).integers(classes, size=rows)
    names = tuple(f"m{k}" for k in range(models))
    source = Generated(labels, classes, orders or {})
    return Pool("multiclass", names, tuple(map(str, range(classes))), rows, source, labels)


def test_a_40_gb_pool_is_sampled_in_bounded_memory():
    pool = generated(10, 100_000, 10_000)
    tracemalloc.start()
    guard_oof(pool, align=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6
    assert pool.predictions.values_read < 0.02 * 10**10
    with pytest.raises(InputError, match="--memory"):
        guard_oof(pool, align=False, runtime=Runtime(memory="50MB"))


def test_classes_too_many_for_the_sample_are_matched_on_the_whole_pool(monkeypatch):
    monkeypatch.setattr("corestack_cli.guards.sample._MOST_VALUES_A_MODEL", 200 * 200)
    orders = {1: np.random.default_rng(0).permutation(200), 3: np.r_[1, 0, 2:200]}
    clean, pool = generated(5, 3000, 200), generated(5, 3000, 200, orders)
    np.testing.assert_array_equal(values(guard_oof(pool, align=True).pool), values(clean))
    reference = guard_oof(clean, align=False).summary
    np.testing.assert_array_equal(
        values(guard_new(replace(pool, labels=None), reference, align=True).pool), values(clean)
    )


@pytest.mark.parametrize(("task", "pixels"), [("regression", 1), ("multiclass", 1), ("segmentation", 4)])
def test_with_ids_the_order_of_the_rows_changes_nothing(task, pixels, monkeypatch):
    monkeypatch.setattr("corestack_cli.guards.sample._MOST_ROWS", 100)
    monkeypatch.setattr("corestack_cli.core.pool._CHUNK_BYTES", 4000)
    predictions, labels = draw("regression" if task == "regression" else "multiclass", rows=800)
    offsets = np.arange(0, 801, pixels) if pixels > 1 else None
    in_order = guard_oof(pool_of(task, predictions, labels, offsets=offsets), align=False).summary

    items = shuffle(800 // pixels)
    rows = (pixels * items[:, None] + np.arange(pixels)).ravel()
    pool = pool_of(task, predictions[:, rows], labels[rows], offsets=offsets)
    assert len(pool.spans()) > 1
    assert guard_oof(pool, align=False).summary != in_order
    assert guard_oof(replace(pool, ids={"id": items.astype(str)}), align=False).summary == in_order


def test_a_refusal_never_advises_an_option_that_was_given():
    clean, labels = draw("multiclass", skill=4)
    values, targets = draw("regression")
    targets[:5] = -999
    for pool, name, flag in [
        (pool_of("multiclass", clean, shuffle(labels)), "label_col", "--label-col"),
        (pool_of("multiclass", spoiled(clean, shuffle, [1]), labels), "id_col", "--id-col"),
        (pool_of("regression", values, targets), "ignore_label", "--ignore-label"),
    ]:
        assert flag in named(guard_oof, pool)[1]
        assert flag not in named(guard_oof, pool, given=[name])[1]
    both = pool_of("multiclass", spoiled(spoiled(clean, shuffle, [1]), np.fliplr, [2]), labels)
    assert "--align" in named(guard_oof, both)[1]
    assert "--align" not in named(guard_oof, both, align=True)[1]


def test_an_honest_pool_does_not_import_scipy(tmp_path):
    (tmp_path / "pools").write_bytes(
        pickle.dumps([(pool_of(task, *draw(task)), oof_section()) for task in WIDTHS])
    )
    script = """
import pickle, sys
from corestack_cli.guards import NewFile, guard_new, guard_oof
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.core.expected import Expected
from corestack_cli.core.manifest import Sections
for pool, oof in pickle.load(open(sys.argv[1], "rb")):
    oof["gauge"] = guard_oof(pool, align=True).summary
    expected = Expected(Sections({"oof": oof}).oof, pool.models)
    guard_new(pool, [NewFile(name, name) for name in pool.models], expected, Runtime())
sys.exit("scipy" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "pools"]).returncode == 0
