import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

import diagram_probe as dp

OWN_LAYOUT = """
import numpy as np
from diagram_probe.data_gen import Layout

class Zigzag(Layout):
    def place(self, rng):
        return np.array([[0.15, 0.2], [0.3, 0.8], [0.5, 0.3], [0.7, 0.85], [0.85, {y}]])
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The command of a wheel in a new environment, which borrows this one's dependencies."""
    folder = tmp_path_factory.mktemp("install")
    clutter = shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__", "*.parquet", "*.safetensors", "wandb")
    source = shutil.copytree(Path(dp.__file__).parent, folder / "source", ignore=clutter)
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", source], check=True, capture_output=True
    )
    venv.create(folder / "env")
    pip = [sys.executable, "-m", "pip", "--python", folder / "env/bin/python", "install", "--no-deps"]
    subprocess.run([*pip, *source.glob("dist/*.whl")], check=True, capture_output=True)
    shutil.rmtree(source)
    (packages,) = folder.glob("env/lib/*/site-packages")
    borrowed = [sysconfig.get_path("purelib"), *(path for path in sys.path if path.endswith("site-packages"))]
    (packages / "borrowed.pth").write_text("\n".join(borrowed))
    return folder / "env/bin/diagram-probe"


def test_the_wheel_runs_a_users_own_files_beside_their_models_package(installed, tiny, small_job, tmp_path):
    files = {
        "models/__init__.py": "raise SystemExit('the wrong models package')",
        "mine/model/own.yaml": f"\ufeffname: own\r\ncheckpoint: {tiny('llava')}\r\n",
        "mine/layout/zigzag.yaml": "_target_: zigzag.Zigzag\nname: zigzag\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    settings = small_job("out", "model=own", "probe=linear", "layout=zigzag", "stages=[probe,vqa,report]")[1:]
    for edit, y in enumerate(["0.15", "0.125"], 1):
        (tmp_path / "zigzag.py").write_text(OWN_LAYOUT.format(y=y))
        command = [installed, "--config-dir", "mine", *settings]
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": "."}, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        assert len(dp.load_results(tmp_path / "out").jobs) == edit
    assert "zigzag" in (tmp_path / "out/report.html").read_text()
