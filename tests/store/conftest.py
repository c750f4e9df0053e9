import pytest


@pytest.fixture(scope="module")
def server(new_server, store_settings):
    with new_server(**store_settings) as running:
        yield running
