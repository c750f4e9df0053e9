"""A CSV, TSV or Parquet file as a DuckDB table of cells, without its titles and footers."""

import glob
import io
import re
import shutil
import sys
import tempfile
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import duckdb
import numpy as np
from numpy.typing import NDArray

from fitcast.cli.options import Spelling
from fitcast.cli.outline import Outline
from fitcast.errors import InvalidInput, quote
from fitcast.table import Column, unused_name

_LONGEST_FOOTER = 20
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|totale|totaal):?", re.IGNORECASE)
_DATUM = re.compile(r"([^\W\d]{1,9}\W*)?\d[\d\W]*([^\W\d]{1,9}[\d\W]*){0,2}")
_SERVER_ROW = re.compile(r"(?<=in |., )row (\d+)( \(counting from 0\))?")
_SERVER_OFFSET = re.compile(r" \(counting from row ([\d,]+)\)$")


class Sheet:
    """The table `cells` has the columns c0, c1 and so on, so no user's text ever enters SQL.

    `names` are the file's own, `unnamed` those made up for columns without one, and `notes` say
    what was left out or assumed.
    """

    def __init__(self, title: str, copy: Path, spelling: Spelling) -> None:
        self.title, self.spelling = title, spelling
        self.notes: list[str] = []
        self.outline: Outline | None = None
        self._database = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "temp_directory": str(copy.parent / "spill"),
            }
        )
        self.query("set enable_progress_bar = false; set timezone = 'UTC'")
        self.query("set variable na = ?::varchar[]", list(spelling.na))
        header = self._load_parquet(copy) if copy.suffix == ".parquet" else self._load_text(copy)
        self.rows: int = self.query("select count(*) from cells")[0][0]
        if not self.rows:
            raise InvalidInput("the file has a header but no rows")
        self._name_columns([tidy(name) for name in header])

    def query(self, sql: str, *parameters: object) -> list[tuple[Any, ...]]:
        return self._database.execute(sql, parameters).fetchall()

    def arrays(self, sql: str) -> list[NDArray[Any]]:
        return list(map(np.asarray, self._database.execute(sql).fetchnumpy().values()))

    def find(self, wanted: str) -> str:
        """The column that a name means, whatever its letter case and padding."""
        if wanted in self._columns:
            return wanted
        matches = [name for name in self.names if name.casefold() == tidy(wanted).casefold()]
        if len(matches) != 1:
            raise self.error(f"there is no column {quote(wanted)}; it has {listed(self.names)}")
        return matches[0]

    def sql(self, name: str) -> str:
        return self._columns[self.find(name)]

    def is_typed_number(self, name: str) -> bool:
        kind = self.query(f"select typeof({self.sql(name)}) from cells limit 1")[0][0]
        return bool(re.fullmatch(r"\w*INT(EGER)?|FLOAT|DOUBLE|DECIMAL[(\d,)]*|BOOLEAN", kind))

    def text(self, name: str) -> Column:
        """A column's cells, with padding removed, and missing where blank or given as `--na`."""
        cell = f"coalesce({self.sql(name)}::varchar, '')"
        self.query(f"create or replace type levels as enum (select distinct {cell} from cells)")
        (codes,) = self.arrays(f"select enum_code({cell}::levels) from cells")
        levels = map(tidy, self.query("select enum_range(null::levels)")[0][0])
        missing = set(self.spelling.na)
        return Column.of_text(None if each in missing else each for each in levels).take(codes)

    def error(self, problem: str) -> InvalidInput:
        return InvalidInput(f"{self.title}: {problem}")

    def bad_cell(self, name: str, row: int, problem: str) -> InvalidInput:
        ((cell,),) = self.query(f"select {self.sql(name)} from cells limit 1 offset {row}")
        shown = quote(cell) if cell else "an empty cell"
        return self.error(f"{self._place(row)}, column {quote(self.find(name))}: {shown} {problem}")

    @contextmanager
    def naming_lines(self) -> Iterator[None]:
        """Reword the server's complaints about a row to name its line in the file."""
        try:
            yield
        except InvalidInput as error:
            message, *offset = _SERVER_OFFSET.split(str(error))
            first = int(offset[0].replace(",", "")) if offset else 0
            message = _SERVER_ROW.sub(lambda row: self._place(first + int(row[1])), message, 1)
            raise self.error(message) from None

    def _place(self, row: int) -> str:
        record = next(islice(self.outline.body(), row, None), None) if self.outline else None
        return f"line {record.line}" if record else f"row {row + 1}"

    def _load_parquet(self, copy: Path) -> list[str]:
        source, path = "read_parquet(?, hive_partitioning = false)", glob.escape(str(copy))
        names = [row[0] for row in self.query(f"describe from {source}", path)]
        aliases = ", ".join(f"c{index}" for index in range(len(names)))
        self.query(f"create table cells as from {source} as file({aliases})", path)
        return names

    def _load_text(self, copy: Path) -> list[str]:
        outline = self.outline = Outline.of(copy, self.spelling.header)
        if outline.header.line > 1 and not self.spelling.header:
            self.notes.append(f"Line {outline.header.line} of {self.title} is taken as the header.")
        columns = [f"c{index}" for index in range(outline.width)]
        self.query(
            """create table cells as from read_csv(?, columns = ?, delim = ?, skip = ?,
                auto_detect = false, header = false, quote = '"', escape = '"', new_line = '\\n',
                hive_partitioning = false, store_rejects = true)""",
            glob.escape(str(copy)),
            dict.fromkeys(columns, "varchar"),
            outline.separator,
            outline.header.last_line,
        )
        # In a file of one column, an empty line is a missing value, unless it comes last.
        empty = " and ".join(f"coalesce(trim({column}), '') = ''" for column in columns)
        last = f"(select coalesce(max(rowid), -1) from cells where not ({empty}))"
        self.query(f"delete from cells where {empty if outline.width > 1 else f'rowid > {last}'}")
        self._check_ragged_lines(outline)
        self._drop_footer()
        return (outline.header.cells + [""] * outline.width)[: outline.width]

    def _check_ragged_lines(self, outline: Outline) -> None:
        """DuckDB has set aside the lines that do not fit. Only blanks and a footer may stay out."""
        rejects = self.query(
            """select distinct on (line) line, error_type, csv_line from reject_errors
            where trim(csv_line, ?) != '' order by line limit ?""",
            f" \n{outline.separator}",
            _LONGEST_FOOTER + 1,
        )
        if not rejects:
            return
        records = list(outline.body())
        while records and _is_remark(records[-1].cells) and len(records[-1].cells) < outline.width:
            self.notes.append(f"Line {records.pop().line} of {self.title} is left out as a footer.")
        if len(records) == self.query("select count(*) from cells")[0][0]:
            return
        line, kind, text = rejects[0]
        problem = f"has {'too few' if kind == 'MISSING COLUMNS' else 'too many'} fields"
        problem = problem if kind.endswith("COLUMNS") else "has a stray quote, or is too long"
        raise InvalidInput(
            f"line {line}, {quote(text.strip())}, {problem} for a table of {outline.width} "
            f"columns; correct it, and put any text that holds {outline.separator!r} in quotes"
        )

    def _drop_footer(self) -> None:
        tail = self.query(f"select rowid, * from cells order by rowid desc limit {_LONGEST_FOOTER}")
        for rowid, *raw in tail:
            cells = [tidy(cell or "") for cell in raw]
            index, label = next(((i, cell) for i, cell in enumerate(cells) if cell), (0, ""))
            if _TOTAL.fullmatch(label):  # Unless it is a series of that name.
                same = f"select count(*) = 1 from cells where c{index} = ?"
                is_footer = self.query(same, raw[index])[0][0]
            else:
                is_footer = len(cells) > 1 and " " in label and _is_remark(cells)
            if not is_footer:
                return
            self.query("delete from cells where rowid = ?", rowid)
            self.notes.append(f"The row {quote(label)} of {self.title} is left out as a footer.")

    def _name_columns(self, header: list[str]) -> None:
        for name, count in Counter(filter(None, header)).items():
            if count > 1:
                raise InvalidInput(f"{count} columns are called {quote(name)}; rename all but one")
        self._columns = {
            name or unused_name(f"column{index + 1}", header): f"c{index}"
            for index, name in enumerate(header)
            if name or self.query(f"from cells where trim(c{index}::varchar) != '' limit 1")
        }
        self.names = list(self._columns)
        self.unnamed = set(self.names) - set(header)


@contextmanager
def open_sheet(file: str, spelling: Spelling) -> Iterator[Sheet]:
    """Read a file, or standard input for "-". DuckDB sees only a copy under a name of ours, so
    nothing in the file's name can be taken for a pattern or a URL."""
    title = "standard input" if file == "-" else file
    with tempfile.TemporaryDirectory(prefix="fitcast-") as folder:
        try:
            try:
                with sys.stdin.buffer if file == "-" else Path(file).open("rb") as source:
                    copy = _copy(source, Path(folder), spelling.encoding)
                sheet = Sheet(title, copy, spelling)
            except InvalidInput as error:
                raise InvalidInput(f"{title}: {error}") from None
            yield sheet
        except duckdb.Error as error:
            cause = str(error).splitlines()[0].replace(f"{folder}/", "")
            raise InvalidInput(f"{title} cannot be read: {cause}") from None


def _copy(source: BinaryIO, folder: Path, encoding: str) -> Path:
    raw = io.BufferedReader(source)  # type: ignore[type-var]
    if raw.peek(4).startswith(b"PAR1\x15"):
        with (folder / "file.parquet").open("wb") as copy:
            shutil.copyfileobj(raw, copy)
        return folder / "file.parquet"
    try:
        with (folder / "file.csv").open("w", encoding="utf-8", newline="\n") as text:
            decoded = io.TextIOWrapper(raw, encoding)
            text.write(decoded.readline().removeprefix("\ufeff"))
            shutil.copyfileobj(decoded, text)
    except LookupError:
        raise InvalidInput(f"--encoding {quote(encoding)} is not known; try cp1252") from None
    except UnicodeError:
        raise InvalidInput(
            f"this is neither Parquet nor {encoding} text; save it as CSV in UTF-8, or pass "
            "--encoding (Excel writes cp1252 or utf-16)"
        ) from None
    return folder / "file.csv"


def _is_remark(cells: list[str]) -> bool:
    """Whether a row is some words in its first cell, and not a date or number with no values."""
    return not any(cells[1:]) and not _DATUM.fullmatch(cells[0])


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text.replace("\xa0", " ").strip())


def listed(names: Iterable[str], most: int = 20) -> str:
    shown = list(map(quote, names))
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more
