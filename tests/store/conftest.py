import pytest

from tests.support.servers import Server


@pytest.fixture(scope="module")
def server(tmp_path_factory, store_settings):
    with Server(
        tmp_path_factory.mktemp("store") / "data", warm_workers=0, **store_settings
    ) as running:
        yield running


@pytest.fixture(scope="module")
def client(server):
    with server.client() as connected:
        yield connected


@pytest.fixture(scope="module")
def stub(server):
    return server.stub()
