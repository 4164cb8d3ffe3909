"""New predictions that are unlike the out-of-fold ones: slips are refused, and honest batches pass."""

import numpy as np
import pytest
from scipy.special import expit, logit, softmax

import corestack_cli as cs
from tests.guards.test_guards import WIDTHS, draw
from tests.inputs.forms import ANIMALS, by_class, read_new, refused, save_csv, save_npy, understand
from tests.support import save_models

SLIPS = {
    "divided by five": ("binary", lambda p: p / 5, "5 times too small"),
    "summed over folds": ("binary", lambda p: 5 * p, "folds summed"),
    "a second sigmoid": ("binary", expit, "second sigmoid"),
    "hard labels": ("binary", np.round, "hard labels"),
    "all zeros": ("binary", np.zeros_like, "one value for every row"),
    "a placeholder": ("binary", lambda p: np.full_like(p, 0.5), "one value for every row"),
    "one cell of -1": ("binary", lambda p: np.r_[p[:7], -1, p[8:]], "row 8"),
    "a second softmax": ("multiclass", lambda p: softmax(p, axis=1), "softmax"),
    "one-hot rows": ("multiclass", lambda p: np.eye(5)[p.argmax(axis=1)], "hard labels"),
    "class numbers": ("multiclass", lambda p: p.argmax(axis=1), "hard labels"),
    "labels divided": ("multilabel", lambda p: p / 5, "too small"),
    "labels through a sigmoid": ("multilabel", expit, "second sigmoid"),
    "labels made hard": ("multilabel", np.round, "hard labels"),
    "values summed": ("regression", lambda v: 5 * v, "times too large"),
    "in thousands": ("regression", lambda v: v / 1000, "too small"),
    "exponential": ("regression", np.exp, "exponential"),
    "logarithm": ("regression", np.log, "logarithm"),
    "standardised": ("regression", lambda v: (v - v.mean()) / v.std(), "standardised"),
    "other units": ("regression", lambda v: v + 273, "other units"),
    "zeros": ("regression", np.zeros_like, "one value for every row"),
}


def models_of(task, **options):
    predictions, labels = draw(task, models=4, **options)
    if task == "regression":
        predictions, labels = 12 + predictions, 12 + labels
    columns = -1 if WIDTHS[task] <= 2 else slice(None)
    return {f"m{k}": own[:, columns] for k, own in enumerate(predictions)}, labels


def fitted_on(task, convert=np.asarray, **options):
    models, labels = models_of(task, **options)
    save_models("oof", {name: convert(own) for name, own in models.items()})
    save_npy("y.npy", labels)
    return understand(labels="y.npy")


@pytest.mark.parametrize("spoilt", [["m2"], ["m0", "m1", "m2", "m3"]], ids=["one", "all"])
@pytest.mark.parametrize("slip", SLIPS)
def test_a_slip_is_refused_by_its_name(slip, spoilt):
    task, spoil, words = SLIPS[slip]
    section, (new, _) = fitted_on(task), models_of(task, seed=1, rows=400)
    save_models("test", new | {name: spoil(new[name]) for name in spoilt})
    refused(f"{spoilt[0]}.npy", words, action=read_new, args=[section])


@pytest.mark.parametrize("trust", ["m2", "*"])
def test_a_trusted_file_is_taken_as_it_is(trust):
    section, (new, _) = fitted_on("binary"), models_of("binary", seed=1)
    save_models("test", new := new | {"m2": new["m2"] / 5})
    read_new(section, trust=[trust]).check(new)


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_logits_summed_over_folds_are_refused(task):
    convert = logit if task == "binary" else lambda p: np.log(p) + 1
    section, (new, _) = fitted_on(task, convert), models_of(task, seed=1)
    save_models("test", {name: 5 * convert(own) for name, own in new.items()})
    refused("logits about 5 times too large", action=read_new, args=[section])


def test_logits_within_0_and_1_are_never_taken_for_probabilities_on_their_own_evidence():
    section = fitted_on("binary", logit)
    save_models("test", dict.fromkeys(section["models"], np.linspace(0.02, 0.98, 300)))
    refused("the OOF file held logits", action=read_new, args=[section])


def test_a_test_file_short_of_a_class_is_refused():
    predictions, labels = draw("multiclass", models=2, width=3)
    for name, own in zip("ab", predictions, strict=True):
        save_csv(f"oof/{name}.csv", {"y": ANIMALS[labels]} | by_class(own, names=ANIMALS))
        save_csv(f"test/{name}.csv", by_class(own[:, :2], names=ANIMALS[:2]))
    refused("a.csv", f"no column for '{ANIMALS[2]}'", action=read_new, args=[understand()])


@pytest.mark.parametrize("task", WIDTHS)
def test_honest_batches_of_any_size_and_balance_pass(task):
    section, rng = fitted_on(task, skew=2), np.random.default_rng(0)
    (new, labels), (shifted, _) = (models_of(task, seed=1, skew=2, skill=skill) for skill in (2, 0.7))
    high = (labels > np.median(labels)).reshape(len(labels), -1)[:, 0]
    for models, wanted in [(new, high | ~high), (new, high), (new, ~high), (shifted, high | ~high)]:
        for size in (1, 5, 40, 1000):
            rows = rng.permutation(np.flatnonzero(wanted))[:size]
            save_models("test", models, rows)
            read_new(section).check({name: own[rows] for name, own in models.items()})


@pytest.mark.parametrize("task", ["binary", "multiclass", "multilabel"])
def test_a_served_row_does_not_depend_on_its_batch(task):
    models, labels = models_of(task, rows=300)
    convert = (lambda p: np.log(p) + 1) if task == "multiclass" else logit
    blend = cs.ensemble({name: convert(own) for name, own in models.items()}, labels)
    rng = np.random.default_rng(0)
    shape = (300, *models["m0"].shape[1:])
    within = {name: rng.random(shape) for name in models}
    whole = {name: np.round(2 * own) for name, own in within.items()} if task == "binary" else within
    for batch in (within, whole, {name: 4 * rng.normal(size=shape) for name in models}):
        alone = [blend.predict({name: own[[row]] for name, own in batch.items()})[0] for row in range(5)]
        np.testing.assert_allclose(blend.predict(batch)[:5], alone, atol=1e-6)


def test_a_served_batch_is_not_refused_for_its_distribution_unless_asked(caplog):
    models, labels = models_of("binary", rows=300)
    blend, odd = cs.ensemble(models, labels), {name: own / 5 for name, own in models.items()}
    assert blend.predict(odd).shape == (300,)
    assert "too small" in caplog.text
    with pytest.raises(cs.InputError, match="too small"):
        blend.predict(odd, on_shift="fail")
    with pytest.raises(cs.InputError, match="not probabilities"):
        blend.predict({name: logit(own) for name, own in models.items()})
