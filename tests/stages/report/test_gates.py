import shutil
from pathlib import Path

import numpy as np
import pytest

from corestack_cli import ensemble
from corestack_cli.core.errors import InputError
from corestack_cli.readers.auxiliary.class_counts import read_class_counts
from tests.stages.report.jobs import OOF, TEST, make_blend, make_pool
from tests.support import save_models, simulate


def test_gates_are_checked_when_up_to_date_and_a_failure_leaves_no_fresh_target(report, job_for):
    blend, files = job_for("binary").blend, ["--html", "r.html", "--markdown", "r.md"]
    loss = report(blend, "--json", *files).json["methods"]["blend"]["log_loss"]
    manifest, made = Path("out.report.yaml").read_bytes(), Path(blend).stat().st_mtime

    failed = report(blend, "--json", "--require", f"log_loss<={loss - 0.001}", *files, status=1)
    assert failed.json["up_to_date"]
    assert [gate["passed"] for gate in failed.json["gates"]] == [False]
    assert f"{loss:.6g}" in failed.err
    assert not Path("out.report.yaml").exists()
    assert max(Path(name).stat().st_mtime for name in ("r.html", "r.md")) < made
    assert "**Failed:**" in Path("r.md").read_text("utf-8")

    conditions = [f"log_loss <= {loss + 0.001}", "accuracy>.5", "models<=3", "cost<=1", "gain_low>-1e0"]
    passed = report(blend, *(f"--require={condition}" for condition in conditions), *files)
    assert passed.out.count("pass ") == 5
    assert Path("out.report.yaml").read_bytes() == manifest
    assert Path("r.html").stat().st_mtime >= made


def test_a_condition_must_hold_on_every_test_pool(report, job_for):
    job = job_for("regression")
    make_pool("offset.zarr", job.predictions, job.labels + 3, TEST)
    assert "on test" in report(job.blend, "--test", job.test, "--require", "rmse<2").out
    failed = report(job.blend, "--test", job.test, "--test", "offset.zarr", "--require", "rmse<2", status=1)
    assert "on offset" in failed.err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--require", "rmse"], "is not a condition"),
        (["--require", "rmse<=nan"], "is not a condition"),
        (["--require", "rsme<=1"], "does not measure rsme"),
        (["--require", "accuracy>=0.9"], "It has rmse, mae, gain"),
        (["--test", "{pool}"], "was fitted on"),
        (["--test", "unlabelled"], "has no labels"),
        (["--test", "{test}", "--test", "{test}"], "twice"),
        (["--test", "nowhere.zarr"], "nowhere.zarr"),
        (["--ood", "unlabelled"], "--ood does not apply to regression"),
        (["--pool", "{test}"], "has changed"),
        (["--html", "same", "--markdown", "same"], "one of its own"),
        (["--markdown", "out.report.yaml"], "one of its own"),
        (["--html", "{pool}"], "would destroy"),
    ],
)
def test_mistakes_get_a_message_and_no_manifest(report, job_for, options, cause):
    job = job_for("regression")
    save_models("unlabelled", job.predictions, TEST)
    assert cause in report(job.blend, *(option.format(**vars(job)) for option in options), status=2).err
    assert not Path("out.report.yaml").exists()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("c.yaml", "0: 500\n1: 5\n", None),
        ("c.json", "[500, 5]", None),
        ("c.csv", "class,count\n1,5\n0,500\n", None),
        ("c.txt", "500\n5\n", None),
        ("c.csv", "class,count\n0,500\n", "no count for '1'"),
        ("c.csv", "class,count\n0,500\n1,5\n1,6\n", "twice"),
        ("c.json", "[500, 5, 1]", "3 counts for 2 classes"),
        ("c.json", "[500, -5]", "0 or more"),
        ("c.yaml", "0: many\n1: 5\n", "other than counts"),
    ],
)
def test_class_counts(name, content, cause, tmp_path):
    (path := tmp_path / name).write_text(content)
    if cause is None:
        assert read_class_counts(str(path), ["0", "1"]).tolist() == [500, 5]
    else:
        with pytest.raises(InputError, match=cause):
            read_class_counts(str(path), ["0", "1"])


def test_a_moved_pool_is_named_with_an_option(report, job_for):
    job = job_for("regression")
    shutil.copytree(job.blend, "alone.blend.zarr")
    assert "--pool" in report("alone.blend.zarr", status=2).err
    assert report("alone.blend.zarr", "--pool", job.pool).out == report(job.blend, "--force").out


class TestAgainst:
    predictions, labels = simulate("regression", models=3, rows=600)

    def blend_of(self, name, rows, *prune_options, ids=True, noise=0.0):
        rng = np.random.default_rng(0)
        predictions = {
            model: values + noise * rng.normal(size=600) for model, values in self.predictions.items()
        }
        names = [f"row{index}" for index in np.arange(600)[rows]] if ids else None
        return make_blend(make_pool(f"{name}.zarr", predictions, self.labels, rows, names), *prune_options)

    def test_a_worse_blend_fails_and_the_changes_are_shown(self, report):
        old = self.blend_of("old", OOF, ids=False)
        new = self.blend_of("new", OOF, "--drop", "m0", ids=False, noise=1)
        failed = report(new, "--against", old, "--json", status=1).json
        assert failed["against"]["removed"] == ["m0"]
        assert failed["against"]["new"] == pytest.approx(failed["methods"]["blend"]["rmse"])
        assert not Path("out.report.yaml").exists()
        better = report(old, "--against", new, "--json").json
        assert better["against"]["new"] == failed["against"]["old"] == better["methods"]["blend"]["rmse"]
        assert better["against"]["gain"]["finding"] == "better"
        assert "added" in report(old, "--against", new).out
        assert report(old, "--against", old, "--json").json["against"]["gain"]["interval"] == [0, 0]

    def test_shared_rows_are_paired_by_id_and_cross_fitted_for_both(self, corestack, report):
        old, new = self.blend_of("old", slice(200)), self.blend_of("new", slice(279, 49, -1))
        against = report(new, "--against", old, "--json").json["against"]
        corestack("predict", old, "--oof", "-o", "old.npy")
        assert against["items"] == 150
        assert against["old"] == pytest.approx(
            np.sqrt(np.mean((np.load("old.npy") - self.labels[:200])[50:] ** 2))
        )

    def test_on_mostly_new_rows_the_earlier_blend_predicts_only_those_it_never_saw(self, corestack, report):
        old, new = self.blend_of("old", slice(200)), self.blend_of("new", slice(180, 400))
        against = report(new, "--against", old, "--json").json["against"]
        corestack("predict", old, "new.zarr", "-o", "old.npy")
        errors = (np.load("old.npy") - self.labels[180:400])[20:]
        assert (against["items"], against["old"]) == (200, pytest.approx(np.sqrt(np.mean(errors**2))))

    def test_rows_that_cannot_be_told_apart_need_a_test_pool(self, report):
        old, new = (
            self.blend_of("old", slice(200), ids=False),
            self.blend_of("new", slice(100, 300), ids=False),
        )
        assert "--test" in report(new, "--against", old, status=2).err
        assert "was fitted on" in report(new, "--against", old, "--test", "old.zarr", status=2).err
        shutil.rmtree("old.zarr")
        assert "is gone" in report(new, "--against", old, status=2).err
        test = make_pool("test.zarr", self.predictions, self.labels, slice(400, None))
        assert report(new, "--against", old, "--test", test, "--json").json["against"]["items"] == 200

    def test_row_numbers_that_two_pools_give_to_other_rows_are_not_ids(self, report):
        old, new = (
            make_blend(
                make_pool(f"{start}.zarr", self.predictions, self.labels, slice(start, start + 99), range(99))
            )
            for start in (0, 50)
        )
        assert "--test" in report(new, "--against", old, status=2).err

    def test_test_rows_that_either_was_fitted_on_are_left_out(self, report):
        old, new = self.blend_of("old", slice(200)), self.blend_of("new", slice(100, 300))
        ids = [f"row{index}" for index in range(150, 400)]
        test = make_pool("test.zarr", self.predictions, self.labels, slice(150, 400), ids)
        done = report(new, "--against", old, "--test", test, "--json")
        assert done.json["against"]["items"] == 100
        assert "150 rows of test match" in done.err

    def test_another_task_is_refused(self, report, job_for):
        assert (
            "task" in report(job_for("binary").blend, "--against", job_for("regression").blend, status=2).err
        )


def test_a_blend_fitted_on_arrays_serves_as_the_earlier_one_on_a_test_pool(report, job_for):
    job = job_for("regression")
    ensemble({"m2": job.predictions["m2"][OOF]}, job.labels[OOF]).save("old.blend.zarr")
    assert "Give --test" in report(job.blend, "--against", "old.blend.zarr", status=2).err
    compared = report(job.blend, "--against", "old.blend.zarr", "--test", job.test, "--json").json
    assert compared["against"]["gain"]["finding"] == "better"


def test_a_condition_spells_a_metric_as_the_metric_option_may(report, job_for):
    gates = report(job_for("binary").blend, "--require=AUC>0.5", "--require=log-loss<9", "--json").json[
        "gates"
    ]
    assert [gate["condition"] for gate in gates] == ["roc_auc > 0.5", "log_loss < 9"]
