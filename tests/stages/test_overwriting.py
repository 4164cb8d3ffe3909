"""No command destroys a blend's inputs, or a file of the user's that they did not name."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import corestack_cli as cs
from tests.stages.test_together import quickly, save_task  # noqa: F401 (a fixture)
from tests.storage.builders import snapshot
from tests.support import simulate

BLEND = "out/preds.blend.zarr"


def write_table(path, **columns):
    Path(path).parent.mkdir(exist_ok=True)
    rows = [columns, *zip(*columns.values(), strict=True)]
    Path(path).write_text("".join(",".join(map(str, row)) + "\n" for row in rows))


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    models, labels = simulate("regression", models=2, rows=90)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for name, values in models.items():
            write_table(f"oof/{name}.csv", id=range(60), pred=values[:60])
            write_table(f"test/sub_{name}.csv", id=range(60, 90), pred=values[60:])
        write_table("train.csv", id=range(60), target=labels[:60])
        write_table("sample.csv", id=range(60, 90), target=[0.5] * 30)
        write_table("oof/submission.csv", id=range(60, 90), target=labels[60:].round())
        Path("costs.yaml").write_text("m0: 1\nm1: 2\n")
        cs.folds("train.csv")
        cs.run(
            "oof",
            labels="train.csv",
            folds="folds.csv",
            costs="costs.yaml",
            test="test",
            template="sample.csv",
        )
    return folder


@pytest.fixture
def job(finished):
    """A copy of a run with its inputs, in the current folder."""
    shutil.copytree(finished, ".", dirs_exist_ok=True)


def refused(corestack, *command):
    before = snapshot(".")
    message = corestack(*command, status=2).err
    assert snapshot(".") == before
    return message


@pytest.mark.parametrize("name", ["train.csv", "folds.csv", "oof/m1.csv", "sample.csv", "test/sub_m0.csv"])
def test_no_later_output_replaces_an_input(corestack, job, name):
    Path("link.csv").symlink_to(name)
    for target in (name, "link.csv"):
        assert "destroy" in refused(corestack, "predict", BLEND, "--oof", "-o", target)
        assert "--markdown" in refused(corestack, "report", BLEND, "--markdown", target)
    with pytest.raises(cs.InputError, match="destroy"):
        cs.predict(BLEND, output=name, oof=True)


def test_an_input_is_known_when_it_was_renamed_or_edited_or_the_pool_is_gone(corestack, job):
    predict = ("predict", BLEND, "test", "-o")
    Path("oof/m0.csv").rename("renamed.csv")
    assert "made from it" in refused(corestack, *predict, "renamed.csv")
    Path("train.csv").write_text("id,target\n0,1.5\n")
    assert "of that name" in refused(corestack, *predict, "train.csv")
    shutil.rmtree("out/preds.zarr")
    assert "of that name" in refused(corestack, *predict, "oof/m1.csv")


@pytest.mark.parametrize(("task", "name"), [("segmentation", "oof/m0.npy"), ("detection", "oof/a.json")])
def test_the_inputs_of_images_are_known_through_a_copy_of_their_pool(corestack, task, name):
    corestack("oof", "oof", *save_task(task))
    corestack("run", "preds.zarr")
    assert "made from it" in refused(corestack, "predict", BLEND, "test", "-o", name)


def test_commands_that_know_no_blend_replace_no_data(corestack, job):
    write_table("edges.csv", source_a="ab", source_b="bc", sign=[1, -1])
    for command in [
        ("gauge", "sync", "edges.csv", "-o", "costs.yaml"),
        ("oof", "oof", "--labels", "train.csv", "--dry-run", "-o", "costs.yaml"),
        ("folds", "train.csv", "-o", "oof/m0.csv"),
    ]:
        assert "did not write it" in refused(corestack, *command)
    corestack("oof", "oof", "--labels", "train.csv", "--dry-run", "-o", "sources.yaml")
    for name in ("sources.yaml", "folds.csv"):
        assert "another kind" in refused(corestack, "gauge", "sync", "edges.csv", "-o", name)
    assert "no report" in refused(corestack, "report", BLEND, "--html", "sources.yaml")


def test_a_store_is_replaced_only_by_one_of_its_kind(corestack, job):
    assert "is a fit store" in refused(corestack, "report", BLEND, "-o", "out/preds.fit.zarr")
    with pytest.raises(cs.InputError, match="is a pool store"):
        cs.load(BLEND).save("out/preds.zarr")
    cs.load(BLEND).save(BLEND)


def test_a_name_that_the_user_gives_replaces_their_earlier_result(corestack, job):
    Path("tmp.x3F").touch()
    Path("notes.md").write_text("last week's")
    write_table("mine.csv", id=[0], kfold=[0])
    for *command, name in [
        ("predict", BLEND, "test", "-o", "oof/submission.csv"),
        ("report", BLEND, "--markdown", "notes.md"),
        ("report", BLEND, "--markdown", "tmp.x3F"),
        ("folds", "train.csv", "-o", "mine.csv"),
        ("folds", "train.csv", "--n-folds", "3", "-o", "folds.csv"),
    ]:
        before = Path(name).read_bytes()
        corestack(*command, name)
        assert Path(name).read_bytes() != before
        corestack(*command, name)


@pytest.mark.parametrize("receipt", [True, False], ids=["edited", "their own"])
def test_a_name_that_we_chose_replaces_nothing_of_the_users(corestack, job, receipt):
    write_table("edges.csv", source_a="ab", source_b="bc", sign=[1, -1])
    corestack("gauge", "sync", "edges.csv")
    run = ("run", "out/preds.zarr", "--test", "test", "--force")
    for name, command in [
        ("folds.csv", ("folds", "train.csv")),
        ("edges.gauge.yaml", ("gauge", "sync", "edges.csv")),
        ("out/predictions.csv", run),
        ("out/report.html", run),
    ]:
        (path := Path(name)).write_text("id,fold\n0,0\n")
        if not receipt:
            path.with_name(f".{path.name}.receipt").unlink()
        message = corestack(*command, status=2).err
        assert f"{name} {'was changed' if receipt else 'exists'}" in message
        assert path.read_text() == "id,fold\n0,0\n"
        path.unlink()


def test_the_default_name_of_the_python_function_is_ours_too(job):
    Path("predictions.csv").write_text("mine")
    with pytest.raises(cs.InputError, match="did not write it"):
        cs.predict(BLEND, "test")
    cs.predict(BLEND, "test", "predictions.csv")
    cs.predict(BLEND, oof=True)
    assert len(np.loadtxt("predictions.csv", delimiter=",", skiprows=1)) == 60


def test_files_that_lost_their_receipts_are_replaced_only_if_nothing_is_lost(corestack, job):
    for receipt in list(Path().rglob(".*.receipt")):
        receipt.unlink()
    run = ("run", "oof", "--labels", "train.csv", "--folds", "folds.csv", "--costs", "costs.yaml")
    assert "no receipt" in corestack(*run, "--method", "uniform", status=2).err
    corestack(*run, "--test", "test", "--template", "sample.csv")
    corestack("folds", "train.csv")
