"""What `run` says, what it refuses at once, and where it judges a gate."""

import io
from pathlib import Path

import numpy as np
import pytest

from corestack_cli import InputError
from corestack_cli.core.settings.predict import PredictSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.stages import predict
from tests.stages.test_together import quickly, save_task  # noqa: F401 (a fixture)
from tests.support import save_job


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        (["--test", "tset"], "--test tset"),
        (["--test", "test", "--template", "sample.csv"], "--template sample.csv"),
        (["--test", "test/m0.npy", "test/m1.npy"], "in quotes"),
        (["--write", "labels"], "--test"),
        (["--require", "log_loss=0.2"], "not a condition"),
        (["--against", "old.blend.zarr"], "old.blend.zarr"),
        (["-o", "submission.csv"], "folder"),
    ],
)
def test_run_refuses_a_slip_before_it_writes_anything(corestack, options, phrase):
    save_job()
    before = set(Path().iterdir())
    assert phrase in corestack("run", "oof", "--labels", "labels.npy", *options, status=2).err
    assert set(Path().iterdir()) == before


def test_predict_refuses_a_slip_before_it_looks_for_the_predictions(corestack):
    corestack("run", "oof", *save_task("binary"))
    for options, phrase in [
        (["-o", "new.txt"], "must end in .csv, .parquet, .npy or .zarr."),
        (["-o", "new.npy", "--template", "rows.csv"], "must end in .csv or .parquet."),
        (["-o", "new.npy", "--uncertainty"], "must end in .csv, .parquet or .zarr."),
        (["--template", "sample.csv"], "--template sample.csv"),
        (["-o", "new.parquet", "--raw-text"], "must end in .csv."),
    ]:
        assert phrase in corestack("predict", "out/preds.blend.zarr", "absent", *options, status=2).err


@pytest.mark.parametrize(("task", "gate"), [("binary", "log_loss<0"), ("detection", "ap>1")])
def test_a_gate_is_judged_on_a_labelled_test(corestack, task, gate):
    if task == "detection":
        gathering, labels = save_task(task), "test.json"
    else:
        save_job(task=task, models=2)
        gathering, labels = ("--labels", "labels.npy"), "test_labels.npy"
    corestack("oof", "test", "--labels", labels, "-o", "held.zarr")
    run = ("run", "oof", *gathering, "--require", gate, "--test")
    assert corestack(*run, "held.zarr", status=1).err.endswith("on held\n")
    assert "--test has no labels" in corestack(*run, "test", status=1).err


def test_a_gate_is_not_judged_out_of_fold_when_labelled_files_come_one_by_one(corestack):
    predictions, labels = save_job(task="binary", models=2)
    for name, values in predictions.items():
        rows = "".join(f"{value},{label}\n" for value, label in zip(values, labels, strict=True))
        Path(f"sub_{name}.csv").write_text("pred,target\n" + rows)
    run = ("run", "oof", "--labels", "labels.npy", "--require", "log_loss<0", "--test")
    assert "one folder" in corestack(*run, "sub_m0.csv", "--test", "sub_m1.csv", status=2).err
    assert corestack(*run, "sub_*.csv", status=1).err.endswith("on sub_*.csv\n")


def test_run_says_once_that_it_replaces_results(corestack):
    run = ("run", "oof", *save_task("regression"))
    assert "Replac" not in corestack(*run).err
    assert corestack(*run, "--drop", "m0").err.count("Replac") == 1


def test_run_says_what_it_understood_and_skipped(corestack):
    save_job(task="binary")
    probabilities = np.load("oof/m1.npy")
    np.save("oof/m1.npy", np.log(probabilities / (1 - probabilities)))
    Path("oof/notes.md").write_text("ideas")
    shown = corestack("run", "oof", "--labels", "labels.npy").out
    for phrase in ("Labels: labels.npy", "positive class is 1", "Read as logits: m1.", "Skipped notes.md"):
        assert phrase in shown


def test_a_template_of_other_ids_is_refused_and_its_blend_is_not_put_in_place(corestack):
    predictions, _ = save_job(task="binary", models=2)
    for name, values in predictions.items():
        Path(f"sub_{name}.csv").write_text("id,p\n" + "".join(f"r{at},{p}\n" for at, p in enumerate(values)))
    run = ("run", "oof", "--labels", "labels.npy", "--test", "sub_*.csv", "--template", "sample.csv")
    Path("sample.csv").write_text("id,p\nr1,0.5\nx0,0.5\n")
    assert "no prediction, such as id" in corestack(*run, status=2).err
    assert not Path("out/preds.blend.zarr").exists()

    Path("sample.csv").write_text("id,p\nr1,0.5\nr0,0.5\n")
    assert "lacks 198 rows" in corestack(*run).err
    Path("sub_m0.csv").unlink()
    corestack(*run, "--drop", "m0")


def test_an_option_that_would_do_nothing_is_not_passed_over(corestack):
    corestack("run", "oof", *save_task("binary"))
    for *command, option in [
        ("predict", "out/preds.blend.zarr", "--oof", "--on-shift=fail"),
        ("predict", "out/preds.blend.zarr", "--oof", "--reference=test"),
        ("predict", "out/preds.blend.zarr", "--oof", "--align"),
        ("report", "out/preds.blend.zarr", "--trust=m0"),
        ("oof", "out/preds.zarr", "--positive=0"),
        ("run", "out/preds.zarr", "-o", "again", "--fold-col=fold"),
    ]:
        assert option.partition("=")[0] in corestack(*command, option, status=2).err
    for options in (["--similarity=pearson", "--estimator=exact"], ["--tau=elbow", "--lsh"]):
        assert "has no effect" in corestack("prune", "out/preds.zarr", *options).err
    # Beside a pool, this one is for the test files.
    corestack("run", "out/preds.zarr", "--test", "test", "--align")


def test_binary_predictions_go_to_a_pipe_but_not_to_a_terminal(corestack):
    class Terminal(io.BytesIO):
        def isatty(self):
            return True

    def predict_to(stream):
        predict.run("out/preds.blend.zarr", ["test"], stream, PredictSettings(), Runtime())
        return stream.getvalue()

    corestack("run", "oof", *save_task("segmentation"))
    assert np.load(io.BytesIO(predict_to(io.BytesIO()))).shape == (20, 3, 3, 3)
    with pytest.raises(InputError, match=r"-o predictions\.npy"):
        predict_to(Terminal())


def test_run_does_not_replace_the_blend_that_it_is_held_to(corestack):
    run = ("run", "oof", *save_task("regression"))
    corestack(*run)
    before = Path("out/preds.blend.yaml").read_bytes()
    for baseline in ("out/preds.blend.yaml", "./out/../out/preds.blend.zarr/"):
        assert "with itself" in corestack(*run, "--drop", "m0", "--against", baseline, status=2).err
    assert Path("out/preds.blend.yaml").read_bytes() == before
    for command in (["report"], [*run, "--like"], [*run, "-o", "new", "--against"]):
        assert "Give its blend, out/preds.blend.zarr" in corestack(*command, "out", status=2).err


def test_a_rendering_never_replaces_an_input_or_another_output(corestack):
    save_job(task="regression", rows=60)
    labels = Path("labels.npy").read_bytes()
    run = ("run", "oof", "--labels", "labels.npy", "--test", "test")
    for flag in ("--html", "--markdown"):
        for name in ("labels.npy", "out/predictions.csv", "out/preds.fit.yaml", "out", "-"):
            message = corestack(*run, flag, name, status=2).err
            assert flag in message
            assert " -o " not in message
    assert not Path("out/.preds.pruned.zarr.work").exists()
    assert Path("labels.npy").read_bytes() == labels


def test_predict_knows_the_pool_of_its_blend(corestack):
    corestack("run", "oof", *save_task("regression"))
    predict = ("predict", "out/preds.blend.zarr")
    assert "--oof" in corestack(*predict, "out/preds.yaml").err
    assert "--oof" not in corestack(*predict, "test").err
    assert "fitted on" in corestack(*predict, "test", "-o", "out/preds.zarr", status=2).err
    assert corestack("info", "out/preds.zarr", "--json").json["kind"] == "pool"


def test_run_takes_a_sources_file_beside_its_test_files(corestack):
    save_job(task="regression", rows=60)
    draft = ("oof", "oof", "--labels", "labels.npy", "--dry-run", "-o")
    corestack(*draft, "sources.yaml")
    assert corestack("run", "sources.yaml", "--test", "test", "--json").json["predict"]["rows"] == 200
    assert "manifest" in corestack(*draft, "out/preds.yaml", status=2).err


def test_a_slash_names_a_folder_of_masks_whatever_comes_before_it(corestack):
    corestack("run", "oof", *save_task("segmentation"))
    predict = ("predict", "out/preds.blend.zarr", "test", "-o")
    assert "/ for a folder" in corestack(*predict, "masks.v2", status=2).err
    corestack(*predict, "masks.v2/")
    assert len(list(Path("masks.v2").iterdir())) == 20


@pytest.mark.parametrize("task", ["binary", "regression", "multilabel", "segmentation", "detection"])
def test_a_gate_on_what_will_not_be_measured_is_refused_before_the_fitting(corestack, task):
    run = ("run", "oof", *save_task(task))
    message = corestack(*run, "--require", "top5_accuracy>0.5", status=2).err
    assert not Path("out/.preds.pruned.zarr.work").exists()
    measured = corestack(*run, "--json").json["report"]["methods"]["blend"]
    assert f"It has {', '.join(measured)}, gain," in message
