"""The `fitcast-copy-store` command."""

import os
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from fitcast.errors import FitcastError, MissingExtra


def main() -> None:
    arguments = _arguments()
    try:
        from fitcast_server.store.copy import copy_store
    except ModuleNotFoundError:
        sys.exit(str(MissingExtra.of("cluster", "fitcast-copy-store")))
    os.umask(0o077)
    folder = Path(arguments.data_dir).expanduser()
    old_location = arguments.old_datasets or str(folder / "datasets")
    try:
        counts = copy_store(folder, old_location, arguments.database, arguments.datasets)
    except (FitcastError, OSError) as error:
        sys.exit(f"fitcast-copy-store: {error}")
    print("Copied and verified:", ", ".join(f"{name} {rows:,}" for name, rows in counts.items()))


def _arguments() -> Namespace:
    parser = ArgumentParser(
        "fitcast-copy-store", description="Copy a stopped server's SQLite store to PostgreSQL."
    )
    for name, meaning in [
        ("data-dir", "the folder of the store to copy"),
        ("database", "the postgresql:// URL of an empty database"),
        ("datasets", "the folder or s3:// URL to copy uploads to"),
    ]:
        variable = f"FITCAST_{name.upper().replace('-', '_')}"
        given = os.environ.get(variable)
        parser.add_argument(
            f"--{name}", default=given, required=not given, help=f"{meaning} ({variable})"
        )
    parser.add_argument("--old-datasets", help="where uploads are now, if not in the data folder")
    return parser.parse_args()


if __name__ == "__main__":
    main()
