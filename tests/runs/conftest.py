import pytest

from tests.support.work import cancel_all


@pytest.fixture(scope="module")
def server(new_server, executor_settings):
    """One training at a time, so that a second must wait."""
    with new_server(workers=1, warm_workers=1, max_queued=2, **executor_settings) as running:
        yield running


@pytest.fixture(autouse=True)
def no_runs_left(client):
    yield
    cancel_all(client)
