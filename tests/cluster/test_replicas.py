"""Two replicas on PostgreSQL, S3 and Ray, and what is left when each of them is killed."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice

import pytest

from fitcast import NotFound, RunAborted, RunCancelled, Unavailable
from tests.cluster.helpers import has_no_gap_or_repeat, keeps_going
from tests.cluster.services import kill_family
from tests.support.servers import eventually
from tests.support.work import X, cancel_all, publish_line, slope_of, start_descent, under_way

# What docs/deployment.md promises.
STALE_SECONDS, GRACE_SECONDS = 0.5, 10


@pytest.fixture(scope="module")
def replicas(new_server, new_store, ray):
    settings = {"ray": ray.address, "workers": 25, **new_store()}
    with new_server(**settings) as first, new_server(**settings) as second:
        yield [first, second]


@pytest.fixture
def clients(replicas):
    with replicas[0].client() as first, replicas[1].client() as second:
        yield first, second
        cancel_all(second)


@pytest.fixture
def nothing_is_lost(clients, name):
    """Stores a model, an alias and an upload, and after the test uses them on both replicas."""
    publish_line(clients[0], name, 2), publish_line(clients[0], name, 3)
    clients[0].set_alias(f"{name}@1", "live")
    dataset = clients[0].upload({"x": X, "y": 5 * X})
    yield
    for client in clients:
        assert (slope_of(client, f"{name}@live"), slope_of(client, name)) == (2, 3)
        assert client.solve_normal_equation(dataset, "y").coefficients == pytest.approx([5])


@contextmanager
def frozen(replica):
    replica.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        replica.process.send_signal(signal.SIGCONT)


def test_what_one_replica_stores_the_other_uses(clients, name):
    first, second = clients
    with first.upload({"x": X, "y": 4 * X}) as dataset:
        second.fit_linear(dataset, "y", name=name).result()
    assert first.predict(name, [1.0]) == pytest.approx([4], abs=1e-3)
    with pytest.raises(NotFound):
        second.solve_normal_equation(dataset, "y")


def test_changes_show_at_once_on_their_replica_and_in_time_on_the_other(clients, name):
    first, second = clients
    publish_line(first, name, 1), publish_line(first, name, 2)
    for version in (1, 2, 1):
        first.set_alias(f"{name}@{version}", "live")
        assert slope_of(first, f"{name}@live") == version
        time.sleep(STALE_SECONDS)
        assert slope_of(second, f"{name}@live") == version
    first.delete_model(name, force=True)
    time.sleep(STALE_SECONDS)
    with pytest.raises(NotFound):
        slope_of(second, f"{name}@live")


def test_either_replica_watches_and_cancels_a_run(clients, ray):
    run = start_descent(clients[0])
    watched = clients[1].run(run.id)
    losses = [[epoch.loss for epoch in islice(each, 200)] for each in (run, watched)]
    assert losses[0] == losses[1]
    assert ray.workers()
    watched.cancel()
    with pytest.raises(RunCancelled):
        run.result()
    eventually(lambda: not ray.workers())


def test_a_request_id_names_one_run_on_every_replica(clients, name):
    with ThreadPoolExecutor(6) as threads:
        models = threads.map(lambda on: publish_line(on, name, 1, request_id=name), clients * 3)
    assert [model.version for model in models] == [1] * 6


def test_fifty_concurrent_trainings_get_fifty_versions(clients, name):
    def train(slope):
        return clients[slope % 2].fit_linear(X, slope * X, name=name).result()

    with ThreadPoolExecutor(50) as threads:
        models = list(threads.map(train, range(1, 51)))
    assert sorted(model.version for model in models) == list(range(1, 51))
    slopes = [slope_of(clients[0], model.info.reference) for model in models]
    assert slopes == pytest.approx(range(1, 51), rel=1e-3)


@pytest.mark.usefixtures("nothing_is_lost")
def test_a_killed_ray_node_fails_only_its_own_run(clients, ray):
    doomed = under_way(start_descent(clients[0], gpus=1))
    spared = under_way(start_descent(clients[0]))
    kill_family(ray.node)
    with pytest.raises(RunAborted, match="node"):
        doomed.result()
    ray.add_node()
    assert has_no_gap_or_repeat(doomed)
    assert keeps_going(spared)
    assert len(ray.workers()) == 1


@pytest.mark.usefixtures("nothing_is_lost")
def test_a_killed_replica_is_noticed_and_its_tasks_stop(replicas, clients, ray):
    watched = clients[1].run(under_way(start_descent(clients[0])).id)
    replicas[0].kill()
    eventually(lambda: not ray.workers())
    with pytest.raises(RunAborted, match="server died"):
        watched.result()
    assert has_no_gap_or_repeat(watched)
    replicas[0].start()


@pytest.mark.usefixtures("nothing_is_lost")
def test_a_frozen_replica_is_noticed_and_cannot_revive_its_run(replicas, clients, ray, name):
    run = under_way(start_descent(clients[0], name=name))
    with frozen(replicas[0]), pytest.raises(RunAborted, match="server died"):
        clients[1].run(run.id).result()
    eventually(lambda: not ray.workers())
    with pytest.raises(RunAborted):
        run.result()


@pytest.mark.usefixtures("nothing_is_lost")
def test_replicas_recover_from_a_killed_database(replicas, clients, postgres):
    streaming = under_way(start_descent(clients[0], gpus=1))
    waiting = start_descent(clients[1], gpus=1, rows=20, epochs=2)
    # The second replica sleeps through the outage, and is the slower to take its lock again.
    with frozen(replicas[1]):
        postgres.kill()
        try:
            with pytest.raises(Unavailable, match="database"):
                clients[0].models()
            assert replicas[0].is_healthy()
            time.sleep(GRACE_SECONDS)
        finally:
            postgres.start()
        time.sleep(GRACE_SECONDS / 4)

    with pytest.raises(RunAborted, match="database"):
        streaming.result()
    assert has_no_gap_or_repeat(streaming)
    assert waiting.result().rows == 20
    assert not any(postgres.password in replica.log_path.read_text() for replica in replicas)
