"""The package works away from its checkout."""

import shutil
import subprocess
import sys
import venv

import pytest

from tests.support import ROOT, SAMPLES

pytestmark = pytest.mark.install


def wheel(folder):
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder, ROOT], check=True)
    return next(folder.glob("corestack_cli-*.whl"))


@pytest.mark.parametrize("source", [wheel, lambda _: f"git+{ROOT.as_uri()}"], ids=["wheel", "git"])
def test_an_installed_copy_runs_the_pipeline(source, tmp_path):
    venv.create(tmp_path / "venv", with_pip=True)
    scripts = tmp_path / "venv" / ("Scripts" if sys.platform == "win32" else "bin")
    subprocess.run([scripts / "python", "-m", "pip", "install", "-q", source(tmp_path)], check=True)
    job = shutil.copytree(SAMPLES / "binary", tmp_path / "job")
    command = [scripts / "corestack", "run", "oof", "--labels", "train.csv", "--test", "test", "-o", "out"]
    subprocess.run(command, cwd=job, check=True)
    assert (job / "out/predictions.csv").read_text().startswith("id,")
    assert "<svg" in (job / "out/report.html").read_text(encoding="utf-8")
