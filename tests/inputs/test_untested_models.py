"""`run` with a model that has no test predictions."""

import numpy as np
import pytest

from tests.inputs.forms import IDS, REGRESSION, REGRESSION_Y, save_csv


@pytest.mark.parametrize("is_wide", [False, True], ids=["a file a model", "wide"])
def test_even_the_best_model_is_left_out_with_a_warning(corestack, is_wide):
    save_csv("oof.csv", {"id": IDS, "target": REGRESSION_Y, **REGRESSION})
    tested = {name: REGRESSION[name] for name in ("m1", "m2")}
    tables = {"all": tested} if is_wide else {name: {"pred": values} for name, values in tested.items()}
    for stem, columns in tables.items():
        save_csv(f"test/{stem}.csv", {"id": ["new" + key for key in IDS], **columns})
    finished = corestack("run", "oof.csv", "--test", "test", "--no-nested", "-o", "out", "--json")
    assert "for lack of test predictions: 'm0'" in finished.err
    written = np.loadtxt("out/predictions.csv", delimiter=",", skiprows=1, usecols=1)
    assert finished.json["prune"]["retained"] == list(tested)
    assert np.corrcoef(written, sum(tested.values()))[0, 1] > 0.95
