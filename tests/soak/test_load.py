"""Busy workers and idle watchers must not starve short calls. `make bench` times the same load."""

from tests.support.load import saturated
from tests.support.work import publish_line, slope_of


def test_health_and_predict_answer_with_every_worker_busy_and_200_watchers(start_server, size):
    server = start_server(workers=size(1, 2))
    with server.client() as client, saturated(client, server.settings["workers"]) as watchers:
        assert publish_line(client, "line", 2).version == 1
        assert [slope_of(client, "line") for _ in range(size(100, 10_000))].count(2) == size(
            100, 10_000
        )
        assert server.is_healthy()
        assert len(watchers) == 200
        assert not any(watcher.done for watcher in watchers)
