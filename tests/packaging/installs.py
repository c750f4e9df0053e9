"""Installations of fitcast outside the checkout."""

import subprocess
import sys
import tomllib
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.servers import environment

ROOT = Path(__file__).parents[2]
PINNED = ("--constraint", ROOT / "constraints.txt")
MAIN_JOB = Path(__file__).with_name("main_job.py")
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]


class Install:
    def __init__(self, folder):
        self.folder = folder

    def attempt(self, program, *arguments, **settings):
        variables = environment(data_dir=self.folder / "data", **settings)
        variables.pop("PYTHONPATH", None)
        command = [self.folder / "bin" / program, *arguments]
        return subprocess.run(
            command, cwd=self.folder, env=variables, capture_output=True, text=True
        )

    def run(self, program, *arguments, **settings):
        done = self.attempt(program, *arguments, **settings)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout


@contextmanager
def installed(*pip_arguments):
    """A new virtual environment, removed afterwards: with TensorFlow it takes 2 GB."""
    with TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        install = Install(Path(folder))
        install.run("pip", "install", "--quiet", *pip_arguments)
        yield install


def oldest(requirements):
    return [each.replace(">=", "==", 1) for each in requirements if ">=" in each]
