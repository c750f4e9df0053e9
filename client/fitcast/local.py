"""A private server that lives as long as its client."""

import os
import secrets
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Mapping
from importlib.util import find_spec

from fitcast.errors import MissingExtra, Unavailable

# These would open the server to others, or hide it from its client.
_NOT_INHERITED = {"FITCAST_PREDICT_TOKEN", "FITCAST_TLS_CERT", "FITCAST_TLS_KEY", "FITCAST_METRICS"}
_STOP_SECONDS = 10


class LocalServer:
    """Listens on loopback behind a random token. It stops when its standard input closes, and so
    with this process, however that ends."""

    def __init__(self, settings: Mapping[str, object]) -> None:
        if not (find_spec("tensorflow") and find_spec("sqlalchemy")):
            raise MissingExtra.of("server", "a local server")
        self.token = secrets.token_urlsafe()
        ours = {"listen": "127.0.0.1:0", "token": self.token, "stop_with_stdin": True}
        environment = {
            **_variables({"warm_workers": 1, "drain_seconds": 0, "log_level": "error"}),
            **{name: value for name, value in os.environ.items() if name not in _NOT_INHERITED},
            **_variables({**settings, **ours}),
        }
        with tempfile.TemporaryFile("w+", errors="replace") as complaints:
            process = subprocess.Popen(
                # -P keeps the caller's folder, and any numpy.py in it, off the server's path.
                [sys.executable, "-P", "-m", "fitcast_server"],
                env=environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=complaints,
                text=True,
                # Ctrl-C is for the caller's run, not for the server.
                start_new_session=True,
            )
            self.stop = weakref.finalize(self, _stop, process, os.getpid())
            announcement = process.stdout.readline() if process.stdout else ""
            if not announcement:
                self.stop()
                complaints.seek(0)
                cause = "".join(complaints.read().splitlines()[-1:])
                raise Unavailable(f"the local server did not start: {cause}")
        self.address = announcement.split()[-1]


def _variables(settings: Mapping[str, object]) -> dict[str, str]:
    return {
        f"FITCAST_{name.upper()}": str(value)
        for name, value in settings.items()
        if value is not None
    }


def _stop(process: subprocess.Popen[str], owner: int) -> None:
    if os.getpid() != owner:  # A forked child is exiting, and the server is not its to stop.
        return
    with process:
        process.terminate()
        try:
            process.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
