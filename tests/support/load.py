"""A bounded load on a loopback server."""

from contextlib import contextmanager

from fitcast import SGD
from tests.support.work import start_descent, under_way


@contextmanager
def saturated(client, workers, watchers=200):
    """Every worker trains, and the watchers wait on a run that is queued behind them."""
    busy = [start_descent(client, rows=20_000, optimizer=SGD(1e-9)) for _ in range(workers)]
    queued = start_descent(client)
    try:
        for run in busy:
            under_way(run)
        yield [client.run(queued.id) for _ in range(watchers)]
    finally:
        for run in [queued, *busy]:
            run.cancel()
