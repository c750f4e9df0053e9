import subprocess
import sys

from tests.support.servers import environment, eventually


def run_command(module, **settings):
    """Run a command that ends by itself, with these settings."""
    command = [sys.executable, "-m", module]
    return subprocess.run(
        command, env=environment(**settings), capture_output=True, text=True, timeout=120
    )


def refusal(module="fitcast_server", **settings):
    """What a command says when it will not go on."""
    ended = run_command(module, **{"listen": "127.0.0.1:0", **settings})
    assert ended.returncode == 1
    assert "Traceback" not in ended.stderr
    return ended.stderr


def driver_of(server):
    """The child of a server that has joined Ray."""
    (driver,) = (child for child in server.workers() if child.net_connections("tcp"))
    return driver


def keeps_going(run):
    reached = len(run.history)
    return eventually(lambda: len(run.history) > reached)


def has_no_gap_or_repeat(run):
    return [epoch.index for epoch in run.history] == list(range(len(run.history))) != []
