import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit

from tests.stages.report.jobs import write_csv
from tests.support import ROOT


@pytest.mark.skipif(shutil.which("make") is None, reason="no make on PATH")
def test_the_documented_makefile_promotes_a_good_dump_and_keeps_failing_on_a_worse_one(tmp_path):
    page = (ROOT / "docs" / "ci.md").read_text("utf-8")
    (tmp_path / "Makefile").write_text(re.search(r"```make\n(.*?)```", page, re.DOTALL)[1])
    (tmp_path / "dump" / "oof").mkdir(parents=True)
    rng = np.random.default_rng(0)
    signal, ids = 6 * rng.normal(size=150), range(150)
    write_csv(tmp_path / "dump" / "train.csv", id=ids, label=1 * (rng.logistic(size=150) < signal))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def dump(noise):
        for name in "ab":
            write_csv(
                tmp_path / "dump" / "oof" / f"{name}.csv",
                id=ids,
                pred=expit(signal + noise * rng.normal(size=150)),
            )

    def make(*words):
        environment = os.environ | {"PATH": path}
        return subprocess.run(["make", *words], cwd=tmp_path, env=environment, capture_output=True, text=True)

    dump(noise=0.5)
    first = make("promote")
    assert first.returncode == 0, first.stderr
    baseline = (tmp_path / "baseline" / "preds.blend.yaml").read_bytes()
    dump(noise=6)
    assert "must not be significantly worse" in make("promote").stderr
    assert make("--question").returncode == 1
    assert (tmp_path / "baseline" / "preds.blend.yaml").read_bytes() == baseline
    assert "worse than the earlier one" in (tmp_path / "out" / "report.md").read_text("utf-8")
