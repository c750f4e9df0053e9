import csv
import io
from dataclasses import dataclass

import pytest

from fitcast.cli import main


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        assert self.status == 0, self.err
        return list(csv.DictReader(io.StringIO(self.out)))

    def column(self, name):
        return [row[name] for row in self.rows]

    def numbers(self, name):
        return [float(cell) for cell in self.column(name)]

    @property
    def mistake(self):
        """The one line that a failed command ends with."""
        assert self.status != 0
        assert not self.out
        (line,) = [line for line in self.err.splitlines() if line.startswith("fitcast: ")]
        assert self.err.endswith(f"{line}\n")
        return line


@pytest.fixture
def fitcast(server, capsys):
    def run(*arguments):
        status = main(["--address", server.address, *map(str, arguments)])
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture
def save(tmp_path):
    def write(text, name="file.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return str(tmp_path / name)

    return write
