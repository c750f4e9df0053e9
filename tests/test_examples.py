"""The Python examples run as a user would run them."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.servers import environment

EXAMPLES = Path(__file__).parents[1] / "examples"
PRINTS = {
    "line_by_descent": r"(?s)Epoch\(0, .*w=\[5\.\].*Epoch\(90, .*y = (2\.9|3\.0)\dx \+ (1\.9|2\.0)",
    "diabetes_exactly": r"predicted 69\.4758, actual 59\nMSE 2859\.70",
    "diabetes_by_descent": r"(?s)MSE 57\d\d\.\d\d, converged: False.*2859\.70, converged: True",
    "windowed_networks": r"(.*: MAE \d\.\d\d, naive 5\.94\n){3}",
    "learning_rate_sweep": r"suggested .*\nRetrained: MAE \d\.\d\d, naive 5\.94",
}


def run(example, folder, variables):
    command = [sys.executable, EXAMPLES / f"{example}.py"]
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.parametrize("example", PRINTS)
def test_recipe(example, server, tmp_path):
    printed = run(example, tmp_path, environment(address=server.address)).stdout
    assert re.search(PRINTS[example], printed), printed


def test_the_demo_shows_live_loss_and_leaves_the_data_folder_alone(tmp_path):
    demo = run("demo", tmp_path, environment(data_dir=tmp_path / "data"))
    assert re.search(r"31 +59\.0 +69\.5", demo.stdout), demo.stdout
    assert "loss=" in demo.stderr
    assert "2001-12-01" in demo.stdout
    # Repeating the year 2000 would be off by 1.5 ppm.
    assert float(re.search(r"Mean absolute error: (\S+)", demo.stdout)[1]) < 1
    assert not list(tmp_path.iterdir())
