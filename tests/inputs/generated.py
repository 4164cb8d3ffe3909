"""Seeded pools with misleading names, decoy columns and sorted rows, whose truth is known by construction."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import rankdata

from tests.inputs.forms import ANIMALS, at, by_class, save_csv, save_npy
from tests.support import simulate

ROWS = 200
TASKS = ("binary", "multiclass", "regression")
LAYOUTS = ("a file a model", "wide", "long", "a file a fold", "arrays")


@dataclass(frozen=True)
class Job:
    task: str
    layout: str
    models: dict
    labels: np.ndarray
    classes: tuple
    files: dict
    """By path, the columns of a table or an archive, or a bare array."""
    decoys: tuple
    """The names of the columns that no reading needs."""
    settings: dict

    def save(self):
        for path, content in self.files.items():
            if path.endswith(".npz"):
                np.savez(at(path), **content)
            else:
                (save_npy if path.endswith(".npy") else save_csv)(path, content)

    def with_columns(self, change):
        files = {path: change(own) if isinstance(own, dict) else own for path, own in self.files.items()}
        return replace(self, files=files)


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def some(rng, columns, chance):
    return {name: values for name, values in columns.items() if rng.random() < chance}


def score_of(values):
    return values if values.ndim == 1 else values[:, 0]


def features(rng, labels):
    """None follows the label closely enough to be it, or is on the scale of a prediction."""
    trend = (labels - labels.mean()) / labels.std()
    return {
        "site": np.full(ROWS, "north"),
        "version": np.full(ROWS, 3),
        pick(rng, "age", "pred", "score"): (50 + 2 * trend + 10 * rng.normal(size=ROWS)).round(1),
        pick(rng, "x3", "target", "class"): pick(rng, rng.integers(2, size=ROWS), rng.gamma(9, 99, ROWS)),
        "record_id": rng.permutation(ROWS) + 5000,
    }


def derived(task, values, labels, spelling, hard_name):
    """What people compute from one model's predictions, and save beside them."""
    ranks = {"rank": rankdata(score_of(values)).astype(int)}
    if task == "regression":
        return ranks | {"residual": labels - values, "abs_error": abs(labels - values)}
    chances = values if values.ndim == 2 else np.c_[1 - values, values]
    hard = chances.argmax(axis=1)
    missed = 1 - chances[np.arange(ROWS), labels]
    return ranks | {hard_name: spelling[hard], "is_correct": (hard == labels) * 1, "residual": missed}


def taken(columns, rows):
    return {name: values[rows] for name, values in columns.items()}


def generate(seed):
    """Every 15 seeds in a row have each task in each layout."""
    rng = np.random.default_rng([seed, 1])
    task, layout = TASKS[seed % 3], LAYOUTS[seed % 5]
    predictions, labels = simulate(task, models=3, rows=ROWS, seed=seed)
    names = ["lgb", "forest", pick(rng, "net", "m2", "run7", "tabular", "fold", "id")]
    models = dict(zip(rng.permutation(names).tolist(), predictions.values(), strict=True))
    words = np.array(["no", "yes"]) if task == "binary" else ANIMALS
    spelling = pick(rng, words, np.arange(len(words)))

    label = pick(rng, "target", "y_true", "outcome", "x7")
    truth = {label: labels if task == "regression" else spelling[labels]}
    prediction = pick(rng, "pred", "oof", "y_pred" if task == "regression" else "prob")
    ids = pick(rng, rng.permutation(ROWS) + 100, np.char.add("r", np.arange(ROWS).astype(str)), None)
    is_keyed = ids is not None or layout in ("long", "a file a fold")
    key = {"key" if "id" in models else "id": np.arange(ROWS) if ids is None else ids} if is_keyed else {}
    folds = rng.permutation(ROWS) % 4
    fold = some(rng, {"kfold" if "fold" in models else "fold": folds}, 0.5)
    spare = {n: v for n, v in some(rng, features(rng, labels), 0.5).items() if n not in (label, prediction)}
    hard_name = pick(rng, "label", "pred_label")
    extras = {name: derived(task, values, labels, spelling, hard_name) for name, values in models.items()}
    chosen = list(some(rng, extras["lgb"], 0.4))
    extras = {name: {column: own[column] for column in chosen} for name, own in extras.items()}

    def order(name):
        by_label, by_score = np.argsort(labels, kind="stable"), np.argsort(score_of(models[name]))
        return pick(rng, np.arange(ROWS), by_label, by_score, rng.permutation(ROWS))

    shared = order("lgb")
    is_apart = rng.random() < 0.5
    files = {"train.csv": taken(key | spare | fold | truth, shared)} if is_apart else {}
    facts = key | (some(rng, spare, 0.3) if is_apart else spare | fold | truth)

    def columns_of(name, stem=prediction):
        values = models[name]
        return {stem: values} if values.ndim == 1 else by_class(values, stem + "_{}", spelling)

    rows = {name: order(name) if is_keyed else shared for name in models}
    tables = {name: facts | columns_of(name) | extras[name] for name in models}
    if layout == "a file a model":
        files |= {f"oof/{name}.csv": taken(tables[name], rows[name]) for name in models}
    elif layout == "a file a fold":
        for name, own in rows.items():
            files |= {f"oof/{name}_fold{k}.csv": taken(tables[name], own[folds[own] == k]) for k in range(4)}
    elif layout == "wide":
        wide = {column: values for name in models for column, values in columns_of(name, name).items()}
        files["oof/all.csv"] = taken(facts | wide | extras["lgb"], rows["lgb"])
    elif layout == "long":
        parts = [taken({"model": np.full(ROWS, name)} | tables[name], rows[name]) for name in models]
        files["oof/all.csv"] = {column: np.concatenate([p[column] for p in parts]) for column in parts[0]}
    elif is_apart:
        files |= {f"oof/{name}.npy": values[shared] for name, values in models.items()}
    else:
        for name, values in models.items():
            files[f"oof/{name}.npz"] = taken(facts | {prediction: values} | extras[name], rows[name])

    classes = () if task == "regression" else tuple(map(str, spelling))
    settings = {"labels": "train.csv"} if is_apart else {}
    return Job(task, layout, models, labels, classes, files, (*spare, *chosen), settings)
