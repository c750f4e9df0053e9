"""What Ray and PostgreSQL add to a run and to a prediction, and the memory that each part holds.

It needs the `cluster` extra and PostgreSQL's programs. Every part runs on this machine.
"""

import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

import psutil

from benchmarks.harness import Row, side_by_side, timed
from tests.cluster.helpers import driver_of
from tests.cluster.services import Postgres, Ray
from tests.support.servers import Server, eventually
from tests.support.work import publish_line, start_descent, under_way

EMBEDDED = "embedded"


def rows(client):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        ray, postgres = stack.enter_context(Ray()), stack.enter_context(Postgres())
        start = partial(Server, ray=ray.address, warm_workers=0)
        on_ray = stack.enter_context(stack.enter_context(start(folder / "ray")).client())
        shared = {"database": postgres.new_database(), "datasets": folder / "datasets"}
        replica = stack.enter_context(start(folder / "replica", **shared))
        on_both = stack.enter_context(replica.client())

        yield Row("First run on a new Ray worker", timed(partial(_short_run, on_ray)))
        yield Row("Cancel, until Ray's worker is free", median(_cancel(on_ray, ray) for _ in "123"))
        for label, other in (("Ray", on_ray), ("Ray and PostgreSQL", on_both)):
            runs = (partial(_short_run, each) for each in (other, client))
            there, here = side_by_side(*runs, rounds=21)
            yield Row(f"A run of one epoch, on {label}", there, EMBEDDED, here)
        yield _predictions(on_both, client)

        sizes = {
            "Replica": _memory(psutil.Process(replica.process.pid)),
            "Its Ray driver": _memory(driver_of(replica)),
            "Ray worker": max(map(_memory, ray.workers(busy=False))),
            "Log of 10,000 epochs": _log_bytes(on_both, postgres, shared["database"]),
        }
        replica.stop()
        replica.settings["datasets"] = "s3://unused/datasets"
        yield Row("A replica's start, until healthy", timed(partial(_restart, replica)))
        for part, size in sizes.items():
            print(f"{part}: {size / 1e6:.3g} MB")


def _short_run(client):
    start_descent(client, rows=20, epochs=1).result()


def _cancel(client, ray):
    run = under_way(start_descent(client))
    started = time.perf_counter()
    run.cancel()
    eventually(lambda: not ray.workers())
    return time.perf_counter() - started


def _predictions(shared, embedded):
    calls = []
    for client in (shared, embedded):
        client.set_alias(publish_line(client, "line", 2).info.reference, "live")
        calls.append(partial(client.predict, "line@live", [1.0]))
    there, here = side_by_side(*calls, rounds=1001)
    return Row("Predict one row by alias, on PostgreSQL", there, EMBEDDED, here)


def _log_bytes(client, postgres, url):
    def size():
        return connection.execute("SELECT pg_total_relation_size('events')").fetchone()[0]

    with postgres.connect(url) as connection:
        before = size()
        start_descent(client, rows=20, epochs=10_000).result()
        return size() - before


def _restart(replica):
    replica.start()
    assert replica.is_healthy()


def _memory(process):
    return process.memory_info().rss
