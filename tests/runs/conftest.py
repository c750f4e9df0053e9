import pytest

from tests.support.servers import Server


@pytest.fixture(scope="module")
def server(tmp_path_factory, executor_settings):
    """One training at a time, so that a second must wait."""
    settings = {"workers": 1, "max_queued": 2, **executor_settings}
    with Server(tmp_path_factory.mktemp("runs") / "data", **settings) as running:
        yield running


@pytest.fixture
def client(server):
    with server.client() as connected:
        yield connected
        for run in connected.runs():
            if not run.ended:
                connected.run(run.id).cancel()


@pytest.fixture(scope="module")
def stub(server):
    return server.stub()
