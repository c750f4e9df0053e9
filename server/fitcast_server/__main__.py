"""The `fitcast-server` command. Workers import this module too, so it imports little."""

import sys

from fitcast.errors import FitcastError, MissingExtra


def main() -> None:
    try:
        from pydantic import ValidationError

        from fitcast_server.app import serve
        from fitcast_server.settings import Settings
    except ModuleNotFoundError:
        sys.exit(str(MissingExtra.of("server", "fitcast-server")))
    try:
        serve(Settings(_cli_parse_args=True))  # type: ignore[call-arg]
    except ValidationError as invalid:
        problem = invalid.errors()[0]
        flags = "".join(f"--{str(field).replace('_', '-')}: " for field in problem["loc"])
        sys.exit(f"fitcast-server: {flags}{problem['msg'].removeprefix('Value error, ')}")
    except (FitcastError, OSError) as error:
        sys.exit(f"fitcast-server: {error}")


if __name__ == "__main__":
    main()
