"""The examples of docs/inputs.md and docs/sources.md are read as those pages say."""

import re
import shutil
from dataclasses import fields
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xarray as xr
import zarr

from corestack_cli.formats.table import CsvOptions
from corestack_cli.inputs.plan import FilePlan, Plan, Source
from tests.inputs.forms import (
    ANIMALS,
    FOLDS,
    IDS,
    MULTI,
    MULTI_Y,
    ROWS,
    at,
    by_class,
    csv_text,
    long_table,
    read,
    save_csv,
    shuffled,
    torch_bytes,
)
from tests.project.test_docs import COMMANDS, text_of, typed_lines
from tests.support import SAMPLES, read_manifest

MODELS = {"lgb": MULTI["m0"], "vit": MULTI["m1"]}
LGB, VIT = MODELS.values()
SPECIES = ANIMALS[MULTI_Y]
LABELLED = {"id": IDS, "label": SPECIES}


def sections(text, marks):
    parts = re.split(rf"^{marks} (.*)\n", text, flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


INPUTS = sections(text_of("docs/inputs.md"), "##")
LAYOUTS = sections(INPUTS["Layouts"], "###")
SOURCES = text_of("docs/sources.md")


def rows_of(columns, rows):
    return {name: values[rows] for name, values in columns.items()}


def logits(probabilities):
    return np.log(probabilities) + 3


def a_file_for_each_model():
    weight = np.random.default_rng(0).uniform(2, 30, ROWS).round(1)
    yield "train.csv", {"id": IDS, "weight": weight, "species": SPECIES, "fold": FOLDS}
    for seed, (name, values) in enumerate(MODELS.items()):
        yield f"oof/{name}.csv", rows_of({"id": IDS} | by_class(values), shuffled(seed))


def one_wide_table():
    yield "oof.csv", LABELLED | by_class(LGB, "lgb_{}") | by_class(VIT, "vit_{}")


def a_long_table():
    columns = long_table(MODELS, **LABELLED)
    yield "oof.parquet", {"model": columns["model"]} | columns


def a_file_for_each_fold():
    for name, values in MODELS.items():
        for fold in range(3):
            yield f"oof/{name}_fold{fold}.csv", rows_of(LABELLED | by_class(values), fold == FOLDS)


def folds_as_arrays():
    yield "oof/y.npy", MULTI_Y
    for fold in range(3):
        yield f"oof/val_idx_fold{fold}.npy", np.flatnonzero(fold == FOLDS)
        for name, values in MODELS.items():
            yield f"oof/{name}_fold{fold}.npy", values[fold == FOLDS]


def a_folder_for_each_model():
    for name, values in MODELS.items():
        yield f"runs/{name}/eval/logits.npy", logits(values)
        yield f"runs/{name}/eval/targets.npy", MULTI_Y


def arrays_with_a_label_file():
    yield from {"oof/lgb.npy": LGB, "oof/vit.npy": VIT, "y.npy": SPECIES}.items()


def one_array_of_all_the_models():
    backwards = np.stack([LGB, VIT])[:, :, ::-1]
    yield "oof.npz", {"probs": backwards, "y": SPECIES, "models": list(MODELS), "classes": ANIMALS[::-1]}


def a_key_for_each_model():
    tests = {f"test_{name}": values[-50:] for name, values in MODELS.items()}
    yield "preds.npz", {"oof_lgb": LGB, "oof_vit": VIT, **tests, "y": MULTI_Y}


def pytorch_and_hugging_face():
    yield "oof/lgb.pt", {"logits": logits(LGB), "labels": MULTI_Y}
    yield "oof/vit.npz", {"predictions": logits(VIT), "label_ids": MULTI_Y, "metrics": {"test_loss": 0.7}}


def repeated_cross_validation():
    facts = {"id": np.tile(IDS, 2), "repeat": np.repeat([0, 1], ROWS)}
    facts |= {"fold": np.r_[FOLDS, FOLDS[shuffled()]], "label": np.tile(SPECIES, 2)}
    for name, values in MODELS.items():
        change = values.min(axis=1, keepdims=True) * [0.5, -0.5, 0]
        repeats = by_class(np.r_[values + change, values - change])
        yield f"oof/{name}.csv", facts | repeats


def shards():
    padded = np.r_[np.arange(ROWS), 1, 0]
    for name, values in MODELS.items():
        for rank in range(2):
            yield f"oof/{name}_rank{rank}.csv", rows_of(LABELLED | by_class(values), padded[rank::2])


def tidymodels_and_caret():
    row, fold = np.arange(ROWS) + 1, np.array(["Fold1", "Fold2", "Fold3"])[FOLDS]
    tidy = {"id": fold, **by_class(LGB, ".pred_{}"), ".row": row, ".pred_class": ANIMALS[LGB.argmax(axis=1)]}
    tidy |= {"species": SPECIES, ".config": np.full(ROWS, "Preprocessor1_Model1")}
    caret = {"pred": ANIMALS[VIT.argmax(axis=1)], "obs": SPECIES, **by_class(VIT), "rowIndex": row}
    yield "oof/lgb.csv", rows_of(tidy, np.argsort(FOLDS, kind="stable"))
    yield "oof/vit.csv", rows_of(caret | {"Resample": fold}, shuffled())


def spark():
    sparse = {"size": pa.int32(), "indices": pa.list_(pa.int32())}
    vector = pa.struct({"type": pa.int8(), **sparse, "values": pa.list_(pa.float64())})

    def vectors(values):
        return pa.array([{"type": 1, "values": row} for row in values.tolist()], vector)

    for name, values in MODELS.items():
        columns = {"id": IDS, "label": 1.0 * MULTI_Y, "rawPrediction": vectors(logits(values))}
        columns |= {"probability": vectors(values), "prediction": 1.0 * values.argmax(axis=1)}
        for part in range(2):
            yield f"oof/{name}/part-0000{part}.parquet", rows_of(columns, slice(60 * part, 60 * part + 60))


def xarray():
    variables = {"probs": (("model", "id", "class"), np.stack([LGB, VIT])), "label": ("id", SPECIES)}
    yield "oof.zarr", xr.Dataset(variables, {"model": list(MODELS), "id": IDS, "class": ANIMALS})


BUILDERS = {
    "A file for each model": a_file_for_each_model,
    "One wide table": one_wide_table,
    "A long table": a_long_table,
    "A file for each fold": a_file_for_each_fold,
    "Folds as arrays": folds_as_arrays,
    "A folder for each model": a_folder_for_each_model,
    "Arrays with a label file": arrays_with_a_label_file,
    "One array of all the models": one_array_of_all_the_models,
    "A key for each model": a_key_for_each_model,
    "PyTorch and Hugging Face": pytorch_and_hugging_face,
    "Repeated cross-validation": repeated_cross_validation,
    "Shards": shards,
    "tidymodels and caret": tidymodels_and_caret,
    "Spark": spark,
    "xarray": xarray,
}
WITH_FOLDS = {
    a_file_for_each_model,
    a_file_for_each_fold,
    folds_as_arrays,
    repeated_cross_validation,
    tidymodels_and_caret,
}


def save(path, content):
    """Returns the file's description, as the page lists it."""
    match at(path).suffix:
        case ".csv":
            save_csv(path, content)
            return ", ".join(content)
        case ".parquet":
            pq.write_table(pa.table(content), path)
            return ", ".join(content)
        case ".npy":
            np.save(path, content)
            return str(content.shape)
        case ".npz":
            np.savez(path, **content)
        case ".pt":
            Path(path).write_bytes(torch_bytes(content))
        case ".zarr":
            content.to_zarr(path, zarr_format=2, consolidated=False)
            content = content.variables
    return ", ".join(f"{key} {np.shape(values)}" for key, values in content.items())


def expanded(pattern):
    """As a shell expands braces."""
    if not (braces := re.fullmatch(r"(.*?)\{(.*?)\}(.*)", pattern)):
        return [pattern]
    return [path for word in braces[2].split(",") for path in expanded(braces[1] + word + braces[3])]


@pytest.mark.parametrize("title", LAYOUTS)
def test_each_layout_gives_the_same_pool(corestack, title):
    (listing,), (command,) = blocks(LAYOUTS[title], "text"), blocks(LAYOUTS[title], "sh")
    lines = (line.split(maxsplit=1) for line in listing.splitlines())
    listed = {path: described for pattern, described in lines for path in expanded(pattern)}
    assert {path: save(path, content) for path, content in BUILDERS[title]()} == listed

    corestack(*typed_lines(command)[0], "-o", "pool.zarr")
    pool, section = zarr.open_group("pool.zarr", mode="r"), read_manifest("pool.yaml")["oof"]
    assert (section["models"], section["rows"]) == (list(MODELS), ROWS)
    # The order of the rows depends on the layout, so each is known by its nearest prediction.
    rows = np.abs(pool["predictions"][0][:, None] - LGB).sum(axis=2).argmin(axis=1)
    assert sorted(rows) == list(range(ROWS))
    np.testing.assert_allclose(pool["predictions"][:], np.stack([LGB, VIT])[:, rows], atol=1e-6)
    np.testing.assert_array_equal(pool["labels"][:], MULTI_Y[rows])
    if BUILDERS[title] in WITH_FOLDS:
        np.testing.assert_array_equal(pool["folds"][:], FOLDS[rows])
    else:
        assert "folds" not in pool


def test_the_first_section_prints_and_writes_what_it_shows(corestack):
    shutil.copytree(SAMPLES / "multiclass", ".", dirs_exist_ok=True)
    section = INPUTS["Read a folder"]
    printed = [corestack(*typed_lines(code)[0]).out for code in blocks(section, "sh")]
    written = Path("sources.yaml").read_text(encoding="utf-8")

    def lines(text):
        return {" ".join(line.split()) for line in text.splitlines() if not line.endswith("...")}

    assert all(lines(blocks(section, "text")[0]) <= lines(out) for out in printed)
    assert lines(blocks(section, "yaml")[0]) <= lines(written)


def test_two_possible_labels_are_refused_in_the_words_shown(corestack):
    save_csv("oof.csv", {"id": IDS, "a": SPECIES, "b": ANIMALS[VIT.argmax(axis=1)], **by_class(LGB)})
    (shown,) = blocks(INPUTS["How the plan is guessed"], "text")
    assert corestack("oof", "oof.csv", status=2).err.split() == shown.split()


def test_a_sources_file_that_states_only_what_cannot_be_guessed():
    linear, cnn = MULTI["m2"], (LGB + VIT) / 2
    save("train.csv", {"id": IDS, "species": SPECIES})
    save("runs/rf.csv", {"id": IDS} | by_class(LGB))
    for name, rows in (("a", FOLDS == 0), ("b", FOLDS > 0)):
        save_csv(f"runs/vit/{name}.csv", {"id": IDS} | by_class(logits(VIT), "out_{}", range(3)), rows)
    save("runs/long.csv", long_table({"tree": LGB, "glmnet": linear}, id=IDS))
    save("runs/cnn.npz", {"probs": np.stack([LGB, VIT, cnn], axis=1)})
    Path("sources.yaml").write_text(blocks(SOURCES, "yaml")[0], encoding="utf-8")
    read("sources.yaml").check({"forest": LGB, "vit": VIT, "linear": linear, "cnn": cnn}, MULTI_Y)


def test_a_sources_file_that_describes_its_text_tables():
    table = csv_text({"row": np.arange(ROWS) + 1} | by_class(LGB), shuffled()[:100], delimiter=";")
    Path("lgb.csv").write_text("Held-out rows\n" + table.replace(".", ","), encoding="utf-8")
    Path("y.txt").write_text("\n".join(SPECIES), encoding="utf-8")
    Path("sources.yaml").write_text(blocks(SOURCES, "yaml")[1], encoding="utf-8")
    read("sources.yaml").check({"lgb": LGB}, MULTI_Y, np.sort(shuffled()[:100]))


def test_every_key_of_a_plan_is_documented():
    keys = {field.name for record in (Plan, Source, FilePlan, CsvOptions) for field in fields(record)}
    options = {option.name for option in COMMANDS["oof"].params}
    first_cells = " ".join(re.findall(r"^\| `.*?` \|", SOURCES, re.MULTILINE))
    assert keys - options - set(re.findall(r"\w+", first_cells)) == {"reasons"}  # It is never written out.


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_code_that_saves_predictions_gives_a_pool(corestack, n_classes):
    scikit_learn, lightgbm, *_ = blocks(INPUTS["Saving predictions"], "python")
    fewer = f"as_frame=True)\ny = y.clip(0, {n_classes - 1})"
    exec(scikit_learn.replace("as_frame=True)", fewer) + lightgbm, {})
    oof = corestack("oof", "oof", "--labels", "train.csv", "--json").json["oof"]
    assert (oof["models"], len(oof["classes"])) == (["forest", "lightgbm"], n_classes)
