import shutil
from pathlib import Path

import numpy as np
import pytest

from corestack_cli.core.errors import InputError
from corestack_cli.inputs.auxiliary.class_counts import by_class, read_class_counts
from corestack_cli.inputs.classes import ClassIndex
from corestack_cli.inputs.plan import Plan
from tests.stages.report.jobs import TEST, make_blend, make_pool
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
    classes = ClassIndex.of(Plan(task="binary", classes=("0", "1")))
    if cause is None:
        assert by_class(*read_class_counts(str(path)), classes, name).tolist() == [500, 5]
    else:
        with pytest.raises(InputError, match=cause):
            by_class(*read_class_counts(str(path)), classes, name)


def test_a_moved_pool_is_named_with_an_option(report, job_for):
    job = job_for("regression")
    shutil.copytree(job.blend, "alone.blend.zarr")
    assert "--pool" in report("alone.blend.zarr", status=2).err
    assert report("alone.blend.zarr", "--pool", job.pool).out == report(job.blend, "--force").out


def test_a_gate_on_the_interval_of_a_few_groups_is_refused_and_no_gain_is_claimed(report):
    predictions, labels = simulate("regression", models=3, rows=300)
    options, groups = ["--group-col", "g"], np.arange(300) % 6
    blend = make_blend(
        make_pool("preds.zarr", predictions, labels, ids=range(300), options=options, g=groups)
    )
    found = report(blend, "--json", "--require", "gain>0").json
    assert found["gain"]["interval"][0] > 0
    assert found["gain"]["finding"] == "unclear"
    assert "probably better, not proven" in found["verdict"]
    for gate in (["--require", "gain_low>0"], ["--against", blend]):
        assert "there are 6" in report(blend, *gate, status=2).err


def test_a_condition_spells_a_metric_as_the_metric_option_may(report, job_for):
    gates = report(job_for("binary").blend, "--require=AUC>0.5", "--require=log-loss<9", "--json").json[
        "gates"
    ]
    assert [gate["condition"] for gate in gates] == ["roc_auc > 0.5", "log_loss < 9"]
