"""`run --like` on a dump that differs from the earlier one."""

from pathlib import Path

from tests.support import read_manifest, save_job

LIKE = ("--like", "old/preds.blend.yaml")


def pruning(finished):
    settings = finished.json["prune"]["settings"]
    return settings.get("keep", []), settings.get("drop", [])


def test_an_earlier_keep_or_drop_yields_to_the_user_and_to_the_dump(corestack):
    save_job(task="regression", rows=60)
    run = ("run", "oof", "--labels", "labels.npy", "--json")
    corestack(*run, "--keep", "m3", "--drop", "m0", "-o", "old")
    assert pruning(corestack(*run, *LIKE)) == (["m3"], ["m0"])
    assert pruning(corestack(*run, *LIKE, "--keep", "m0")) == (["m0"], [])
    assert pruning(corestack(*run, *LIKE, "--drop", "m3")) == ([], ["m3"])

    Path("oof/m0.npy").unlink()
    without = corestack(*run, *LIKE)
    assert pruning(without) == (["m3"], [])
    assert "--drop m0" in without.err
    corestack(*run, *LIKE, "--drop", "m0", status=2)


def test_settings_of_oof_outlive_a_run_on_its_pool(corestack):
    save_job(task="regression", rows=60, models=2)
    corestack("oof", "oof", "--labels", "labels.npy", "--time-ordered", "--seed", "7")
    corestack("run", "preds.zarr", "-o", "old")
    old = read_manifest("old/preds.blend.yaml")
    assert old["oof"]["settings"] == read_manifest("preds.yaml")["oof"]["settings"]
    assert old["prune"]["settings"]["seed"] == 7
    corestack("run", "oof", "--labels", "labels.npy", *LIKE)
    assert read_manifest("out/preds.blend.yaml") == old

    corestack("oof", "oof", "--labels", "labels.npy", "-o", "timeless.zarr")
    assert "--time-ordered" in corestack("run", "timeless.zarr", *LIKE, status=2).err
    assert "--time-ordered" not in corestack("run", "preds.zarr", *LIKE).err


def test_the_folds_of_the_earlier_run_are_not_quietly_done_without(corestack):
    save_job(task="regression", rows=60, models=2)
    Path("groups.csv").write_text("fold\n" + "0\n1\n2\n" * 20)
    run = ("run", "oof", "--labels", "labels.npy")
    corestack(*run, "--folds", "groups.csv", "-o", "old")
    assert "without its `folds`" in corestack(*run, *LIKE, status=2).err
    Path("copy.yaml").write_text(Path(LIKE[1]).read_text("utf-8").replace('folds: "groups.csv"', ""), "utf-8")
    corestack(*run, "--like", "copy.yaml")


def test_a_pool_that_is_given_new_labels_keeps_its_time_order_or_is_refused(corestack):
    save_job(task="regression", rows=60, models=2)
    Path("costs.csv").write_text("model,cost\nm0,1\nm1,2\n")
    corestack("oof", "oof", "--labels", "labels.npy", "--time-ordered", "--costs", "costs.csv")
    again = ("oof", "preds.zarr", "--labels", "labels.npy", "-o", "again.zarr")
    assert "--time-ordered" in corestack(*again, status=2).err
    assert "--costs" in corestack(*again, "--time-ordered").err
    assert "carried" not in corestack(*again, "--time-ordered", "--costs", "costs.csv").err
