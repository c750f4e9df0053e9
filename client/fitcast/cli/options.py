"""The arguments and options that several commands share."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, BadParameter, Option

_FILE = "How the file is written"


@dataclass(frozen=True)
class Spelling:
    """What the user has said of how a file is written."""

    encoding: str = "utf-8"
    header: int | None = None
    decimal: str | None = None
    dates: str | None = None
    na: Sequence[str] = ()


def _percentages(levels: list[float] | None) -> list[float] | None:
    """The server checks these too, but only once the training is over."""
    if not all(1 < level < 100 for level in levels or ()):
        raise BadParameter("a level is a percentage above 1 and below 100, such as 95")
    return levels


def _picture(path: Path | None) -> Path | None:
    if path and path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise BadParameter("the name must end in .png, .svg or .pdf")
    if path and not path.parent.is_dir():
        raise BadParameter(f"there is no folder {path.parent}")
    return path


File = Annotated[str, Argument(help="A CSV, TSV or Parquet file, or - for standard input.")]
Model = Annotated[str, Argument(help="sales (its newest version), sales@3 or sales@production.")]
Name = Annotated[str | None, Option(help="What to store the model as.")]
Categorical = Annotated[
    list[str] | None, Option(metavar="COLUMN", help="A column of numbers that are categories.")
]
Future = Annotated[
    str | None, Option(metavar="FILE", help="Keys, times and covariates over the horizon.")
]
Levels = Annotated[
    list[float] | None,
    Option("--level", callback=_percentages, help="A prediction interval, in percent."),
]
Plot = Annotated[Path | None, Option(metavar="PNG", callback=_picture, help="Draw the forecast.")]

Encoding = Annotated[str, Option(help="Such as cp1252 or utf-16.", rich_help_panel=_FILE)]
Header = Annotated[
    int | None,
    Option(min=1, metavar="LINE", help="The line that names the columns.", rich_help_panel=_FILE),
]
Decimal = Annotated[
    Literal[".", ","] | None, Option(help="The decimal mark.", rich_help_panel=_FILE)
]
Dates = Annotated[
    Literal["dmy", "mdy", "ymd"] | None,
    Option(help="The order of day, month and year.", rich_help_panel=_FILE),
]
Na = Annotated[
    list[str] | None,
    Option(metavar="TEXT", help="A cell that means missing, such as ?.", rich_help_panel=_FILE),
]
