"""Where the table lies in a text file: its separator, its header and its width.

DuckDB's own sniffer answers one ragged line by skipping all the rows above it, so it is not asked.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Self

from fitcast.errors import InvalidInput

_SEPARATORS = "\t;|,"  # A tie goes to the earlier: commas also occur inside numbers.
_SAMPLED_RECORDS = 200
_FIGURE = re.compile(r"[-+−(]?\.?\d[\d.,/: eET+-]*\)?")


class Record(NamedTuple):
    """The cells that start on `line` and end on `last_line`, counting from 1."""

    line: int
    last_line: int
    cells: list[str]


@dataclass(frozen=True)
class Outline:
    path: Path
    separator: str
    header: Record
    width: int

    @classmethod
    def of(cls, path: Path, header_line: int | None) -> Self:
        samples = {each: _sample(path, each, header_line or 1) for each in _SEPARATORS}
        separator = max(samples, key=lambda each: _regularity(samples[each]))
        if not (records := samples[separator]):
            raise InvalidInput(
                "the file is empty" if not header_line else "--header is past the end"
            )
        width = _usual_width(records)
        header = records[0] if header_line else _find_header(records, width)
        return cls(path, separator, header, max(width, _extent(header.cells)))

    def body(self) -> Iterator[Record]:
        """The records below the header. Slow: this is for naming a line in a message."""
        for record in _records(self.path, self.separator):
            if record.line > self.header.line and (any(record.cells) or self.width == 1):
                yield record


def _records(path: Path, separator: str) -> Iterator[Record]:
    with path.open(encoding="utf-8", newline="") as file:
        reader, line = csv.reader(file, delimiter=separator, skipinitialspace=True), 1
        try:
            for cells in reader:
                yield Record(line, reader.line_num, [cell.strip() for cell in cells])
                line = reader.line_num + 1
        except csv.Error:
            return  # A field of over 128 kB: the wrong separator, or a quote left open.


def _sample(path: Path, separator: str, first_line: int) -> list[Record]:
    filled = (each for each in _records(path, separator) if any(each.cells))
    return list(islice((each for each in filled if each.line >= first_line), _SAMPLED_RECORDS))


def _usual_width(records: Sequence[Record]) -> int:
    counts = Counter(len(record.cells) for record in records)
    return max(counts, key=lambda width: counts[width] * min(width, 3), default=0)


def _regularity(records: Sequence[Record]) -> float:
    """How many records a separator cuts alike. Cutting none is better than cutting a few."""
    width = _usual_width(records)
    alike = sum(len(record.cells) == width for record in records)
    return alike if width > 1 else alike / (len(records) + 1)


def _extent(cells: Sequence[str]) -> int:
    return max(index + 1 for index, cell in enumerate(cells) if cell)


def _find_header(records: Sequence[Record], width: int) -> Record:
    """The first record of words that names every column in use. An index may go unnamed."""
    rows = [record.cells for record in records if len(record.cells) == width]
    in_use = {i for i in range(1, width) if 2 * sum(bool(row[i]) for row in rows) >= len(rows)}
    for record in records:
        named = {index for index, cell in enumerate(record.cells) if cell}
        if in_use <= named and not any(map(_FIGURE.fullmatch, record.cells)):
            return record
    line = next(record.line for record in records if len(record.cells) == width)
    raise InvalidInput(
        f"no line names all {width} columns in words; add a header, or pass --header {line} if "
        f"line {line} is one"
    )
